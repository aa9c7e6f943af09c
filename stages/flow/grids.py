"""One grid of units per silhouette, at a pyramid level that bounds its size.

The silhouettes belong to the current frame, so that is the template and displacements point back in time.
"""

from typing import NamedTuple

import numpy as np
from numpy import uint64

from stages.flow.matching import INACTIVE_VELOCITY
from stages.flow.pyramid import Pyramid, create_base_level, halve_level
from stages.flow.records import CELL_SIZE
from stages.flow.units import MARGIN, MISMATCH, TEXTURE
from stages.flow.vectors import LANE_COUNT
from stages.frame import Array
from stages.jit import kernel
from stages.records import RecordArray

LEVEL_COUNT = 4
SMOOTHING_WEIGHT = 4  # Of each neighbor, in sixteenths. Training converges slowly on a sharp edge.
MAX_SEED_COUNT = 4
MIN_TEXTURE = 40.0
MAX_MISMATCH = 0.7  # A cell of pure sensor noise has about 1.


class Grid(NamedTuple):
    level: int
    top: int  # In pixels of the level.
    left: int
    row_count: int
    column_count: int


@kernel
def build_grid_pyramid(luma: Array) -> Pyramid:
    """Return `LEVEL_COUNT` levels in one call: with cold caches, a small level's call costs more than its work."""
    base = create_base_level(luma, SMOOTHING_WEIGHT)
    half = halve_level(base)
    quarter = halve_level(half)
    return base, half, quarter, halve_level(quarter)


@kernel
def choose_grid(x: int, y: int, width: int, height: int, scale: int, max_unit_count: int) -> Grid:
    """Return the grid of the finest level at which a box in source pixels has at most `max_unit_count` cells."""
    for level in range(LEVEL_COUNT):
        cell_size = (CELL_SIZE * scale) << level
        row, column = y // cell_size, x // cell_size
        row_count, column_count = (y + height - 1) // cell_size + 1 - row, (x + width - 1) // cell_size + 1 - column
        if row_count * column_count <= max_unit_count:
            break
    return Grid(level, CELL_SIZE * row, CELL_SIZE * column, row_count, column_count)


@kernel
def sample_mask(labels: Array, label: int, grid: Grid) -> Array:
    mask = np.zeros((CELL_SIZE * grid.row_count, CELL_SIZE * grid.column_count + LANE_COUNT), np.uint8)
    height = min(CELL_SIZE * grid.row_count, ((labels.shape[0] - 1) >> grid.level) + 1 - grid.top)
    width = min(CELL_SIZE * grid.column_count, ((labels.shape[1] - 1) >> grid.level) + 1 - grid.left)
    for y in range(height):
        for x in range(width):
            mask[y, x] = labels[uint64((grid.top + y) << grid.level), uint64((grid.left + x) << grid.level)] == label
    return mask


@kernel
def collect_seeds(previous_classes: RecordArray, grid: Grid, pixel_size: int, duration: float) -> Array:
    """Return the displacements of the previous frame's classes that have moved into the grid."""
    seeds, count = np.empty((MAX_SEED_COUNT, 2), np.int64), 0
    for motion in previous_classes:
        shift_x, shift_y = motion.velocity_x * duration / pixel_size, motion.velocity_y * duration / pixel_size
        x, y = motion.x / pixel_size + shift_x - grid.left, motion.y / pixel_size + shift_y - grid.top
        if count < MAX_SEED_COUNT and 0 <= x <= CELL_SIZE * grid.column_count and 0 <= y <= CELL_SIZE * grid.row_count:
            seeds[count, 0], seeds[count, 1] = -round(shift_x), -round(shift_y)
            count += 1
    return seeds[:count]


@kernel
def collect_vectors(velocities: Array, constraints: Array, grid: Grid) -> tuple[Array, Array]:
    """Return the row and column, and the forward motion in analysis pixels, of the units with texture that match."""
    cells = np.empty((grid.row_count * grid.column_count, 2), np.int64)
    vectors, count = np.empty((len(cells), 2), np.float32), 0
    for row in range(MARGIN, MARGIN + grid.row_count):
        for column in range(MARGIN, MARGIN + grid.column_count):
            is_reliable = (
                constraints[TEXTURE, row, column] >= MIN_TEXTURE and constraints[MISMATCH, row, column] <= MAX_MISMATCH
            )
            if is_reliable and velocities[0, row, column] < INACTIVE_VELOCITY / 2:
                cells[count, 0], cells[count, 1] = row - MARGIN, column - MARGIN
                for axis in range(2):
                    vectors[count, axis] = -velocities[axis, row, column] * (1 << grid.level)
                count += 1
    return cells[:count], vectors[:count]


@kernel
def write_unit(
    flow: Array, labels: Array, label: int, grid: Grid, row: int, column: int, velocity_x: float, velocity_y: float
) -> None:
    """Write a unit's velocity to those of its cells of the plane `flow` whose center is in the silhouette."""
    top, left = (grid.top // CELL_SIZE + row) << grid.level, (grid.left // CELL_SIZE + column) << grid.level
    for y in range(top, min(top + (1 << grid.level), flow.shape[0])):
        for x in range(left, min(left + (1 << grid.level), flow.shape[1])):
            center_y = min(CELL_SIZE * y + CELL_SIZE // 2, labels.shape[0] - 1)
            if labels[center_y, min(CELL_SIZE * x + CELL_SIZE // 2, labels.shape[1] - 1)] == label:
                flow[y, x, 0], flow[y, x, 1] = velocity_x, velocity_y
