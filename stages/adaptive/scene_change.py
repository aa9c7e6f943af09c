"""Decides from a grid of tiles' differences whether the whole scene has changed."""

import numpy as np

from stages.frame import Array
from stages.jit import kernel

TILE_COUNT = 8  # Per side.
PREVIOUS_CHANGE, PREVIOUS_GAIN, TIME_AT_LIMIT = range(3)  # Entries of the array `history`.
USUAL_COST_HISTORY_S = 0.5
MIN_CHANGE, MIN_CHANGE_STEP, MIN_QUADRANT_CHANGE = 0.55, 0.4, 0.15  # Fractions of the tiles.
MAX_TIME_AT_LIMIT_S = 0.1  # Shake may touch the limit of the shift for a frame or two.


@kernel
def measure_change(costs: Array, usual_costs: Array) -> tuple[float, float]:
    """Return the fraction of tiles whose cost is unusual, in the frame and in the quadrant that has the fewest."""
    counts = np.zeros(4, np.int64)
    for tile in range(costs.size):
        quadrant = tile // TILE_COUNT * 2 // TILE_COUNT * 2 + tile % TILE_COUNT * 2 // TILE_COUNT
        counts[quadrant] += costs[tile] > 1.8 * usual_costs[tile] + 3
    total, least = counts[0] + counts[1] + counts[2] + counts[3], min(counts[0], counts[1], counts[2], counts[3])
    return total / costs.size, 4 * least / costs.size


@kernel
def detect_scene_change(costs: Array, interval: float, usual_costs: Array, history: Array) -> bool:
    """Return whether the costs jumped across the frame; if not, move `usual_costs` towards them.

    A vehicle that fills the view takes several frames to do so. A pan or a fade is gradual too, but it
    drives the shift or gain to its limit.
    """
    change, least_change = measure_change(costs, usual_costs)
    is_abrupt = change > MIN_CHANGE and change - history[PREVIOUS_CHANGE] > MIN_CHANGE_STEP
    is_changed = least_change >= MIN_QUADRANT_CHANGE and (is_abrupt or history[TIME_AT_LIMIT] > MAX_TIME_AT_LIMIT_S)
    history[PREVIOUS_CHANGE] = 0 if is_changed else change
    rate = min(1.0, interval / USUAL_COST_HISTORY_S)
    for tile in range(costs.size):
        # Each change raises the bar, so that a scene that stays restless is learned instead of reset for ever.
        usual_costs[tile] += 1 + usual_costs[tile] / 2 if is_changed else (costs[tile] - usual_costs[tile]) * rate
    return is_changed
