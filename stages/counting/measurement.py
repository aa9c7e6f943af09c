"""What is known of a track's size and speed at each of its vertices, and how to tell without calibration."""

import math

import numpy as np

from stages.frame import Array
from stages.jit import inline_kernel, kernel

PROTOTYPE_COUNT = 11  # Rows of `ground.PROTOTYPES`.
MIN_CHORD_S = 0.7  # Shorter chords measure box noise.
MAX_PEDESTRIAN_LENGTH_M = 1.0
MAX_PEDESTRIAN_SPEED_MPS = 4.5
MAX_GROUP_LENGTH_M = 2.5  # Up to this length, an object at walking speed is a group of pedestrians.
MAX_WALKING_SPEED_MPS = 2.2
MIN_UPRIGHT_RATIO = 1.6  # Height over width.
MIN_WALKING_HEIGHTS_PER_S, MAX_WALKING_HEIGHTS_PER_S = 0.15, 1.25

MEASUREMENT_DTYPE = np.dtype(
    [
        ("x", float),  # A position in meters whose displacement, times `ground_scale`, is the track's.
        ("y", float),
        ("ground_scale", float),
        ("speed_mps", float),  # Mean while moving.
        ("length_m", float),
        ("is_pedestrian", bool),
        ("is_tentative", bool),  # The next vertices may change the size class or give a speed.
    ],
    align=True,
)
MEASUREMENT_STATE_DTYPE = np.dtype(
    [
        ("has_anchor", bool),
        ("anchor_timestamp", float),  # The start of the current chord.
        ("anchor_x", float),
        ("anchor_y", float),
        ("distance", float),
        ("moving_s", float),
        ("walking_s", float),
        ("weight", float),
        ("size_errors", float, PROTOTYPE_COUNT),
        ("length_m", float),
        ("height_m", float),
    ],
    align=True,
)


@inline_kernel
def is_pedestrian_size(length_m: float, speed_mps: float) -> bool:
    return (length_m < MAX_PEDESTRIAN_LENGTH_M and speed_mps < MAX_PEDESTRIAN_SPEED_MPS) or (
        length_m < MAX_GROUP_LENGTH_M and speed_mps < MAX_WALKING_SPEED_MPS
    )


@inline_kernel
def is_box_whole(box: Array, bounds: Array) -> bool:
    """Return whether the box is clear of the frame's border, which would cut it."""
    right, bottom = box["x"] + box["width"], box["y"] + box["height"]
    return bool(box["x"] > bounds[0] and box["y"] > bounds[1] and right < bounds[2] and bottom < bounds[3])


@inline_kernel
def advance_chord(state: Array, timestamp: float, x: float, y: float) -> tuple[float, float, float]:
    """Return the displacement and duration of the chord that ends here; the duration is 0 if none does."""
    dx, dy, duration_s = x - state["anchor_x"], y - state["anchor_y"], timestamp - state["anchor_timestamp"]
    if not state["has_anchor"]:
        duration_s = 0.0
    elif duration_s < MIN_CHORD_S:
        return dx, dy, 0.0
    state["has_anchor"], state["anchor_timestamp"], state["anchor_x"], state["anchor_y"] = True, timestamp, x, y
    return dx, dy, duration_s


@inline_kernel
def reset_state(state: Array) -> None:
    state["has_anchor"] = False
    state["distance"] = state["moving_s"] = state["walking_s"] = state["weight"] = 0.0
    for index in range(PROTOTYPE_COUNT):
        state["size_errors"][index] = 0.0


@kernel
def measure_in_image(vertices: Array, slots: Array, states: Array, bounds: Array, measurements: Array) -> None:
    """Without ground points, recognize pedestrians only: upright boxes that move at walking speed.

    A vehicle's box is upright too if the vehicle points up or down the image, but then its motion is steeper than the
    box's diagonal.
    """
    for index in range(len(vertices)):
        vertex, state, measurement = vertices[index], states[slots[index]], measurements[index]
        width, height = vertex["width"], vertex["height"]
        is_upright = height >= MIN_UPRIGHT_RATIO * width
        if is_box_whole(vertex, bounds):
            dx, dy, duration_s = advance_chord(
                state, vertex["timestamp"], vertex["x"] + width / 2, vertex["y"] + height
            )
            distance = math.sqrt(dx * dx + dy * dy) / height
            if duration_s > 0 and distance > MIN_WALKING_HEIGHTS_PER_S * duration_s:
                state["moving_s"] += duration_s
                if (
                    is_upright
                    and distance < MAX_WALKING_HEIGHTS_PER_S * duration_s
                    and abs(dx) * height > abs(dy) * width
                ):
                    state["walking_s"] += duration_s
        measurement["x"] = measurement["y"] = measurement["speed_mps"] = measurement["length_m"] = np.nan
        measurement["is_pedestrian"] = state["walking_s"] > 0.5 * state["moving_s"]
        measurement["is_tentative"] = is_upright and state["moving_s"] == 0
        if vertex["is_last"]:
            reset_state(state)
