"""The paged list of crossings, and their pictures."""

import math
from collections.abc import Mapping
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Response
from pydantic import BaseModel, Field

from pipeline.store.cameras import StoredCamera
from pipeline.web.api.crossing_pictures import PictureQuery, create_picture
from pipeline.web.api.paging import Page, PageQuery, read_page
from pipeline.web.api.results import ResultsDependency, format_local_time, get_camera_url
from stages.counting.settings import CountingSettings

router = APIRouter()


class CrossingQuery(PageQuery):
    line: str | None = None
    direction: Literal["forward", "backward"] | None = None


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


def _describe_crossing(row: Mapping[str, Any], camera: StoredCamera, counting: CountingSettings) -> CrossingItem:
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
    """Return crossings, newest first. With `camera`, those of a recording follow its edited lines."""
    camera = None if query.camera is None else results.get_camera(query.camera)
    rows, cursor = read_page(results.connection, "crossings", query, camera, line=query.line, direction=query.direction)
    cameras = {row["camera"]: results.cameras[row["camera"]] for row in rows}
    settings = {name: results.get_counting_settings(camera) for name, camera in cameras.items()}
    items = [_describe_crossing(dict(row), cameras[row["camera"]], settings[row["camera"]]) for row in rows]
    return Page(items=items, next_cursor=cursor)


@router.get("/cameras/{name}/crossing.jpg", response_class=Response, responses={200: {"content": {"image/jpeg": {}}}})
def get_crossing_picture(name: str, query: Annotated[PictureQuery, Query()], results: ResultsDependency) -> Response:
    """Return the picture at a crossing's `thumbnail_url` or `image_url`."""
    jpeg = create_picture(results, results.get_camera(name), query)
    return Response(jpeg, media_type="image/jpeg", headers={"Cache-Control": "private, max-age=300"})
