"""Kernels that find zone entries and visits along simplified trajectories."""

import numpy as np

from stages.counting.layout import is_in_zone
from stages.counting.records import TrajectoryPoint, ZoneEntry
from stages.frame import Array
from stages.jit import inline_kernel, kernel
from stages.records import get_record_dtype

ZONE_STATE_DTYPE = np.dtype(
    [
        ("is_started", bool),
        ("is_inside", bool),
        ("previous", get_record_dtype(TrajectoryPoint)),
        ("entry", get_record_dtype(ZoneEntry)),
        ("boundary_timestamp", float),  # The latest intersection with the boundary.
    ],
    align=True,
)


@inline_kernel
def _intersect_boundary(edges: Array, start: int, stop: int, previous: Array, vertex: Array) -> tuple[float, float]:
    """Return the first and last fraction of the segment at which it meets the polygon, or (inf, -inf)."""
    x, y = previous["x"] + previous["width"] / 2, previous["y"] + previous["height"] / 2
    dx, dy = vertex["x"] + vertex["width"] / 2 - x, vertex["y"] + vertex["height"] / 2 - y
    first, last = np.inf, -np.inf
    for index in range(start, stop):
        offset_x, offset_y = edges[index, 0] - x, edges[index, 1] - y
        determinant = dx * edges[index, 3] - dy * edges[index, 2]  # 0 if parallel, which fails the tests below.
        fraction = (offset_x * edges[index, 3] - offset_y * edges[index, 2]) / determinant
        if 0 <= fraction <= 1 and 0 <= (offset_x * dy - offset_y * dx) / determinant <= 1:
            first, last = min(first, fraction), max(last, fraction)
    return first, last


@kernel
def count_visits(
    vertices: Array,
    slots: Array,
    size_classes: Array,
    states: Array,
    edges: Array,
    offsets: Array,
    outputs: tuple[Array, Array],
) -> tuple[int, int]:
    """Fill `outputs` with entries and visits, at most one of each per vertex and zone, and return their counts."""
    entries, visits = outputs
    entry_count = visit_count = 0
    for index in range(len(vertices)):
        vertex = vertices[index]
        for zone_index in range(len(offsets) - 1):
            state, start, stop = states[slots[index], zone_index], offsets[zone_index], offsets[zone_index + 1]
            if not state["is_started"]:
                state["previous"] = vertex
            previous, entry = state["previous"], state["entry"]
            duration_s = vertex["timestamp"] - previous["timestamp"]
            first, last = _intersect_boundary(edges, start, stop, previous, vertex)
            if not state["is_inside"] and (first <= 1 or is_in_zone(edges, start, stop, vertex, state["is_inside"])):
                fraction = min(first, 1.0)
                frame_offset = int(fraction * (vertex["frame_index"] - previous["frame_index"]) + 0.5)
                entry["track_id"], entry["frame_index"] = vertex["track_id"], previous["frame_index"] + frame_offset
                entry["timestamp"] = state["boundary_timestamp"] = previous["timestamp"] + fraction * duration_s
                entry["zone_index"], entry["size_class"] = zone_index, size_classes[index]
                entries[entry_count] = entry
                entry_count += 1
                state["is_inside"] = True
            if last >= 0:
                state["boundary_timestamp"] = previous["timestamp"] + last * duration_s
            if state["is_inside"]:
                has_left = not is_in_zone(edges, start, stop, vertex, state["is_inside"])
                if has_left or vertex["is_last"]:
                    visit = visits[visit_count]
                    visit_count += 1
                    visit["track_id"], visit["frame_index"] = entry["track_id"], entry["frame_index"]
                    visit["timestamp"], visit["zone_index"] = entry["timestamp"], zone_index
                    visit["dwell_s"] = (state["boundary_timestamp"] if has_left else vertex["timestamp"]) - entry[
                        "timestamp"
                    ]
                    visit["size_class"], state["is_inside"] = size_classes[index], False
            state["previous"], state["is_started"] = vertex, not vertex["is_last"]
    return entry_count, visit_count
