"""Batch Neural Gas with one unit per cell, shared by the `fast` method and the live stage.

A unit's velocity is the displacement, in pixels of its pyramid level, from its cell in the template image to the
target image. Its constraint is the normal equation A·v = b of the cell's optical flow constraints. Both are stored as
planes with a margin of `MARGIN` units, whose zero constraints have no effect on their neighbors.
"""

import math

import numpy as np
from numpy import float32

from stages.flow.pyramid import BORDER
from stages.flow.records import CELL_SIZE
from stages.flow.vectors import (
    LANE_COUNT,
    Vector,
    get_cell,
    load_block,
    load_cell_sums,
    load_row,
    store_cell,
    store_lanes,
    sum_rows,
)
from stages.frame import Array
from stages.jit import fast_kernel, inline_kernel

MARGIN = 2  # Also the radius of a unit's neighborhood.
# Planes of the constraints. TEXTURE is the cell's squared gradient, and MISMATCH its squared residual relative to that.
A_XX, A_XY, A_YY, B_X, B_Y, TEXTURE, MISMATCH = range(7)
CONSTRAINT_PLANE_COUNT = 7

OFFSET_REMOVAL = 0.8  # Fraction of a cell's mean residual that is attributed to a change of illumination.
NOISE_ENERGY = 2.0  # Squared residual expected from quantization.
MODEL_ERROR = 0.07  # Squared residual expected from deformation, per unit of TEXTURE.
DAMPING = 0.45  # Weight of a unit's current velocity, which keeps A invertible under the aperture problem.
SPATIAL_RANGE = 3.0  # In cells.
VELOCITY_RANGE = 0.3  # In pixels of the level: like the paper's λ, it shrinks as training descends the pyramid.


@fast_kernel
def create_planes(plane_count: int, row_count: int, column_count: int) -> Array:
    """Return zeroed planes for a grid of units, with the margin and room for a last partial vector."""
    return np.zeros((plane_count, row_count + 2 * MARGIN, column_count + 2 * MARGIN + LANE_COUNT), np.float32)


@inline_kernel
def get_grid_shape(planes: Array) -> tuple[int, int]:
    return planes.shape[1] - 2 * MARGIN, planes.shape[2] - 2 * MARGIN - LANE_COUNT


@inline_kernel
def _interpolate_cubic(first: Vector, second: Vector, third: Vector, fourth: Vector, fraction: float32) -> Vector:
    """Interpolate between `second` and `third`: exact on ramps, with less phase error than Catmull-Rom on texture."""
    remainder = float32(1) - fraction
    before = -fraction * remainder * (float32(0.53) * remainder + float32(0.29) * fraction)
    after = -fraction * remainder * (float32(0.53) * fraction + float32(0.29) * remainder)
    weight = fraction + before - float32(2) * after
    return before * first + (float32(1) - before - weight - after) * second + weight * third + after * fourth


@inline_kernel
def sample_cell(image: Array, y: float32, x: float32) -> Vector:
    """Return the cell at a fractional position, which is clamped to the image."""
    y = min(max(y, float32(1)), float32(image.shape[0] - LANE_COUNT))
    x = min(max(x, float32(1)), float32(image.shape[1] - LANE_COUNT))
    top, left = int(y), int(x)
    block = _interpolate_cubic(
        load_block(image, top - 1, left - 1),
        load_block(image, top, left - 1),
        load_block(image, top + 1, left - 1),
        load_block(image, top + 2, left - 1),
        y - float32(top),
    )
    return _interpolate_cubic(
        get_cell(block, 0), get_cell(block, 1), get_cell(block, 2), get_cell(block, 3), x - float32(left)
    )


@fast_kernel
def _warp_row(target: Array, y: int, left: int, velocities: Array, row: int, warped: Array, weights: Array) -> None:
    """Write a row's displaced cells to `warped`, and to `weights` 0 where a cell has left the image, else 1."""
    max_y, max_x = float32(target.shape[0] - BORDER - 1), float32(target.shape[1] - BORDER - 1)
    for column in range(get_grid_shape(velocities)[1]):
        target_y = float32(y) + velocities[1, row, MARGIN + column]
        target_x = float32(left + CELL_SIZE * column) + velocities[0, row, MARGIN + column]
        store_cell(warped, 0, CELL_SIZE * column, sample_cell(target, target_y, target_x))
        weights[0, 0, column] = (
            (min(target_y, target_x) >= float32(BORDER - 1)) & (target_y <= max_y) & (target_x <= max_x)
        )


@inline_kernel
def _differentiate(image: Array, y: int, x: int, step_y: int, step_x: int) -> Vector:
    """Return a block's derivative by five-point central differences."""
    near = load_block(image, y + step_y, x + step_x) - load_block(image, y - step_y, x - step_x)
    far = load_block(image, y + 2 * step_y, x + 2 * step_x) - load_block(image, y - 2 * step_y, x - 2 * step_x)
    return 2 / 3 * near - 1 / 8 * far


@fast_kernel
def _sum_products(
    template: Array, y: int, left: int, warped: Array, mask: Array, mask_y: int, column_count: int, sums: Array
) -> None:
    """Write the sums, down each pixel column of a row of cells, of the gradients, the residual and their products."""
    for x in range(0, CELL_SIZE * column_count, LANE_COUNT):
        dx, dy = _differentiate(template, y, left + x, 0, 1), _differentiate(template, y, left + x, 1, 0)
        dt = load_block(warped, 0, x) - load_block(template, y, left + x)
        if mask.size:
            weights = load_block(mask, mask_y, x)
            dx, dy, dt = dx * weights, dy * weights, dt * weights
        for plane, values in enumerate((dx, dy, dt, dx * dx, dx * dy, dy * dy, dx * dt, dy * dt, dt * dt)):
            store_lanes(sums, plane, 0, x, sum_rows(values))


@fast_kernel
def _store_constraints(sums: Array, weights: Array, velocities: Array, row: int, constraints: Array) -> None:
    offset_weight = OFFSET_REMOVAL / CELL_SIZE**2
    for index in range(0, get_grid_shape(velocities)[1], LANE_COUNT):
        x, column = CELL_SIZE * index, MARGIN + index
        dx, dy, dt = load_cell_sums(sums, 0, 0, x), load_cell_sums(sums, 1, 0, x), load_cell_sums(sums, 2, 0, x)
        xx = load_cell_sums(sums, 3, 0, x) - offset_weight * dx * dx
        xy = load_cell_sums(sums, 4, 0, x) - offset_weight * dx * dy
        yy = load_cell_sums(sums, 5, 0, x) - offset_weight * dy * dy
        xt = load_cell_sums(sums, 6, 0, x) - offset_weight * dx * dt
        yt = load_cell_sums(sums, 7, 0, x) - offset_weight * dy * dt
        tt = load_cell_sums(sums, 8, 0, x) - offset_weight * dt * dt

        is_inside = load_row(weights, 0, 0, index)
        weight = is_inside / (tt + NOISE_ENERGY + MODEL_ERROR * (xx + yy))
        damping = DAMPING * max(is_inside, 1e-3)
        a_xx, a_xy, a_yy = weight * xx + damping, weight * xy, weight * yy + damping
        velocity_x, velocity_y = load_row(velocities, 0, row, column), load_row(velocities, 1, row, column)
        store_lanes(constraints, A_XX, row, column, a_xx)
        store_lanes(constraints, A_XY, row, column, a_xy)
        store_lanes(constraints, A_YY, row, column, a_yy)
        store_lanes(constraints, B_X, row, column, a_xx * velocity_x + a_xy * velocity_y - weight * xt)
        store_lanes(constraints, B_Y, row, column, a_xy * velocity_x + a_yy * velocity_y - weight * yt)
        store_lanes(constraints, TEXTURE, row, column, xx + yy)
        store_lanes(constraints, MISMATCH, row, column, tt / (xx + yy + 0.5))


@fast_kernel
def measure_units(template: Array, target: Array, top: int, left: int, mask: Array, velocities: Array) -> Array:
    """Return the constraints, linearized at `velocities`, of a grid whose first cell is at (`top`, `left`).

    `mask` holds 1 for each pixel of the grid that counts and 0 for the others; if it is empty, all count.
    """
    row_count, column_count = get_grid_shape(velocities)
    constraints = create_planes(CONSTRAINT_PLANE_COUNT, row_count, column_count)
    padded_count = column_count + LANE_COUNT
    warped = np.zeros((CELL_SIZE, CELL_SIZE * padded_count), np.float32)
    sums = np.zeros((9, 1, CELL_SIZE * padded_count), np.float32)
    weights = np.zeros((1, 1, padded_count), np.float32)
    # Three short loops per row, whose iterations the CPU overlaps, take half the time of one long loop.
    for row in range(row_count):
        y = top + CELL_SIZE * row
        _warp_row(target, y, left, velocities, MARGIN + row, warped, weights)
        _sum_products(template, y, left, warped, mask, CELL_SIZE * row, column_count, sums)
        _store_constraints(sums, weights, velocities, MARGIN + row, constraints)
    return constraints


@inline_kernel
def _compute_neighborhood_weight(squared_distance: Vector) -> Vector:
    """Return (1 − d/8)⁸, which approximates exp(−d). The floor keeps the result out of the slow subnormal range."""
    weight = max(1 - math.sqrt(squared_distance * (1 / 64)), 0.1)
    weight = weight * weight
    weight = weight * weight
    return weight * weight


@fast_kernel
def train_units(velocities: Array, constraints: Array) -> Array:
    """Return the velocities after one epoch (ΔT): each unit solves the weighted sum of the constraints of 21 units.

    The weight falls with the distance in position and in velocity, so motion classes do not blur into each other.
    """
    row_count, column_count = get_grid_shape(velocities)
    trained = create_planes(2, row_count, column_count)
    for row in range(MARGIN, MARGIN + row_count):
        for column in range(MARGIN, MARGIN + column_count, LANE_COUNT):
            velocity_x, velocity_y = load_row(velocities, 0, row, column), load_row(velocities, 1, row, column)
            xx = xy = yy = b_x = b_y = velocity_x * 0
            for y in range(row - MARGIN, row + MARGIN + 1):
                reach = MARGIN - (abs(y - row) == MARGIN)
                for x in range(column - reach, column + reach + 1):
                    delta_x = load_row(velocities, 0, y, x) - velocity_x
                    delta_y = load_row(velocities, 1, y, x) - velocity_y
                    spatial = float32((y - row) ** 2 + (x - column) ** 2) * float32(SPATIAL_RANGE**-2)
                    weight = _compute_neighborhood_weight(
                        (delta_x * delta_x + delta_y * delta_y) * VELOCITY_RANGE**-2 + spatial
                    )
                    xx += weight * load_row(constraints, A_XX, y, x)
                    xy += weight * load_row(constraints, A_XY, y, x)
                    yy += weight * load_row(constraints, A_YY, y, x)
                    b_x += weight * load_row(constraints, B_X, y, x)
                    b_y += weight * load_row(constraints, B_Y, y, x)
            inverse_determinant = 1 / max(xx * yy - xy * xy, 1e-12)
            store_lanes(trained, 0, row, column, (yy * b_x - xy * b_y) * inverse_determinant)
            store_lanes(trained, 1, row, column, (xx * b_y - xy * b_x) * inverse_determinant)
    return trained
