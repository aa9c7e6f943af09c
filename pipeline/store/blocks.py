"""Reads the high-volume records of the table `record_blocks`."""

import math
import sqlite3
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from stages.records import RecordArray, get_record_dtype

MIN_CHUNK_BYTES = 1 << 20


class FrameObject(NamedTuple):
    """A `DetectedObject` with its frame."""

    frame_index: int
    timestamp: float
    x: int
    y: int
    width: int
    height: int
    area: int
    charge: float
    velocity_x: float
    velocity_y: float
    motion_class_count: int


def read_records(
    connection: sqlite3.Connection,
    camera: str,
    record_type: type,
    start_utc_time: float = -math.inf,
    end_utc_time: float = math.inf,
) -> RecordArray:
    """Return, read-only and in emission order, the records of the blocks that overlap the time range."""
    rows = connection.execute(
        "SELECT data FROM record_blocks WHERE camera = ? AND kind = ? AND end_utc_time >= ? AND utc_time <= ?"
        " ORDER BY rowid",
        (camera, record_type.__name__, start_utc_time, end_utc_time),
    )
    return np.frombuffer(b"".join(row[0] for row in rows), get_record_dtype(record_type))


def iterate_sorted_records(connection: sqlite3.Connection, camera: str, record_type: type) -> Iterator[RecordArray]:
    """Yield all records in chunks, ordered by `timestamp`, with memory independent of their number."""
    blocks = connection.execute(
        "SELECT rowid, timestamp FROM record_blocks WHERE camera = ? AND kind = ? ORDER BY timestamp, rowid",
        (camera, record_type.__name__),
    ).fetchall()
    pending = bytearray()
    for index, (row_id, _) in enumerate(blocks):
        pending += connection.execute("SELECT data FROM record_blocks WHERE rowid = ?", (row_id,)).fetchone()[0]
        next_timestamp = blocks[index + 1][1] if index + 1 < len(blocks) else math.inf
        if len(pending) >= MIN_CHUNK_BYTES or next_timestamp == math.inf:
            records = np.frombuffer(pending, get_record_dtype(record_type))
            records = records[np.argsort(records["timestamp"], kind="stable")]
            final_count = np.searchsorted(records["timestamp"], next_timestamp)
            yield records[:final_count]
            pending = bytearray(records[final_count:].tobytes())
