"""Report intervals, aligned to the local clock, and the fraction of each that was analyzed."""

import re
from bisect import bisect_left
from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise
from zoneinfo import ZoneInfo

import numpy as np

from pipeline.errors import UserError
from stages.frame import Array

DAY_S = 86_400
UNIT_SECONDS = {"s": 1, "sec": 1, "m": 60, "min": 60, "h": 3600, "hr": 3600, "d": DAY_S}
MAX_INTERVAL_COUNT = 500_000
MAX_LISTED_GAP_S = 7 * DAY_S  # A longer gap separates two surveys, and gets no intervals.
MIN_OVERLAP_S = 0.01  # Video that extends less than this into an interval is timestamp rounding.
COMPLETE_COVERAGE = 0.99


def parse_interval(text: str) -> int:
    """Return the seconds in a duration such as `15m`. A number without a unit is in minutes."""
    match = re.fullmatch(r"(\d{1,6}(?:\.\d{1,6})?)\s*([a-z]*)", text.strip().lower())
    if not match or (unit := match[2] or "m") not in UNIT_SECONDS:
        raise UserError(f"interval must be a duration such as 30s, 15m, 1h or 1d; got {text!r}")
    seconds = round(float(match[1]) * UNIT_SECONDS[unit], 6)
    if seconds < 1 or seconds % 1 or DAY_S % seconds:
        raise UserError(f"interval must be whole seconds that divide a day, to align to the clock; got {text!r}")
    return int(seconds)


@dataclass(frozen=True)
class Intervals:
    """Ascending, disjoint intervals in POSIX seconds."""

    starts: Array
    ends: Array
    coverages: Array
    zone: ZoneInfo

    def __len__(self) -> int:
        return len(self.starts)

    def get_local_times(self, utc_times: Array) -> list[datetime]:
        return [datetime.fromtimestamp(utc_time, self.zone) for utc_time in utc_times.tolist()]

    def format_starts(self) -> list[str]:
        return [time.isoformat() for time in self.get_local_times(self.starts)]

    def find_indices(self, utc_times: Array) -> Array:
        """Return the interval of each time. A time just outside the video, from rounding, gets the adjacent one."""
        return np.maximum(np.searchsorted(self.starts, utc_times, side="right") - 1, 0)


def _list_boundaries(start: int, end: int, interval_s: int, zone: ZoneInfo) -> Array:
    """Return the times in `start`..`end` at which the local clock reads, or skips, a multiple of `interval_s`."""

    def get_offset(utc_time: int) -> int:
        offset = datetime.fromtimestamp(utc_time, zone).utcoffset()
        assert offset is not None
        return int(offset.total_seconds())

    transitions = [
        day + bisect_left(range(day, day + DAY_S + 1), True, key=lambda time: get_offset(time) != get_offset(day))
        for day in range(start, end, DAY_S)
        if get_offset(day) != get_offset(day + DAY_S)
    ]
    boundaries = []
    for first, stop in pairwise([start, *transitions, end]):
        offset, previous_offset = get_offset(first), get_offset(first - 1)
        if (first + offset) // interval_s != (first - 1 + previous_offset) // interval_s:
            boundaries.append(np.array([first]))
        boundaries.append(np.arange(first + -(first + offset) % interval_s, stop, interval_s))
    return np.unique(np.concatenate(boundaries))


def merge_spans(spans: Array) -> Array:
    """Return the union of the rows (start, end) as ascending, disjoint rows."""
    spans = spans[np.argsort(spans[:, 0])]
    ends = np.maximum.accumulate(spans[:, 1])
    is_first = spans[:, 0] > np.append(-np.inf, ends[:-1])
    return np.column_stack([spans[is_first, 0], ends[np.roll(is_first, -1)]])


def _compute_analyzed_seconds(spans: Array, utc_times: Array) -> Array:
    """Return the total duration of `spans` before each time."""
    durations = np.cumsum(spans[:, 1] - spans[:, 0])
    seconds: Array = np.interp(utc_times, spans.ravel(), np.append(0, np.repeat(durations, 2)[:-1]))
    return seconds


def create_intervals(spans: Array, interval_s: int, zone: ZoneInfo) -> Intervals:
    """Return the intervals from the first to the last of `spans`, the analyzed video as from `merge_spans`."""
    if not len(spans):
        return Intervals(np.empty(0), np.empty(0), np.empty(0), zone)
    surveys = np.split(spans, np.flatnonzero(spans[1:, 0] - spans[:-1, 1] > MAX_LISTED_GAP_S) + 1)
    limits = [(survey[0, 0], survey[-1, 1]) for survey in surveys]
    if sum(end - start for start, end in limits) > MAX_INTERVAL_COUNT * interval_s:
        raise UserError(
            f"the report exceeds {MAX_INTERVAL_COUNT} intervals; use a longer --interval, or --start and --end"
        )
    starts, ends = [], []
    for start, end in limits:
        margin_s = 2 * interval_s + 1  # An interval with a change of the UTC offset can be longer than `interval_s`.
        boundaries = _list_boundaries(int(start) - margin_s, int(end) + margin_s, interval_s, zone).astype(float)
        first = np.searchsorted(boundaries, start + MIN_OVERLAP_S, side="right") - 1
        last = max(np.searchsorted(boundaries, end - MIN_OVERLAP_S), first + 1)
        starts.append(boundaries[first:last])
        ends.append(boundaries[first + 1 : last + 1])
    all_starts, all_ends = np.concatenate(starts), np.concatenate(ends)
    analyzed_s = _compute_analyzed_seconds(spans, all_ends) - _compute_analyzed_seconds(spans, all_starts)
    return Intervals(all_starts, all_ends, np.clip(analyzed_s / (all_ends - all_starts), 0, 1).round(6), zone)
