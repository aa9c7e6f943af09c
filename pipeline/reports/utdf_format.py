"""The volume file of Synchro's Universal Traffic Data Format."""

from collections.abc import Sequence
from itertools import count

import numpy as np

from pipeline.errors import UserError
from pipeline.reports.counters import MOVEMENT_NAMES
from pipeline.reports.intervals import COMPLETE_COVERAGE
from pipeline.reports.report import CameraReport
from pipeline.reports.tables import sum_movements
from stages.counting.records import UNASSIGNED

COLUMNS = [name for name in MOVEMENT_NAMES if not name.endswith("U")]


def _sum_column(report: CameraReport, name: str) -> list[int]:
    """The format has no U-turn column; U-turns share the left turn's lane and phase."""
    names = [name, f"{name[:2]}U"] if name.endswith("L") else [name]
    sums: list[int] = np.sum([sum_movements(report, report.by_interval.counts, name) for name in names], 0).tolist()
    return sums


def render_utdf(reports: Sequence[CameraReport]) -> bytes:
    intersections = [report for report in reports if report.settings.is_intersection]
    if not intersections:
        raise UserError("UTDF holds turning movements: set `leg` on the lines of at least two legs")
    interval_s = intersections[0].query.interval_s
    if interval_s % 60:
        raise UserError(f"UTDF needs an interval of whole minutes; got {interval_s} s")
    taken_ids = {report.camera.intersection_id for report in reports}
    free_ids = (number for number in count(1) if number not in taken_ids)
    lines = ["Turning Movement Count", f"{interval_s // 60} Minute Counts", f"DATE,TIME,INTID,{','.join(COLUMNS)}"]
    for report in intersections:
        intervals, intersection_id = report.intervals, report.camera.intersection_id
        intersection_id = next(free_ids) if intersection_id is None else intersection_id
        columns = [_sum_column(report, name) for name in COLUMNS]
        for time, coverage, *counts in zip(
            intervals.get_local_times(intervals.starts), intervals.coverages, *columns, strict=True
        ):
            if coverage > 0:
                lines.append(f"{time:%m/%d/%Y,%H%M},{intersection_id},{','.join(map(str, counts))}")
    return "".join(f"{line}\r\n" for line in lines).encode()


def list_utdf_notes(report: CameraReport) -> list[str]:
    """Return what the format cannot express about `report`."""
    if not report.settings.is_intersection:
        return ["It has no lines on two legs, and is left out."]
    intervals, notes = report.intervals, []
    if incomplete_count := np.count_nonzero(intervals.coverages < COMPLETE_COVERAGE):
        notes.append(
            f"Video is incomplete in {incomplete_count} of {len(intervals)} intervals, and UTDF has no coverage"
            " column. Intervals without any video are left out."
        )
    if unassigned_count := sum_movements(report, report.totals.counts, UNASSIGNED):
        notes.append(f"UTDF has no column for unassigned tracks; there are {unassigned_count}.")
    if any(time.fold for time in intervals.get_local_times(intervals.starts)):
        notes.append("Daylight saving time ends, so some times occur twice; the rows are in chronological order.")
    return notes
