"""Streams the stored results as tables: chunks of rows, so that memory does not grow with the store."""

import sqlite3
from collections.abc import Iterator
from itertools import batched
from typing import Any, NamedTuple

import numpy as np

from pipeline.store.blocks import FrameObject, iterate_sorted_records
from pipeline.store.cameras import StoredCamera
from pipeline.store.timeline import Timeline
from stages.counting.records import TrajectoryPoint
from stages.frame import Array
from stages.records import TrackPoint

CHUNK_ROW_COUNT = 10_000
MEASURE_DECIMALS = 2
TIME_DECIMALS = 6
COMMON_COLUMNS = ("camera", "frame_index", "timestamp", "utc_time")
BOX_COLUMNS = ("x", "y", "width", "height")
VEHICLE_COLUMNS = ("speed", "speed_unit", "length_m", "size_class")
COLUMNS = {
    "objects": (*BOX_COLUMNS, "area", "charge", "velocity_x", "velocity_y", "motion_class_count"),
    "tracks": ("track_id", *BOX_COLUMNS),
    "crossings": ("track_id", "line", "direction", *BOX_COLUMNS, *VEHICLE_COLUMNS, "source_file", "source_offset_s"),
    "movements": ("track_id", "origin", "destination", "movement", *VEHICLE_COLUMNS),
    "zone_visits": ("track_id", "zone", "dwell_s", "size_class"),
    "events": ("kind", "zone", "track_id", "end_timestamp", "end_utc_time", "snapshot", "clip"),
    "intervals": ("duration_s", "source_file", "source_offset_s", "source_width", "source_height"),
}
_ISO_TIME = "strftime('%Y-%m-%dT%H:%M:%fZ', {}, 'unixepoch')"
# For the columns that are not exported as they are stored.
_EXPRESSIONS = {
    **{name: _ISO_TIME.format(name) for name in ("utc_time", "end_utc_time")},
    **{
        name: f"round({name}, {TIME_DECIMALS})"
        for name in ("timestamp", "end_timestamp", "source_offset_s", "dwell_s", "duration_s")
    },
    **{name: f"round({name}, {MEASURE_DECIMALS})" for name in (*BOX_COLUMNS, "length_m")},
    **{name: f"nullif({name}, '')" for name in ("origin", "destination", "zone")},
    "track_id": "nullif(track_id, 0)",
    "speed": f"round(speed_mps * :speed_factor, {MEASURE_DECIMALS})",
    "speed_unit": "iif(speed_mps IS NULL, NULL, :speed_unit)",
}

type Chunk = dict[str, list[Any]]  # Values by column; None where a value is unknown.


class ExportTable(NamedTuple):
    columns: tuple[str, ...]
    chunks: Iterator[Chunk]


def _convert_column(values: Array, decimals: int) -> list[Any]:
    if values.dtype.kind == "f":
        is_unknown = np.isnan(values)
        values = values.round(decimals)
        if is_unknown.any():
            values = values.astype(object)
            values[is_unknown] = None
    converted: list[Any] = values.tolist()
    return converted


def _format_utc_times(utc_times: Array) -> list[str]:
    milliseconds, indices = np.unique((utc_times * 1000).round().astype("datetime64[ms]"), return_inverse=True)
    texts: list[str] = np.datetime_as_string(milliseconds, timezone="UTC").astype(object)[indices].tolist()
    return texts


def _read_block_chunks(connection: sqlite3.Connection, camera: StoredCamera, kind: str) -> Iterator[Chunk]:
    # Only a finite recording, which has a fingerprint, keeps every point of its tracks.
    record_type = FrameObject if kind == "objects" else TrackPoint if camera.fingerprint else TrajectoryPoint
    timeline = Timeline(connection, camera.name)
    for records in iterate_sorted_records(connection, camera.name, record_type):
        yield {
            "camera": [camera.name] * len(records),
            "frame_index": records["frame_index"].tolist(),
            "timestamp": _convert_column(records["timestamp"], TIME_DECIMALS),
            "utc_time": _format_utc_times(timeline.get_utc_times(records["timestamp"])),
            **{name: _convert_column(records[name], MEASURE_DECIMALS) for name in COLUMNS[kind]},
        }


def _read_row_chunks(connection: sqlite3.Connection, camera: StoredCamera, kind: str) -> Iterator[Chunk]:
    columns, settings = (*COMMON_COLUMNS, *COLUMNS[kind]), camera.get_counting_settings()
    expressions = ", ".join(_EXPRESSIONS.get(name, name) for name in columns)
    order = "timestamp" if kind == "intervals" else "timestamp, track_id"
    cursor = connection.cursor()
    cursor.row_factory = None
    cursor.execute(
        f"SELECT {expressions} FROM {kind} WHERE camera = :camera ORDER BY {order}",
        {"camera": camera.name, "speed_factor": settings.speed_factor, "speed_unit": settings.speed_unit},
    )
    for rows in batched(cursor, CHUNK_ROW_COUNT, strict=False):
        yield dict(zip(columns, map(list, zip(*rows, strict=True)), strict=True))


def read_table(connection: sqlite3.Connection, cameras: list[StoredCamera], kind: str) -> ExportTable:
    """Return the rows of `kind`, a key of COLUMNS, by camera and then by time."""
    read_chunks = _read_block_chunks if kind in ("objects", "tracks") else _read_row_chunks
    chunks = (chunk for camera in cameras for chunk in read_chunks(connection, camera, kind))
    return ExportTable((*COMMON_COLUMNS, *COLUMNS[kind]), chunks)
