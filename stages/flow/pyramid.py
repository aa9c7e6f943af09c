"""Image pyramids with a replicated border, so that kernels load displaced cells without bounds checks."""

import numpy as np
from numpy import uint16, uint32

from stages.frame import Array
from stages.jit import kernel

BORDER = 24  # Covers the block search, which reaches farthest.

type Pyramid = tuple[Array, ...]


@kernel
def _replicate_border(level: Array) -> None:
    height, width = level.shape
    for y in range(BORDER, height - BORDER):
        left, right = level[y], level[y, width - BORDER :]
        first, last = left[BORDER], left[width - BORDER - 1]
        for x in range(BORDER):
            left[x] = first
        for x in range(BORDER):
            right[x] = last
    for index in range(2 * BORDER):
        y = index if index < BORDER else height - 2 * BORDER + index
        source, result = level[min(max(y, BORDER), height - BORDER - 1)], level[y]
        for x in range(width):
            result[x] = source[x]


@kernel
def create_base_level(image: Array, neighbor_weight: int) -> Array:
    height, width = image.shape
    level = np.empty((height + 2 * BORDER, width + 2 * BORDER), np.uint8)
    outer, inner = uint16(neighbor_weight), uint16(16 - 2 * neighbor_weight)
    west = np.empty(width + 2, uint16)
    center, east = west[1:], west[2:]
    for y in range(height):
        north, middle, south = image[max(y - 1, 0)], image[y], image[min(y + 1, height - 1)]
        for x in range(width):
            center[x] = uint16(outer * uint16(north[x] + south[x])) + uint16(inner * middle[x])
        west[0], west[width + 1] = west[1], west[width]
        result = level[BORDER + y, BORDER:]
        for x in range(width):
            total = uint16(uint16(outer * uint16(west[x] + east[x])) + uint16(inner * center[x]))
            result[x] = uint16(total + uint16(128)) >> uint16(8)
    _replicate_border(level)
    return level


@kernel
def halve_level(source: Array) -> Array:
    """Return every second pixel of `source` after the binomial filter (1, 4, 6, 4, 1) / 16."""
    height, width = (source.shape[0] + 1) // 2 - BORDER, (source.shape[1] + 1) // 2 - BORDER
    level = np.empty((height + 2 * BORDER, width + 2 * BORDER), np.uint8)
    sums = np.empty(2 * width + 4, uint16)
    west = sums.view(uint32)  # Each word holds an even column's sum, and above it the next column's.
    center, east = west[1:], west[2:]
    for y in range(height):
        top, left = BORDER + 2 * y - 2, BORDER - 2
        first, second, third = source[top, left:], source[top + 1, left:], source[top + 2, left:]
        fourth, fifth = source[top + 3, left:], source[top + 4, left:]
        for x in range(sums.size):
            sums[x] = first[x] + fifth[x] + uint16(4) * (second[x] + fourth[x]) + uint16(6) * third[x]
        result = level[BORDER + y, BORDER:]
        for x in range(width):
            odd_sum = uint32(west[x] + center[x]) >> uint32(16)
            result[x] = uint32(west[x] + uint32(6) * center[x] + east[x] + uint32(4) * odd_sum + uint32(128)) >> uint32(
                8
            )
    _replicate_border(level)
    return level


def build_pyramid(image: Array, level_count: int, neighbor_weight: int = 0) -> Pyramid:
    """Return `image` and its successive halvings, each with a border of `BORDER` pixels.

    `image` is first smoothed by a 3-tap filter whose outer taps weigh `neighbor_weight` sixteenths.
    """
    levels = [create_base_level(image, neighbor_weight)]
    while len(levels) < level_count:
        levels.append(halve_level(levels[-1]))
    return tuple(levels)
