"""The cameras, their drawings, their trajectories and their media files."""

import math
import re
from typing import Annotated

import numpy as np
from fastapi import APIRouter, HTTPException, Query
from fastapi.responses import FileResponse
from pydantic import BaseModel, Field

from pipeline.events.paths import MEDIA_NAME_PATTERN
from pipeline.reports.intervals import DAY_S
from pipeline.reports.recount import sample_trajectories
from pipeline.store.cameras import StoredCamera
from pipeline.web.api.results import Results, ResultsDependency, format_local_time
from pipeline.web.editor.drawing import Drawing, Points
from stages.frame import FrameGeometry
from stages.records import RecordArray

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


def _describe_camera(results: Results, camera: StoredCamera) -> Camera:
    drawing = results.config_file.get_drawing(camera.name, results.cameras)
    span = results.read_time_span(camera)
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


def _describe_trajectory(vertices: RecordArray, geometry: FrameGeometry) -> Trajectory:
    x = (vertices["x"] + vertices["width"] / 2) / geometry.source_width
    y = (vertices["y"] + vertices["height"] / 2) / geometry.source_height
    return Trajectory(track_id=int(vertices["track_id"][0]), points=np.column_stack((x, y)).round(4).tolist())


@router.get("/cameras/{name}/trajectories")
def list_trajectories(
    name: str, results: ResultsDependency, limit: Annotated[int, Query(ge=1, le=5000)] = 1000
) -> TrajectoryList:
    """Return a sample of the simplified trajectories in the latest day of video."""
    camera = results.get_camera(name)
    if camera.geometry is None or not (span := results.read_time_span(camera)):
        return TrajectoryList(trajectories=[])
    tracks = sample_trajectories(results.connection, name, span[1] - DAY_S, math.inf, limit)
    return TrajectoryList(trajectories=[_describe_trajectory(vertices, camera.geometry) for vertices in tracks])


@router.get("/cameras/{name}/media/{media_name:path}", response_class=FileResponse)
def get_media(name: str, media_name: str, results: ResultsDependency) -> FileResponse:
    """Return an event's snapshot or clip, or `still.jpg`, the camera's stored image."""
    path = results.get_media_path(results.get_camera(name), media_name)
    if not (re.fullmatch(MEDIA_NAME_PATTERN, media_name) and path.is_file()):
        raise HTTPException(404, f"camera {name!r} has no media file {media_name!r}")
    return FileResponse(path)
