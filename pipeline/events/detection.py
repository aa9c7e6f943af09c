"""Derives one camera's events from the records of its frames. All durations are in stream time."""

from dataclasses import dataclass
from typing import NamedTuple

from pipeline.events.records import EventKind
from pipeline.events.settings import EventSettings
from stages.counting.records import ZoneEntry, ZoneVisit
from stages.frame import Frame
from stages.records import unpack_records
lazy from stages.tracking.output import LOOKAHEAD_S

MAX_MOTION_GAP_S = 0.5  # A longer pause restarts the wait for `min_motion_s`.

type EventKey = tuple[EventKind, int | None]  # The kind and the zone index.


class Cause(NamedTuple):
    """What starts an event."""

    timestamp: float
    frame_index: int
    track_id: int = 0


class Transition(NamedTuple):
    key: EventKey
    cause: Cause
    end_timestamp: float | None  # None at the start of the event.


@dataclass(slots=True)
class _ActiveEvent:
    cause: Cause
    last_timestamp: float  # When the cause was last present.


class EventDetector:
    """An event starts with its cause, and ends once the cause has been absent for `off_delay_s`."""

    def __init__(self, settings: EventSettings, uses_tracks: bool) -> None:
        self._settings = settings
        self._uses_tracks = uses_tracks
        self._active: dict[EventKey, _ActiveEvent] = {}
        self._pending_motion: _ActiveEvent | None = None
        self._motion_index = 0  # Of the last frame with motion.
        self._visits: dict[int, dict[int, Cause]] = {}  # By zone index, then by track ID in order of entry.

    def get_occupancy(self, zone_index: int) -> int:
        return len(self._visits.get(zone_index, ()))

    def process_frame(self, frame: Frame) -> list[Transition]:
        transitions: list[Transition] = []
        records = frame.records
        if (track_id := self._find_moving_track(frame)) is not None:
            self._observe_motion(Cause(frame.timestamp, frame.index, track_id), transitions)
        if len(scene := records.get("Scene", ())) and scene["is_changed"][0]:  # type: ignore[call-overload]
            self._observe_cause(
                ("scene_change", None), Cause(frame.timestamp, frame.index), frame.timestamp, transitions
            )
        if self._visits or "ZoneEntry" in records:
            self._observe_zones(frame, transitions)
        for key, event in list(self._active.items()):
            if frame.timestamp - event.last_timestamp > self._settings.off_delay_s:
                transitions.append(self._end_event(key))
        return transitions

    def end_all_events(self) -> list[Transition]:
        self._visits.clear()
        self._pending_motion = None
        return [self._end_event(key) for key in list(self._active)]

    def _end_event(self, key: EventKey) -> Transition:
        event = self._active.pop(key)
        return Transition(key, event.cause, event.last_timestamp)

    def _find_moving_track(self, frame: Frame) -> int | None:
        """Return the ID of a moving track, 0 for an object if tracking is off, or None if nothing moves."""
        records = frame.records.get("Track" if self._uses_tracks else "DetectedObject")
        if records is None or not len(records):
            return None
        if not self._uses_tracks:
            return 0
        is_stationary = records["is_stationary"].tolist()
        return int(records["track_id"][is_stationary.index(False)]) if False in is_stationary else None

    def _observe_cause(self, key: EventKey, cause: Cause, timestamp: float, transitions: list[Transition]) -> None:
        if event := self._active.get(key):
            event.last_timestamp = max(event.cause.timestamp, timestamp)
        else:
            self._active[key] = _ActiveEvent(cause, timestamp)
            transitions.append(Transition(key, cause, None))

    def _observe_motion(self, cause: Cause, transitions: list[Transition]) -> None:
        pending = self._pending_motion
        # Motion in consecutive frames has no pause, however low the frame rate is.
        is_continued = pending is not None and (
            cause.timestamp - pending.last_timestamp <= MAX_MOTION_GAP_S or cause.frame_index == self._motion_index + 1
        )
        if pending is None or not is_continued:
            pending = self._pending_motion = _ActiveEvent(cause, cause.timestamp)
        pending.last_timestamp, self._motion_index = cause.timestamp, cause.frame_index
        if ("motion", None) in self._active or cause.timestamp - pending.cause.timestamp >= self._settings.min_motion_s:
            self._observe_cause(("motion", None), pending.cause, cause.timestamp, transitions)

    def _observe_zones(self, frame: Frame, transitions: list[Transition]) -> None:
        for entry in unpack_records(ZoneEntry, frame.get_records(ZoneEntry)):
            cause = Cause(entry.timestamp, entry.frame_index, entry.track_id)
            self._visits.setdefault(entry.zone_index, {})[entry.track_id] = cause
        for visit in unpack_records(ZoneVisit, frame.get_records(ZoneVisit)):
            visits = self._visits.get(visit.zone_index, {})
            if visit.track_id in visits:
                cause, end_timestamp = visits.pop(visit.track_id), visit.timestamp + visit.dwell_s
                self._observe_visit(visit.zone_index, cause, visit.dwell_s, end_timestamp, frame, transitions)
            if not visits:
                self._visits.pop(visit.zone_index, None)
        for zone_index, visits in self._visits.items():
            first = next(iter(visits.values()))
            # Exits are reported LOOKAHEAD_S late, so the track is known to be inside only until then.
            dwell_s = frame.timestamp - LOOKAHEAD_S - first.timestamp
            self._observe_visit(zone_index, first, dwell_s, frame.timestamp, frame, transitions)

    def _observe_visit(
        self,
        zone_index: int,
        entry: Cause,
        dwell_s: float,
        timestamp: float,
        frame: Frame,
        transitions: list[Transition],
    ) -> None:
        self._observe_cause(("zone_entry", zone_index), entry, timestamp, transitions)
        if dwell_s >= (min_dwell_s := self._settings.dwell_s):
            fraction = min_dwell_s and min_dwell_s / (frame.timestamp - entry.timestamp)
            frame_index = entry.frame_index + round(fraction * (frame.index - entry.frame_index))
            cause = Cause(entry.timestamp + min_dwell_s, frame_index, entry.track_id)
            self._observe_cause(("zone_dwell", zone_index), cause, timestamp, transitions)
