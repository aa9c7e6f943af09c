"""Describes a camera, or why it fails, in words."""

from datetime import datetime, timedelta

from pipeline.config.schema import CameraConfig
from pipeline.errors import UserError
from pipeline.ingest.probe import SourceInfo, probe_source

_START_ORIGINS = {"start_time": "start_time", "name": "the file name", "metadata": "the file's metadata"}


def describe_start(camera: CameraConfig, info: SourceInfo) -> str:
    if info.start_time is None:
        return "start time unknown (set --start-time or start_time)"
    start = datetime.fromtimestamp(info.start_time, camera.get_zone())
    return f"starts {start.isoformat(timespec='seconds')} (from {_START_ORIGINS[info.start_origin]})"


def check_camera(camera: CameraConfig) -> tuple[str, tuple[str, ...]]:
    """Return a description of the source, empty if it has no readable frame, and its failures."""
    try:
        info = probe_source(camera)
    except UserError as error:
        return "", (str(error),)
    parts = [f"{info.codec} {info.width}x{info.height} at {round(info.frame_rate, 2):g} fps"]
    if info.file_count > 1:
        parts.append(f"{info.file_count} files")
    if info.duration:
        parts.append(f"duration {timedelta(seconds=round(info.duration))}")
    if camera.is_recording:
        parts.append(describe_start(camera, info))
    return ", ".join(parts), info.damage
