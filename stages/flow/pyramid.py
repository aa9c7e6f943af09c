"""Image pyramids with a border, so that kernels load displaced cells without bounds checks."""

import cv2

from stages.frame import Array

BORDER = 24  # Covers the block search, which reaches farthest.

type Pyramid = tuple[Array, ...]


def build_pyramid(image: Array, level_count: int) -> Pyramid:
    """Return `image` and its successive halvings, each with a replicated border of `BORDER` pixels."""
    levels = [image]
    while len(levels) < level_count:
        levels.append(cv2.pyrDown(levels[-1]))
    return tuple(cv2.copyMakeBorder(level, BORDER, BORDER, BORDER, BORDER, cv2.BORDER_REPLICATE) for level in levels)
