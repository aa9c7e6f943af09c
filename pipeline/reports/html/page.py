"""Lays out the report of each camera: summary, charts, diagrams, trajectories, tables."""

from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from string.templatelib import Template

import numpy as np

from pipeline.reports.counters import APPROACH_LABELS, is_assigned_movement
from pipeline.reports.html.charts import create_bar_chart, create_line_chart
from pipeline.reports.html.diagram import create_diagram
from pipeline.reports.html.markup import render_markup
from pipeline.reports.html.tables import create_tables
from pipeline.reports.html.trajectories import create_trajectory_figure
from pipeline.reports.peaks import HOUR_S, PERIOD_END_HOURS, PeakHour
from pipeline.reports.report import CameraReport
from pipeline.reports.tables import create_interval_tables, create_summary_tables, describe_report, sum_movements
from stages.counting.records import PEDESTRIAN, UNASSIGNED
from stages.frame import Array

METHOD = (
    "A track is counted when its center passes a line; forward is the direction of the line's arrow. Vehicle counts"
    " leave out recognized pedestrians. Coverage is the analyzed fraction of an interval; counts are not scaled up."
    " A movement is timed at its entry, and an unassigned track was seen entering or leaving but not both. A peak hour"
    " is the busiest four consecutive complete 15-minute intervals; its factor is its volume over four times that of"
    " the busiest of them. The console lists each crossing with a picture and its position in the video."
)


def _format_duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 2 * HOUR_S else f"{seconds / HOUR_S:,.1f} h"


def _format_peak_hour(report: CameraReport, peak: PeakHour) -> str:
    start, end = (datetime.fromtimestamp(peak.start_utc_time + offset, report.intervals.zone) for offset in (0, HOUR_S))
    return f"{start:%a %b %d, %H:%M}–{end:%H:%M}"


def _get_line_series(report: CameraReport, values: Array) -> dict[str, Array]:
    counters = enumerate(report.counters)
    return {
        f"{name}, {direction}": values[:, index] for index, (kind, name, direction, *_) in counters if kind == "line"
    }


def _create_tiles(report: CameraReport) -> list[Template]:
    intervals, totals, tiles = report.intervals, report.totals.counts, []
    line_indices = [index for indices in report.select_counters("line").values() for index in indices]
    if report.settings.is_intersection:
        tiles.append(
            (f"{totals[list(map(is_assigned_movement, report.counters))].sum():,}", "vehicles with a movement")
        )
        tiles.append((f"{sum_movements(report, totals, UNASSIGNED):,}", "unassigned tracks"))
    elif line_indices:
        tiles.append((f"{totals[line_indices].sum():,}", "vehicle crossings"))
    if pedestrian_count := report.by_class.counts[:, line_indices, PEDESTRIAN].sum():
        tiles.append((f"{pedestrian_count:,}", "pedestrian crossings"))
    subject_peaks = [peak for peak in report.peak_hours if not (report.settings.is_intersection and peak.subject)]
    if peak := max(subject_peaks, key=lambda peak: peak.volume, default=None):
        tiles.append(
            (
                f"{peak.volume:,}",
                f"peak hour{peak.subject and f' at {peak.subject}'}, {_format_peak_hour(report, peak)}",
            )
        )
    tiles.append((_format_duration(intervals.coverages @ (intervals.ends - intervals.starts)), "of video analyzed"))
    return [t"<div><b>{value}</b>{label}</div>" for value, label in tiles]


def _create_charts(report: CameraReport) -> list[Template]:
    counts, interval_s, charts = report.by_interval.counts, report.query.interval_s, []
    period = (
        f"{interval_s // HOUR_S} h"
        if interval_s % HOUR_S == 0
        else f"{interval_s} s"
        if interval_s % 60
        else f"{interval_s // 60} min"
    )
    volumes = _get_line_series(report, counts)
    if report.settings.is_intersection:
        volumes = {label: sum_movements(report, counts, approach) for approach, label in APPROACH_LABELS.items()}
    elif len(report.select_counters("line")) > 2:
        volumes = {name: counts[:, indices].sum(axis=1) for name, indices in report.select_counters("line").items()}
    if volumes:
        charts.append(create_bar_chart(f"Vehicles per {period}", report.intervals, volumes))
    if visits := {name: counts[:, index] for name, (index,) in report.select_counters("zone").items()}:
        charts.append(create_bar_chart(f"Zone entries per {period}", report.intervals, visits))
    return charts


def _create_speed_chart(report: CameraReport) -> Template:
    series = _get_line_series(report, report.by_interval.percentiles)
    series = {label: values for label, values in series.items() if not np.isnan(values).all()}
    if not series or len(report.intervals) < 2:
        return t""
    return create_line_chart(f"85th-percentile speed in {report.settings.speed_unit}", report.intervals, series)


def _create_diagrams(report: CameraReport) -> list[Template]:
    """Return the diagram of the whole report, and that of each period's busiest peak hour."""
    if not report.settings.is_intersection:
        return []
    diagrams = [create_diagram(report, report.totals.counts, "Whole count", describe_report(report)["Period"])]
    for period in PERIOD_END_HOURS:
        peaks = (peak for peak in report.peak_hours if peak.period == period and not peak.subject)
        if peak := max(peaks, key=lambda peak: peak.volume, default=None):
            subtitle = f"{_format_peak_hour(report, peak)}, peak-hour factor {peak.factor:.2f}"
            diagrams.append(create_diagram(report, peak.counts, f"{period.title()} peak hour", subtitle))
    return diagrams


def _create_article(report: CameraReport, output_directory: Path) -> Template:
    facts = [t"<dt>{label}</dt><dd>{text}</dd>" for label, text in describe_report(report).items()]
    notes = [t'<p class="note">{note}</p>' for note in report.notes]
    kind = "Turning-movement count" if report.settings.is_intersection else "Traffic count"
    body = t'<p class="note">No video was analyzed in this period.</p>'
    if len(report.intervals):
        body = t"""<div class="tiles">{_create_tiles(report)}</div>{_create_charts(report)}
{create_trajectory_figure(report, output_directory)}<div class="diagrams">{_create_diagrams(report)}</div>
{_create_speed_chart(report)}{create_tables(create_summary_tables(report) + create_interval_tables(report))}"""
    return (
        t"<article><header><p>{kind}</p><h1>{report.camera.name}</h1><dl>{facts}</dl></header>{notes}{body}</article>"
    )


def render_html(reports: Sequence[CameraReport], output_directory: Path) -> bytes:
    style = Template(Path(__file__).with_name("style.css").read_text(encoding="utf-8"))
    page = t"""<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<title>Traffic count: {", ".join(report.camera.name for report in reports)}</title><link rel="icon" href="data:,">
<style>{style}</style></head>
<body>{[_create_article(report, output_directory) for report in reports]}<footer>{METHOD}</footer></body></html>
"""
    return render_markup(page).encode()
