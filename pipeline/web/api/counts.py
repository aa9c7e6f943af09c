"""Counts per interval, as JSON and as the files of `liac report`."""

import math
import threading
from functools import lru_cache
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, Field

from pipeline.reports.formats import FORMATS, render_reports
from pipeline.reports.intervals import parse_interval
from pipeline.reports.report import CameraReport, ReportQuery, create_camera_report
from pipeline.store.cameras import StoredCamera
from pipeline.web.api.paging import TimeRange
from pipeline.web.api.results import Results, ResultsDependency, format_local_time
from stages.counting.records import SIZE_CLASS_NAMES

MAX_CACHED_COUNT = 8

router = APIRouter()


class CountsQuery(TimeRange):
    interval: str = Field("15m", description="A duration that divides a day, such as 30s, 15m, 1h or 1d.")
    last_s: int | None = Field(None, ge=1, le=10**10, description="Only this much of the latest video.")


class ReportFileQuery(CountsQuery):
    camera: str | None = Field(None, description="By default all cameras.")
    format: Literal["csv", "utdf", "xlsx", "html"] = "csv"


class CountInterval(BaseModel):
    start: str = Field(description="ISO 8601, in the camera's time zone.")
    end: str
    coverage: float = Field(description="The fraction of the interval that was analyzed.")


class CounterResult(BaseModel):
    kind: str = Field(description="`line`, `movement` or `zone`.")
    name: str
    direction: str = Field(description="Of a line.")
    origin: str = Field(description="Of a movement: a line name, or empty if it is unknown.")
    destination: str
    total: int = Field(description="Only zones include pedestrians, here and in `counts`.")
    counts: list[int] = Field(description="One per interval.")
    class_totals: dict[str, int] = Field(description="By size class.")
    mean: float | None = Field(description="Speed in `speed_unit`; for a zone, dwell time in seconds.")
    percentile_85: float | None


class PeakHourResult(BaseModel):
    line: str | None = Field(description="Null for all movements of an intersection.")
    period: str
    start: str
    volume: int
    factor: float


class Counts(BaseModel):
    intervals: list[CountInterval]
    counters: list[CounterResult]
    peak_hours: list[PeakHourResult]
    speed_unit: str
    is_recounted: bool = Field(description="Whether the stored trajectories were counted against an edited drawing.")
    notes: list[str]


def _create_report(results: Results, camera: StoredCamera, query: CountsQuery) -> CameraReport:
    interval_s, (start, end) = parse_interval(query.interval), query.get_utc_times(camera.timezone)
    if query.last_s and (span := results.read_time_span(camera)):
        start = max(start, math.ceil((min(span[1], end) - query.last_s) / interval_s) * interval_s)
    report_query = ReportQuery(interval_s, start, end)
    return create_camera_report(results.connection, camera, report_query, results.get_recount_settings(camera))


def _round_known(value: float) -> float | None:
    return None if math.isnan(value) else round(float(value), 1)


def _describe_counters(report: CameraReport) -> list[CounterResult]:
    class_totals = report.by_class.counts.sum(axis=0).tolist()
    return [
        CounterResult(
            **counter._asdict(),
            total=int(report.totals.counts[index]),
            counts=report.by_interval.counts[:, index].tolist(),
            class_totals=dict(zip(SIZE_CLASS_NAMES, class_totals[index], strict=True)),
            mean=_round_known(report.totals.means[index]),
            percentile_85=_round_known(report.totals.percentiles[index]),
        )
        for index, counter in enumerate(report.counters)
    ]


def _describe_report(report: CameraReport) -> Counts:
    camera, intervals = report.camera, report.intervals
    return Counts(
        intervals=[
            CountInterval(start=format_local_time(start, camera), end=format_local_time(end, camera), coverage=coverage)
            for start, end, coverage in zip(intervals.starts, intervals.ends, intervals.coverages, strict=True)
        ],
        counters=_describe_counters(report),
        peak_hours=[
            PeakHourResult(
                line=peak.subject or None,
                period=peak.period,
                start=format_local_time(peak.start_utc_time, camera),
                volume=peak.volume,
                factor=peak.factor,
            )
            for peak in report.peak_hours
        ],
        speed_unit=report.settings.speed_unit,
        is_recounted=report.is_recounted,
        notes=report.notes,
    )


class CountsCache:
    """Keeps the latest results. Viewers who ask for the same counts at the same time wait for one computation."""

    def __init__(self) -> None:
        self._get_entry = lru_cache(MAX_CACHED_COUNT)(lambda _key: (threading.Lock(), list[Counts]()))

    def get_counts(self, results: Results, camera: StoredCamera, query: CountsQuery) -> Counts:
        # `camera` holds the index of its next frame, so the key changes with every commit.
        lock, values = self._get_entry(repr((camera, query, results.get_recount_settings(camera))))
        with lock:
            if not values:
                values.append(_describe_report(_create_report(results, camera, query)))
            return values[0]


@router.get("/cameras/{name}/counts")
def get_counts(
    name: str, query: Annotated[CountsQuery, Query()], results: ResultsDependency, request: Request
) -> Counts:
    """Return the counts per interval, with speeds and peak hours."""
    cache: CountsCache = request.app.state.counts
    return cache.get_counts(results, results.get_camera(name), query)


@router.get("/report", response_class=Response)
def get_report(query: Annotated[ReportFileQuery, Query()], results: ResultsDependency) -> Response:
    """Return the file that `liac report` writes."""
    cameras = results.cameras.values() if query.camera is None else [results.get_camera(query.camera)]
    reports = [_create_report(results, camera, query) for camera in cameras]
    content = render_reports(reports, query.format, results.context.output_directory)
    # Without a file name, which the console's link supplies.
    return Response(content, media_type=FORMATS[query.format].media_type, headers={"Content-Disposition": "attachment"})
