"""The `fast` method, an extension of the paper: batch Neural Gas over a pyramid, with warping."""

import cv2
import numpy as np
from numpy import float32, uint64

from stages.flow.pyramid import BORDER, build_pyramid
from stages.flow.records import CELL_SIZE
from stages.flow.units import (
    MARGIN,
    MISMATCH,
    TEXTURE,
    create_planes,
    get_grid_shape,
    measure_units,
    sample_cell,
    train_units,
)
from stages.flow.vectors import Vector, load_cell, sum_lanes
from stages.frame import Array
from stages.jit import fast_kernel, inline_kernel

MIN_LEVEL_SIZE = 12  # Shorter side of the coarsest level.
SMOOTHING_SIGMA = 0.6
# By level, the last for all coarser ones: each epoch's `step` for `compete_units`, or 0 for no competition.
EPOCHS = ((1, 0), (1, -1, 1), (1, -1, 1, -1))
MIN_COMPETITOR_DISTANCE = 0.5  # A neighbor's velocity competes if it differs by more than this.

MIN_TEXTURE = 1.0  # A cell below this has rank 0.
MISMATCH_WEIGHT = 0.22
MIN_MOVING_SPEED = 0.25
# This fraction of the units, those with the lowest uncertainty, gets a vector. The limit that it implies is clamped,
# so that easy frames are covered fully and unrelated frames hardly at all.
TARGET_COVERAGE = 0.53
UNCERTAINTY_LIMITS = (0.1, 0.3)
_NO_MASK = np.empty((0, 0), np.uint8)


@inline_kernel
def _compute_match_cost(cell: Vector, target: Array, y: float32, x: float32) -> float32:
    residual = sample_cell(target, y, x) - cell
    return sum_lanes(abs(residual - sum_lanes(residual) * float32(0.5 / CELL_SIZE**2)))


@fast_kernel
def compete_units(template: Array, target: Array, velocities: Array, step: int) -> None:
    """Give each unit the best-matching velocity among its own and four neighbors'. `step` -1 reverses the order."""
    row_count, column_count = get_grid_shape(velocities)
    for row in range(MARGIN, MARGIN + row_count) if step > 0 else range(MARGIN + row_count - 1, MARGIN - 1, -1):
        for index in range(column_count):
            column = MARGIN + (index if step > 0 else column_count - 1 - index)
            y, x = BORDER + CELL_SIZE * (row - MARGIN), BORDER + CELL_SIZE * (column - MARGIN)
            best_x, best_y = velocities[0, row, column], velocities[1, row, column]
            best_cost = float32(-1)  # Not computed until a competitor differs, which is rare.
            for row_offset, column_offset in ((0, -1), (-1, 0), (0, 2), (2, 0)):
                other_row, other_column = uint64(row + step * row_offset), uint64(column + step * column_offset)
                other_x, other_y = velocities[0, other_row, other_column], velocities[1, other_row, other_column]
                if abs(other_x - best_x) + abs(other_y - best_y) <= float32(MIN_COMPETITOR_DISTANCE):
                    continue
                cell = load_cell(template, y, x)
                if best_cost < 0:
                    best_cost = _compute_match_cost(cell, target, float32(y) + best_y, float32(x) + best_x)
                cost = _compute_match_cost(cell, target, float32(y) + other_y, float32(x) + other_x)
                if cost < best_cost:
                    best_cost, best_x, best_y = cost, other_x, other_y
                    velocities[0, row, column], velocities[1, row, column] = best_x, best_y


def _train_level(
    template: Array, target: Array, coarse_velocities: Array | None, epochs: tuple[int, ...]
) -> tuple[Array, Array]:
    """Return the velocities and constraints of one level's units, without their margins."""
    row_count, column_count = (-(-(size - 2 * BORDER) // CELL_SIZE) for size in template.shape)
    interior = np.s_[:, MARGIN : MARGIN + row_count, MARGIN : MARGIN + column_count]
    velocities = create_planes(2, row_count, column_count)
    if coarse_velocities is not None:
        for plane, coarse_plane in zip(velocities[interior], coarse_velocities, strict=True):
            plane[:] = cv2.resize(2 * coarse_plane, None, fx=2, fy=2)[:row_count, :column_count]
    for step in epochs:
        if step:
            compete_units(template, target, velocities, step)
        constraints = measure_units(template, target, BORDER, BORDER, _NO_MASK, velocities)
        velocities = train_units(velocities, constraints)
    return velocities[interior], constraints[interior]


def _find_uncertainty_limit(uncertainty: Array) -> float:
    rank = int(TARGET_COVERAGE * uncertainty.size)
    return float(np.clip(np.partition(uncertainty, rank, axis=None)[rank], *UNCERTAINTY_LIMITS))


def _select_reliable_units(velocities: Array, constraints: Array) -> Array:
    """Return which units get a vector: those that agree with their neighbors and match the second frame."""
    disagreement = sum(cv2.absdiff(plane, cv2.blur(plane, (3, 3))) for plane in velocities)
    uncertainty = disagreement + MISMATCH_WEIGHT * np.sqrt(np.abs(cv2.blur(constraints[MISMATCH], (3, 3))))
    uncertainty[constraints[TEXTURE] < MIN_TEXTURE] = np.inf
    is_reliable = uncertainty <= _find_uncertainty_limit(uncertainty)
    # A static background matches best, and would otherwise displace the moving units from the selection.
    if (is_moving := cv2.magnitude(*velocities) > MIN_MOVING_SPEED).any():
        is_reliable |= is_moving & (uncertainty <= _find_uncertainty_limit(uncertainty[is_moving]))
    return is_reliable


@fast_kernel
def expand_rows(unit_rows: Array, offsets: Array, flow: Array) -> None:
    """Fill `flow` by interpolating between `unit_rows`, plus `offsets`, which is NaN where there is no vector."""
    for y in range(flow.shape[0]):
        position = min(max((y + 0.5) / CELL_SIZE - 0.5, 0.0), unit_rows.shape[0] - 1.0)
        above, below = unit_rows[int(position)], unit_rows[min(int(position) + 1, unit_rows.shape[0] - 1)]
        fraction, offset, output = float32(position - int(position)), offsets[y // CELL_SIZE], flow[y]
        for index in range(output.size):
            output[index] = above[index] + fraction * (below[index] - above[index]) + offset[index]


def estimate_fast_flow(previous_frame: Array, current_frame: Array) -> Array:
    height, width = previous_frame.shape
    level_count = max((min(height, width) // MIN_LEVEL_SIZE).bit_length(), 1)
    templates, targets = (
        build_pyramid(cv2.GaussianBlur(frame, (3, 3), SMOOTHING_SIGMA), level_count)
        for frame in (previous_frame, current_frame)
    )
    velocities = None
    for level in reversed(range(level_count)):
        epochs = EPOCHS[min(level, len(EPOCHS) - 1)]
        velocities, constraints = _train_level(templates[level], targets[level], velocities, epochs)
    assert velocities is not None

    offsets = np.where(_select_reliable_units(velocities, constraints), float32(0), float32(np.nan))
    unit_rows = cv2.resize(cv2.merge(list(velocities)), None, fx=CELL_SIZE, fy=1).reshape(len(offsets), -1)
    flow = np.empty((height, width, 2), float32)
    expand_rows(unit_rows, offsets.repeat(2 * CELL_SIZE, axis=1), flow.reshape(height, -1))
    return flow
