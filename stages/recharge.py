"""Layer 1's lateral interaction (ΔT), shared by both models."""

import numpy as np

from stages.frame import Array
from stages.jit import kernel
from stages.saturation import is_same_band

SATURATED = 255


@kernel
def recharge_laterally(
    charge: Array, bands: Array, tolerance: int, recharge_step: int, iteration_count: int, active: Array
) -> None:
    """Spread activity from saturated pixels through partly charged 4-neighbors in the same band (§3.2).

    Each pixel that becomes active gains `recharge_step`. `active` is scratch space of shape (2, height + 2, width + 2)
    whose border is 0.
    """
    height, width = charge.shape
    limit, step = np.uint8(tolerance), np.uint8(recharge_step)
    # A row can change only if it or an adjacent row changed in the previous iteration.
    changed = np.zeros((2, height + 2), np.uint8)
    for row in range(height):
        values, first, second = charge[row], active[0, row + 1, 1:], active[1, row + 1, 1:]
        any_active = np.uint8(0)
        for column in range(width):
            is_active = np.uint8(values[column] == SATURATED)
            first[column] = second[column] = is_active
            any_active = np.uint8(any_active | is_active)
        changed[0, row + 1] = any_active
    padded_bands = np.zeros(width + 2, np.uint8)
    center_bands, east_bands = padded_bands[1:], padded_bands[2:]
    for iteration in range(iteration_count):
        old, new = iteration & 1, ~iteration & 1
        for row in range(height):
            any_change = np.uint8(0)
            if changed[old, row] | changed[old, row + 1] | changed[old, row + 2]:
                row_bands, north_bands, south_bands = (
                    bands[row],
                    bands[max(row - 1, 0)],
                    bands[min(row + 1, height - 1)],
                )
                for column in range(width):
                    center_bands[column] = row_bands[column]
                west, center, east = active[old, row + 1], active[old, row + 1, 1:], active[old, row + 1, 2:]
                north, south, result = active[old, row, 1:], active[old, row + 2, 1:], active[new, row + 1, 1:]
                values = charge[row]
                for column in range(width):
                    band, value = center_bands[column], values[column]
                    reached = np.uint8(west[column] & is_same_band(band, padded_bands[column], limit))
                    reached = np.uint8(reached | (east[column] & is_same_band(band, east_bands[column], limit)))
                    reached = np.uint8(reached | (north[column] & is_same_band(band, north_bands[column], limit)))
                    reached = np.uint8(reached | (south[column] & is_same_band(band, south_bands[column], limit)))
                    is_new = np.uint8(reached & np.uint8(center[column] ^ 1) & np.uint8(value != 0))
                    result[column] = np.uint8(center[column] | is_new)
                    gain = min(np.uint8(SATURATED - value), step if is_new else np.uint8(0))
                    values[column] = np.uint8(value + gain)
                    any_change = np.uint8(any_change | is_new)
            changed[new, row + 1] = any_change


def allocate_activity(shape: tuple[int, int]) -> Array:
    """Return the scratch space of `recharge_laterally`."""
    return np.zeros((2, shape[0] + 2, shape[1] + 2), np.uint8)
