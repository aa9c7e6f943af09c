"""Ground position, mean speed and length of a track, as known at each of its vertices."""

import math

import numpy as np

from stages.frame import Array
from stages.jit import kernel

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
PROTOTYPE_COUNT = len(PROTOTYPES)
MAX_SIZE_ERROR = 0.7  # Caps the log-size error of one sample, such as a box merged with its neighbor's.
SIZE_TEMPERATURE = 0.04  # Of the softmin that interpolates between prototypes.
MIN_CHORD_S = 0.7  # Shorter chords measure box noise.
MIN_MOVING_SPEED_MPS = 0.5
MAX_PEDESTRIAN_LENGTH_M = 1.0
MAX_PEDESTRIAN_SPEED_MPS = 4.5
MAX_GROUP_LENGTH_M = 2.5  # Up to this length, an object at walking speed is a group of pedestrians.
MAX_WALKING_SPEED_MPS = 2.2
MIN_UPRIGHT_RATIO = 1.7  # Height over width.
MAX_WALKING_HEIGHTS_PER_S = 1.25

MEASUREMENT_DTYPE = np.dtype(
    [("x", float), ("y", float), ("speed_mps", float), ("length_m", float), ("is_pedestrian", bool)], align=True
)
MEASUREMENT_STATE_DTYPE = np.dtype(
    [
        ("has_anchor", bool),
        ("anchor_timestamp", float),  # The start of the current chord.
        ("anchor_x", float),
        ("anchor_y", float),
        ("distance", float),  # Meters on the ground; box heights without ground points.
        ("moving_s", float),
        ("walking_s", float),
        ("weight", float),
        ("size_errors", float, PROTOTYPE_COUNT),
        ("length_m", float),
    ],
    align=True,
)


@kernel
def is_pedestrian_size(length_m: float, speed_mps: float) -> bool:
    return (length_m < MAX_PEDESTRIAN_LENGTH_M and speed_mps < MAX_PEDESTRIAN_SPEED_MPS) or (
        length_m < MAX_GROUP_LENGTH_M and speed_mps < MAX_WALKING_SPEED_MPS
    )


@kernel
def _is_box_whole(box: Array, bounds: Array) -> bool:
    """Return whether the box is clear of the frame's border, which would cut it."""
    right, bottom = box["x"] + box["width"], box["y"] + box["height"]
    return bool(box["x"] > bounds[0] and box["y"] > bounds[1] and right < bounds[2] and bottom < bounds[3])


@kernel
def _advance_chord(state: Array, timestamp: float, x: float, y: float) -> tuple[float, float, float]:
    """Return the displacement and duration of the chord that ends here; the duration is 0 if none does."""
    dx, dy, duration_s = x - state["anchor_x"], y - state["anchor_y"], timestamp - state["anchor_timestamp"]
    if not state["has_anchor"]:
        duration_s = 0.0
    elif duration_s < MIN_CHORD_S:
        return dx, dy, 0.0
    state["has_anchor"], state["anchor_timestamp"], state["anchor_x"], state["anchor_y"] = True, timestamp, x, y
    return dx, dy, duration_s


@kernel
def _reset_state(state: Array) -> None:
    state["has_anchor"] = False
    state["distance"] = state["moving_s"] = state["walking_s"] = state["weight"] = 0.0
    for index in range(PROTOTYPE_COUNT):
        state["size_errors"][index] = 0.0


@kernel
def measure_in_image(vertices: Array, slots: Array, states: Array, bounds: Array, measurements: Array) -> None:
    """Without ground points, recognize pedestrians only: upright boxes that move sideways at walking speed.

    A vehicle's box is upright only if the vehicle points up or down the image, and then it does not move sideways.
    """
    for index in range(len(vertices)):
        vertex, state, measurement = vertices[index], states[slots[index]], measurements[index]
        width, height = vertex["width"], vertex["height"]
        if _is_box_whole(vertex, bounds):
            dx, dy, duration_s = _advance_chord(
                state, vertex["timestamp"], vertex["x"] + width / 2, vertex["y"] + height
            )
            distance = math.sqrt(dx * dx + dy * dy) / height
            if duration_s > 0 and distance > 0.15 * duration_s:
                state["moving_s"] += duration_s
                is_walking = distance < MAX_WALKING_HEIGHTS_PER_S * duration_s and abs(dx) > abs(dy)
                if is_walking and height >= MIN_UPRIGHT_RATIO * width:
                    state["walking_s"] += duration_s
        measurement["x"] = measurement["y"] = measurement["speed_mps"] = measurement["length_m"] = np.nan
        measurement["is_pedestrian"] = state["walking_s"] > 0.5 * state["moving_s"]
        if vertex["is_last"]:
            _reset_state(state)


@kernel
def _map_to_ground(to_ground: Array, u: float, v: float) -> tuple[float, float]:
    """Return the ground position of a pixel, or NaN above the horizon."""
    inverse_depth = to_ground[2, 0] * u + to_ground[2, 1] * v + to_ground[2, 2]
    depth = 1 / inverse_depth if inverse_depth > 0 else np.nan
    x = to_ground[0, 0] * u + to_ground[0, 1] * v + to_ground[0, 2]
    y = to_ground[1, 0] * u + to_ground[1, 1] * v + to_ground[1, 2]
    return x * depth, y * depth


@kernel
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


@kernel
def _update_length(state: Array, box: Array, projection: Array, to_ground: Array, dx: float, dy: float) -> None:
    """Compare the box with each prototype, placed at the chord's end and turned to its unit direction (dx, dy)."""
    x, y, errors = state["anchor_x"], state["anchor_y"], state["size_errors"]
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
    total = length_m = 0.0
    for index in range(PROTOTYPE_COUNT):
        share = math.exp((min_error - errors[index]) / (state["weight"] * SIZE_TEMPERATURE))
        total += share
        length_m += share * PROTOTYPES[index, 0]
    state["length_m"] = length_m / total


@kernel
def measure_on_ground(
    vertices: Array,
    slots: Array,
    states: Array,
    bounds: Array,
    projection: Array,
    to_ground: Array,
    measurements: Array,
) -> None:
    """Measure at the box's bottom center, which is on the road; its center is above it and would seem faster."""
    for index in range(len(vertices)):
        vertex, state, measurement = vertices[index], states[slots[index]], measurements[index]
        x = y = np.nan
        if _is_box_whole(vertex, bounds):
            x, y = _map_to_ground(to_ground, vertex["x"] + vertex["width"] / 2, vertex["y"] + vertex["height"])
        if not math.isnan(x):
            dx, dy, duration_s = _advance_chord(state, vertex["timestamp"], x, y)
            distance = math.sqrt(dx * dx + dy * dy)
            if duration_s > 0 and distance > MIN_MOVING_SPEED_MPS * duration_s:
                state["distance"] += distance
                state["moving_s"] += duration_s
                _update_length(state, vertex, projection, to_ground, dx / distance, dy / distance)
        measurement["x"], measurement["y"] = x, y
        measurement["speed_mps"] = state["distance"] / state["moving_s"]
        measurement["length_m"] = state["length_m"] if state["weight"] > 0 else np.nan
        measurement["is_pedestrian"] = is_pedestrian_size(measurement["length_m"], measurement["speed_mps"])
        if vertex["is_last"]:
            _reset_state(state)
