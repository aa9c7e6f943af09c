"""The event record, and its form in the API, MQTT and the webhook."""

import hashlib
from datetime import UTC, datetime
from typing import Any, Literal, NamedTuple

type EventKind = Literal["motion", "zone_entry", "zone_dwell", "scene_change"]


class Event(NamedTuple):
    """A row of the table `events`. `camera`, `kind`, `zone` and `utc_time` identify it."""

    camera: str
    kind: EventKind
    zone: str  # Empty unless `kind` concerns a zone.
    track_id: int  # The track that started the event; 0 if there is none.
    frame_index: int
    timestamp: float  # Stream time of the start.
    utc_time: float
    end_timestamp: float | None = None  # When the cause was last present; None until the off delay has passed.
    end_utc_time: float | None = None
    snapshot: str | None = None  # Relative to the camera's directory.
    clip: str | None = None

    def get_id(self) -> str:
        return compute_digest(self.camera, self.kind, self.zone, self.utc_time)

    def end_at(self, end_timestamp: float) -> Event:
        """Return the ended event. Its duration comes from stream time, so a step of the wall clock cannot alter it."""
        return self._replace(end_timestamp=end_timestamp, end_utc_time=self.utc_time + end_timestamp - self.timestamp)


def format_utc_time(utc_time: float) -> str:
    return datetime.fromtimestamp(utc_time, UTC).isoformat(timespec="milliseconds")


def compute_digest(*parts: object) -> str:
    """Return a short identifier that is safe in paths and topics, whatever text `parts` hold."""
    return hashlib.blake2b(repr(parts).encode(), digest_size=6).hexdigest()


def create_event_message(event: Event) -> dict[str, Any]:
    return {
        "id": event.get_id(),
        "state": "started" if event.end_utc_time is None else "ended",
        "camera": event.camera,
        "kind": event.kind,
        "zone": event.zone or None,
        "track_id": event.track_id or None,
        "start_time": format_utc_time(event.utc_time),
        "end_time": None if event.end_utc_time is None else format_utc_time(event.end_utc_time),
        "snapshot": event.snapshot,
        "clip": event.clip,
    }
