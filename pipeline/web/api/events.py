"""The paged list of events."""

from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field

from pipeline.events.records import Event, EventKind
from pipeline.store.cameras import StoredCamera
from pipeline.web.api.paging import Page, PageQuery, create_page, read_rows
from pipeline.web.api.results import Results, ResultsDependency, format_local_time, get_camera_url

router = APIRouter()


class EventQuery(PageQuery):
    kind: EventKind | None = None
    zone: str | None = None


class EventItem(BaseModel):
    id: str = Field(description="As in the MQTT and webhook messages.")
    camera: str
    kind: EventKind
    zone: str | None
    track_id: int | None
    frame_index: int
    start_time: str = Field(description="ISO 8601, in the camera's time zone.")
    end_time: str | None = Field(description="Null while the event lasts.")
    duration_s: float | None
    snapshot_url: str | None = Field(description="Relative to the console's root. Null if the file does not exist.")
    clip_url: str | None


def _get_media_url(results: Results, camera: StoredCamera, media_name: str | None) -> str | None:
    exists = media_name is not None and results.get_media_path(camera, media_name).is_file()
    return get_camera_url(camera, f"media/{media_name}") if exists else None


def _describe_event(results: Results, event: Event) -> EventItem:
    camera = results.cameras[event.camera]
    return EventItem(
        id=event.get_id(),
        camera=event.camera,
        kind=event.kind,
        zone=event.zone or None,
        track_id=event.track_id or None,
        frame_index=event.frame_index,
        start_time=format_local_time(event.utc_time, camera),
        end_time=None if event.end_utc_time is None else format_local_time(event.end_utc_time, camera),
        duration_s=None if event.end_timestamp is None else round(event.end_timestamp - event.timestamp, 3),
        snapshot_url=_get_media_url(results, camera, event.snapshot),
        clip_url=_get_media_url(results, camera, event.clip),
    )


@router.get("/events")
def list_events(query: Annotated[EventQuery, Query()], results: ResultsDependency) -> Page[EventItem]:
    """Return events by their start time, newest first."""
    conditions = {"kind = ?": query.kind, "zone = ?": query.zone}
    rows = read_rows(results.connection, "events", query, results.get_timezone(query.camera), conditions)
    return create_page(rows, query, lambda row: _describe_event(results, Event(*map(row.__getitem__, Event._fields))))
