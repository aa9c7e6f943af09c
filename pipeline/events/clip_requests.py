"""How the aggregator tells a camera's ingest process to start and stop a clip: datagrams on a Unix socket."""

import socket
from contextlib import suppress
from pathlib import Path

import msgspec

from pipeline.events.paths import get_clip_name
from pipeline.events.records import compute_digest


class ClipRequest(msgspec.Struct):
    path: bytes | None  # None stops the current clip.
    timestamp: float = 0.0  # Stream time of the event's start.


def get_clip_socket_path(runtime_directory: Path, camera_name: str) -> Path:
    return runtime_directory / f"clips-{compute_digest(camera_name)}"


class ClipRequester:
    """Events that overlap share a clip, unless it has used half of `max_clip_s`."""

    def __init__(self, socket_path: Path, camera_directory: Path) -> None:
        self._socket_path, self._camera_directory = socket_path, camera_directory
        self._name: str | None = None
        self._start_timestamp = 0.0

    def start_clip(self, timestamp: float, utc_time: float, frame_index: int, max_clip_s: float) -> str | None:
        """Return the name of the clip that holds the event at `timestamp`, or None if ingest is unreachable."""
        if self._name is None or timestamp - self._start_timestamp > max_clip_s / 2:
            name = get_clip_name(utc_time, frame_index)
            is_sent = self._send_request(ClipRequest(bytes(self._camera_directory / name), timestamp))
            self._name, self._start_timestamp = name if is_sent else None, timestamp
        return self._name

    def stop_clip(self) -> None:
        if self._name is not None:
            self._name = None
            self._send_request(ClipRequest(None))

    def _send_request(self, request: ClipRequest) -> bool:
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
            sender.sendto(msgspec.msgpack.encode(request), socket.MSG_DONTWAIT, str(self._socket_path))
            return True
        return False
