"""Reads one or more video files as one stream."""

import time
from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from itertools import chain
from pathlib import Path

from pipeline.config.schema import CameraConfig
from pipeline.ingest.decoder import PacketCallback, VideoPacket
from pipeline.ingest.items import ResumePoint, SourceError, SourceFailure, SourceFrame, SourceItem
from pipeline.ingest.start_times import get_configured_start
from pipeline.ingest.timeline import Timeline
from pipeline.ingest.video_file import FileFrame, VideoFile


class RecordingReader:
    """Each call of `read_pass` yields all files once, and continues the clocks of the previous call."""

    def __init__(
        self, camera: CameraConfig, paths: list[Path], resume: ResumePoint | None, on_packet: PacketCallback | None
    ) -> None:
        self._camera, self._paths, self._resume, self._on_packet = camera, paths, resume, on_packet
        self._timeline = Timeline(camera.get_zone(), get_configured_start(camera))
        self._next_index = resume.index if resume else 0
        self._min_timestamp = 0.0
        self._file_duration: float | None = None  # Of the latest intact file; assumed for an unreadable one.
        if resume:
            self._timeline.placement, self._min_timestamp = resume.placement, resume.timestamp

    def read_pass(self) -> Generator[SourceItem]:
        for file_index in range(self._resume.placement.file_index if self._resume else 0, len(self._paths)):
            path = self._paths[file_index]
            try:
                file = VideoFile(path, self._camera)
            except SourceError as error:
                self._timeline.place_file(file_index, path, None)
                self._timeline.extend(0, self._get_typical_duration())
                yield SourceFailure(f"skipped {path}: {error}", is_damage=True)
            else:
                if not self._resume:
                    self._timeline.place_file(file_index, path, file)
                yield from self._read_file(path, file)
            self._resume = None

    def _get_typical_duration(self) -> float:
        for path in self._paths:
            if self._file_duration is not None:
                break
            with suppress(SourceError), closing(VideoFile(path)) as file:
                self._file_duration = file.get_declared_duration() or 0.0
        self._file_duration = self._file_duration or 0.0
        return self._file_duration

    def _forward_packet(self, packet: VideoPacket, offset: float) -> None:
        if self._on_packet:
            self._on_packet(packet, self._timeline.placement.start + offset)

    def _read_file(self, path: Path, file: VideoFile) -> Generator[SourceItem]:
        """Yield the frames of the open `file`, then its damage if it has any, and close it."""
        on_packet = self._forward_packet if self._on_packet else None
        first_index, seek_pts = (self._resume.file_frame_index, self._resume.seek_pts) if self._resume else (0, None)
        try:
            frames = file.read_frames(on_packet, first_index, seek_pts)
            if seek_pts is not None and (first_frame := next(frames, None)):
                frames = chain([first_frame], frames)
            elif seek_pts is not None:  # The file is not seekable, so decode it from its start.
                file.close()
                file = VideoFile(path, self._camera)
                frames = file.read_frames(on_packet, first_index)
            yield from self._convert_frames(frames, str(path))
            damage = file.describe_damage() if file.end_offset else "no frame can be decoded"
            expected_duration = file.get_declared_duration()
        except SourceError as error:
            damage, expected_duration = str(error), None
        finally:
            file.close()
        if damage is None:
            self._file_duration = file.end_offset
            self._timeline.extend(file.end_offset, 0)
        else:
            missing_duration = (expected_duration or self._get_typical_duration()) - file.end_offset
            self._timeline.extend(file.end_offset, missing_duration if missing_duration > 2 / file.frame_rate else 0)
            yield SourceFailure(f"{path} is damaged: {damage}", is_damage=True)

    def _convert_frames(self, frames: Iterator[FileFrame], file_name: str) -> Iterator[SourceFrame]:
        timeline, placement = self._timeline, self._timeline.placement
        is_overlap = True
        for frame in frames:
            timestamp = round(placement.start + frame.offset, 6)
            if is_overlap := is_overlap and timestamp < self._min_timestamp:
                continue
            yield SourceFrame(
                frame.picture,
                self._next_index,
                timestamp,
                utc_time=placement.utc_offset + timestamp,
                arrival_time=time.monotonic(),
                duration=frame.duration,
                follows_gap=frame.follows_gap or timeline.has_gap,
                file=file_name,
                file_offset=round(frame.offset, 6),
                placement=placement,
                file_frame_index=frame.frame_index,
                seek_pts=frame.seek_pts,
            )
            self._next_index += 1
            self._min_timestamp = timestamp + frame.duration / 2
            timeline.has_gap, timeline.is_anchored = False, True
