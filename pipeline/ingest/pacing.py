"""Plays a recording at its own rate, as a live camera would deliver it."""

import threading
import time
from collections.abc import Generator, Iterator

from pipeline.ingest.items import SourceFrame, SourceItem
from pipeline.ingest.live_clock import UtcClock

MAX_LAG_S = 1.0
MAX_PAUSE_S = 1.0


def pace_items(items: Iterator[SourceItem], stop: threading.Event, use_wall_clock: bool) -> Generator[SourceItem]:
    """Yield each frame when it is due. Its arrival time precedes its decoding, so that latency includes decoding."""
    origin: float | None = None  # The monotonic time of stream time 0.
    utc_clock = UtcClock()
    for item in items:
        if not isinstance(item, SourceFrame):
            yield item
            continue
        now = time.monotonic()
        lead_s = 0.0 if origin is None else origin + item.timestamp - now
        if origin is None or lead_s < -MAX_LAG_S or (item.follows_gap and lead_s > MAX_PAUSE_S):
            origin = now - item.timestamp
        item.arrival_time = origin + item.timestamp
        if item.arrival_time > now and stop.wait(item.arrival_time - now):
            return
        if use_wall_clock:
            item.follows_gap |= utc_clock.update_offset(item.timestamp, item.arrival_time)
            item.utc_time = item.timestamp + utc_clock.offset
        next_arrival_time = item.arrival_time + item.duration
        yield item
        if stop.wait(next_arrival_time - time.monotonic()):
            return
