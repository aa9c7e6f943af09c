"""The long table, one row per interval, counter and size class, and its CSV form."""

import csv
import io
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from pipeline.reports.counters import KINDS, Counter, is_assigned_movement
from pipeline.reports.peaks import HOUR_S
from pipeline.reports.report import CameraReport
from pipeline.reports.tables import list_size_classes
from pipeline.store.export_formats import escape_formula
from stages.counting.records import SIZE_CLASS_NAMES

COLUMNS = (
    *("camera", "interval_start", "interval_end"),
    *("kind", "line", "direction", "movement", "origin", "destination", "zone", "size_class"),
    *("count", "coverage", "mean_speed", "speed_85th", "speed_unit", "mean_dwell_s", "peak_hour", "peak_hour_factor"),
)


def list_cells(report: CameraReport) -> list[tuple[int, int]]:
    """Return the counter and size class of each row of an interval."""
    cells = []
    for kind in KINDS:
        indices = [index for index, counter in enumerate(report.counters) if counter.kind == kind]
        size_classes = list_size_classes(report, indices)
        cells += [(index, size_class) for index in indices for size_class in size_classes]
    return cells


def _index_peak_hours(report: CameraReport) -> dict[tuple[int, str | None], tuple[str, float]]:
    """Return the period and factor by subject and by each interval that lies within one of its peak hours."""
    peaks: dict[tuple[int, str | None], tuple[str, float]] = {}
    for peak in report.peak_hours:
        first = np.searchsorted(report.intervals.starts, peak.start_utc_time)
        stop = np.searchsorted(report.intervals.ends, peak.start_utc_time + HOUR_S, side="right")
        peaks |= {(index, peak.subject): (peak.period, round(peak.factor, 2)) for index in range(first, stop)}
    return peaks


def _get_peak_subject(counter: Counter) -> str | None:
    return counter.name if counter.kind == "line" else "" if is_assigned_movement(counter) else None


def _list_names(counter: Counter) -> list[str]:
    line, movement, zone = (counter.name if counter.kind == kind else "" for kind in KINDS)
    return [counter.kind, line, counter.direction, movement, counter.origin, counter.destination, zone]


def iterate_rows(report: CameraReport, escape_text: Callable[[str], str] = str) -> Iterator[Sequence[Any]]:
    """Yield the values of `COLUMNS`; None is an unknown or inapplicable value."""
    intervals, cells, peaks = report.intervals, list_cells(report), _index_peak_hours(report)
    counters = [report.counters[index] for index, _ in cells]
    names = [
        [*map(escape_text, _list_names(counter)), SIZE_CLASS_NAMES[size_class]]
        for counter, (_, size_class) in zip(counters, cells, strict=True)
    ]
    subjects = list(map(_get_peak_subject, counters))
    selection = np.array(cells, int).reshape(-1, 2).T
    camera_name, starts = escape_text(report.camera.name), intervals.format_starts()
    for index, end in enumerate(intervals.get_local_times(intervals.ends)):
        prefix, coverage = (camera_name, starts[index], end.isoformat()), round(float(intervals.coverages[index]), 6)
        statistics = (values[index][*selection].round(1).tolist() for values in report.by_class)
        for row_names, subject, count, mean, percentile in zip(names, subjects, *statistics, strict=True):
            measures: tuple[Any, ...] = (None,) * 4
            if not math.isnan(mean):
                speeds = mean, None if math.isnan(percentile) else percentile, report.settings.speed_unit, None
                measures = (None, None, None, mean) if row_names[0] == "zone" else speeds
            yield *prefix, *row_names, count, coverage, *measures, *peaks.get((index, subject), (None, None))


def render_csv(reports: Sequence[CameraReport]) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(COLUMNS)
    for report in reports:
        writer.writerows(iterate_rows(report, escape_formula))
    return text.getvalue().encode()
