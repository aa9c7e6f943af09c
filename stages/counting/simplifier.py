"""Online trajectory simplification in constant time and memory per point.

A segment grows while one constant velocity keeps every skipped point within a tolerance of its position at its own
time (the swinging-door algorithm), so stops and speed changes survive as well as turns.
"""

import numpy as np

from stages.counting.layout import compute_line_distance, compute_line_margin, is_in_zone
from stages.counting.records import TrajectoryPoint
from stages.frame import Array
from stages.jit import inline_kernel, kernel
from stages.records import get_record_dtype

RELATIVE_TOLERANCE = 0.06  # Of the box's width or height.
MAX_MOVING_SEGMENT_S = 0.5  # Gives speeds enough samples.
MAX_STATIONARY_SEGMENT_S = 10.0
MIN_MOVING_SPEED = 4.0  # Analysis pixels per second.

SIMPLIFIER_DTYPE = np.dtype(
    [
        ("point", get_record_dtype(TrajectoryPoint)),  # The latest point, not yet emitted.
        ("is_started", bool),
        ("is_vertex", bool),  # `point` must be emitted.
        ("anchor_timestamp", float),  # The latest vertex.
        ("anchor", float, 2),
        ("max_duration_s", float),
        ("min_velocity", float, 2),
        ("max_velocity", float, 2),
        ("line_sides", np.int64),  # One bit per line, and per zone.
        ("zone_memberships", np.int64),
    ],
    align=True,
)


@inline_kernel
def _get_center(box: Array, axis: int) -> float:
    return float(box["y"] + box["height"] / 2 if axis else box["x"] + box["width"] / 2)


@inline_kernel
def _update_regions(state: Array, lines: Array, edges: Array, offsets: Array) -> bool:
    """Return whether the latest point cleared a line or changed zones; a vertex there makes the count prompt."""
    point, line_sides, zone_memberships = state["point"], state["line_sides"], 0
    for index in range(len(lines)):
        distance = compute_line_distance(lines[index], point)
        if abs(distance) > compute_line_margin(lines[index], point) or not state["is_started"]:
            line_sides = line_sides & ~(1 << index) | (distance >= 0) << index
    for index in range(len(offsets) - 1):
        was_in_zone = state["zone_memberships"] >> index & 1 == 1
        zone_memberships |= is_in_zone(edges, offsets[index], offsets[index + 1], point, was_in_zone) << index
    is_changed = line_sides != state["line_sides"] or zone_memberships != state["zone_memberships"]
    state["line_sides"], state["zone_memberships"] = line_sides, zone_memberships
    return bool(is_changed)


@inline_kernel
def _start_segment(state: Array, point: Array, min_tolerance: float) -> None:
    has_moved, duration_s = False, min(point["timestamp"] - state["anchor_timestamp"], 1.0)
    for axis in range(2):
        has_moved |= (
            abs(_get_center(point, axis) - state["anchor"][axis]) > MIN_MOVING_SPEED * min_tolerance * duration_s
        )
        state["anchor"][axis] = _get_center(point, axis)
        state["min_velocity"][axis], state["max_velocity"][axis] = -np.inf, np.inf
    state["anchor_timestamp"] = point["timestamp"]
    state["max_duration_s"] = MAX_MOVING_SEGMENT_S if has_moved else MAX_STATIONARY_SEGMENT_S


@inline_kernel
def _extend_segment(state: Array, min_tolerance: float) -> bool:
    """Narrow the feasible velocities by the latest point, and return whether the segment can end there."""
    point = state["point"]
    duration_s = max(point["timestamp"] - state["anchor_timestamp"], 1e-6)
    is_feasible = duration_s <= state["max_duration_s"]
    for axis in range(2):
        velocity = (_get_center(point, axis) - state["anchor"][axis]) / duration_s
        slack = max(RELATIVE_TOLERANCE * (point["height"] if axis else point["width"]), min_tolerance) / duration_s
        is_feasible &= state["min_velocity"][axis] <= velocity <= state["max_velocity"][axis]
        state["min_velocity"][axis] = max(state["min_velocity"][axis], velocity - slack)
        state["max_velocity"][axis] = min(state["max_velocity"][axis], velocity + slack)
    return bool(is_feasible)


@kernel
def simplify_points(
    points: Array,
    slots: Array,
    states: Array,
    lines: Array,
    edges: Array,
    offsets: Array,
    min_tolerance: float,
    vertices: Array,
) -> int:
    """Write the vertices that `points` complete, at most one per point, and return their count."""
    vertex_count = 0
    for index in range(len(points)):
        point, state = points[index], states[slots[index]]
        vertices[vertex_count] = state["point"]  # Overwritten unless it proves to be a vertex.
        latest = state["point"]
        latest["track_id"], latest["frame_index"] = point["track_id"], point["frame_index"]
        latest["timestamp"], latest["x"], latest["y"] = point["timestamp"], point["x"], point["y"]
        latest["width"], latest["height"] = point["width"], point["height"]
        if state["is_started"] and (state["is_vertex"] or not _extend_segment(state, min_tolerance)):
            _start_segment(state, vertices[vertex_count], min_tolerance)
            _extend_segment(state, min_tolerance)
            vertex_count += 1
        state["is_vertex"] = _update_regions(state, lines, edges, offsets) or not state["is_started"]
        state["is_started"] = True
    return vertex_count
