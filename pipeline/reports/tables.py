"""The tables that the XLSX and HTML formats show."""

import math
from datetime import datetime
from typing import Any, NamedTuple

import numpy as np

from pipeline.reports.counters import APPROACH_LABELS, KINDS, TURN_LABELS
from pipeline.reports.intervals import Intervals
from pipeline.reports.report import CameraReport
from stages.counting.records import LARGE, MEDIUM, PEDESTRIAN, SIZE_CLASS_NAMES, SMALL, UNASSIGNED, UNCLASSIFIED
from stages.frame import Array


class Column(NamedTuple):
    group: str
    label: str
    style: str = "count"  # Or total, decimal, factor, percent, text, time.


class Table(NamedTuple):
    title: str
    columns: list[Column]
    rows: list[list[Any]]  # None is an unknown value.
    total_row: list[Any] | None = None  # Only a table by interval has one; its first columns are `INTERVAL_COLUMNS`.


INTERVAL_COLUMNS = [Column("", "Start", "time"), Column("", "Coverage", "percent")]


def list_size_classes(report: CameraReport, counter_indices: list[int]) -> list[int]:
    """Return the classes that the calibration can assign, and any other that these counters have."""
    expected = (SMALL, MEDIUM, LARGE) if report.settings.calibration else (UNCLASSIFIED,)
    has_counts = report.by_class.counts.any(axis=0)[counter_indices].any(axis=0)
    order = (SMALL, MEDIUM, LARGE, UNCLASSIFIED, PEDESTRIAN)
    return [size_class for size_class in order if size_class in expected or has_counts[size_class]]


def sum_movements(report: CameraReport, counts: Array, prefix: str) -> Array:
    """Sum the last axis of `counts`, which is by counter, over the movements whose names start with `prefix`."""
    groups = report.select_counters("movement").items()
    indices = [index for name, group in groups if name.startswith(prefix) and " to " not in name for index in group]
    sums: Array = counts[..., indices].sum(axis=-1)
    return sums


def _replace_nan(values: Array) -> list[Any]:
    return [None if math.isnan(value) else value for value in values.tolist()]


class _IntervalTableBuilder:
    def __init__(self, intervals: Intervals) -> None:
        self._intervals, self._columns = intervals, list(INTERVAL_COLUMNS)
        self._values: list[list[Any]] = [intervals.get_local_times(intervals.starts), intervals.coverages.tolist()]
        self._totals: list[Any] = [
            "Total",
            float(np.average(intervals.coverages, weights=intervals.ends - intervals.starts)),
        ]

    def add_counts(self, column: Column, counts: Array) -> None:
        self._columns.append(column)
        is_missing = (self._intervals.coverages == 0) & (counts == 0)  # No video is not zero traffic.
        self._values.append(np.where(is_missing, np.array(None), counts).tolist())
        self._totals.append(int(counts.sum()))

    def add_measure(self, group: str, label: str, values: Array, overall_value: Array) -> None:
        self._columns.append(Column(group, label, "decimal"))
        self._values.append(_replace_nan(values))
        self._totals += _replace_nan(overall_value.reshape(1))

    def create_tables(self, title: str) -> list[Table]:
        rows = list(map(list, zip(*self._values, strict=True)))
        return [Table(title, self._columns, rows, self._totals)] if self._columns != INTERVAL_COLUMNS else []


def _create_movement_tables(report: CameraReport) -> list[Table]:
    builder, counts = _IntervalTableBuilder(report.intervals), report.by_interval.counts
    if not report.settings.is_intersection:
        for index, counter in sorted(enumerate(report.counters), key=lambda item: item[1].origin):
            if counter.kind == "movement":
                label = f"To {counter.destination}" if counter.destination else "Unassigned"
                builder.add_counts(Column(f"From {counter.origin or 'no line'}", label), counts[:, index])
        return builder.create_tables("Movements")
    total = np.zeros(len(counts), int)
    for approach, group in APPROACH_LABELS.items():
        if any(name.startswith(approach) for name in report.select_counters("movement")):
            for turn in TURN_LABELS:
                builder.add_counts(Column(group, turn), sum_movements(report, counts, approach + turn))
            builder.add_counts(Column(group, "All", "total"), sum_movements(report, counts, approach))
            total += sum_movements(report, counts, approach)
    builder.add_counts(Column("", "Total", "total"), total)
    builder.add_counts(Column("", "Unassigned"), sum_movements(report, counts, UNASSIGNED))
    return builder.create_tables("Turning movements")


def _create_line_tables(report: CameraReport) -> list[Table]:
    counts, speeds = _IntervalTableBuilder(report.intervals), _IntervalTableBuilder(report.intervals)
    pedestrians = report.by_class.counts[..., PEDESTRIAN]
    for name, indices in report.select_counters("line").items():
        for index in indices:
            direction = report.counters[index].direction
            counts.add_counts(Column(name, direction.title()), report.by_interval.counts[:, index])
            if report.settings.calibration:
                group = f"{name}, {direction}"
                speeds.add_measure(group, "Mean", report.by_interval.means[:, index], report.totals.means[index])
                percentiles = report.by_interval.percentiles[:, index], report.totals.percentiles[index]
                speeds.add_measure(group, "85th", *percentiles)
        if pedestrians[:, indices].any():
            counts.add_counts(Column(name, "Pedestrians"), pedestrians[:, indices].sum(axis=1))
    speed_title = f"Speeds in {report.settings.speed_unit}"
    return counts.create_tables("Line counts") + speeds.create_tables(speed_title)


def _create_zone_tables(report: CameraReport) -> list[Table]:
    builder = _IntervalTableBuilder(report.intervals)
    for name, (index,) in report.select_counters("zone").items():
        builder.add_counts(Column(name, "Entries"), report.by_interval.counts[:, index])
        builder.add_measure(name, "Mean dwell, s", report.by_interval.means[:, index], report.totals.means[index])
    return builder.create_tables("Zones")


def create_interval_tables(report: CameraReport) -> list[Table]:
    if not len(report.intervals):
        return []
    return _create_movement_tables(report) + _create_line_tables(report) + _create_zone_tables(report)


def _create_class_table(report: CameraReport, kind: str) -> Table:
    indices = [index for index, counter in enumerate(report.counters) if counter.kind == kind]
    size_classes = list_size_classes(report, indices)
    if not report.settings.calibration:
        size_classes.remove(UNCLASSIFIED)
    labels = ["Line", "Direction"] if kind == "line" else ["Movement", "From", "To"]
    columns = [*(Column("", label, "text") for label in labels), Column("", "Vehicles", "total")]
    columns += [Column("Size class", SIZE_CLASS_NAMES[size_class].title()) for size_class in size_classes]
    measures = (report.totals.means, report.totals.percentiles) if report.settings.calibration else ()
    speed_group = f"Speed, {report.settings.speed_unit}"
    columns += [Column(speed_group, label, "decimal") for label in ("Mean", "85th")[: len(measures)]]
    class_counts, rows = report.by_class.counts.sum(axis=0), []
    for index in indices:
        _, name, direction, origin, destination = report.counters[index]
        names = [name, direction] if kind == "line" else [name, origin, destination]
        speeds = _replace_nan(np.array([values[index] for values in measures]))
        rows.append([*names, int(report.totals.counts[index]), *class_counts[index, size_classes].tolist(), *speeds])
    return Table(f"Totals by {kind}", columns, rows)


def _create_peak_table(report: CameraReport) -> Table:
    columns = [Column("", "Counted at", "text"), Column("", "Period", "text"), Column("", "Start", "time")]
    columns += [Column("", "Vehicles", "total"), Column("", "Peak-hour factor", "factor")]
    rows = [
        [subject or "Intersection", period, datetime.fromtimestamp(start, report.intervals.zone), volume, factor]
        for subject, period, start, volume, factor, _ in report.peak_hours
    ]
    return Table("Peak hours", columns, rows)


def create_summary_tables(report: CameraReport) -> list[Table]:
    tables = [_create_peak_table(report), *(_create_class_table(report, kind) for kind in KINDS[:2])]
    return [table for table in tables if table.rows]


def describe_report(report: CameraReport) -> dict[str, str]:
    """Return the facts for a report's heading, by label."""
    intervals, settings = report.intervals, report.settings
    facts = {"Source": report.camera.source}
    if len(intervals):
        start, end = intervals.get_local_times(np.array([intervals.starts[0], intervals.ends[-1]]))
        facts["Period"] = (
            f"{start:%a %Y-%m-%d %H:%M} to {end:{'' if start.date() == end.date() else '%a %Y-%m-%d '}%H:%M}"
        )
    facts["Time zone"] = report.camera.timezone
    facts["Counts"] = "Recounted from the stored trajectories" if report.is_recounted else "As stored by the analysis"
    if settings.calibration:
        medium, large = settings.medium_length_m, settings.large_length_m
        facts["Size classes"] = f"By length: small below {medium:g} m, medium below {large:g} m, large from {large:g} m"
    return facts
