"""Explains in plain terms why a live source failed."""

import errno
import socket
from urllib.parse import urlsplit

import av

from pipeline.config.schema import CameraConfig

_CAUSES: dict[type[Exception], str] = {
    av.HTTPUnauthorizedError: "the camera rejected the user name or password",
    av.HTTPForbiddenError: "the camera denied access to this stream",
    av.HTTPNotFoundError: "the camera has no stream at this path",
    av.HTTPBadRequestError: "the camera rejected the request; check the path",
    av.HTTPServerError: "the camera reported an internal error; it may have too many clients",
    av.EOFError: "the camera closed the connection",
    av.InvalidDataError: "the reply is not a video stream; check the scheme, port and path",
    ConnectionRefusedError: "the connection was refused; check the host and port",
}
_DEVICE_CAUSES = {
    errno.ENOENT: "the device does not exist",
    errno.EACCES: "permission denied; add this user to the group video",
    errno.EBUSY: "another program is using the device",
    errno.ENODEV: "the device was disconnected, or it does not capture video",
    errno.ENOTTY: "the device does not capture video; a USB camera's second device holds only metadata",
    errno.EINVAL: "the device does not support this capture_format, capture_size or frame_rate",
}


def _describe_io_error(camera: CameraConfig) -> str:
    """Tell apart the failures that FFmpeg all reports as EIO."""
    url = urlsplit(camera.source)
    try:
        socket.getaddrinfo(url.hostname, None)
    except OSError, UnicodeError:
        return f"the host name {url.hostname} is unknown"
    tls_hint = ", or its certificate is not trusted (ca_file, tls_verify)" if url.scheme.endswith("s") else ""
    return f"the camera closed the connection, or the reply is not a video stream{tls_hint}"


def describe_timeout(camera: CameraConfig) -> str:
    hint = '; if UDP is blocked, set transport = "tcp"' if camera.transport == "udp" else ""
    return f"no data arrived for {camera.timeout_s:g} s (timeout_s){hint}"


def describe_error(error: av.FFmpegError, camera: CameraConfig, elapsed_s: float) -> str:
    """Return the cause of `error` in plain terms. Its own text holds the URL with the password."""
    if elapsed_s >= 0.95 * camera.timeout_s:  # The type of a timeout depends on the protocol and the request.
        return describe_timeout(camera)
    if error.errno == errno.EPROTONOSUPPORT or (
        isinstance(error, av.HTTPOtherClientError) and camera.transport != "auto"
    ):
        return f'the camera does not support transport = "{camera.transport}"; set transport = "auto"'
    if not camera.url.value and error.errno in _DEVICE_CAUSES:
        return _DEVICE_CAUSES[error.errno]
    if camera.url.value and error.errno == errno.EIO:
        return _describe_io_error(camera)
    return next((cause for type_, cause in _CAUSES.items() if isinstance(error, type_)), error.strerror or "I/O error")
