"""Turns counting records into rows of the store."""

from typing import Any

from pipeline.store.timeline import Interval
from stages.counting.records import Crossing, Movement, TrackSummary, ZoneVisit
from stages.counting.results import name_fields
from stages.counting.settings import CountingSettings

type Row = dict[str, Any]

TABLE_NAMES = {
    Crossing.__name__: "crossings",
    Movement.__name__: "movements",
    ZoneVisit.__name__: "zone_visits",
    TrackSummary.__name__: "tracks",
}


def create_row(table_name: str, record: Row, settings: CountingSettings, interval: Interval) -> Row:
    """Return `record` with names in place of indices, and with its UTC time."""
    row = name_fields(record, settings) | {"utc_time": interval.get_utc_time(record["timestamp"])}
    if table_name == "crossings":
        row |= {"source_file": interval.source_file, "source_offset_s": interval.get_source_offset(row["timestamp"])}
    return row
