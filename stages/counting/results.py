"""Counting records as users see them: names in place of indices, and None for an unknown measure."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from stages.counting.records import DIRECTION_NAMES, NO_LINE, SIZE_CLASS_NAMES, get_movement_name
from stages.counting.settings import CountingSettings
from stages.records import RecordArray


class CrossingResult(NamedTuple):
    """One pass over a line. It is reported once the track has cleared the line, but timed at the crossing."""

    track_id: int
    frame_index: int
    timestamp: float
    line: str
    direction: str  # "forward" or "backward".
    x: float  # The box at the crossing.
    y: float
    width: float
    height: float
    speed_mps: float | None
    length_m: float | None
    size_class: str


class MovementResult(NamedTuple):
    """The route of a finished track that crossed a line, timed at its entry."""

    track_id: int
    frame_index: int
    timestamp: float
    origin: str  # Line names; one is "" if the movement is unassigned.
    destination: str
    movement: str  # Such as "NBL", "a to b" or "unassigned".
    speed_mps: float | None
    length_m: float | None
    size_class: str


class ZoneVisitResult(NamedTuple):
    """A finished stay in a zone, timed at its entry."""

    track_id: int
    frame_index: int
    timestamp: float
    zone: str
    dwell_s: float
    size_class: str


class ZoneOccupancyResult(NamedTuple):
    """The number of tracks in a zone, reported when it changes. It starts at 0."""

    zone: str
    track_count: int


def name_fields(record: Mapping[str, Any], settings: CountingSettings) -> dict[str, Any]:
    """Return the fields of any record of `stages.counting.records` as those of its result type."""
    fields = {key: None if math.isnan(value) else value for key, value in record.items()}
    if "size_class" in fields:
        fields["size_class"] = SIZE_CLASS_NAMES[record["size_class"]]
    if "line_index" in fields:
        fields["line"] = settings.lines[record["line_index"]].name
        fields["direction"] = DIRECTION_NAMES[record["is_forward"]]
    if "zone_index" in fields:
        fields["zone"] = settings.zones[record["zone_index"]].name
    if "origin_index" in fields:
        indices = record["origin_index"], record["destination_index"]
        lines = [None if index == NO_LINE else settings.lines[index] for index in indices]
        fields["origin"], fields["destination"] = (line.name if line else "" for line in lines)
        fields["movement"] = get_movement_name(*lines)
    for key in ("line_index", "is_forward", "zone_index", "origin_index", "destination_index"):
        fields.pop(key, None)
    return fields


def create_results[R](result_type: type[R], records: RecordArray, settings: CountingSettings) -> list[R]:
    keys = records.dtype.names or ()
    return [result_type(**name_fields(dict(zip(keys, row, strict=True)), settings)) for row in records.tolist()]
