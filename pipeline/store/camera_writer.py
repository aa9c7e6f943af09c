"""Buffers one camera's results until they are committed together with the index of the next frame."""

import json
import sqlite3
import struct
from collections import defaultdict
from dataclasses import asdict, dataclass, field

import numpy as np

from pipeline.config.schema import CameraConfig
from pipeline.store.blocks import FrameObject
from pipeline.store.cameras import StoredCamera
from pipeline.store.rows import TABLE_NAMES, Row, create_row
from pipeline.store.timeline import Interval, find_interval
from pipeline.transport.messages import RECORD_DTYPES, FrameHeader
from stages.counting.records import TrajectoryPoint
from stages.frame import FrameGeometry
from stages.records import DetectedObject, TrackPoint, get_record_dtype

MAX_CLOCK_DRIFT_S = 0.05  # Between a frame's UTC time and the one that its interval implies.
OBJECT_SIZE = get_record_dtype(DetectedObject).itemsize
BLOCK_DTYPES = {kind.__name__: get_record_dtype(kind) for kind in (FrameObject, TrackPoint, TrajectoryPoint)}
pack_frame_fields = struct.Struct("=qd").pack  # The fields that FrameObject puts before those of DetectedObject.


def insert_row(connection: sqlite3.Connection, table_name: str, row: Row, on_conflict: str = "DO NOTHING") -> None:
    columns, parameters = ", ".join(row), ", ".join("?" * len(row))
    statement = f"INSERT INTO {table_name} ({columns}) VALUES ({parameters}) ON CONFLICT {on_conflict}"
    connection.execute(statement, tuple(row.values()))


def upsert_row(connection: sqlite3.Connection, table_name: str, row: Row) -> None:
    insert_row(connection, table_name, row, "DO UPDATE SET " + ", ".join(f"{name} = excluded.{name}" for name in row))


@dataclass
class _PendingResults:
    records: defaultdict[str, bytearray] = field(default_factory=lambda: defaultdict(bytearray))
    provisional_records: dict[str, bytearray] = field(default_factory=dict)
    intervals: list[Interval] = field(default_factory=list)
    source_errors: list[str] = field(default_factory=list)


class CameraWriter:
    def __init__(
        self, camera: CameraConfig, fingerprint: str, stored: StoredCamera | None, last_interval: Interval | None
    ) -> None:
        self._camera = camera
        self._is_finite = not (camera.is_live or camera.loop)
        self._stored_kinds = {*TABLE_NAMES, TrajectoryPoint.__name__}
        if self._is_finite:
            self._stored_kinds |= {DetectedObject.__name__, TrackPoint.__name__}
        self.next_frame_index = stored.next_frame_index if stored else 0
        self.next_track_id = stored.next_track_id if stored else 1
        self.has_changes = True
        self._is_complete = bool(stored and stored.is_complete)
        self._has_stale_rows = self._is_finite and stored is not None  # Provisional rows may exist.
        self._has_results = False
        self._pending = _PendingResults()
        self._interval = last_interval
        self._end_timestamp = self._interval.timestamp + self._interval.duration_s if self._interval else 0.0
        self._source_file: bytes | None = None
        self._source_name: str | None = None
        self._columns: Row = {
            "name": camera.name,
            "source": _make_storable(camera.source.encode(errors="surrogateescape")),
            "is_live": camera.is_live,
            "timezone": camera.timezone,
            "settings": json.dumps(asdict(camera.get_chain_settings())),
            "fingerprint": fingerprint,
            "intersection_id": camera.intersection_id,
        }
        if stored and last_interval and stored.get_counting_settings() != camera.counting:
            self._columns["counting_changed_utc_time"] = last_interval.get_utc_time(self._end_timestamp)

    def get_pending_bytes(self) -> int:
        return sum(map(len, self._pending.records.values()))

    def add_source_errors(self, messages: list[str]) -> None:
        self._pending.source_errors += messages
        self.has_changes = True

    def add_frame(self, header: FrameHeader, geometry: FrameGeometry) -> None:
        """Buffer a frame's records, unless an earlier delivery or run has stored them."""
        if header.index < self.next_frame_index:
            return
        header.follows_gap |= header.index > self.next_frame_index
        self.next_frame_index = header.index + 1
        self.has_changes = self._has_results = True
        self._extend_coverage(header, geometry)
        self._buffer_records(header, self._pending.records)

    def add_flush(self, header: FrameHeader, is_source_ended: bool) -> None:
        """Buffer what the stages flushed at the end of a stream."""
        if header.index < self.next_frame_index or self._is_complete:
            return
        self.has_changes = self._has_results = True
        if self._is_finite and not is_source_ended:
            self._pending.provisional_records = defaultdict(bytearray)
            self._buffer_records(header, self._pending.provisional_records)
            return
        self._buffer_records(header, self._pending.records)
        self._is_complete = self._is_finite
        self.next_frame_index = header.index + (not self._is_finite)  # A live flush takes an index of its own.

    def _buffer_records(self, header: FrameHeader, buffers: dict[str, bytearray]) -> None:
        for kind, data in header.records.items():
            if kind not in self._stored_kinds:
                continue
            if kind == DetectedObject.__name__:
                buffer, prefix = buffers[FrameObject.__name__], pack_frame_fields(header.index, header.timestamp)
                for offset in range(0, len(data), OBJECT_SIZE):
                    buffer += prefix + data[offset : offset + OBJECT_SIZE]
            else:
                buffers[kind] += data

    def _extend_coverage(self, header: FrameHeader, geometry: FrameGeometry) -> None:
        if header.source_file != self._source_file:
            self._source_file = header.source_file
            self._source_name = _make_storable(header.source_file) if header.source_file else None
        if not self._continues_interval(header):
            if self._interval:
                if not header.follows_gap:  # Meet the next interval exactly, whatever the last frame's duration was.
                    self._end_timestamp = header.timestamp
                self._pending.intervals.append(self._get_open_interval(self._interval))
            size = geometry.source_width, geometry.source_height
            position = self._source_name, header.source_offset_s
            self._interval = Interval(header.timestamp, header.utc_time, 0.0, header.index, *position, *size)
            self._columns |= asdict(geometry)
        self._end_timestamp = header.timestamp + header.duration_s

    def _continues_interval(self, header: FrameHeader) -> bool:
        interval = self._interval
        if interval is None or header.follows_gap or interval.source_file != self._source_name:
            return False
        elapsed_s = header.timestamp - interval.timestamp
        offset_drift_s = (header.source_offset_s or 0) - (interval.get_source_offset(header.timestamp) or 0)
        return max(abs(header.utc_time - interval.utc_time - elapsed_s), abs(offset_drift_s)) <= MAX_CLOCK_DRIFT_S

    def _get_open_interval(self, interval: Interval) -> Interval:
        return interval._replace(duration_s=self._end_timestamp - interval.timestamp)

    def write_pending(self, connection: sqlite3.Connection) -> None:
        """Write into the caller's transaction. The buffers stay until `clear_pending`, in case it fails."""
        name, pending = self._camera.name, self._pending
        progress = {"next_frame_index": self.next_frame_index, "is_complete": self._is_complete}
        upsert_row(connection, "cameras", self._columns | progress | {"next_track_id": self.next_track_id})
        for message in pending.source_errors:
            insert_row(connection, "source_errors", {"camera": name, "message": message})
        if not (self._has_results and self._interval):
            return
        if self._has_stale_rows:
            for table_name in (*TABLE_NAMES.values(), "record_blocks"):
                connection.execute(f"DELETE FROM {table_name} WHERE camera = ? AND is_provisional", (name,))
        for interval in (*pending.intervals, self._get_open_interval(self._interval)):
            upsert_row(connection, "intervals", {"camera": name, **interval._asdict()})
        for is_provisional, buffers in enumerate((pending.records, pending.provisional_records)):
            for kind, data in buffers.items():
                write = self._write_block if kind in BLOCK_DTYPES else self._write_rows
                write(connection, kind, bytes(data), {"camera": name, "is_provisional": is_provisional})

    def clear_pending(self) -> None:
        if self._has_results:
            self._has_stale_rows = bool(self._pending.provisional_records)
        self._pending = _PendingResults()
        self.has_changes = self._has_results = False

    def _find_interval(self, connection: sqlite3.Connection, timestamp: float) -> Interval:
        """Records trail their frame, so they may belong to an earlier interval."""
        assert self._interval
        if timestamp >= self._interval.timestamp:
            return self._interval
        return find_interval(connection, self._camera.name, timestamp) or self._interval

    def _write_rows(self, connection: sqlite3.Connection, kind: str, data: bytes, columns: Row) -> None:
        dtype, table_name = RECORD_DTYPES[kind], TABLE_NAMES[kind]
        for values in np.frombuffer(data, dtype).tolist():
            record = dict(zip(dtype.names or (), values, strict=True))
            interval = self._find_interval(connection, record["timestamp"])
            row = create_row(table_name, record, self._camera.counting, interval)
            insert_row(connection, table_name, columns | row)

    def _write_block(self, connection: sqlite3.Connection, kind: str, data: bytes, columns: Row) -> None:
        timestamps = np.frombuffer(data, BLOCK_DTYPES[kind])["timestamp"]
        limits = float(timestamps.min()), float(timestamps.max())
        start, end = sorted(self._find_interval(connection, limit).get_utc_time(limit) for limit in limits)
        row = {"kind": kind, "timestamp": limits[0], "utc_time": start, "end_utc_time": end, "data": data}
        insert_row(connection, "record_blocks", columns | row)


def _make_storable(path: bytes) -> str:
    return path.decode(errors="backslashreplace")
