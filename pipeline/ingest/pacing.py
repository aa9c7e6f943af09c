"""Plays a recording at its own rate, as a live camera would deliver it."""

import threading
import time
from collections.abc import Generator, Iterator

from pipeline.ingest.items import SourceFrame, SourceItem
from pipeline.ingest.live_clock import UtcClock

MAX_LAG_S = 1.0
MAX_SKIP_S = 1.0  # If skipping frames for this long does not remove the lag, decoding itself is too slow.
MAX_PAUSE_S = 1.0


class Schedule:
    """Maps stream time to the monotonic time at which a frame is due."""

    def __init__(self) -> None:
        self._origin: float | None = None  # The monotonic time of stream time 0.
        self._skip_start_time: float | None = None

    def get_due_time(self, frame: SourceFrame, now: float) -> float | None:
        """Return None if `frame` is so late that it is skipped."""
        lag_s = 0.0 if self._origin is None else now - self._origin - frame.timestamp
        is_late = lag_s > (MAX_LAG_S if self._skip_start_time is None else MAX_LAG_S / 2)
        if is_late and self._skip_start_time is None:
            self._skip_start_time = now
        if is_late and self._skip_start_time is not None and now - self._skip_start_time < MAX_SKIP_S:
            return None
        if self._origin is None or is_late or (frame.follows_gap and lag_s < -MAX_PAUSE_S):
            self._origin = now - frame.timestamp
        self._skip_start_time = None
        return self._origin + frame.timestamp


def pace_items(items: Iterator[SourceItem], stop: threading.Event, use_wall_clock: bool) -> Generator[SourceItem]:
    """Yield each frame when it is due. Its arrival time precedes its decoding, so that latency includes decoding."""
    schedule, utc_clock = Schedule(), UtcClock()
    skipped_count, has_gap = 0, False
    for item in items:
        if not isinstance(item, SourceFrame):
            yield item
            continue
        now = time.monotonic()
        if (due_time := schedule.get_due_time(item, now)) is None:
            skipped_count, has_gap = skipped_count + 1, has_gap or item.follows_gap
            continue
        if due_time > now and stop.wait(due_time - now):
            return
        if use_wall_clock:
            has_gap |= utc_clock.update_offset(item.timestamp, due_time)
            item.utc_time = item.timestamp + utc_clock.offset
        item.arrival_time, item.skipped_count, item.follows_gap = due_time, skipped_count, has_gap or item.follows_gap
        skipped_count, has_gap = 0, False
        yield item
        if (delay_s := due_time + item.duration - time.monotonic()) > 0 and stop.wait(delay_s):
            return
