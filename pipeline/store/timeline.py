"""Maps a camera's stream time to UTC and to a position in its source files."""

import sqlite3
from typing import NamedTuple

import numpy as np

from stages.frame import Array


class Interval(NamedTuple):
    """A row of the table `intervals`, without its camera."""

    timestamp: float
    utc_time: float
    duration_s: float
    frame_index: int
    source_file: str | None
    source_offset_s: float | None
    source_width: int
    source_height: int

    def get_utc_time(self, timestamp: float) -> float:
        return self.utc_time + (timestamp - self.timestamp)

    def get_source_offset(self, timestamp: float) -> float | None:
        return None if self.source_offset_s is None else self.source_offset_s + (timestamp - self.timestamp)


_SELECT = f"SELECT {', '.join(Interval._fields)} FROM intervals WHERE camera = ?"


def find_interval(connection: sqlite3.Connection, camera: str, timestamp: float) -> Interval | None:
    """Return the last interval that starts at or before `timestamp`, or else the first one."""
    row = (
        connection.execute(f"{_SELECT} AND timestamp <= ? ORDER BY timestamp DESC", (camera, timestamp)).fetchone()
        or connection.execute(f"{_SELECT} ORDER BY timestamp", (camera,)).fetchone()
    )
    return row and Interval(*row)


class Timeline:
    """All analyzed intervals of one camera, in stream order, for lookups on arrays."""

    def __init__(self, connection: sqlite3.Connection, camera: str) -> None:
        self.intervals = [Interval(*row) for row in connection.execute(f"{_SELECT} ORDER BY timestamp", (camera,))]
        self._timestamps = np.array([interval.timestamp for interval in self.intervals])
        self._utc_times = np.array([interval.utc_time for interval in self.intervals])

    def find_interval_indices(self, timestamps: Array) -> Array:
        """Return indices into `intervals`, by the rule of `find_interval`."""
        return np.maximum(np.searchsorted(self._timestamps, timestamps, side="right") - 1, 0)

    def get_utc_times(self, timestamps: Array) -> Array:
        indices = self.find_interval_indices(timestamps)
        utc_times: Array = self._utc_times[indices] + (timestamps - self._timestamps[indices])
        return utc_times
