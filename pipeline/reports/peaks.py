"""Peak hours: the busiest four consecutive complete 15-minute intervals of each period of each day."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from pipeline.reports.intervals import COMPLETE_COVERAGE, Intervals
from stages.frame import Array

PEAK_INTERVAL_S = 900
HOUR_S = 3600
# A peak hour belongs to the period in which it starts. These are the local hours at which the periods end.
PERIOD_END_HOURS = {"morning": 10, "midday": 14, "evening": 24}


class PeakHour(NamedTuple):
    subject: str  # A line's name, or "" for all assigned movements of an intersection.
    period: str
    start_utc_time: float
    volume: int
    factor: float  # volume / (4 · the busiest interval's volume).
    counts: Array  # Vehicles in this hour, by counter.


def find_peak_hours(intervals: Intervals, counts: Array, subjects: dict[str, list[int]]) -> list[PeakHour]:
    """`counts` holds vehicles by 15-minute interval and counter, and `subjects` the counters that each volume sums."""
    if len(intervals) < 4:
        return []
    is_valid = sliding_window_view(intervals.coverages >= COMPLETE_COVERAGE, 4).all(axis=1)
    candidates = np.flatnonzero(is_valid & (intervals.ends[3:] - intervals.starts[:-3] == HOUR_S))
    groups: dict[tuple[object, str], list[int]] = {}
    for index, time in zip(candidates.tolist(), intervals.get_local_times(intervals.starts[candidates]), strict=True):
        period = next(name for name, end_hour in PERIOD_END_HOURS.items() if time.hour < end_hour)
        groups.setdefault((time.date(), period), []).append(index)
    peak_hours = []
    for subject, counter_indices in subjects.items():
        windows = sliding_window_view(counts[:, counter_indices].sum(axis=1), 4)
        volumes = windows.sum(axis=1)
        for (_, period), indices in groups.items():
            index = indices[volumes[indices].argmax()]  # The earliest of equals.
            if volume := int(volumes[index]):
                factor, hour_counts = volume / (4 * int(windows[index].max())), counts[index : index + 4].sum(axis=0)
                peak_hours.append(
                    PeakHour(subject, period, float(intervals.starts[index]), volume, factor, hour_counts)
                )
    return peak_hours
