"""Decodes one video file and repairs its timestamps."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import av
from av.container import InputContainer
from av.format import Flags

from pipeline.config.schema import CameraConfig
from pipeline.ingest.corruption import CorruptionLog
from pipeline.ingest.decoder import Decoder, PacketCallback, VideoPacket
from pipeline.ingest.items import SourceError
from pipeline.ingest.pictures import VideoPicture

MIN_GAP_S = 10.0  # A shorter step between frames is a variable frame rate.
MIN_DAMAGE_GAP_S = 1.0
MAX_DEMUX_RETRIES = 1000  # Each skips 64 KiB of an MPEG-TS file.
MAX_TRANSPORT_STEP_S = 600.0  # In MPEG-TS and MPEG-PS, a longer step is a reset of the encoder's clock.
MAX_JITTER_S = 0.5
SEEK_MARGIN_S = 10.0  # Formats without an index seek to a position, not to a key frame.


class FileFrame(NamedTuple):
    picture: VideoPicture
    frame_index: int
    offset: float  # Seconds from the file's first frame.
    duration: float
    follows_gap: bool
    seek_pts: int | None


def _open_container(path: Path) -> InputContainer:
    try:
        if path.stat().st_size == 0:
            raise SourceError("the file is empty")
        return av.open(path, "r")
    except OSError as error:
        raise SourceError(error.strerror) from None
    except av.FFmpegError:
        raise SourceError("it is not a video, or it is truncated or damaged") from None


class FileClock:
    """Maps presentation times to strictly increasing offsets from the first frame."""

    def __init__(self, period: float, max_step: float) -> None:
        self.offset = -period
        self.is_repaired = False
        self._period, self._max_step = period, max_step
        self._anchor: float | None = None
        self._previous_time: float | None = None

    def advance(self, time: float | None, is_seek_target: bool = False) -> float:
        """Move to the frame with presentation `time`, and return the step."""
        offset = self.offset + self._period
        if time is None or time == self._previous_time:
            self.is_repaired = True
        elif self._anchor is None:
            self._anchor = offset - time
        elif 0 < (step := time + self._anchor - self.offset) <= self._max_step or is_seek_target:
            offset = time + self._anchor
        else:
            self.is_repaired = True
            if -MAX_JITTER_S < step <= 0:
                offset = self.offset + self._period / 10
            else:
                self._anchor = offset - time
        step, self.offset, self._previous_time = offset - self.offset, offset, time
        return step


class VideoFile:
    """An open video file. `camera.frame_rate` replaces the nominal rate, which times frames that have no timestamp."""

    def __init__(self, path: Path, camera: CameraConfig | None = None) -> None:
        self.container = _open_container(path)
        try:
            self.decoder = Decoder(self.container, is_live=bool(camera and camera.is_live))
        except SourceError:
            self.close()
            raise
        self.frame_rate = (camera and camera.frame_rate) or self.decoder.get_frame_rate()
        self.end_offset = 0.0
        self._corruption = CorruptionLog()
        self._time_base = float(self.decoder.stream.time_base)
        self.start_time = (self.decoder.stream.start_time or 0) * self._time_base
        flags = Flags(self.container.format.flags)
        self._has_timestamps, self._is_transport_stream = Flags.no_timestamps not in flags, Flags.ts_discont in flags
        self._is_avi = self.container.format.name == "avi"  # It stores no presentation times and no durations.

    def close(self) -> None:
        self.container.close()

    def get_declared_duration(self) -> float | None:
        """Return the duration of the video stream according to the header."""
        stream, container = self.decoder.stream, self.container
        is_shared_with_audio = container.format.name == "asf" and len(container.streams) > 1
        if container.duration_estimation_method == "bitrate" or is_shared_with_audio:
            return None
        if self._is_avi and stream.frames:  # FFmpeg scales `duration` to the size of a truncated AVI file.
            return stream.frames * self._time_base
        if stream.duration:
            return stream.duration * self._time_base
        if container.duration and len(container.streams) == 1:  # Audio may outlast the video.
            return container.duration / av.time_base - self.start_time
        try:
            hours, minutes, seconds = map(float, stream.metadata["DURATION"].split(":"))  # Matroska.
        except KeyError, ValueError:
            return None
        return 3600 * hours + 60 * minutes + seconds - self.start_time

    def describe_damage(self) -> str | None:
        """After `read_frames`, return what was lost."""
        declared_duration = self.get_declared_duration() or 0
        # The duration of a transport stream comes from its last timestamp, so it proves nothing.
        if not self._is_transport_stream and declared_duration > self.end_offset + 1 + 2 / self.frame_rate:
            return f"it ends after {self.end_offset:.1f} of {declared_duration:.1f} s"
        if self.decoder.error_count:
            return f"{self.decoder.error_count} of its packets cannot be decoded"
        if self._corruption.is_inside(self.end_offset):
            return f"its video is corrupt at {self._corruption.first_offset:.1f} s"
        return None

    def _demux_packets(self) -> Iterator[VideoPacket]:
        """Yield the packets, and continue after a damaged stretch if the demuxer finds more."""
        retry_count = 0
        while retry_count < MAX_DEMUX_RETRIES:
            try:
                for packet in self.container.demux(self.decoder.stream):
                    if packet.size:
                        retry_count = 0
                        yield packet
                return
            except av.FFmpegError as error:
                self.decoder.error_count += retry_count == 0
                retry_count += 1 if isinstance(error, av.InvalidDataError | BlockingIOError) else MAX_DEMUX_RETRIES

    def _decode_frames(self, on_packet: PacketCallback | None = None) -> Iterator[av.VideoFrame]:
        for packet in self._demux_packets():
            if on_packet:
                on_packet(packet, self.end_offset)
            yield from self.decoder.decode_packet(packet)
        yield from self.decoder.decode_packet(None)

    def _get_pts(self, frame: av.VideoFrame) -> int | None:
        if not self._has_timestamps:
            return None
        return frame.dts if self._is_avi else frame.best_effort_timestamp

    def _seek_frames(self, pts: int, on_packet: PacketCallback | None) -> Iterator[av.VideoFrame]:
        """Yield the frames from the one at `pts`; none if no key frame before it is found."""
        try:
            self.container.seek(pts - round(SEEK_MARGIN_S / self._time_base), stream=self.decoder.stream)
        except av.FFmpegError:
            return
        frames = self._decode_frames(on_packet)
        has_key_frame = False
        for frame in frames:
            has_key_frame |= frame.key_frame
            if (frame_pts := self._get_pts(frame)) is None or frame_pts >= pts:
                if has_key_frame and frame_pts == pts:
                    yield frame
                    yield from frames
                return

    def read_frames(
        self, on_packet: PacketCallback | None = None, first_index: int = 0, seek_pts: int | None = None
    ) -> Iterator[FileFrame]:
        """Yield the frames from `first_index`, whose timestamp is `seek_pts` if known; none if that seek fails."""
        period = 1 / self.frame_rate
        clock = FileClock(period, MAX_TRANSPORT_STEP_S if self._is_transport_stream else float("inf"))
        frames = self._decode_frames(on_packet)
        if seek_pts is not None and (first_frame := next(frames, None)):
            clock.advance((self._get_pts(first_frame) or 0) * self._time_base)
            frames = self._seek_frames(seek_pts, on_packet)
        for index, frame in enumerate(frames, 0 if seek_pts is None else first_index):
            pts = self._get_pts(frame)
            is_seek_target = seek_pts is not None and index == first_index
            step = clock.advance(None if pts is None else pts * self._time_base, is_seek_target)
            has_duration = pts is not None and frame.duration > 0 and not self._is_avi
            duration = frame.duration * self._time_base if has_duration else period
            self.end_offset = clock.offset + duration
            is_near_damage = self._corruption.add_frame(frame, clock.offset, self.decoder.error_count)
            min_gap = MIN_DAMAGE_GAP_S if is_near_damage else MIN_GAP_S
            picture = self.decoder.create_picture(frame)
            if index >= first_index:
                follows_gap = step > min_gap + 2 * period and not is_seek_target
                duration = min(duration, MIN_GAP_S + 2 * period)
                is_seekable = index > 0 and not clock.is_repaired
                yield FileFrame(picture, index, clock.offset, duration, follows_gap, pts if is_seekable else None)
