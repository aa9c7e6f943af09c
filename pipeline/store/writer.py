"""The aggregator's write connection. Results stay buffered until a commit succeeds, so a full disk loses nothing."""

import logging
import math
import sqlite3
import threading
import time
from collections import deque
from collections.abc import Iterable
from pathlib import Path

from pipeline.config.schema import CameraConfig
from pipeline.events.records import Event
from pipeline.store.camera_writer import CameraWriter, upsert_row
from pipeline.store.cameras import read_cameras
from pipeline.store.database import DATABASE_NAME, open_for_writing
from pipeline.store.timeline import find_interval

MAX_PENDING_EVENT_COUNT = 100_000
MIN_RETRY_INTERVAL_S = 0.5
RETRY_COST_FACTOR = 10  # Failing commits take at most a tenth of the aggregator's time.

logger = logging.getLogger(__name__)


class StoreWriter:
    def __init__(self, output_directory: Path) -> None:
        self.connection = open_for_writing(output_directory)
        self.lock = threading.Lock()  # Held for each transaction; retention takes it too.
        self.error: str | None = None  # Of the last commit.
        self.error_count = 0
        self._path = output_directory / DATABASE_NAME
        self._events: deque[Event] = deque()
        self._retry_time = 0.0

    def create_camera_writers(self, cameras: Iterable[tuple[CameraConfig, str]]) -> list[CameraWriter]:
        """Return a writer for each (camera, fingerprint) that continues the camera's stored results."""
        stored = read_cameras(self.connection)
        return [
            CameraWriter(
                camera, fingerprint, stored.get(camera.name), find_interval(self.connection, camera.name, math.inf)
            )
            for camera, fingerprint in cameras
        ]

    def add_event(self, event: Event) -> None:
        if len(self._events) < MAX_PENDING_EVENT_COUNT:
            self._events.append(event)

    def commit_results(self, writers: Iterable[CameraWriter], *, is_forced: bool = False) -> bool:
        """Commit the events and the buffers of `writers` in one transaction, and return whether that succeeded."""
        start_time = time.monotonic()
        if start_time < self._retry_time and not is_forced:
            return False
        changed_writers, events = [writer for writer in writers if writer.has_changes], list(self._events)
        if not (changed_writers or events):
            return True
        try:
            with self.lock, self.connection:
                for writer in changed_writers:
                    writer.write_pending(self.connection)
                for event in events:
                    upsert_row(self.connection, "events", event._asdict())
        except sqlite3.DatabaseError as error:
            self._record_failure(error, time.monotonic() - start_time)
            return False
        for writer in changed_writers:
            writer.clear_pending()
        for _ in events:
            self._events.popleft()
        if self.error:
            logger.warning("Writing to %s has resumed", self._path)
            self.error = None
        return True

    def _record_failure(self, error: sqlite3.DatabaseError, elapsed_s: float) -> None:
        message = f"cannot write {self._path}: {error}"
        if message != self.error:
            logger.error("%s; results are kept in memory until writing resumes", message)
        self.error = message
        self.error_count += 1
        self._retry_time = time.monotonic() + max(MIN_RETRY_INTERVAL_S, RETRY_COST_FACTOR * min(elapsed_s, 1))
