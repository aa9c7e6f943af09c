"""The lateral interaction (ΔT) of layers 2 and 3, in 8-bit arithmetic."""

import numpy as np

from stages.frame import Array
from stages.jit import inline_kernel, kernel
from stages.saturation import is_same_band

ANY_BAND = 255  # The tolerance that links all neighbors.


# These two forms of the mean stay in 8-bit vector lanes; alternating them keeps the rounding unbiased.
@inline_kernel
def _average_up(first: np.uint8, second: np.uint8) -> np.uint8:
    return np.uint8((first | second) - (np.uint8(first ^ second) >> 1))


@inline_kernel
def _average_down(first: np.uint8, second: np.uint8) -> np.uint8:
    return np.uint8((first & second) + (np.uint8(first ^ second) >> 1))


@inline_kernel
def _mix(center: np.uint8, west: np.uint8, east: np.uint8, north: np.uint8, south: np.uint8) -> np.uint8:
    mean = _average_down(_average_up(west, east), _average_up(north, south))
    return _average_down(mean, _average_up(mean, center))


@kernel
def diffuse_charge(
    charge: Array, bands: Array, tolerance: int, iteration_count: int, scratch: Array, result: Array
) -> None:
    """Average each pixel with its 4-neighbors whose band is within `tolerance`, `iteration_count` (≥ 1) times.

    The pixel weighs 1/4 and each neighbor 3/16; a neighbor in another band counts as the pixel. The outermost pixels
    copy the next ones.
    """
    height, width = charge.shape
    limit, source, north_bands = np.uint8(tolerance), charge, bands.ravel()
    west_bands, center_bands, east_bands = north_bands[width - 1 :], north_bands[width:], north_bands[width + 1 :]
    south_bands = north_bands[2 * width :]
    for iteration in range(iteration_count):
        destination = result if (iteration_count - iteration) & 1 else scratch
        north, means = source.ravel(), destination.ravel()[width:]
        west, center, east, south = north[width - 1 :], north[width:], north[width + 1 :], north[2 * width :]
        if tolerance == ANY_BAND:
            for index in range(south.size):
                means[index] = _mix(center[index], west[index], east[index], north[index], south[index])
        else:
            for index in range(south.size):
                band, value = center_bands[index], center[index]
                a, b, c, d = west[index], east[index], north[index], south[index]
                a = a if is_same_band(band, west_bands[index], limit) else value
                b = b if is_same_band(band, east_bands[index], limit) else value
                c = c if is_same_band(band, north_bands[index], limit) else value
                d = d if is_same_band(band, south_bands[index], limit) else value
                means[index] = _mix(value, a, b, c, d)
        second_column, second_row = min(1, width - 1), min(1, height - 1)
        for row in range(height):
            destination[row, 0] = destination[row, second_column]
            destination[row, width - 1] = destination[row, width - 1 - second_column]
        for column in range(width):
            destination[0, column] = destination[second_row, column]
            destination[height - 1, column] = destination[height - 1 - second_row, column]
        source = destination
