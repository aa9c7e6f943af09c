"""The paged list of crossings, and their pictures."""

import math
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Response
from pydantic import BaseModel, Field

from pipeline.store.cameras import StoredCamera
from pipeline.store.rows import Row
from pipeline.web.api.crossing_pictures import PictureQuery, create_picture
from pipeline.web.api.paging import Page, create_page, read_rows
from pipeline.web.api.recounted_crossings import CrossingQuery, recount_rows
from pipeline.web.api.results import ResultsDependency, format_local_time, get_camera_url
from stages.counting.settings import CountingSettings

MOVEMENT_CONDITION = (
    "EXISTS (SELECT 1 FROM movements WHERE movement = ? AND size_class != 'pedestrian'"
    " AND (camera, track_id, timestamp) = (crossings.camera, crossings.track_id, crossings.timestamp))"
)

router = APIRouter()


class CrossingItem(BaseModel):
    camera: str
    track_id: int
    frame_index: int
    time: str = Field(description="ISO 8601, in the camera's time zone.")
    line: str
    direction: Literal["forward", "backward"]
    speed: float | None = Field(description="In `speed_unit`. Null without calibration.")
    speed_unit: str
    size_class: str
    source_file: str | None
    source_offset_s: float | None
    thumbnail_url: str = Field(description="Relative to the console's root.")
    image_url: str


def _describe_crossing(row: Row, camera: StoredCamera, counting: CountingSettings) -> CrossingItem:
    picture = {key: row[key] for key in ("track_id", "frame_index", "timestamp", "line")}
    picture |= {key: round(row[key], 1) for key in ("x", "y", "width", "height")}
    has_speed = row["speed_mps"] is not None and math.isfinite(row["speed_mps"])
    return CrossingItem(
        **{key: row[key] for key in CrossingItem.model_fields.keys() & row.keys()},
        time=format_local_time(row["utc_time"], camera),
        speed=round(row["speed_mps"] * counting.speed_factor, 1) if has_speed else None,
        speed_unit=counting.speed_unit,
        thumbnail_url=get_camera_url(camera, "crossing.jpg", **picture),
        image_url=get_camera_url(camera, "crossing.jpg", **picture, size="full"),
    )


@router.get("/crossings")
def list_crossings(query: Annotated[CrossingQuery, Query()], results: ResultsDependency) -> Page[CrossingItem]:
    """Return crossings, newest first. With `camera`, they are recounted if its drawing was edited."""
    camera = None if query.camera is None else results.get_camera(query.camera)
    if camera and (settings := results.get_recount_settings(camera)):
        rows = recount_rows(results, camera, settings, query)
    else:
        conditions = {
            "line = ?": query.line,
            "direction = ?": query.direction,
            "? IN (size_class, iif(size_class != 'pedestrian', 'vehicle', ''))": query.size_class,
            MOVEMENT_CONDITION: query.movement,
        }
        rows = read_rows(results.connection, "crossings", query, results.get_timezone(query.camera), conditions)
    cameras = {row["camera"]: results.cameras[row["camera"]] for row in rows}
    counting = {name: results.get_counting_settings(camera) for name, camera in cameras.items()}
    return create_page(
        rows, query, lambda row: _describe_crossing(row, cameras[row["camera"]], counting[row["camera"]])
    )


@router.get("/cameras/{name}/crossing.jpg", response_class=Response, responses={200: {"content": {"image/jpeg": {}}}})
def get_crossing_picture(name: str, query: Annotated[PictureQuery, Query()], results: ResultsDependency) -> Response:
    """Return the picture at a crossing's `thumbnail_url` or `image_url`."""
    jpeg = create_picture(results, results.get_camera(name), query)
    return Response(jpeg, media_type="image/jpeg", headers={"Cache-Control": "private, max-age=300"})
