"""8-bit arithmetic in the forms that LLVM maps to single vector instructions."""

import numpy as np

from stages.frame import Array
from stages.jit import inline_kernel, kernel


@inline_kernel
def subtract_saturating(first: np.uint8, second: np.uint8) -> np.uint8:
    return np.uint8(max(first, second) - second)


@inline_kernel
def add_saturating(first: np.uint8, second: np.uint8) -> np.uint8:
    return np.uint8(first + min(second, np.uint8(~first)))


@inline_kernel
def scale_saturating(value: np.uint8, gain_eighths: np.uint8) -> np.uint8:
    product = np.uint16(np.uint16(value) * gain_eighths)
    return np.uint8(min(np.uint16(product >> np.uint16(3)), np.uint16(255)))


@inline_kernel
def compute_distance(first: np.uint8, second: np.uint8) -> np.uint8:
    return np.uint8(max(first, second) - min(first, second))


@inline_kernel
def is_same_band(first: np.uint8, second: np.uint8, tolerance: np.uint8) -> bool:
    return bool(compute_distance(first, second) <= tolerance)


@inline_kernel
def scale_fraction(value: np.uint8, fraction_256ths: np.uint16) -> np.uint8:
    return np.uint8(np.uint16(value * fraction_256ths) >> np.uint16(8))


@kernel
def copy_with_floor(source: Array, floor: int, destination: Array) -> None:
    """Write max(`source`, `floor`); NumPy's maximum with a scalar does not vectorize."""
    values, result, minimum = source.ravel(), destination.ravel(), np.uint8(floor)
    for index in range(values.size):
        result[index] = max(values[index], minimum)
