"""The lateral interaction (ΔT) of layers 2 and 3: iterated means over neighbors of the same group."""

import numpy as np

from stages.frame import Array
from stages.jit import kernel

_BORDER_GROUP = -1


@kernel
def average_within_groups(values: Array, groups: Array, iteration_count: int) -> None:
    """Replace each value by the mean of itself and its 4-neighbors of the same group, synchronously.

    `groups` has a border of one pixel that belongs to no group. `values` stacks two planes of that padded shape;
    plane 0 is the input and plane `iteration_count % 2` the result.
    """
    width = groups.shape[1]
    flat_groups, zero = groups.ravel(), np.float32(0)
    center_groups, west_groups, east_groups = flat_groups[width:], flat_groups[width - 1 :], flat_groups[width + 1 :]
    south_groups = flat_groups[2 * width :]
    for iteration in range(iteration_count):
        north, result = values[iteration & 1].ravel(), values[~iteration & 1].ravel()[width:]
        center, west, east, south = north[width:], north[width - 1 :], north[width + 1 :], north[2 * width :]
        for index in range(south.size):
            group, value = center_groups[index], center[index]
            has_west, has_east = west_groups[index] == group, east_groups[index] == group
            has_north, has_south = flat_groups[index] == group, south_groups[index] == group
            # Summing differences keeps a uniform region exactly at its value, and so never above an equal threshold.
            to_west, to_east = west[index] - value, east[index] - value
            to_north, to_south = north[index] - value, south[index] - value
            total = (to_west if has_west else zero) + (to_east if has_east else zero)
            total += (to_north if has_north else zero) + (to_south if has_south else zero)
            count = np.int16(1 + np.int16(has_west) + np.int16(has_east) + np.int16(has_north) + np.int16(has_south))
            result[index] = value + total / np.float32(count)


class GroupAverager:
    """Owns the padded buffers of `average_within_groups`."""

    def __init__(self, shape: tuple[int, int], iteration_count: int) -> None:
        padded_shape = shape[0] + 2, shape[1] + 2
        self._values = np.zeros((2, *padded_shape), np.float32)
        self._groups = np.full(padded_shape, _BORDER_GROUP, np.int16)
        self._iteration_count = iteration_count

    def compute_means(self, values: Array, groups: Array) -> Array:
        """Return a view of the averaged `values`, valid until the next call."""
        self._values[0, 1:-1, 1:-1] = values
        self._groups[1:-1, 1:-1] = groups
        average_within_groups(self._values, self._groups, self._iteration_count)
        return self._values[self._iteration_count & 1, 1:-1, 1:-1]
