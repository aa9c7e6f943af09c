"""Flow inside silhouettes: each object's velocity and motion classes."""

import math
from typing import NamedTuple

import numpy as np
from numpy import float32

from stages.flow.classes import MEMBER_COUNT, MIN_TOLERANCE, NO_CLASS, VELOCITY_X, VELOCITY_Y, cluster_velocities
from stages.flow.grids import Grid, choose_grid, collect_seeds, collect_vectors, sample_mask, write_unit
from stages.flow.matching import MAX_SEARCH_RADIUS, compute_robust_residual, match_units
from stages.flow.pyramid import BORDER, Pyramid
from stages.flow.records import CELL_SIZE
from stages.flow.units import A_XX, A_XY, A_YY, DAMPING, MARGIN, measure_units, sample_cell, train_units
from stages.flow.vectors import load_cell, sum_lanes
from stages.frame import Array
from stages.jit import kernel
from stages.records import RecordArray

SEARCH_RADII = (MAX_SEARCH_RADIUS, 12)  # In pixels of the level: at full size, and at the coarser levels.
MIN_SPEED = 0.12  # In analysis pixels per frame; a slower class is static.
# A class is distinct if any other's velocity raises its residual by these fractions of its own and of that at rest.
MIN_OWN_COST_GROWTH, MIN_STATIC_COST_GROWTH = 0.2, 0.2
_UNDAMPING = 0.95 * DAMPING


class StageInput(NamedTuple):
    current: Pyramid
    previous: Pyramid
    previous_classes: RecordArray
    labels: Array
    scale: int
    duration: float  # Seconds between the two frames.
    epoch_count: int
    min_area: int  # Smaller objects are skipped.
    max_unit_count: int  # Per object, except at the coarsest level.


class _Units(NamedTuple):
    """The reliable units of one object."""

    cells: Array  # Row and column in the grid.
    vectors: Array  # Forward motion in analysis pixels per frame.
    members: Array  # Index into `prototypes`, or NO_CLASS.
    prototypes: Array


@kernel
def _compute_class_costs(template: Array, target: Array, mask: Array, grid: Grid, units: _Units) -> Array:
    """Return the residual of each class's cells (row) at each class's velocity (column) and at rest (last)."""
    cells, _, members, prototypes = units
    costs = np.zeros((len(prototypes), len(prototypes) + 1))
    for label in range(len(prototypes) + 1):
        shift_x = shift_y = float32(0)
        if label < len(prototypes):
            if not prototypes[label, MEMBER_COUNT]:
                continue
            shift_x = float32(prototypes[label, VELOCITY_X] / (1 << grid.level))
            shift_y = float32(prototypes[label, VELOCITY_Y] / (1 << grid.level))
        for unit in range(len(cells)):
            if members[unit] != NO_CLASS:
                mask_y, mask_x = CELL_SIZE * cells[unit, 0], CELL_SIZE * cells[unit, 1]
                y, x = BORDER + grid.top + mask_y, BORDER + grid.left + mask_x
                displaced = sample_cell(target, float32(y) - shift_y, float32(x) - shift_x)
                residual = compute_robust_residual(template, target, y, x, displaced)
                costs[members[unit], label] += sum_lanes(residual * load_cell(mask, mask_y, mask_x))
    return costs


@kernel
def _merge_redundant_classes(costs: Array, units: _Units) -> None:
    """Give a class's units to another whose velocity fits them about as well, as it does along a straight edge."""
    _, vectors, members, prototypes = units
    for label in range(len(prototypes) - 1, -1, -1):
        min_growth = MIN_OWN_COST_GROWTH * costs[label, label] + MIN_STATIC_COST_GROWTH * costs[label, -1]
        best, best_cost = NO_CLASS, costs[label, label] + min_growth
        for other in range(len(prototypes)):
            if other != label and prototypes[other, MEMBER_COUNT] and costs[label, other] < best_cost:
                best, best_cost = other, costs[label, other]
        if best != NO_CLASS:
            prototypes[best, MEMBER_COUNT] += prototypes[label, MEMBER_COUNT]
            prototypes[label, MEMBER_COUNT] = 0
            for unit in range(len(members)):
                if members[unit] == label:
                    members[unit] = best
                    vectors[unit, 0], vectors[unit, 1] = prototypes[best, VELOCITY_X], prototypes[best, VELOCITY_Y]


@kernel
def _refine_prototype(constraints: Array, units: _Units, label: int) -> None:
    """Set a class's velocity to its units' mean, each weighted by A, so that an edge counts only across itself."""
    cells, vectors, members, prototypes = units
    sum_xx = sum_xy = sum_yy = b_x = b_y = 0.0
    for unit in range(len(cells)):
        if members[unit] == label:
            row, column = MARGIN + cells[unit, 0], MARGIN + cells[unit, 1]
            xx, yy = constraints[A_XX, row, column] - _UNDAMPING, constraints[A_YY, row, column] - _UNDAMPING
            xx, xy, yy = max(xx, DAMPING - _UNDAMPING), constraints[A_XY, row, column], max(yy, DAMPING - _UNDAMPING)
            sum_xx, sum_xy, sum_yy = sum_xx + xx, sum_xy + xy, sum_yy + yy
            b_x += xx * vectors[unit, 0] + xy * vectors[unit, 1]
            b_y += xy * vectors[unit, 0] + yy * vectors[unit, 1]
    determinant = sum_xx * sum_yy - sum_xy * sum_xy
    prototypes[label, VELOCITY_X] = (sum_yy * b_x - sum_xy * b_y) / determinant
    prototypes[label, VELOCITY_Y] = (sum_xx * b_y - sum_xy * b_x) / determinant


@kernel
def _train_object(inputs: StageInput, label: int, grid: Grid) -> _Units:
    template, target = inputs.current[grid.level], inputs.previous[grid.level]
    top, left = BORDER + grid.top, BORDER + grid.left
    mask = sample_mask(inputs.labels, label, grid)
    seeds = collect_seeds(inputs.previous_classes, grid, inputs.scale << grid.level, inputs.duration)
    velocities = match_units(template, target, top, left, mask, seeds, SEARCH_RADII[min(grid.level, 1)])
    for _ in range(inputs.epoch_count):
        constraints = measure_units(template, target, top, left, mask, velocities)
        velocities = train_units(velocities, constraints)
    cells, vectors = collect_vectors(velocities, constraints, grid)
    prototypes, members = cluster_velocities(vectors, MIN_TOLERANCE * max(1, (1 << grid.level) / 2))
    units = _Units(cells, vectors, members, prototypes)
    class_count = 0
    for index in range(len(prototypes)):
        if prototypes[index, MEMBER_COUNT]:
            _refine_prototype(constraints, units, index)
            class_count += 1
    if class_count > 1:
        _merge_redundant_classes(_compute_class_costs(template, target, mask, grid, units), units)
    return units


@kernel
def _describe_object(inputs: StageInput, objects: RecordArray, index: int, flow: Array, classes: RecordArray) -> int:
    """Fill in one object's velocity and its part of `flow`; write its moving classes and return their number."""
    record = objects[index]
    grid = choose_grid(record.x, record.y, record.width, record.height, inputs.scale, inputs.max_unit_count)
    cells, vectors, members, prototypes = _train_object(inputs, index + 1, grid)
    cell_size, min_speed = (CELL_SIZE * inputs.scale) << grid.level, MIN_SPEED * max(1, (1 << grid.level) / 2)
    count, largest_size = 0, 0.0
    for label in range(len(prototypes)):
        size, x, y = prototypes[label, MEMBER_COUNT], prototypes[label, VELOCITY_X], prototypes[label, VELOCITY_Y]
        if not size:
            continue
        is_moving = math.hypot(x, y) >= min_speed
        factor = inputs.scale / inputs.duration if is_moving else 0.0
        row_sum = column_sum = 0
        for unit in range(len(vectors)):
            if members[unit] == label:
                row, column = cells[unit, 0], cells[unit, 1]
                row_sum, column_sum = row_sum + row, column_sum + column
                velocity_x, velocity_y = vectors[unit, 0] * factor, vectors[unit, 1] * factor
                write_unit(flow, inputs.labels, index + 1, grid, row, column, velocity_x, velocity_y)
        if is_moving:
            motion = classes[count]
            motion.object_index, motion.area = index, round(record.area * size / len(vectors))
            motion.x = (grid.left / CELL_SIZE + column_sum / size + 0.5) * cell_size
            motion.y = (grid.top / CELL_SIZE + row_sum / size + 0.5) * cell_size
            motion.velocity_x, motion.velocity_y = x * factor, y * factor
            count += 1
        if (is_moving and size > largest_size) or not count:
            record.velocity_x, record.velocity_y = x * factor + 0.0, y * factor + 0.0  # Adding 0 turns −0 into 0.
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
