"""Matches the stored cameras with the cameras of a config."""

from collections.abc import Mapping
from pathlib import Path

from pipeline.config.credentials import is_url
from pipeline.config.schema import CameraConfig, Config
from pipeline.store.cameras import StoredCamera


def get_absolute_source(camera: StoredCamera | CameraConfig) -> str:
    return camera.source if is_url(camera.source) else str(Path(camera.source).absolute())


def find_camera_index(config: Config, name: str, cameras: Mapping[str, StoredCamera]) -> int | None:
    """Return the index of the table for the camera `name`: by name, by source, or the only one for the only camera."""
    names = [camera.name for camera in config.cameras]
    if name in names:
        return names.index(name)
    for index, camera in enumerate(config.cameras):
        if camera.name not in cameras and get_absolute_source(camera) == get_absolute_source(cameras[name]):
            return index
    return 0 if len(names) == len(cameras) == 1 else None
