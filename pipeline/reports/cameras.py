"""Matches the stored cameras with the cameras of a config."""

import tomllib
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from pipeline.config.credentials import is_url
from pipeline.config.loader import read_config_text
from pipeline.config.schema import CameraConfig, Config
from pipeline.store.cameras import StoredCamera
from stages.counting.settings import CountingSettings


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


def apply_config(
    config: Config, name: str, cameras: Mapping[str, StoredCamera]
) -> tuple[StoredCamera, CountingSettings | None]:
    """Return the camera with the time zone and intersection ID that `config` states, and its settings there."""
    camera, index = cameras[name], find_camera_index(config, name, cameras)
    # The file is read again because `config` does not tell a stated UTC from the default.
    document = tomllib.loads(read_config_text(config.path)) if config.path else {}
    table = {} if index is None else document["camera"][index]
    timezone = table.get("timezone", document.get("timezone", camera.timezone))
    camera = replace(camera, timezone=timezone, intersection_id=table.get("intersection_id", camera.intersection_id))
    return camera, None if index is None else config.cameras[index].counting
