"""A ring buffer of compressed video packets on one continuous time base."""

import io
from collections import deque
from fractions import Fraction
from typing import Any, NamedTuple, cast

import av

TICKS_PER_SECOND = 90_000
TIME_BASE = Fraction(1, TICKS_PER_SECOND)
DEFAULT_STEP_TICKS = TICKS_PER_SECOND // 25
MAX_STEP_TICKS = 10 * TICKS_PER_SECOND  # A larger step is a timestamp jump.
MAX_REORDER_TICKS = TICKS_PER_SECOND // 4


class BufferedPacket(NamedTuple):
    data: bytes
    pts: int
    dts: int
    is_keyframe: bool
    timestamp: float  # Stream time.


class StreamTemplate:
    """A copy of a stream's codec parameters that stays valid after its input container is closed."""

    def __init__(self, stream: av.VideoStream) -> None:
        self.signature = self.get_signature(stream)
        self._container = av.open(io.BytesIO(), "w", format="mp4")
        self.stream = self._container.add_stream_from_template(stream, opaque=True)

    @staticmethod
    def get_signature(stream: av.VideoStream) -> tuple[Any, ...]:
        return stream.cctx.name, stream.cctx.width, stream.cctx.height, stream.cctx.extradata


class PacketClock:
    """Gives packets increasing decoding times across loops, files and reconnects, and where they have none."""

    def __init__(self) -> None:
        self._offset: int | None = None
        self._last_dts = self._max_pts = 0
        self._last_timestamp = 0.0
        self._step = DEFAULT_STEP_TICKS

    def convert_packet(self, packet: av.Packet[Any], timestamp: float) -> BufferedPacket:
        tick_rate = float(cast(Fraction, packet.time_base or TIME_BASE)) * TICKS_PER_SECOND
        pts, dts = (None if time is None else round(time * tick_rate) for time in (packet.pts, packet.dts))
        if pts is None:  # Raw H.264, or the first packet of an RTSP session.
            self._step = round((timestamp - self._last_timestamp) * TICKS_PER_SECOND) or self._step
            pts = dts = self._max_pts + self._step
            self._offset = None
        else:
            if (
                self._offset is None
                or not -MAX_REORDER_TICKS < (dts or pts) + self._offset - self._last_dts < MAX_STEP_TICKS
            ):
                self._offset = self._max_pts + self._step - pts
            pts, dts = pts + self._offset, self._last_dts if dts is None else dts + self._offset
            self._step = round((packet.duration or 0) * tick_rate) or self._step
        self._last_dts = dts = max(dts, self._last_dts + 1)
        self._max_pts, self._last_timestamp = max(self._max_pts, pts), timestamp
        return BufferedPacket(bytes(packet), max(pts, dts), dts, packet.is_keyframe, timestamp)


class PacketRing:
    """Holds whole groups of pictures: at most `max_bytes`, and none that ended over `max_age_s` ago."""

    def __init__(self, max_bytes: float, max_age_s: float) -> None:
        self._max_bytes, self._max_age_s = max_bytes, max_age_s
        self._groups: deque[list[BufferedPacket]] = deque()
        self.byte_count = 0

    def add_packet(self, packet: BufferedPacket) -> None:
        if packet.is_keyframe:
            self._groups.append([])
        if not self._groups:  # Undecodable without its keyframe.
            return
        self._groups[-1].append(packet)
        self.byte_count += len(packet.data)
        while self._groups and (
            self.byte_count > self._max_bytes or self._groups[0][-1].timestamp < packet.timestamp - self._max_age_s
        ):
            self.byte_count -= sum(len(old.data) for old in self._groups.popleft())

    def get_packets(self, start_timestamp: float) -> list[BufferedPacket]:
        """Return the packets from the last keyframe at or before `start_timestamp`, or else all of them."""
        groups = list(self._groups)
        first_index = max((i for i, group in enumerate(groups) if group[0].timestamp <= start_timestamp), default=0)
        return [packet for group in groups[first_index:] for packet in group]

    def clear_packets(self) -> None:
        self._groups.clear()
        self.byte_count = 0
