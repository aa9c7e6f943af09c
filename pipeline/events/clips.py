"""Remuxes event clips from the packets of a camera, in its ingest process, without re-encoding."""

import logging
import os
import socket
from functools import partial
from pathlib import Path
from typing import Any, cast

import av
import msgspec

from pipeline.events.clip_requests import ClipRequest, get_clip_socket_path
from pipeline.events.packets import TIME_BASE, BufferedPacket, PacketClock, PacketRing, StreamTemplate
from pipeline.events.settings import EventSettings
from pipeline.events.worker import Worker

MAX_EVENT_DELAY_S = 15.0  # An event is reported at most this long after its start.
MAX_QUEUED_PACKET_COUNT = 500
CLOSE_TIMEOUT_S = 5.0
# Fragmented, so that a clip is playable while it is written and after a kill.
MP4_OPTIONS = {"movflags": "frag_keyframe+delay_moov+default_base_moof", "flush_packets": "1"}

logger = logging.getLogger(__name__)


class ClipFile:
    """One MP4 file, which begins at the first keyframe written to it."""

    def __init__(self, path: Path, template: StreamTemplate, end_timestamp: float) -> None:
        self.end_timestamp = end_timestamp
        self._path, self._template = path, template
        self._container: av.container.OutputContainer | None = None
        self._first_pts = 0
        self._has_failed = False

    def write_packets(self, packets: list[BufferedPacket]) -> None:
        try:
            for packet in () if self._has_failed else packets:
                self._write_packet(packet)
        except (av.FFmpegError, OSError, ValueError) as error:
            self._has_failed = True
            logger.warning("cannot write the clip %s: %s", self._path, error)

    def _write_packet(self, buffered: BufferedPacket) -> None:
        if self._container is None:
            if not buffered.is_keyframe:
                return
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._container = av.open(self._path, "w", format="mp4", container_options=MP4_OPTIONS)
            self._container.add_stream_from_template(self._template.stream, opaque=True).time_base = TIME_BASE
            self._first_pts = buffered.pts
        packet: av.Packet[Any] = av.Packet(buffered.data)
        packet.stream, packet.time_base = self._container.streams[0], TIME_BASE
        packet.pts, packet.dts = buffered.pts - self._first_pts, buffered.dts - self._first_pts
        packet.is_keyframe = buffered.is_keyframe
        self._container.mux(packet)

    def close(self) -> None:
        if self._container is not None:
            self._container.close()


class ClipRecorder:
    """`add_packet` runs in the decoding thread; files are written in a worker thread."""

    def __init__(self, settings: EventSettings, camera_name: str, runtime_directory: Path) -> None:
        self._settings, self._camera_name = settings, camera_name
        self._ring = PacketRing(settings.clip_buffer_mib * 2**20, settings.pre_roll_s + MAX_EVENT_DELAY_S)
        self._clock = PacketClock()
        self._signature: tuple[Any, ...] = ()
        self._template: StreamTemplate | None = None
        self._clip: ClipFile | None = None
        self._worker = Worker(f"clips of {camera_name}", MAX_QUEUED_PACKET_COUNT)
        socket_path = get_clip_socket_path(runtime_directory, camera_name)
        socket_path.unlink(missing_ok=True)  # Left by a killed ingest process.
        self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK)
        self._socket.bind(str(socket_path))

    def add_packet(self, packet: av.Packet[Any], timestamp: float) -> None:
        if not packet.size:
            return
        self._handle_requests()
        if packet.is_keyframe:
            self._update_template(cast(av.VideoStream, packet.stream))
        buffered = self._clock.convert_packet(packet, timestamp)
        self._ring.add_packet(buffered)
        if self._clip and (timestamp > self._clip.end_timestamp or not self._write_packets(self._clip, [buffered])):
            self._stop_clip()

    def close(self) -> None:
        self._handle_requests()
        self._stop_clip()
        self._socket.close()
        self._worker.close(CLOSE_TIMEOUT_S)

    def _update_template(self, stream: av.VideoStream) -> None:
        signature = StreamTemplate.get_signature(stream)
        if signature == self._signature:
            return
        self._stop_clip()
        self._ring.clear_packets()
        self._signature, self._template = signature, None
        try:
            self._template = StreamTemplate(stream)
        except ValueError as error:
            logger.warning("camera %s records no clips: %s", self._camera_name, error)

    def _handle_requests(self) -> None:
        while True:
            try:
                request = msgspec.msgpack.decode(self._socket.recv(8192), type=ClipRequest)
            except OSError:  # No request is pending, or the recorder is closed.
                return
            self._stop_clip()
            if request.path is not None and self._template is not None:
                start_timestamp = request.timestamp - self._settings.pre_roll_s
                end_timestamp = request.timestamp + self._settings.max_clip_s
                self._clip = ClipFile(Path(os.fsdecode(request.path)), self._template, end_timestamp)
                self._write_packets(self._clip, self._ring.get_packets(start_timestamp))

    def _write_packets(self, clip: ClipFile, packets: list[BufferedPacket]) -> bool:
        return self._worker.submit_job(partial(clip.write_packets, packets))

    def _stop_clip(self) -> None:
        if self._clip is not None:
            self._worker.submit_job(self._clip.close)  # If it is dropped, garbage collection closes the file.
            self._clip = None
