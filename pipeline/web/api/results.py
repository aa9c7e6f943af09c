"""What one request sees of an output directory."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Annotated
from urllib.parse import quote, urlencode
from zoneinfo import ZoneInfo

from fastapi import Depends, HTTPException, Request

from pipeline.reports.cameras import apply_config
from pipeline.store.cameras import StoredCamera, read_cameras
from pipeline.store.database import get_camera_directory, open_for_reading
from pipeline.web.editor.config_file import ConfigFile
from pipeline.web.listener import WebContext
from stages.counting.settings import CountingSettings


@dataclass(frozen=True)
class Results:
    context: WebContext
    config_file: ConfigFile
    connection: sqlite3.Connection
    cameras: dict[str, StoredCamera]

    def get_camera(self, name: str) -> StoredCamera:
        if name not in self.cameras:
            raise HTTPException(404, f"there is no camera {name!r}")
        return self.cameras[name]

    def get_timezone(self, camera_name: str | None) -> str:
        """Return the time zone of a camera, or that of the first camera if `camera_name` is None."""
        if camera_name is None:
            return next((camera.timezone for camera in self.cameras.values()), "UTC")
        return self.get_camera(camera_name).timezone

    def get_media_path(self, camera: StoredCamera, media_name: str) -> Path:
        return get_camera_directory(self.context.output_directory, camera.name) / media_name

    def read_time_span(self, camera: StoredCamera) -> tuple[float, float] | None:
        """Return the UTC times at which the analyzed video of `camera` starts and ends."""
        query = "SELECT min(utc_time), max(utc_time + duration_s) FROM intervals WHERE camera = ?"
        start, end = self.connection.execute(query, (camera.name,)).fetchone()
        return None if start is None else (start, end)

    def get_recount_settings(self, camera: StoredCamera) -> CountingSettings | None:
        """Return the edited lines, zones and calibration of `camera`, or None if its stored counts apply."""
        if camera.is_live and self.context.runtime_directory:  # The pipeline applies them from now on.
            return None
        edited = self.config_file.find_edited_camera(camera.name, self.cameras)
        return edited.counting if edited and edited.counting != camera.get_counting_settings() else None

    def get_counting_settings(self, camera: StoredCamera) -> CountingSettings:
        return self.get_recount_settings(camera) or camera.get_counting_settings()


def open_results(request: Request) -> Iterator[Results]:
    state = request.app.state
    with closing(open_for_reading(state.context.output_directory)) as connection:
        connection.execute("BEGIN")  # One snapshot of a store that is being written.
        cameras = read_cameras(connection)
        if state.context.runtime_directory is None and (config := state.config_file.read_edited_config()):
            cameras = {name: apply_config(config, name, cameras)[0] for name in cameras}
        yield Results(state.context, state.config_file, connection, cameras)


# The connection closes before the response is sent: a slow download must not hold a read transaction open.
ResultsDependency = Annotated[Results, Depends(open_results, scope="function")]


def format_local_time(utc_time: float, camera: StoredCamera) -> str:
    return datetime.fromtimestamp(utc_time, ZoneInfo(camera.timezone)).isoformat(timespec="milliseconds")


def get_camera_url(camera: StoredCamera, path: str, **parameters: object) -> str:
    """Return a URL that is relative to the console's root."""
    return f"api/cameras/{quote(camera.name, safe='')}/{path}" + (f"?{urlencode(parameters)}" if parameters else "")
