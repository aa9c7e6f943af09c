"""Builds one camera's report: counts, speeds and peak hours per interval."""

import math
import sqlite3
from dataclasses import dataclass
from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np

from pipeline.errors import UserError
from pipeline.reports.counters import Counter, CounterIndex, is_assigned_movement
from pipeline.reports.intervals import Intervals, create_intervals, merge_spans
from pipeline.reports.observations import Statistics, compute_statistics, read_observations, recount_observations
from pipeline.reports.peaks import PEAK_INTERVAL_S, PeakHour, find_peak_hours
from pipeline.store.cameras import StoredCamera
from stages.counting.records import PEDESTRIAN, SIZE_CLASS_NAMES
from stages.counting.settings import CountingSettings
from stages.frame import Array

MAX_CELL_COUNT = 10_000_000  # Intervals × counters × size classes.
TOTALS_INTERVAL_S = 900  # Of the table `interval_totals`.


@dataclass(frozen=True)
class ReportQuery:
    interval_s: int = 900
    start_utc_time: float = -math.inf
    end_utc_time: float = math.inf


@dataclass(frozen=True)
class CameraReport:
    """Speeds are in `settings.speed_unit`. The values of a zone's statistics are dwell times in seconds."""

    camera: StoredCamera
    settings: CountingSettings
    query: ReportQuery
    is_recounted: bool
    intervals: Intervals
    counters: list[Counter]
    by_class: Statistics  # By interval, counter and size class.
    by_interval: Statistics  # By interval and counter. Only zones include pedestrians, here and in `totals`.
    totals: Statistics  # By counter.
    peak_hours: list[PeakHour]
    notes: list[str]  # What a reader must know to trust the counts.

    def select_counters(self, kind: str) -> dict[str, list[int]]:
        """Return the indices of the counters of `kind`, by name."""
        return _group_counters(self.counters, kind)


def _group_counters(counters: list[Counter], kind: str) -> dict[str, list[int]]:
    groups: dict[str, list[int]] = {}
    for index, counter in enumerate(counters):
        if counter.kind == kind:
            groups.setdefault(counter.name, []).append(index)
    return groups


def _read_spans(connection: sqlite3.Connection, camera_name: str, start_utc_time: float, end_utc_time: float) -> Array:
    rows = connection.execute(
        "SELECT max(utc_time, :start), min(utc_time + duration_s, :end) FROM intervals"
        " WHERE camera = :camera AND utc_time + duration_s > :start AND utc_time < :end",
        {"camera": camera_name, "start": start_utc_time, "end": end_utc_time},
    )
    return merge_spans(np.array(list(map(tuple, rows)), float).reshape(-1, 2))


def _format_time(utc_time: float, zone: ZoneInfo) -> str:
    return f"{datetime.fromtimestamp(utc_time, zone):%Y-%m-%d %H:%M}"


def _list_notes(connection: sqlite3.Connection, camera: StoredCamera, settings: CountingSettings) -> list[str]:
    rows = connection.execute("SELECT message FROM source_errors WHERE camera = ? ORDER BY rowid", (camera.name,))
    notes = [f"Video was skipped: {message}" for (message,) in rows]
    if not camera.is_live and not camera.is_complete:
        notes.append("The analysis of this recording has not finished.")
    if not settings.lines and not settings.zones:
        notes.append("There is no line or zone to count. Draw them in the console, or recount with --config.")
    return notes


def _prepare_observations(
    index: CounterIndex, observations: Array, settings: CountingSettings
) -> tuple[list[Counter], Array]:
    """Drop the movements of a single line and those of pedestrians at an intersection; convert speeds and sort."""
    has_movements = len(_group_counters(index.counters, "line")) >= 2
    order = [number for number in index.sort_indices() if has_movements or index.counters[number].kind != "movement"]
    new_indices = np.full(len(index.counters), -1)
    new_indices[order] = range(len(order))
    kinds, old_indices = np.array([counter.kind for counter in index.counters], str), observations["counter_index"]
    is_dropped = (
        (kinds == "movement")[old_indices] & (observations["size_class"] == PEDESTRIAN) & settings.is_intersection
    )
    observations["value_sum"] *= np.where(kinds == "zone", 1, settings.speed_factor)[old_indices]
    observations["counter_index"] = new_indices[old_indices]
    observations = observations.compress((observations["counter_index"] >= 0) & ~is_dropped)
    return [index.counters[number] for number in order], observations.take(np.argsort(observations["value_sum"]))


def _collect_observations(
    connection: sqlite3.Connection, camera: StoredCamera, query: ReportQuery, recount_settings: CountingSettings | None
) -> tuple[list[Counter], Array, float]:
    """Return the counters, their observations, and the time before which retention has left none that are usable."""
    stored_settings = camera.get_counting_settings()
    settings = recount_settings or stored_settings
    index = CounterIndex(settings)
    available_from = recount_from = 0.0
    if camera.deleted_before_utc_time:
        # Tracks that span the deletion have lost their first vertices.
        recount_from = camera.deleted_before_utc_time + TOTALS_INTERVAL_S
        if settings != stored_settings:
            available_from = recount_from
        elif query.interval_s % TOTALS_INTERVAL_S:
            available_from = camera.deleted_before_utc_time
    start, end = max(query.start_utc_time, available_from or -math.inf), query.end_utc_time
    stored_end = min(end, recount_from or -math.inf) if recount_settings else end
    arrays = [read_observations(connection, camera.name, index, start, stored_end)]
    if stored_end < end:
        arrays.append(recount_observations(connection, camera, settings, index, (max(start, stored_end), end)))
    return *_prepare_observations(index, np.concatenate(arrays), settings), start


def _find_peak_hours(
    quarters: Intervals, vehicles: Array, counters: list[Counter], settings: CountingSettings
) -> list[PeakHour]:
    cells = quarters.find_indices(vehicles["utc_time"]) * len(counters) + vehicles["counter_index"]
    counts = np.bincount(cells, vehicles["count"], len(quarters) * len(counters)).astype(np.int64)
    subjects = _group_counters(counters, "line")
    if settings.is_intersection:
        subjects = {"": [index for index, counter in enumerate(counters) if is_assigned_movement(counter)], **subjects}
    return find_peak_hours(quarters, counts.reshape(len(quarters), len(counters)), subjects)


def _check_cell_count(camera_name: str, interval_count: int, counter_count: int) -> None:
    if interval_count * counter_count * len(SIZE_CLASS_NAMES) > MAX_CELL_COUNT:
        raise UserError(
            f"the report of {camera_name}, {interval_count} intervals of {counter_count} counters, exceeds"
            f" {MAX_CELL_COUNT} cells; use a longer --interval, or --start and --end"
        )


def create_camera_report(
    connection: sqlite3.Connection,
    camera: StoredCamera,
    query: ReportQuery,
    recount_settings: CountingSettings | None = None,
) -> CameraReport:
    """Report the stored counts or, with `recount_settings`, what those yield on the stored trajectories."""
    settings, zone = recount_settings or camera.get_counting_settings(), ZoneInfo(camera.timezone)
    spans = _read_spans(connection, camera.name, query.start_utc_time, query.end_utc_time)
    interval_count = len(create_intervals(spans, query.interval_s, zone))
    _check_cell_count(camera.name, interval_count, len(CounterIndex(settings).counters))  # Before the slow part.
    counters, observations, start = _collect_observations(connection, camera, query, recount_settings)
    notes = _list_notes(connection, camera, settings)
    if len(spans) and spans[0, 0] < start:
        notes.append(
            f"Before {_format_time(start, zone)}, retention has kept only 15-minute totals of the stored lines and"
            " zones; that time is left out."
        )
        spans = _read_spans(connection, camera.name, start, query.end_utc_time)
    if len(spans) and not recount_settings and spans[0, 0] < camera.counting_changed_utc_time:
        notes.append(
            f"Lines, zones or calibration changed at {_format_time(camera.counting_changed_utc_time, zone)}; earlier"
            " counts use the earlier ones. Recount with --config to apply the current ones throughout."
        )
    intervals = create_intervals(spans, query.interval_s, zone)
    _check_cell_count(camera.name, len(intervals), len(counters))
    observations = observations[: None if len(intervals) else 0]
    is_zone = np.array([counter.kind == "zone" for counter in counters], bool)[observations["counter_index"]]
    vehicles = observations.compress((observations["size_class"] != PEDESTRIAN) | is_zone)
    shape = len(intervals), len(counters), len(SIZE_CLASS_NAMES)
    cells = intervals.find_indices(observations["utc_time"]), observations["counter_index"], observations["size_class"]
    vehicle_cells = intervals.find_indices(vehicles["utc_time"]), vehicles["counter_index"]
    return CameraReport(
        camera,
        settings,
        query,
        recount_settings is not None,
        intervals,
        counters,
        by_class=compute_statistics(observations, cells, shape),
        by_interval=compute_statistics(vehicles, vehicle_cells, shape[:2]),
        totals=compute_statistics(vehicles, vehicle_cells[1:], shape[1:2]),
        peak_hours=_find_peak_hours(create_intervals(spans, PEAK_INTERVAL_S, zone), vehicles, counters, settings),
        notes=notes,
    )
