"""Turns counting records into rows of the store."""

from collections.abc import Callable
from typing import Any

from pipeline.store.timeline import Interval
from stages.counting.records import (
    DIRECTION_NAMES,
    NO_LINE,
    SIZE_CLASS_NAMES,
    Crossing,
    Movement,
    TrackSummary,
    ZoneVisit,
    get_movement_name,
)
from stages.counting.settings import CountingSettings

type Row = dict[str, Any]


def _name_crossing(row: Row, settings: CountingSettings, interval: Interval) -> None:
    row["line"] = settings.lines[row.pop("line_index")].name
    row["direction"] = DIRECTION_NAMES[row.pop("is_forward")]
    row["source_file"] = interval.source_file
    row["source_offset_s"] = interval.get_source_offset(row["timestamp"])


def _name_movement(row: Row, settings: CountingSettings, _: Interval) -> None:
    indices = row.pop("origin_index"), row.pop("destination_index")
    origin, destination = (None if index == NO_LINE else settings.lines[index] for index in indices)
    row["origin"], row["destination"] = (line.name if line else "" for line in (origin, destination))
    row["movement"] = get_movement_name(origin, destination)


def _name_zone_visit(row: Row, settings: CountingSettings, _: Interval) -> None:
    row["zone"] = settings.zones[row.pop("zone_index")].name


TABLE_NAMES = {
    Crossing.__name__: "crossings",
    Movement.__name__: "movements",
    ZoneVisit.__name__: "zone_visits",
    TrackSummary.__name__: "tracks",
}
_NAMING_FUNCTIONS: dict[str, Callable[[Row, CountingSettings, Interval], None]] = {
    "crossings": _name_crossing,
    "movements": _name_movement,
    "zone_visits": _name_zone_visit,
}


def create_row(table_name: str, record: Row, settings: CountingSettings, interval: Interval) -> Row:
    """Return `record` with names in place of indices, and with its UTC time. SQLite stores NaN as NULL."""
    row = record | {
        "utc_time": interval.get_utc_time(record["timestamp"]),
        "size_class": SIZE_CLASS_NAMES[record["size_class"]],
    }
    if name_row := _NAMING_FUNCTIONS.get(table_name):
        name_row(row, settings, interval)
    return row
