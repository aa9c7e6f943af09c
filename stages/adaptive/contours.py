"""Edges along silhouettes' contours. An object adds edges to the frame; a ghost has edges only in the model."""

import numpy as np

from stages.components import COMPONENT, END, ROW, START
from stages.frame import Array
from stages.jit import inline_kernel, kernel

NEW_EDGES, LOST_EDGES, MOVED_POINTS, POINT_COUNT = range(4)  # Columns of a contour table.
REACH = 3  # Pixels on each side of the contour between which contrast is measured.
EDGE_RATIO = 1.5  # By which one contrast must exceed the other, plus MIN_EDGE_CONTRAST.
MIN_EDGE_CONTRAST = 6


@inline_kernel
def _compare_edges(first: float, second: float, model_first: float, model_second: float) -> tuple[bool, bool]:
    """Return whether there is an edge in the frame alone, and whether there is one in the model alone."""
    in_frame = abs(second - first)
    # Light scales an edge's contrast with its brightness.
    in_model = abs(model_second - model_first) * (first + second + 32) / (model_first + model_second + 32)
    return in_frame > EDGE_RATIO * in_model + MIN_EDGE_CONTRAST, in_model > EDGE_RATIO * in_frame + MIN_EDGE_CONTRAST


@kernel
def measure_contours(
    runs: Array, component_count: int, mask: Array, bands: Array, background: Array, motion: Array
) -> Array:
    """Return the contour table of the components, from every second point where their runs meet the edge of `mask`."""
    height, width = mask.shape
    table, points = np.zeros((component_count, 4), np.int64), np.empty((width + 2, 2), np.int64)
    for index in range(len(runs)):
        y, start, end, number = runs[index, ROW], runs[index, START], runs[index, END], runs[index, COMPONENT]
        point_count = 0  # Each point is a column, and the reach along the row or 0.
        if y % 2 == 0:
            for x, outside in ((start + 0, start - 1), (end - 1, end + 0)):
                if REACH <= x < width - REACH and not mask[y, outside]:
                    points[point_count, 0], points[point_count, 1] = x, REACH
                    point_count += 1
        if REACH <= y < height - REACH:
            for x in range(start + (start & 1), end, 2):
                if not mask[np.uint64(y - 1), np.uint64(x)] & mask[np.uint64(y + 1), np.uint64(x)]:
                    points[point_count, 0], points[point_count, 1] = x, 0
                    point_count += 1
        for point in range(point_count):
            x, dx = points[point, 0], points[point, 1]
            before, after = (y - REACH + dx, x - dx), (y + REACH - dx, x + dx)
            is_new, is_lost = _compare_edges(
                float(bands[before]), float(bands[after]), float(background[before]), float(background[after])
            )
            table[number, NEW_EDGES] += is_new
            table[number, LOST_EDGES] += is_lost
            table[number, MOVED_POINTS] += motion[y, x] & 1
            table[number, POINT_COUNT] += 1
    return table
