"""Reads stored trajectories, and counts them against other lines, zones and calibration."""

import math
import sqlite3
from collections.abc import Iterator
from itertools import batched

import numpy as np

from pipeline.store.cameras import StoredCamera
from pipeline.store.timeline import Timeline
from stages.counting.records import Crossing, Movement, TrajectoryPoint, ZoneVisit
from stages.counting.settings import CountingSettings
from stages.frame import FrameGeometry
from stages.records import RecordArray, get_record_dtype
lazy from stages.counting.counter import recount_trajectories

RECORD_TYPES = (Crossing, Movement, ZoneVisit)
TIME_MARGIN_S = 3600.0  # Trajectories are read this far beyond a time range, so that its tracks are whole.
CHUNK_BYTES = 4 << 20
SAMPLE_WINDOW_COUNT = 8
SAMPLE_CHUNK_BYTES = 64 << 10
_BLOCK_CONDITION = f"camera = ? AND kind = '{TrajectoryPoint.__name__}' AND end_utc_time >= ? AND utc_time <= ?"


def _iterate_whole_tracks(rows: sqlite3.Cursor, chunk_bytes: int) -> Iterator[RecordArray]:
    """Yield the vertices of the blocks in `rows` so that no track spans two chunks. Unfinished tracks come last."""
    dtype, pending, min_bytes = get_record_dtype(TrajectoryPoint), bytearray(), chunk_bytes
    for (data,) in rows:
        pending += data
        if len(pending) >= min_bytes:
            vertices = np.frombuffer(pending, dtype)
            is_finished = np.isin(vertices["track_id"], vertices["track_id"][vertices["is_last"]])
            yield vertices.compress(is_finished)
            pending = bytearray(vertices.compress(~is_finished).tobytes())
            min_bytes = max(chunk_bytes, 2 * len(pending))
    yield np.frombuffer(pending, dtype)


def _split_by_geometry(vertices: RecordArray, timeline: Timeline) -> Iterator[tuple[RecordArray, FrameGeometry]]:
    """A change of the source size ends all tracks, so each track has one size. Counts do not depend on `scale`."""
    sizes = np.array([(interval.source_width, interval.source_height) for interval in timeline.intervals])
    unique_sizes, size_indices = np.unique(sizes, axis=0, return_inverse=True)
    vertex_size_indices = size_indices[timeline.find_interval_indices(vertices["timestamp"])]
    for index, (width, height) in enumerate(unique_sizes.tolist()):
        yield vertices.compress(vertex_size_indices == index), FrameGeometry(width, height, 1)


def recount_records(
    connection: sqlite3.Connection,
    camera: StoredCamera,
    settings: CountingSettings,
    start_utc_time: float = -math.inf,
    end_utc_time: float = math.inf,
) -> dict[type, RecordArray]:
    """Return the crossings, movements and zone visits that `settings` yield in the time range, in no fixed order."""
    timeline = Timeline(connection, camera.name)
    chunks = {record_type: [np.empty(0, get_record_dtype(record_type))] for record_type in RECORD_TYPES}
    rows = connection.execute(
        f"SELECT data FROM record_blocks WHERE rowid IN (SELECT rowid FROM record_blocks WHERE {_BLOCK_CONDITION})"
        " ORDER BY rowid",  # Emission order, without sorting the blocks' data.
        (camera.name, start_utc_time - TIME_MARGIN_S, end_utc_time + TIME_MARGIN_S),
    )
    for chunk in filter(len, _iterate_whole_tracks(rows, CHUNK_BYTES)):
        for vertices, geometry in _split_by_geometry(chunk, timeline):
            results = recount_trajectories(vertices, settings, geometry)
            for record_type, arrays in chunks.items():
                utc_times = timeline.get_utc_times(results[record_type]["timestamp"])
                arrays.append(results[record_type].compress((start_utc_time <= utc_times) & (utc_times < end_utc_time)))
    return {record_type: np.concatenate(arrays) for record_type, arrays in chunks.items()}


def _split_tracks(vertices: RecordArray) -> list[RecordArray]:
    vertices = vertices[np.lexsort((vertices["timestamp"], vertices["track_id"]))]
    return [track for track in np.split(vertices, np.flatnonzero(np.diff(vertices["track_id"])) + 1) if len(track) > 1]


def sample_trajectories(
    connection: sqlite3.Connection, camera_name: str, start_utc_time: float, end_utc_time: float, max_track_count: int
) -> list[RecordArray]:
    """Return the vertices of each track in the time range or, of more than `max_track_count`, a sample over time."""
    statement = f"SELECT rowid FROM record_blocks WHERE {_BLOCK_CONDITION} ORDER BY rowid"
    row_ids = [row_id for (row_id,) in connection.execute(statement, (camera_name, start_utc_time, end_utc_time))]
    windows = list(batched(row_ids, len(row_ids) // SAMPLE_WINDOW_COUNT + 1, strict=False))
    tracks: dict[int, RecordArray] = {}
    for index, window in enumerate(windows):
        target_count = len(tracks) + (max_track_count - len(tracks)) // (len(windows) - index)
        rows = connection.execute(
            f"SELECT data FROM record_blocks NOT INDEXED WHERE rowid BETWEEN ? AND ? AND {_BLOCK_CONDITION}",
            (window[0], row_ids[-1], camera_name, start_utc_time, end_utc_time),
        )
        for chunk in _iterate_whole_tracks(rows, SAMPLE_CHUNK_BYTES):
            for track in _split_tracks(chunk):
                if len(tracks) < target_count:
                    tracks.setdefault(int(track["track_id"][0]), track)
            if len(tracks) >= target_count:
                break
    return list(tracks.values())
