"""Speed and length of a track from its travel time between the two lines of a calibration."""

import math

import numpy as np

from stages.counting.measurement import is_pedestrian_size
from stages.counting.records import TrajectoryPoint
from stages.frame import Array
from stages.jit import inline_kernel, kernel
from stages.records import get_record_dtype

# A box also holds the vehicle's height and width. This share of its other side approximates them for cars, vans and
# trucks seen from 10 to 85 degrees above the horizon.
CROSS_SECTION_SHARE = 0.5

_VERTEX_DTYPE = get_record_dtype(TrajectoryPoint)
TRAP_STATE_DTYPE = np.dtype(
    [
        ("is_started", bool),
        ("previous", _VERTEX_DTYPE),
        ("has_contact", bool),
        ("line_index", int),  # Of the latest contact.
        ("contacts", _VERTEX_DTYPE, 2),  # Time and box at which the box's bottom center last passed each line.
        ("speed_mps", float),
        ("length_m", float),
    ],
    align=True,
)


@inline_kernel
def _compute_contact_distance(line: Array, box: Array) -> float:
    """The lines are marks on the road, so the box's bottom center is timed; its center would seem faster."""
    offset_x, offset_y = box["x"] + box["width"] / 2 - line["x"], box["y"] + box["height"] - line["y"]
    return float(offset_x * line["normal_x"] + offset_y * line["normal_y"])


@inline_kernel
def _record_contact(state: Array, line: Array, line_index: int, vertex: Array) -> bool:
    """Return whether the track passed the line, or missed its end by less than a box, since its previous vertex."""
    previous = state["previous"]
    previous_distance, distance = _compute_contact_distance(line, previous), _compute_contact_distance(line, vertex)
    if (distance >= 0) == (previous_distance >= 0):
        return False
    fraction = previous_distance / (previous_distance - distance)
    x, y = (
        previous["x"] + fraction * (vertex["x"] - previous["x"]),
        previous["y"] + fraction * (vertex["y"] - previous["y"]),
    )
    width = previous["width"] + fraction * (vertex["width"] - previous["width"])
    height = previous["height"] + fraction * (vertex["height"] - previous["height"])
    position = (x + width / 2 - line["x"]) * line["normal_y"] - (y + height - line["y"]) * line["normal_x"]
    if not -height <= position <= line["length"] + height:
        return False
    contact = state["contacts"][line_index]
    contact["timestamp"] = previous["timestamp"] + fraction * (vertex["timestamp"] - previous["timestamp"])
    contact["x"], contact["y"], contact["width"], contact["height"] = x, y, width, height
    return True


@inline_kernel
def _measure_passage(state: Array, distance_m: float) -> None:
    first, second = state["contacts"][0], state["contacts"][1]
    dx = abs(second["x"] - first["x"] + (second["width"] - first["width"]) / 2)
    dy = abs(second["y"] - first["y"] + second["height"] - first["height"])
    duration_s = abs(second["timestamp"] - first["timestamp"])
    if duration_s > 0 and dx + dy > 0:
        # Geometric means cancel the change of scale with depth.
        width, height = math.sqrt(first["width"] * second["width"]), math.sqrt(first["height"] * second["height"])
        share = CROSS_SECTION_SHARE * dy / math.sqrt(dx * dx + dy * dy)
        body_width, body_height = max(width - share * height, width / 2), max(height - share * width, height / 2)
        state["speed_mps"] = distance_m / duration_s
        state["length_m"] = distance_m / max(dx / body_width, dy / body_height)


@kernel
def measure_between_lines(
    vertices: Array, slots: Array, states: Array, lines: Array, distance_m: float, measurements: Array
) -> None:
    """Add speed and length to the `measurements` of `measure_in_image` once a track has passed both `lines`."""
    for index in range(len(vertices)):
        vertex, state, measurement = vertices[index], states[slots[index]], measurements[index]
        if not state["is_started"]:
            state["previous"], state["has_contact"] = vertex, False
            state["speed_mps"] = state["length_m"] = np.nan
        # The line of the latest contact goes first, since one segment can pass both.
        first_index = state["line_index"] if state["has_contact"] else 0
        for step in range(2):
            line_index = (first_index + step) % 2
            if _record_contact(state, lines[line_index], line_index, vertex):
                if state["has_contact"] and state["line_index"] != line_index:
                    _measure_passage(state, distance_m)
                state["has_contact"], state["line_index"] = True, line_index
        measurement["speed_mps"], measurement["length_m"] = state["speed_mps"], state["length_m"]
        measurement["is_tentative"] = math.isnan(state["speed_mps"])
        if not measurement["is_tentative"]:
            measurement["is_pedestrian"] = is_pedestrian_size(state["length_m"], state["speed_mps"])
        state["previous"], state["is_started"] = vertex, not vertex["is_last"]
