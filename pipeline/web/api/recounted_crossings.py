"""Pages through the crossings that edited lines yield, recounting only as much video as a page needs."""

from typing import Any, Literal

import numpy as np
from pydantic import Field

from pipeline.reports.recount import recount_records
from pipeline.store.cameras import StoredCamera
from pipeline.store.rows import create_row
from pipeline.store.timeline import Timeline
from pipeline.web.api.paging import PageQuery
from pipeline.web.api.results import Results
from stages.counting.records import PEDESTRIAN, SIZE_CLASS_NAMES, Crossing, Movement, get_movement_name
from stages.counting.settings import MAX_SHAPE_COUNT, CountingSettings
from stages.records import RecordArray

FIRST_WINDOW_S = 3600.0
WINDOW_GROWTH_FACTOR = 8


class CrossingQuery(PageQuery):
    line: str | None = None
    direction: Literal["forward", "backward"] | None = None
    size_class: Literal["vehicle", "unclassified", "pedestrian", "small", "medium", "large"] | None = Field(
        None, description="`vehicle` is every class but `pedestrian`."
    )
    movement: str | None = Field(None, description="Only the first crossing of each vehicle with this movement.")


def _filter_crossings(
    records: dict[type, RecordArray], query: CrossingQuery, settings: CountingSettings
) -> RecordArray:
    crossings, lines = records[Crossing], [*settings.lines, None]  # NO_LINE indexes the last.
    if query.line is not None:
        crossings = crossings[np.array([line.name == query.line for line in settings.lines])[crossings["line_index"]]]
    if query.direction is not None:
        crossings = crossings[crossings["is_forward"] == (query.direction == "forward")]
    if query.size_class == "vehicle":
        crossings = crossings[crossings["size_class"] != PEDESTRIAN]
    elif query.size_class is not None:
        crossings = crossings[crossings["size_class"] == SIZE_CLASS_NAMES.index(query.size_class)]
    if query.movement is not None:
        movements, keys = records[Movement], ["track_id", "timestamp"]
        is_named = np.array(
            [[get_movement_name(first, second) == query.movement for second in lines] for first in lines]
        )
        is_selected = is_named[movements["origin_index"], movements["destination_index"]]
        selected = set(movements[is_selected & (movements["size_class"] != PEDESTRIAN)][keys].tolist())
        crossings = crossings[np.array([key in selected for key in crossings[keys].tolist()], bool)]
    return crossings


def recount_rows(
    results: Results, camera: StoredCamera, settings: CountingSettings, query: CrossingQuery
) -> list[dict[str, Any]]:
    """Return what `paging.read_rows` would return if the camera had been analyzed with `settings`."""
    rows: list[dict[str, Any]] = []
    if not settings.lines or not (span := results.read_time_span(camera)):
        return rows
    timeline, (upper_time, upper_row_id) = (
        Timeline(results.connection, camera.name),
        query.get_upper_key(camera.timezone),
    )
    # The margins of 1 s keep a crossing that lies exactly on a limit.
    first_time, end = max(query.get_utc_times(camera.timezone)[0], span[0] - 1), min(upper_time, span[1]) + 1
    window_s = FIRST_WINDOW_S
    while end > first_time and len(rows) <= query.limit:
        start = max(end - window_s, first_time)
        crossings = _filter_crossings(
            recount_records(results.connection, camera, settings, start, end), query, settings
        )
        utc_times = timeline.get_utc_times(crossings["timestamp"])
        row_ids = crossings["track_id"] * MAX_SHAPE_COUNT + crossings["line_index"]
        order = np.lexsort((row_ids, utc_times))[::-1]
        is_below = (utc_times < upper_time) | ((utc_times == upper_time) & (row_ids < upper_row_id))
        for index in order[is_below[order]][: query.limit + 1 - len(rows)]:
            record = Crossing(*crossings[index].item())._asdict()
            interval = timeline.intervals[timeline.find_interval_indices(record["timestamp"])]
            columns = {"camera": camera.name, "rowid": int(row_ids[index])}
            rows.append(create_row("crossings", record, settings, interval) | columns)
        end, window_s = start, window_s * WINDOW_GROWTH_FACTOR
    return rows
