"""Position, speed and length of a track on the ground, from a four-point calibration."""

import math

import numpy as np

from stages.counting.measurement import (
    MAX_PEDESTRIAN_LENGTH_M,
    PROTOTYPE_COUNT,
    advance_chord,
    is_box_whole,
    is_pedestrian_size,
    reset_state,
)
from stages.frame import Array
from stages.jit import inline_kernel, kernel

# Length, width and height in meters of the cuboids that boxes are compared with. The first is a pedestrian. Cars are
# lower than their roofs because the hood and trunk do not reach the cuboid's corners.
PROTOTYPES = np.array(
    [
        (0.55, 0.55, 1.7),
        (1.9, 0.7, 1.45),
        (3.4, 1.6, 1.15),
        (4.0, 1.7, 1.15),
        (4.6, 1.8, 1.25),
        (5.3, 1.95, 1.7),
        (6.2, 2.1, 2.3),
        (8.0, 2.4, 3.0),
        (10.0, 2.5, 3.1),
        (12.5, 2.55, 3.2),
        (16.5, 2.55, 3.9),
    ]
)
MAX_SIZE_ERROR = 0.7  # Caps the log-size error of one sample, such as a box merged with its neighbor's.
SIZE_TEMPERATURE = 0.04  # Of the softmin that interpolates between prototypes.
MIN_MOVING_SPEED_MPS = 0.5
DEFAULT_HEIGHT_M = 1.25
# The anchor is this fraction of the box's height above its bottom, per meter of camera height, up to the center. The
# center does not shift when a vehicle turns; from a low camera, only a point near the road maps to it reliably.
ANCHOR_FRACTION_PER_M = 1 / 32


@inline_kernel
def _map_to_ground(to_ground: Array, u: float, v: float) -> tuple[float, float]:
    """Return the ground position of a pixel, or NaN above the horizon."""
    inverse_depth = to_ground[2, 0] * u + to_ground[2, 1] * v + to_ground[2, 2]
    depth = 1 / inverse_depth if inverse_depth > 0 else np.nan
    x = to_ground[0, 0] * u + to_ground[0, 1] * v + to_ground[0, 2]
    y = to_ground[1, 0] * u + to_ground[1, 1] * v + to_ground[1, 2]
    return x * depth, y * depth


@inline_kernel
def _project_prototype(
    projection: Array, prototype_index: int, x: float, y: float, heading_x: float, heading_y: float
) -> tuple[float, float, float, float]:
    """Return the bottom center, width and height of the box around a prototype that stands at (x, y)."""
    left = top = np.inf
    right = bottom = -np.inf
    for corner in range(8):
        along = ((corner & 1) - 0.5) * PROTOTYPES[prototype_index, 0]
        across = ((corner >> 1 & 1) - 0.5) * PROTOTYPES[prototype_index, 1]
        z = (corner >> 2) * PROTOTYPES[prototype_index, 2]
        corner_x, corner_y = x + along * heading_x - across * heading_y, y + along * heading_y + across * heading_x
        scale = 1 / (
            projection[2, 0] * corner_x + projection[2, 1] * corner_y + projection[2, 2] * z + projection[2, 3]
        )
        u = (
            projection[0, 0] * corner_x + projection[0, 1] * corner_y + projection[0, 2] * z + projection[0, 3]
        ) * scale
        v = (
            projection[1, 0] * corner_x + projection[1, 1] * corner_y + projection[1, 2] * z + projection[1, 3]
        ) * scale
        left, right, top, bottom = min(left, u), max(right, u), min(top, v), max(bottom, v)
    return (left + right) / 2, bottom, right - left, bottom - top


@inline_kernel
def _update_size(state: Array, box: Array, projection: Array, to_ground: Array, dx: float, dy: float) -> None:
    """Compare the box with each prototype, placed where the box stands and turned to the unit direction (dx, dy)."""
    x, y = _map_to_ground(to_ground, box["x"] + box["width"] / 2, box["y"] + box["height"])
    errors = state["size_errors"]
    weight = math.sqrt(box["width"] * box["height"])  # Near views are more precise.
    state["weight"] += weight
    min_error = np.inf
    for index in range(PROTOTYPE_COUNT):
        # The box's bottom center is on the near side of the footprint: shift the prototype so that its own is there.
        u, v, _, _ = _project_prototype(projection, index, x, y, dx, dy)
        near_x, near_y = _map_to_ground(to_ground, u, v)
        _, _, width, height = _project_prototype(projection, index, 2 * x - near_x, 2 * y - near_y, dx, dy)
        # 2(a - b)/(a + b) approximates log(a/b).
        error = 2 * abs(width - box["width"]) / (width + box["width"])
        error += 2 * abs(height - box["height"]) / (height + box["height"])
        errors[index] += weight * (error if error < MAX_SIZE_ERROR else MAX_SIZE_ERROR + 0.1 * min(2.0, error))
        min_error = min(min_error, errors[index])
    total = length_m = height_m = 0.0
    for index in range(PROTOTYPE_COUNT):
        share = math.exp((min_error - errors[index]) / (state["weight"] * SIZE_TEMPERATURE))
        total += share
        length_m += share * PROTOTYPES[index, 0]
        height_m += share * PROTOTYPES[index, 2]
    state["length_m"], state["height_m"] = length_m / total, height_m / total


@kernel
def measure_on_ground(
    vertices: Array,
    slots: Array,
    states: Array,
    bounds: Array,
    projection: Array,
    to_ground: Array,
    camera_height_m: float,
    measurements: Array,
) -> None:
    """Follow the point at which the ray through each box's anchor meets the ground.

    An anchor at the height z moves (1 - z / camera_height_m) times as fast as that point.
    """
    anchor_fraction = min(ANCHOR_FRACTION_PER_M * camera_height_m, 0.5)
    for index in range(len(vertices)):
        vertex, state, measurement = vertices[index], states[slots[index]], measurements[index]
        x = y = np.nan
        if is_box_whole(vertex, bounds):
            anchor_y = vertex["y"] + (1 - anchor_fraction) * vertex["height"]
            x, y = _map_to_ground(to_ground, vertex["x"] + vertex["width"] / 2, anchor_y)
        if not math.isnan(x):
            dx, dy, duration_s = advance_chord(state, vertex["timestamp"], x, y)
            distance = math.sqrt(dx * dx + dy * dy)
            if duration_s > 0 and distance > MIN_MOVING_SPEED_MPS * duration_s:
                state["distance"] += distance
                state["moving_s"] += duration_s
                _update_size(state, vertex, projection, to_ground, dx / distance, dy / distance)
        has_size = state["weight"] > 0
        length_m, height_m = (state["length_m"], state["height_m"]) if has_size else (np.nan, DEFAULT_HEIGHT_M)
        measurement["x"], measurement["y"], measurement["length_m"] = x, y, length_m
        measurement["ground_scale"] = 1 - anchor_fraction * height_m / camera_height_m
        measurement["speed_mps"] = measurement["ground_scale"] * state["distance"] / state["moving_s"]
        measurement["is_pedestrian"] = is_pedestrian_size(length_m, measurement["speed_mps"])
        # What seems a group of pedestrians may be a motorcycle that is about to accelerate.
        is_group = measurement["is_pedestrian"] and length_m >= MAX_PEDESTRIAN_LENGTH_M
        measurement["is_tentative"] = is_group or not has_size
        if vertex["is_last"]:
            reset_state(state)
