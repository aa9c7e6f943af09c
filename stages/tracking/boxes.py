"""Geometry of axis-aligned boxes."""

import math
from typing import Any

import numpy as np

from stages.jit import internal_kernel

type Row = Any  # One element of a structured array; kernels access its fields as attributes.
type Integer = Any  # An int or a NumPy integer; explicit casts keep a kernel to one signature.
type Sides = tuple[float, ...]  # Left, top, right and bottom.

BORDER_MARGIN = 4.0  # Pixels within which a box touches the frame's border.
BOX_DTYPE = np.dtype([(name, np.float64) for name in ("left", "top", "right", "bottom")], align=True)


@internal_kernel
def get_center(box: Row) -> tuple[float, float]:
    return (box.left + box.right) / 2, (box.top + box.bottom) / 2


@internal_kernel
def get_box_area(box: Row) -> float:
    area: float = (box.right - box.left) * (box.bottom - box.top)
    return area


@internal_kernel
def get_size(box: Row) -> float:
    """Return the geometric mean of the width and height: the unit of all scale-free distances."""
    return math.sqrt(get_box_area(box))


@internal_kernel
def get_intersection_area(first: Row, second: Row) -> float:
    width: float = min(first.right, second.right) - max(first.left, second.left)
    height: float = min(first.bottom, second.bottom) - max(first.top, second.top)
    return max(width, 0.0) * max(height, 0.0)


@internal_kernel
def get_gap(first: Row, second: Row) -> float:
    """Return the distance between two boxes along the axis that separates them most; negative if they overlap."""
    gap_x: float = max(first.left - second.right, second.left - first.right)
    gap_y: float = max(first.top - second.bottom, second.top - first.bottom)
    return max(gap_x, gap_y)


@internal_kernel
def contains_point(box: Row, x: float, y: float, margin: float) -> bool:
    distance: float = max(max(box.left - x, x - box.right), max(box.top - y, y - box.bottom))
    return distance <= margin


@internal_kernel
def touches_border(box: Row, step: Row) -> bool:
    clearance: float = min(min(box.left, box.top), min(step.width - box.right, step.height - box.bottom))
    return clearance <= BORDER_MARGIN


@internal_kernel
def set_box(box: Row, left: float, top: float, right: float, bottom: float) -> None:
    box.left, box.top, box.right, box.bottom = left, top, right, bottom


@internal_kernel
def clear_box(box: Row) -> None:
    """Make `box` empty, so that `extend_box` replaces it."""
    set_box(box, math.inf, math.inf, -math.inf, -math.inf)


@internal_kernel
def extend_box(box: Row, left: float, top: float, right: float, bottom: float) -> None:
    set_box(box, min(box.left, left), min(box.top, top), max(box.right, right), max(box.bottom, bottom))
