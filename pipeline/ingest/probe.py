"""Opens a source briefly and describes it."""

import threading
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from pipeline.config.schema import CameraConfig
from pipeline.errors import UserError
from pipeline.ingest.connection import Connection
from pipeline.ingest.images import ImageSchedule, read_image
from pipeline.ingest.items import SourceError
from pipeline.ingest.live import LiveReader
from pipeline.ingest.playlist import list_recording
from pipeline.ingest.start_times import get_configured_start
from pipeline.ingest.timeline import find_stated_start
from pipeline.ingest.video_file import VideoFile

RATE_MEASUREMENT_S = 1.0
MAX_MEASURED_FRAMES = 240


class SourceInfo(NamedTuple):
    codec: str
    width: int
    height: int
    frame_rate: float
    frame_count: int | None = None  # From the headers, so an estimate; None if unknown.
    duration: float | None = None
    file_count: int = 0
    start_time: float | None = None  # POSIX seconds; None if nothing states it, and the recording starts at 0.
    start_origin: str = ""  # "start_time", "name" or "metadata".
    damage: tuple[str, ...] = ()  # One message for each file that cannot be opened.


def _probe_live(camera: CameraConfig) -> SourceInfo:
    """Measure the rate from the frames, because many cameras declare none or a wrong one."""
    timestamps: list[float] = []
    with closing(Connection(camera)) as connection:
        for frame in islice(LiveReader(camera, threading.Event()).read_frames(connection), MAX_MEASURED_FRAMES):
            timestamps.append(frame.timestamp)
            if len(timestamps) > 3 and timestamps[-1] - timestamps[2] >= RATE_MEASUREMENT_S:
                break
        frame_rate = (len(timestamps) - 3) / (timestamps[-1] - timestamps[2])  # The first steps are irregular.
        return SourceInfo(connection.decoder.codec_name, frame.width, frame.height, frame_rate)


def _probe_images(camera: CameraConfig, paths: list[Path]) -> SourceInfo:
    damage = []
    for path in paths:
        try:
            picture = read_image(path)
        except SourceError as error:
            damage.append(f"{path}: {error}")
            continue
        schedule = ImageSchedule(camera, paths)
        info = SourceInfo(path.suffix[1:].lower(), picture.width, picture.height, 1 / schedule.period, len(paths))
        return info._replace(
            duration=schedule.duration,
            file_count=len(paths),
            start_time=schedule.stated_start,
            start_origin="" if schedule.stated_start is None else "name",
            damage=tuple(damage),
        )
    raise UserError(f"cannot read {damage[0]}")


def _describe_file(camera: CameraConfig, path: Path, file: VideoFile) -> SourceInfo:
    if (frame := next(file.read_frames(), None)) is None:
        raise SourceError("no frame can be decoded")
    info = SourceInfo(file.decoder.codec_name, frame.picture.width, frame.picture.height, file.frame_rate)
    start_time, origin = find_stated_start(path, file, camera.get_zone())
    return info if origin == "timestamps" else info._replace(start_time=start_time, start_origin=origin)


def _probe_videos(camera: CameraConfig, paths: list[Path]) -> SourceInfo:
    info, damage, durations, frame_count = None, [], [], 0
    for path in paths:
        try:
            with closing(VideoFile(path, camera)) as file:
                info = info or _describe_file(camera, path, file)
                durations.append(duration := file.get_declared_duration() or 0.0)
                frame_count += file.decoder.stream.frames or round(duration * file.frame_rate)
        except SourceError as error:
            damage.append(f"{path}: {error}")
    if info is None:
        raise UserError(f"cannot read {damage[0]}")
    if all(durations):
        info = info._replace(frame_count=frame_count, duration=sum(durations))
    return info._replace(file_count=len(paths), damage=tuple(damage))


def probe_source(camera: CameraConfig) -> SourceInfo:
    """Describe a camera's source. Raises UserError, with the cause, if no frame can be read."""
    if not camera.is_recording:
        try:
            return _probe_live(camera)
        except SourceError as error:
            raise UserError(f"{camera.source}: {error}") from None
    paths, has_images = list_recording(camera)
    info = _probe_images(camera, paths) if has_images else _probe_videos(camera, paths)
    configured_start = get_configured_start(camera)
    return info if configured_start is None else info._replace(start_time=configured_start, start_origin="start_time")
