"""The lateral interaction (ΔT) of layers 2 and 3, in 8-bit arithmetic."""

import numpy as np

from stages.frame import Array
from stages.jit import inline_kernel, kernel
from stages.recharge import is_same_band


@inline_kernel
def _average(first: np.uint8, second: np.uint8) -> np.uint8:
    return np.uint8(np.uint16(np.uint16(first) + np.uint16(second) + np.uint16(1)) >> np.uint16(1))


@kernel
def diffuse_charge(
    charge: Array, bands: Array, tolerance: int, iteration_count: int, scratch: Array, result: Array
) -> None:
    """Average each pixel with its 4-neighbors whose band is within `tolerance`, `iteration_count` times.

    The pixel weighs 1/4 and each neighbor 3/16; a neighbor in another band or outside the frame counts as the pixel.
    """
    height, width = charge.shape
    limit, source = np.uint8(tolerance), charge
    for iteration in range(iteration_count):
        destination = result if (iteration_count - iteration) & 1 else scratch
        for row in range(height):
            above, below = max(row - 1, 0), min(row + 1, height - 1)
            west, center, east, north, south = (
                source[row],
                source[row, 1:],
                source[row, 2:],
                source[above, 1:],
                source[below, 1:],
            )
            west_bands, center_bands, east_bands = bands[row], bands[row, 1:], bands[row, 2:]
            north_bands, south_bands, means = bands[above, 1:], bands[below, 1:], destination[row, 1:]
            for column in range(width - 2):
                band, value = center_bands[column], center[column]
                a, b, c, d = west[column], east[column], north[column], south[column]
                a = a if is_same_band(band, west_bands[column], limit) else value
                b = b if is_same_band(band, east_bands[column], limit) else value
                c = c if is_same_band(band, north_bands[column], limit) else value
                d = d if is_same_band(band, south_bands[column], limit) else value
                # Averaging complements rounds down, which cancels the upward rounding of the other averages.
                mean = np.uint8(~_average(np.uint8(~_average(a, b)), np.uint8(~_average(c, d))))
                means[column] = np.uint8(~_average(np.uint8(~mean), np.uint8(~_average(mean, value))))
            destination[row, 0], destination[row, -1] = (
                destination[row, min(1, width - 1)],
                destination[row, max(width - 2, 0)],
            )
        source = destination
