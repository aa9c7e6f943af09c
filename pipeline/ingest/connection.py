"""One connection to a network camera or a V4L2 device."""

import queue
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple, cast
from urllib.parse import quote

import av
from av.container import InputContainer

from pipeline.config.credentials import read_secret
from pipeline.config.schema import CameraConfig
from pipeline.errors import UserError
from pipeline.ingest.causes import describe_error, describe_timeout
from pipeline.ingest.decoder import Decoder, VideoPacket
from pipeline.ingest.items import SourceError

MAX_QUEUED_PACKETS = 256
POLL_INTERVAL_S = 0.25
# FFmpeg invents timestamps at 25 frames per second for these.
_UNTIMED_FORMATS = ("mpjpeg", "mjpeg", "jpeg_pipe", "h264", "hevc")


class Arrival(NamedTuple):
    packet: VideoPacket
    time: float


def _get_address(camera: CameraConfig) -> str:
    """Return what FFmpeg opens. The password is read for each connection, so that it can be rotated."""
    if not camera.url.value:
        return camera.source
    password = camera.password.value
    if camera.password_file or camera.password_env:
        password = read_secret("password", file=camera.password_file, variable=camera.password_env)
    credentials = f"{quote(camera.username, safe='')}:{quote(password, safe='')}@"
    return camera.url.value.replace("://", f"://{credentials}", 1) if credentials != ":@" else camera.url.value


def _get_options(camera: CameraConfig) -> dict[str, str]:
    if not camera.url.value:
        options = {"video_size": camera.capture_size, "input_format": camera.capture_format}
        return {key: str(value) for key, value in (options | {"framerate": camera.frame_rate}).items() if value}
    options = {"timeout": str(round(camera.timeout_s * 1e6))}
    if camera.source.startswith(("rtsps:", "https:")):
        options["tls_verify"] = str(int(camera.tls_verify))
        options |= {"ca_file": camera.ca_file} if camera.ca_file else {}
    if not camera.source.startswith("rtsp"):
        return options | {"analyzeduration": "1", "fpsprobesize": "0"}
    # Probing would hold back seconds of video, and the session description already names the codec.
    options |= {"allowed_media_types": "video", "probesize": "32", "buffer_size": str(2**22)}
    return options | (
        {"rtsp_flags": "prefer_tcp"} if camera.transport == "auto" else {"rtsp_transport": camera.transport}
    )


def _open_container(camera: CameraConfig) -> InputContainer:
    try:
        address = _get_address(camera)
    except UserError as error:
        raise SourceError(str(error)) from None
    start_time = time.monotonic()
    try:
        container_format = None if camera.url.value else "v4l2"
        return av.open(address, "r", container_format, container_options=_get_options(camera), timeout=camera.timeout_s)
    except av.FFmpegError as error:
        cause = describe_error(error, camera, time.monotonic() - start_time)
    raise SourceError(cause)  # Outside the handler, so that no traceback can show the URL.


def _copy_packet(packet: VideoPacket) -> VideoPacket:
    """A V4L2 packet, and a raw frame made of it, point into a buffer that closing the device unmaps."""
    copy = cast("VideoPacket", av.Packet(packet.size))
    copy.update(packet)
    copy.stream, copy.pts, copy.dts, copy.is_keyframe = packet.stream, packet.pts, packet.dts, packet.is_keyframe
    copy.time_base = packet.time_base
    return copy


class Connection:
    """Demuxes in its own thread, so that arrival times stay true while decoding is behind."""

    def __init__(self, camera: CameraConfig) -> None:
        self._camera = camera
        self._container = _open_container(camera)
        try:
            if self._container.duration and (self._container.size or 0) > 0 and camera.source.startswith("http"):
                raise SourceError("the URL is a video file, not a live stream; download it and give its path")
            self.decoder = Decoder(self._container, is_live=True)
        except SourceError:
            self._container.close()
            raise
        self.has_timestamps = self._container.format.name not in _UNTIMED_FORMATS
        self._arrivals: queue.Queue[Arrival | str] = queue.Queue(MAX_QUEUED_PACKETS)
        self._is_closed = threading.Event()
        self._thread = threading.Thread(target=self._demux_packets, name="demux", daemon=True)
        self._thread.start()

    def close(self) -> None:
        """Disconnect. The demuxing thread closes the container when its current read returns."""
        self._arrivals.shutdown(immediate=True)
        self._is_closed.set()
        self._thread.join(POLL_INTERVAL_S)

    def _demux_packets(self) -> None:
        try:
            with suppress(queue.ShutDown):
                self._arrivals.put(self._queue_packets())
        finally:
            self._is_closed.wait()  # The decoder belongs to the container.
            self._container.close()

    def _queue_packets(self) -> str:
        """Queue packets until the connection fails, and return the cause."""
        arrival_time, is_device = time.monotonic(), not self._camera.url.value
        try:
            for packet in self._container.demux(self.decoder.stream):
                if packet.size:
                    arrival_time = time.monotonic()
                    self._arrivals.put(Arrival(_copy_packet(packet) if is_device else packet, arrival_time))
        except av.FFmpegError as error:
            return describe_error(error, self._camera, time.monotonic() - arrival_time)
        return describe_error(av.EOFError(0, ""), self._camera, time.monotonic() - arrival_time)

    def read_arrivals(self, stop: threading.Event) -> Iterator[Arrival]:
        """Yield packets until `stop` is set. Raises SourceError when the connection fails."""
        deadline = time.monotonic() + self._camera.timeout_s
        while not stop.is_set():
            try:
                arrival = self._arrivals.get(timeout=POLL_INTERVAL_S)
            except queue.Empty:
                if time.monotonic() > deadline:  # FFmpeg's timeouts miss a camera that sends only control packets.
                    raise SourceError(describe_timeout(self._camera)) from None
                continue
            if isinstance(arrival, str):
                raise SourceError(arrival)
            yield arrival
            deadline = time.monotonic() + self._camera.timeout_s
