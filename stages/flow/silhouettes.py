"""Flow inside silhouettes: one grid of units per object, at a pyramid level that bounds its size.

The silhouettes belong to the current frame, so that is the template and displacements point back in time.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy import uint64

from stages.flow.classes import MIN_CLASS_FRACTION, MIN_TOLERANCE, cluster_velocities
from stages.flow.matching import INACTIVE_VELOCITY, match_units
from stages.flow.pyramid import BORDER, Pyramid
from stages.flow.records import CELL_SIZE
from stages.flow.units import MARGIN, MISMATCH, TEXTURE, measure_units, train_units
from stages.flow.vectors import LANE_COUNT
from stages.frame import Array
from stages.jit import kernel
from stages.records import RecordArray

LEVEL_COUNT = 4
MAX_UNIT_COUNT = 128  # In an object's bounding box, except at the coarsest level.
MAX_SEED_COUNT = 4
SEARCH_RADII = (16, 12)  # In pixels of the level: at full size, and at the coarser levels.
MIN_TEXTURE = 40.0
MAX_MISMATCH = 0.7  # A cell of pure sensor noise has about 1.
MIN_SPEED = 0.12  # In analysis pixels per frame; a slower class is static.


class _Grid(NamedTuple):
    level: int
    top: int  # In pixels of the level.
    left: int
    row_count: int
    column_count: int


@kernel
def _choose_grid(x: int, y: int, width: int, height: int, scale: int) -> _Grid:
    """Return the grid of the finest level at which a box in source pixels has at most `MAX_UNIT_COUNT` cells."""
    for level in range(LEVEL_COUNT):
        pixel_size = scale << level
        cell_size = CELL_SIZE * pixel_size
        row, column = y // cell_size, x // cell_size
        row_count, column_count = (y + height - 1) // cell_size + 1 - row, (x + width - 1) // cell_size + 1 - column
        if row_count * column_count <= MAX_UNIT_COUNT:
            break
    return _Grid(level, CELL_SIZE * row, CELL_SIZE * column, row_count, column_count)


@kernel
def _sample_mask(labels: Array, label: int, grid: _Grid) -> Array:
    mask = np.zeros((CELL_SIZE * grid.row_count, CELL_SIZE * grid.column_count + LANE_COUNT), np.uint8)
    height = min(CELL_SIZE * grid.row_count, ((labels.shape[0] - 1) >> grid.level) + 1 - grid.top)
    width = min(CELL_SIZE * grid.column_count, ((labels.shape[1] - 1) >> grid.level) + 1 - grid.left)
    for y in range(height):
        for x in range(width):
            mask[y, x] = labels[uint64((grid.top + y) << grid.level), uint64((grid.left + x) << grid.level)] == label
    return mask


@kernel
def _collect_seeds(previous_classes: RecordArray, grid: _Grid, pixel_size: int, duration: float) -> Array:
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
def _collect_vectors(velocities: Array, constraints: Array, grid: _Grid) -> tuple[Array, Array]:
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
def _write_unit(
    flow: Array, labels: Array, label: int, grid: _Grid, row: int, column: int, velocity_x: float, velocity_y: float
) -> None:
    """Write a unit's velocity to those of its cells of the plane `flow` whose center is in the silhouette."""
    top, left = (grid.top // CELL_SIZE + row) << grid.level, (grid.left // CELL_SIZE + column) << grid.level
    for y in range(top, min(top + (1 << grid.level), flow.shape[0])):
        for x in range(left, min(left + (1 << grid.level), flow.shape[1])):
            center_y = min(CELL_SIZE * y + CELL_SIZE // 2, labels.shape[0] - 1)
            if labels[center_y, min(CELL_SIZE * x + CELL_SIZE // 2, labels.shape[1] - 1)] == label:
                flow[y, x, 0], flow[y, x, 1] = velocity_x, velocity_y


class StageInput(NamedTuple):
    current: Pyramid
    previous: Pyramid
    previous_classes: RecordArray
    labels: Array
    scale: int
    duration: float  # Seconds between the two frames.
    epoch_count: int
    min_area: int  # Smaller objects are skipped.


@kernel
def _train_object(inputs: StageInput, label: int, grid: _Grid) -> tuple[Array, Array]:
    template, target = inputs.current[grid.level], inputs.previous[grid.level]
    top, left = BORDER + grid.top, BORDER + grid.left
    mask = _sample_mask(inputs.labels, label, grid)
    seeds = _collect_seeds(inputs.previous_classes, grid, inputs.scale << grid.level, inputs.duration)
    velocities = match_units(template, target, top, left, mask, seeds, SEARCH_RADII[min(grid.level, 1)])
    for _ in range(inputs.epoch_count):
        constraints = measure_units(template, target, top, left, mask, velocities)
        velocities = train_units(velocities, constraints)
    return _collect_vectors(velocities, constraints, grid)


@kernel
def _describe_object(inputs: StageInput, objects: RecordArray, index: int, flow: Array, classes: RecordArray) -> int:
    """Fill in one object's velocity and its part of `flow`; write its moving classes and return their number."""
    record = objects[index]
    grid = _choose_grid(record.x, record.y, record.width, record.height, inputs.scale)
    cells, vectors = _train_object(inputs, index + 1, grid)
    prototypes, members = cluster_velocities(vectors, MIN_TOLERANCE * max(1, (1 << grid.level) / 2))
    to_source_speed, cell_size = inputs.scale / inputs.duration, (CELL_SIZE * inputs.scale) << grid.level
    count, largest_size = 0, 0.0
    for label in range(len(prototypes)):
        size = prototypes[label, 2]
        if size < max(MIN_CLASS_FRACTION * len(vectors), min(len(vectors), 3)):
            continue
        is_moving = math.hypot(prototypes[label, 0], prototypes[label, 1]) >= MIN_SPEED * max(1, (1 << grid.level) / 2)
        factor = to_source_speed if is_moving else 0.0
        row_sum = column_sum = 0
        for unit in range(len(vectors)):
            if members[unit] == label:
                row, column = cells[unit, 0], cells[unit, 1]
                row_sum, column_sum = row_sum + row, column_sum + column
                _write_unit(
                    flow,
                    inputs.labels,
                    index + 1,
                    grid,
                    row,
                    column,
                    vectors[unit, 0] * factor,
                    vectors[unit, 1] * factor,
                )
        if is_moving:
            motion = classes[count]
            motion.object_index, motion.area = index, min(int(size) * cell_size**2, record.area)
            motion.x = (grid.left / CELL_SIZE + column_sum / size + 0.5) * cell_size
            motion.y = (grid.top / CELL_SIZE + row_sum / size + 0.5) * cell_size
            motion.velocity_x, motion.velocity_y = prototypes[label, 0] * factor, prototypes[label, 1] * factor
            count += 1
        if (is_moving and size > largest_size) or not count:
            record.velocity_x, record.velocity_y = prototypes[label, 0] * factor, prototypes[label, 1] * factor
            largest_size = size * is_moving
    record.motion_class_count = count
    return count


@kernel
def describe_objects(inputs: StageInput, objects: RecordArray, flow: Array, classes: RecordArray) -> int:
    """Fill in the objects' velocities and `flow`; write their motion classes and return the number of those."""
    count = 0
    for index in range(len(objects)):
        if objects[index].area >= inputs.min_area:
            count += _describe_object(inputs, objects, index, flow, classes[count:])
    return count
