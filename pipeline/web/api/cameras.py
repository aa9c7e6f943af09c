"""The cameras, their drawings, their trajectories and their media files."""

import re
from typing import Annotated

import numpy as np
from fastapi import APIRouter, HTTPException, Query
from fastapi.responses import FileResponse
from pydantic import BaseModel, Field

from pipeline.events.paths import MEDIA_NAME_PATTERN
from pipeline.store.cameras import StoredCamera
from pipeline.web.api.results import Results, ResultsDependency, format_local_time
from pipeline.web.editor.drawing import Drawing, Points
from stages.counting.records import TrajectoryPoint
from stages.records import RecordArray, get_record_dtype

MAX_POINTS_PER_TRAJECTORY = 30  # On average: it bounds what is read for `limit` trajectories.

router = APIRouter()


class Camera(BaseModel):
    name: str
    is_live: bool
    is_complete: bool = Field(description="Whether a recording was analyzed to its end.")
    timezone: str
    width: int | None = Field(description="Of the source, in pixels. Null before the first frame.")
    height: int | None
    start_time: str | None = Field(description="Of the analyzed video.")
    end_time: str | None
    has_tracking: bool
    has_flow: bool
    drawing: Drawing
    revision: str = Field(description="Identifies `drawing`, to detect a concurrent edit.")


class CameraList(BaseModel):
    is_running: bool = Field(description="False under `liac serve`.")
    output_directory: str
    config_path: str = Field(description="The file that a saved drawing is written to.")
    cameras: list[Camera]


class Trajectory(BaseModel):
    track_id: int
    points: Points = Field(description="Box centers, in fractions of the frame.")


class TrajectoryList(BaseModel):
    trajectories: list[Trajectory]


def read_time_span(results: Results, camera: StoredCamera) -> tuple[float, float] | None:
    """Return the UTC times at which the analyzed video of `camera` starts and ends."""
    query = "SELECT min(utc_time), max(utc_time + duration_s) FROM intervals WHERE camera = ?"
    start, end = results.connection.execute(query, (camera.name,)).fetchone()
    return None if start is None else (start, end)


def _describe_camera(results: Results, camera: StoredCamera) -> Camera:
    drawing = results.config_file.get_drawing(camera.name, results.cameras)
    span = read_time_span(results, camera)
    return Camera(
        name=camera.name,
        is_live=camera.is_live,
        is_complete=camera.is_complete,
        timezone=camera.timezone,
        width=camera.geometry.source_width if camera.geometry else None,
        height=camera.geometry.source_height if camera.geometry else None,
        start_time=format_local_time(span[0], camera) if span else None,
        end_time=format_local_time(span[1], camera) if span else None,
        has_tracking=camera.settings["tracking"]["enabled"],
        has_flow=camera.settings["flow"]["enabled"],
        drawing=drawing,
        revision=drawing.get_revision(),
    )


@router.get("/cameras")
def list_cameras(results: ResultsDependency) -> CameraList:
    return CameraList(
        is_running=results.context.runtime_directory is not None,
        output_directory=str(results.context.output_directory),
        config_path=str(results.config_file.path),
        cameras=[_describe_camera(results, camera) for camera in results.cameras.values()],
    )


@router.put("/cameras/{name}/drawing")
def save_drawing(name: str, drawing: Drawing, results: ResultsDependency, revision: str | None = None) -> Camera:
    """Validate the drawing, write it into the config and apply it. The status is 409 if `revision` is outdated."""
    camera = results.get_camera(name)
    results.config_file.save_drawing(name, drawing, revision, results.cameras)
    return _describe_camera(results, camera)


def _read_latest_points(results: Results, camera: StoredCamera, point_count: int) -> RecordArray:
    dtype, blocks, byte_count = get_record_dtype(TrajectoryPoint), [], 0
    query = "SELECT data FROM record_blocks WHERE camera = ? AND kind = ? ORDER BY end_utc_time DESC"
    for (block,) in results.connection.execute(query, (camera.name, TrajectoryPoint.__name__)):
        blocks.append(block)
        byte_count += len(block)
        if byte_count >= point_count * dtype.itemsize:
            break
    return np.frombuffer(b"".join(blocks), dtype)


@router.get("/cameras/{name}/trajectories")
def list_trajectories(
    name: str, results: ResultsDependency, limit: Annotated[int, Query(ge=1, le=5000)] = 1000
) -> TrajectoryList:
    """Return the simplified trajectories of the latest tracks."""
    camera = results.get_camera(name)
    points = _read_latest_points(results, camera, limit * MAX_POINTS_PER_TRAJECTORY)
    if camera.geometry is None or not len(points):
        return TrajectoryList(trajectories=[])
    points = points[np.lexsort((points["timestamp"], points["track_id"]))]
    x = (points["x"] + points["width"] / 2) / camera.geometry.source_width
    y = (points["y"] + points["height"] / 2) / camera.geometry.source_height
    track_ids, starts = np.unique(points["track_id"], return_index=True)
    tracks = list(zip(track_ids.tolist(), np.split(np.column_stack((x, y)).round(4), starts[1:]), strict=True))
    return TrajectoryList(
        trajectories=[Trajectory(track_id=track_id, points=centers.tolist()) for track_id, centers in tracks[-limit:]]
    )


@router.get("/cameras/{name}/media/{media_name:path}", response_class=FileResponse)
def get_media(name: str, media_name: str, results: ResultsDependency) -> FileResponse:
    """Return an event's snapshot or clip, or `still.jpg`, the camera's stored image."""
    path = results.get_media_path(results.get_camera(name), media_name)
    if not (re.fullmatch(MEDIA_NAME_PATTERN, media_name) and path.is_file()):
        raise HTTPException(404, f"camera {name!r} has no media file {media_name!r}")
    return FileResponse(path)
