"""Deletes the oldest detail and media of live cameras, a whole 15-minute interval at a time."""

import logging
import math
import os
import sqlite3
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

from pipeline.errors import UserError
from pipeline.store.database import DATABASE_NAME, get_camera_directory, open_for_writing
from pipeline.store.layout import MEDIA_DIRECTORY_NAMES, VIDEO_FILE_PATTERN
from pipeline.store.settings import RetentionSettings
from stages.counting.records import TrajectoryPoint

INTERVAL_S = 900
MIN_PASS_INTERVAL_S = 60.0
PASS_COST_FACTOR = 50  # Scanning the media takes at most a fiftieth of the time.

# For each table that is summed into `interval_totals`: its columns for `name`, `qualifier` and the summed value.
TOTAL_COLUMNS = {
    "crossings": ("line", "direction", "speed_mps"),
    "movements": ("origin", "destination", "speed_mps"),
    "zone_visits": ("zone", "''", "dwell_s"),
}
# For each table of detail: the indexed time column, and the condition that selects a camera's rows.
DETAIL_TABLES = dict.fromkeys((*TOTAL_COLUMNS, "tracks", "events"), ("utc_time", "camera = :camera")) | {
    "record_blocks": ("end_utc_time", f"camera = :camera AND kind = '{TrajectoryPoint.__name__}'")
}

logger = logging.getLogger(__name__)


def _get_interval_start(utc_time: float) -> float:
    return utc_time // INTERVAL_S * INTERVAL_S


def _iterate_media(camera_directory: Path) -> Iterator[tuple[Path, os.stat_result]]:
    directories = (entry for name in MEDIA_DIRECTORY_NAMES for entry in (camera_directory / name).walk())
    paths = (directory / name for directory, _, names in directories for name in names)
    for group in (camera_directory.glob(VIDEO_FILE_PATTERN), paths):
        for path in group:
            with suppress(FileNotFoundError):
                yield path, path.lstat()


def _delete_media(camera_directory: Path, cutoff: float) -> None:
    for path, status in _iterate_media(camera_directory):
        if status.st_mtime < cutoff:
            path.unlink(missing_ok=True)
    for name in MEDIA_DIRECTORY_NAMES:
        for directory in (camera_directory / name).glob("*/"):
            with suppress(OSError):  # Not empty.
                directory.rmdir()


class RetentionPass:
    def __init__(self, connection: sqlite3.Connection, lock: threading.Lock, output_directory: Path) -> None:
        self._connection, self._lock = connection, lock
        self._camera_names = [name for (name,) in connection.execute("SELECT name FROM cameras WHERE is_live")]
        self._directories = [get_camera_directory(output_directory, name) for name in self._camera_names]
        self.media_bytes: Counter[float] = Counter()  # By the start of the interval of the modification time.
        for directory in self._directories:
            for _, status in _iterate_media(directory):
                self.media_bytes[_get_interval_start(status.st_mtime)] += status.st_blocks * 512

    def delete_excess(self, settings: RetentionSettings, now: float) -> None:
        """Delete intervals, oldest first, until both limits hold. The current interval is never deleted."""
        oldest_kept = now - settings.max_age_days * 86400 if settings.max_age_days else -math.inf
        max_bytes = settings.max_size_gb * 1e9 or math.inf
        media_cutoff = None
        while (start := self._find_oldest_interval()) is not None and (end := start + INTERVAL_S) <= now:
            if end > oldest_kept and self._get_database_bytes() + self.media_bytes.total() <= max_bytes:
                break
            if self.media_bytes.pop(start, None) is not None:
                media_cutoff = end
            try:
                self._delete_detail(start, end)
            except sqlite3.DatabaseError as error:  # On a full disk, deleting the media makes room for the next pass.
                logger.error("Retention cannot delete from the database: %s", error)
                break
        if media_cutoff is not None:
            for directory in self._directories:
                _delete_media(directory, media_cutoff)

    def _get_database_bytes(self) -> int:
        statement = "SELECT (page_count - freelist_count) * page_size"
        statement += " FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
        return int(self._connection.execute(statement).fetchone()[0])

    def _find_oldest_interval(self) -> float | None:
        times = list(self.media_bytes)
        for table_name, (column, condition) in DETAIL_TABLES.items():
            statement = f"SELECT min({column}) FROM {table_name} WHERE {condition}"
            times += [
                self._connection.execute(statement, {"camera": name}).fetchone()[0] for name in self._camera_names
            ]
        return min((_get_interval_start(utc_time) for utc_time in times if utc_time is not None), default=None)

    def _delete_detail(self, start: float, end: float) -> None:
        for camera_name in self._camera_names:
            parameters = {"camera": camera_name, "start": start, "end": end}
            with self._lock, self._connection:
                for table_name, (name, qualifier, value) in TOTAL_COLUMNS.items():
                    self._connection.execute(
                        f"INSERT INTO interval_totals SELECT camera, :start, '{table_name}', {name}, {qualifier},"
                        f" size_class, count(*), count({value}), total({value}) FROM {table_name}"
                        " WHERE camera = :camera AND utc_time < :end GROUP BY 4, 5, 6 ON CONFLICT DO UPDATE SET"
                        " count = count + excluded.count, value_count = value_count + excluded.value_count,"
                        " value_sum = value_sum + excluded.value_sum",
                        parameters,
                    )
                for table_name, (column, condition) in DETAIL_TABLES.items():
                    statement = f"DELETE FROM {table_name} WHERE {condition} AND {column} < :end"
                    self._connection.execute(statement, parameters)
                self._connection.execute(
                    "UPDATE cameras SET deleted_before_utc_time = max(deleted_before_utc_time, :end)"
                    " WHERE name = :camera",
                    parameters,
                )
        with self._lock:
            self._connection.executescript("PRAGMA incremental_vacuum")


class RetentionThread(threading.Thread):
    """Runs a pass at start, after each `set_settings`, and then periodically."""

    def __init__(self, output_directory: Path, lock: threading.Lock) -> None:
        super().__init__(name="retention", daemon=True)
        self._output_directory, self._lock = output_directory, lock
        self._settings = RetentionSettings()
        self._is_due = threading.Event()
        self._media_bytes = 0

    def set_settings(self, settings: RetentionSettings) -> None:
        self._settings = settings
        self._is_due.set()

    def get_storage_bytes(self) -> int:
        size = self._media_bytes
        for suffix in ("", "-wal"):
            with suppress(OSError):
                size += (self._output_directory / f"{DATABASE_NAME}{suffix}").stat().st_size
        return size

    def run(self) -> None:
        interval_s = None
        while True:
            self._is_due.wait(interval_s)
            self._is_due.clear()
            start_time = time.thread_time()
            try:
                with closing(open_for_writing(self._output_directory)) as connection:
                    retention = RetentionPass(connection, self._lock, self._output_directory)
                    retention.delete_excess(self._settings, time.time())
                    self._media_bytes = retention.media_bytes.total()
            except (OSError, UserError, sqlite3.DatabaseError) as error:
                logger.error("Retention failed: %s", error)
            interval_s = max(MIN_PASS_INTERVAL_S, PASS_COST_FACTOR * (time.thread_time() - start_time))
