"""Kernels that find line crossings and turning movements along simplified trajectories."""

import math

import numpy as np

from stages.counting.layout import compute_line_distance, compute_line_margin
from stages.counting.measurement import MEASUREMENT_DTYPE
from stages.counting.records import (
    LARGE,
    MEDIUM,
    NO_LINE,
    PEDESTRIAN,
    SMALL,
    UNCLASSIFIED,
    Crossing,
    TrajectoryPoint,
)
from stages.frame import Array
from stages.jit import inline_kernel, kernel
from stages.records import get_record_dtype

SPEED_HALF_WINDOW_S = 0.55  # A crossing's speed is the mean from this long before it to this long after it.
MIN_SPEED_WINDOW_S = 0.3
MAX_MEASUREMENT_DELAY_S = 3.0  # For which a crossing is held back while its measurement is tentative.
HISTORY_LENGTH = 32
MIN_HISTORY_STEP_S = 0.15

_CROSSING_DTYPE = get_record_dtype(Crossing)
TRACK_STATE_DTYPE = np.dtype(
    [
        ("is_started", bool),
        ("first", get_record_dtype(TrajectoryPoint)),
        ("previous", get_record_dtype(TrajectoryPoint)),
        ("history", float, (HISTORY_LENGTH, 3)),  # Ring buffer of (timestamp, ground x, ground y).
        ("history_count", int),
        ("origin", _CROSSING_DTYPE),  # In these two, `line_index` is NO_LINE until there is such a crossing.
        ("destination", _CROSSING_DTYPE),
        ("measurement", MEASUREMENT_DTYPE),  # At the latest vertex.
        ("size_class", int),
    ],
    align=True,
)
LINE_STATE_DTYPE = np.dtype(
    [
        ("side", int),  # +1 forward or -1 backward; changes only when the track clears the line.
        ("has_cleared", bool),
        ("has_crossed", bool),
        ("crossing", _CROSSING_DTYPE),  # The latest intersection with the infinite line.
        ("is_on_segment", bool),
        ("is_pending", bool),  # `crossing` is confirmed and waits for its speed and size class.
    ],
    align=True,
)


@inline_kernel
def _classify_size(measurement: Array, class_lengths: Array) -> int:
    length_m = measurement["length_m"]
    if measurement["is_pedestrian"]:
        return PEDESTRIAN
    if math.isnan(length_m):
        return UNCLASSIFIED
    return SMALL if length_m < class_lengths[0] else MEDIUM if length_m < class_lengths[1] else LARGE


@inline_kernel
def _append_history(track: Array, timestamp: float, x: float, y: float) -> None:
    history, count = track["history"], track["history_count"]
    if (
        count >= 2
        and history[(count - 1) % HISTORY_LENGTH, 0] - history[(count - 2) % HISTORY_LENGTH, 0] < MIN_HISTORY_STEP_S
    ):
        count -= 1  # Overwrite the newest entry, so that dense vertices do not shorten the history.
    row = count % HISTORY_LENGTH
    history[row, 0], history[row, 1], history[row, 2] = timestamp, x, y
    track["history_count"] = count + 1


@inline_kernel
def _compute_spot_speed(track: Array, timestamp: float) -> float:
    """Return the ground speed in the window around `timestamp`, or around the history's nearer end."""
    history, count = track["history"], track["history_count"]
    first = max(count - HISTORY_LENGTH, 0)
    center = min(max(timestamp, history[first % HISTORY_LENGTH, 0]), history[(count - 1) % HISTORY_LENGTH, 0])
    dx = dy = duration_s = 0.0
    for index in range(first + 1, count):
        start, end = (index - 1) % HISTORY_LENGTH, index % HISTORY_LENGTH
        overlap_s = min(history[end, 0], center + SPEED_HALF_WINDOW_S) - max(
            history[start, 0], center - SPEED_HALF_WINDOW_S
        )
        if overlap_s > 0:
            fraction = overlap_s / (history[end, 0] - history[start, 0])
            dx += fraction * (history[end, 1] - history[start, 1])
            dy += fraction * (history[end, 2] - history[start, 2])
            duration_s += overlap_s
    return math.sqrt(dx * dx + dy * dy) / duration_s if duration_s >= MIN_SPEED_WINDOW_S else np.nan


@inline_kernel
def _interpolate_crossing(state: Array, line: Array, previous: Array, vertex: Array, fraction: float) -> None:
    crossing, rest = state["crossing"], 1 - fraction
    crossing["frame_index"] = int(rest * previous["frame_index"] + fraction * vertex["frame_index"] + 0.5)
    crossing["timestamp"] = previous["timestamp"] + fraction * (vertex["timestamp"] - previous["timestamp"])
    crossing["x"] = rest * previous["x"] + fraction * vertex["x"]
    crossing["y"] = rest * previous["y"] + fraction * vertex["y"]
    crossing["width"] = rest * previous["width"] + fraction * vertex["width"]
    crossing["height"] = rest * previous["height"] + fraction * vertex["height"]
    offset_x = crossing["x"] + crossing["width"] / 2 - line["x"]
    offset_y = crossing["y"] + crossing["height"] / 2 - line["y"]
    state["is_on_segment"] = 0 <= offset_x * line["normal_y"] - offset_y * line["normal_x"] <= line["length"]


@inline_kernel
def _update_side(state: Array, line: Array, vertex: Array, distance: float) -> bool:
    """Apply the hysteresis, and return whether `vertex` completes a pass over the line's segment."""
    side, is_clear = 1 if distance >= 0 else -1, abs(distance) > compute_line_margin(line, vertex)
    # A track that ends just past a line that it approached from afar has crossed it.
    is_final = vertex["is_last"] and state["has_cleared"] and not state["has_crossed"]
    state["has_cleared"] |= is_clear
    if side == state["side"] or not (is_clear or is_final):
        return False
    state["side"], state["has_crossed"] = side, True
    state["crossing"]["is_forward"] = side > 0
    return bool(state["is_on_segment"])


@inline_kernel
def _emit_movement(track: Array, movements: Array, counts: Array) -> None:
    origin, destination, measurement = track["origin"], track["destination"], track["measurement"]
    start = destination if origin["line_index"] == NO_LINE else origin
    if start["line_index"] == NO_LINE:
        return
    movement = movements[counts[1]]
    counts[1] += 1
    has_left = origin["line_index"] == NO_LINE or destination["timestamp"] > origin["timestamp"]
    movement["origin_index"] = origin["line_index"]
    movement["destination_index"] = destination["line_index"] if has_left else NO_LINE
    movement["track_id"], movement["frame_index"] = start["track_id"], start["frame_index"]
    movement["timestamp"], movement["speed_mps"] = start["timestamp"], measurement["speed_mps"]
    movement["length_m"], movement["size_class"] = measurement["length_m"], track["size_class"]
    origin["line_index"] = destination["line_index"] = NO_LINE


@inline_kernel
def _update_movement(track: Array, line: Array, state: Array, movements: Array, counts: Array) -> None:
    """Keep the earliest inbound crossing as the origin and the latest outbound one as the destination."""
    crossing, origin, destination = state["crossing"], track["origin"], track["destination"]
    inwardness = line["inbound_side"] * state["side"]  # 0 without legs: any crossing can be either.
    # Entering again starts another movement, unless the track had only fallen back over its origin.
    has_left = destination["line_index"] != NO_LINE and destination["line_index"] != origin["line_index"]
    if inwardness > 0 and has_left and crossing["timestamp"] > destination["timestamp"]:
        _emit_movement(track, movements, counts)
    if inwardness >= 0 and (origin["line_index"] == NO_LINE or crossing["timestamp"] < origin["timestamp"]):
        track["origin"] = crossing
    if inwardness <= 0 and (destination["line_index"] == NO_LINE or crossing["timestamp"] > destination["timestamp"]):
        track["destination"] = crossing


@inline_kernel
def _emit_crossing(track: Array, state: Array, crossings: Array, counts: Array) -> None:
    crossing, measurement = state["crossing"], track["measurement"]
    crossing["speed_mps"] = measurement["speed_mps"]
    if track["history_count"] > 0:
        crossing["speed_mps"] = measurement["ground_scale"] * _compute_spot_speed(track, float(crossing["timestamp"]))
    crossing["length_m"], crossing["size_class"] = measurement["length_m"], track["size_class"]
    crossings[counts[0]] = crossing
    counts[0] += 1
    state["is_pending"] = False


@inline_kernel
def _start_line(state: Array, line: Array, line_index: int, vertex: Array) -> None:
    state["side"] = 1 if compute_line_distance(line, vertex) >= 0 else -1
    state["has_cleared"] = state["has_crossed"] = False
    state["crossing"]["track_id"], state["crossing"]["line_index"] = vertex["track_id"], line_index


@inline_kernel
def _advance_line(
    track: Array, state: Array, line: Array, vertex: Array, crossings: Array, movements: Array, counts: Array
) -> None:
    distance, previous_distance = compute_line_distance(line, vertex), compute_line_distance(line, track["previous"])
    if (distance >= 0) != (previous_distance >= 0):
        if state["is_pending"]:
            _emit_crossing(track, state, crossings, counts)
        _interpolate_crossing(
            state, line, track["previous"], vertex, previous_distance / (previous_distance - distance)
        )
    if _update_side(state, line, vertex, distance):
        state["is_pending"] = True
        if line["is_in_movements"]:
            _update_movement(track, line, state, movements, counts)
    delay_s = SPEED_HALF_WINDOW_S if track["history_count"] > 0 else 0.0
    if track["measurement"]["is_tentative"]:
        delay_s = MAX_MEASUREMENT_DELAY_S
    if state["is_pending"] and (vertex["is_last"] or vertex["timestamp"] >= state["crossing"]["timestamp"] + delay_s):
        _emit_crossing(track, state, crossings, counts)


@inline_kernel
def _start_track(track: Array, vertex: Array) -> None:
    track["is_started"], track["history_count"] = True, 0
    track["first"] = track["previous"] = vertex
    track["origin"]["line_index"] = track["destination"]["line_index"] = NO_LINE


@inline_kernel
def _end_track(track: Array, summary: Array) -> None:
    first, measurement = track["first"], track["measurement"]
    summary["track_id"], summary["frame_index"] = first["track_id"], first["frame_index"]
    summary["timestamp"] = first["timestamp"]
    summary["duration_s"] = track["previous"]["timestamp"] - first["timestamp"]
    summary["speed_mps"], summary["length_m"] = measurement["speed_mps"], measurement["length_m"]
    summary["size_class"], track["is_started"] = track["size_class"], False


@kernel
def count_crossings(
    vertices: Array,
    slots: Array,
    measurements: Array,
    states: tuple[Array, Array],
    lines: Array,
    class_lengths: Array,
    outputs: tuple[Array, Array, Array, Array],
) -> Array:
    """Fill `outputs`: crossings, movements, summaries and each vertex's size class. Return the first three's counts."""
    tracks, line_states = states
    crossings, movements, summaries, size_classes = outputs
    counts = np.zeros(3, np.int64)
    for index in range(len(vertices)):
        vertex, measurement, track = vertices[index], measurements[index], tracks[slots[index]]
        is_first = not track["is_started"]
        if is_first:
            _start_track(track, vertex)
        track["measurement"], track["size_class"] = measurement, _classify_size(measurement, class_lengths)
        if not math.isnan(measurement["x"]):
            _append_history(track, vertex["timestamp"], measurement["x"], measurement["y"])
        for line_index in range(len(lines)):
            state = line_states[slots[index], line_index]
            if is_first:
                _start_line(state, lines[line_index], line_index, vertex)
            _advance_line(track, state, lines[line_index], vertex, crossings, movements, counts)
        track["previous"], size_classes[index] = vertex, track["size_class"]
        if vertex["is_last"]:
            _emit_movement(track, movements, counts)
            _end_track(track, summaries[counts[2]])
            counts[2] += 1
    return counts
