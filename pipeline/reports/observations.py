"""What a report counts, from the store's rows or from a recount, and its statistics per group."""

import sqlite3
from functools import cache
from typing import NamedTuple

import numpy as np

from pipeline.reports.counters import CounterIndex
from pipeline.reports.recount import recount_records
from pipeline.store.cameras import StoredCamera
from pipeline.store.timeline import Timeline
from stages.counting.records import DIRECTION_NAMES, SIZE_CLASS_NAMES, Crossing, Movement, ZoneVisit
from stages.counting.settings import CountingSettings
from stages.frame import Array

SPEED_PERCENTILE = 0.85
OBSERVATION_DTYPE = np.dtype(
    [
        ("utc_time", float),
        ("counter_index", np.int32),
        ("size_class", np.int32),
        ("count", np.int32),  # Above 1 for a total that retention left in place of the detail.
        ("value_count", np.int32),  # How many of `count` have a speed, or a dwell time.
        ("value_sum", float),
    ]
)
# For each table: the kind of its counters, and its columns for their name, their qualifier and the value.
TABLE_COLUMNS = {
    "crossings": ("line", "line", "direction", "speed_mps"),
    "movements": ("movement", "origin", "destination", "speed_mps"),
    "zone_visits": ("zone", "zone", "''", "dwell_s"),
}


class Statistics(NamedTuple):
    counts: Array
    means: Array  # NaN where no value is known.
    percentiles: Array  # `SPEED_PERCENTILE`; NaN too where retention deleted the individual values.


def read_observations(
    connection: sqlite3.Connection, camera_name: str, index: CounterIndex, start_utc_time: float, end_utc_time: float
) -> Array:
    """Return the stored detail and totals in the time range."""
    size_classes = {name: size_class for size_class, name in enumerate(SIZE_CLASS_NAMES)}
    get_index, cursor, arrays = cache(index.get_index), connection.cursor(), []
    cursor.row_factory = None
    for table_name, (kind, name, qualifier, value) in TABLE_COLUMNS.items():
        condition = "camera = :camera AND utc_time >= :start AND utc_time < :end"
        rows = cursor.execute(
            f"SELECT utc_time, {name}, {qualifier}, size_class, 1, {value} IS NOT NULL, coalesce({value}, 0)"
            f" FROM {table_name} WHERE {condition} UNION ALL"
            " SELECT utc_time, name, qualifier, size_class, count, value_count, value_sum"
            f" FROM interval_totals WHERE {condition} AND kind = '{table_name}'",
            {"camera": camera_name, "start": start_utc_time, "end": end_utc_time},
        )
        observations = ((row[0], get_index(kind, row[1], row[2]), size_classes[row[3]], *row[4:]) for row in rows)
        arrays.append(np.fromiter(observations, OBSERVATION_DTYPE))
    return np.concatenate(arrays)


def recount_observations(
    connection: sqlite3.Connection,
    camera: StoredCamera,
    settings: CountingSettings,
    index: CounterIndex,
    time_range: tuple[float, float],
) -> Array:
    records, timeline = recount_records(connection, camera, settings, *time_range), Timeline(connection, camera.name)
    crossings, movements, visits = records[Crossing], records[Movement], records[ZoneVisit]
    lines = [*(line.name for line in settings.lines), ""]  # NO_LINE indexes the last.
    zones = [zone.name for zone in settings.zones]
    arrays = []
    for kind, array, names, name_indices, qualifiers, qualifier_indices, value_name in (
        ("line", crossings, lines, crossings["line_index"], DIRECTION_NAMES, crossings["is_forward"], "speed_mps"),
        ("movement", movements, lines, movements["origin_index"], lines, movements["destination_index"], "speed_mps"),
        ("zone", visits, zones, visits["zone_index"], [""], np.zeros(len(visits), int), "dwell_s"),
    ):
        keys = name_indices * len(qualifiers) + qualifier_indices % len(qualifiers)
        unique_keys, key_indices = np.unique(keys, return_inverse=True)
        pairs = (divmod(key, len(qualifiers)) for key in unique_keys.tolist())
        counter_indices = [index.get_index(kind, names[name], qualifiers[qualifier]) for name, qualifier in pairs]
        observations = np.empty(len(array), OBSERVATION_DTYPE)
        observations["utc_time"] = timeline.get_utc_times(array["timestamp"])
        observations["counter_index"] = np.array(counter_indices, int)[key_indices]
        observations["size_class"], observations["count"] = array["size_class"], 1
        observations["value_count"] = np.isfinite(array[value_name])
        observations["value_sum"] = np.where(observations["value_count"], array[value_name], 0)
        arrays.append(observations)
    return np.concatenate(arrays)


def compute_statistics(observations: Array, indices: tuple[Array, ...], shape: tuple[int, ...]) -> Statistics:
    """Group `observations`, which are sorted by `value_sum`, into the cells `indices` of an array of `shape`."""
    groups, group_count = np.ravel_multi_index(indices, shape), int(np.prod(shape))
    counts, value_counts, value_sums = (
        np.bincount(groups, observations[name], group_count) for name in ("count", "value_count", "value_sum")
    )
    means = np.divide(value_sums, value_counts, out=np.full(group_count, np.nan), where=value_counts > 0)
    is_single = observations["value_count"] == 1
    values = observations["value_sum"][is_single][np.argsort(groups[is_single], kind="stable")]
    single_counts = np.bincount(groups[is_single], minlength=group_count)
    is_known = (single_counts == value_counts) & (single_counts > 0)
    ranks = np.cumsum(single_counts) - single_counts + SPEED_PERCENTILE * (single_counts - 1)
    percentiles = np.full(group_count, np.nan)
    if len(values):
        percentiles[is_known] = np.interp(ranks[is_known], np.arange(len(values)), values)
    return Statistics(counts.astype(np.int64).reshape(shape), means.reshape(shape), percentiles.reshape(shape))
