"""The `fast` method, an extension of the paper: batch Neural Gas over a pyramid, with warping."""

import math

import numpy as np
from numpy import float32

from stages.flow.competition import compete_units
from stages.flow.pyramid import BORDER, build_pyramid
from stages.flow.records import CELL_SIZE
from stages.flow.units import MARGIN, MISMATCH, TEXTURE, create_planes, get_grid_shape, measure_units, train_units
from stages.flow.vectors import LANE_COUNT, Vector, load_row, store_lanes
from stages.frame import Array
from stages.jit import fast_kernel, inline_kernel

MIN_LEVEL_SIZE = 12  # Shorter side of the coarsest level.
SMOOTHING_WEIGHT = 3  # Of each neighbor, in sixteenths.
# By level, the last for all coarser ones: each epoch's `step` for `compete_units`, or 0 for no competition.
EPOCHS = ((1, 0), (1, -1, 1), (1, -1, 1, -1))

MIN_TEXTURE = 1.0  # A cell below this has rank 0.
MISMATCH_WEIGHT = 0.22
MIN_MOVING_SPEED = 0.25
# This fraction of the units, those with the lowest uncertainty, gets a vector. The limit that it implies is clamped,
# so that easy frames are covered fully and unrelated frames hardly at all.
TARGET_COVERAGE = 0.52
MIN_UNCERTAINTY_LIMIT, MAX_UNCERTAINTY_LIMIT = 0.1, 0.5
_BIN_COUNT = 512  # Of the histogram of uncertainties; one more bin holds those above MAX_UNCERTAINTY_LIMIT.
_NO_MASK = np.empty((0, 0), np.uint8)


@fast_kernel
def upsample_velocities(coarse: Array, row_count: int, column_count: int) -> Array:
    """Return the velocities of the next finer level, by bilinear interpolation."""
    velocities = create_planes(2, row_count, column_count)
    coarse_row_count, coarse_column_count = get_grid_shape(coarse)
    west = np.empty(coarse_column_count + 2, float32)
    center, east = west[1:], west[2:]
    for plane in range(2):
        for row in range(row_count):
            far_row = min(max(row // 2 + 2 * (row & 1) - 1, 0), coarse_row_count - 1)
            near, far = coarse[plane, MARGIN + row // 2, MARGIN:], coarse[plane, MARGIN + far_row, MARGIN:]
            for column in range(coarse_column_count):
                center[column] = float32(0.75) * near[column] + float32(0.25) * far[column]
            west[0], west[-1] = west[1], west[-2]
            result = velocities[plane, MARGIN + row, MARGIN:]
            for column in range(coarse_column_count):  # The weights sum to 2, as the finer pixels are half the size.
                result[2 * column] = float32(1.5) * center[column] + float32(0.5) * west[column]
                result[2 * column + 1] = float32(1.5) * center[column] + float32(0.5) * east[column]
    return velocities


@inline_kernel
def _average_neighborhood(planes: Array, plane: int, row: int, column: int) -> Vector:
    total = load_row(planes, plane, row, column) * 0
    for y in range(row - 1, row + 2):
        for x in range(column - 1, column + 2):
            total += load_row(planes, plane, y, x)
    return total * (1 / 9)


@fast_kernel
def _replicate_margin(plane: Array, row_count: int, column_count: int) -> None:
    for row in range(MARGIN, MARGIN + row_count):
        plane[row, MARGIN - 1] = plane[row, MARGIN]
        plane[row, MARGIN + column_count] = plane[row, MARGIN + column_count - 1]
    for column in range(plane.shape[1]):
        plane[MARGIN - 1, column] = plane[MARGIN, column]
        plane[MARGIN + row_count, column] = plane[MARGIN + row_count - 1, column]


@fast_kernel
def _find_last_bin(histogram: Array, total: int) -> int:
    last_bin, count = 0, histogram[0]
    while last_bin < _BIN_COUNT - 1 and count < TARGET_COVERAGE * total:
        last_bin += 1
        count += histogram[last_bin]
    return max(last_bin, int(_BIN_COUNT * MIN_UNCERTAINTY_LIMIT / MAX_UNCERTAINTY_LIMIT))


@fast_kernel
def select_units(velocities: Array, constraints: Array) -> Array:
    """Return which units get a vector: those that agree with their neighbors and match the second frame."""
    row_count, column_count = get_grid_shape(velocities)
    for plane in (velocities[0], velocities[1], constraints[MISMATCH]):
        _replicate_margin(plane, row_count, column_count)
    scores = np.empty((2, row_count, column_count + LANE_COUNT), float32)  # Histogram bin and squared speed.
    histograms, moving_count = np.zeros((2, _BIN_COUNT + 1), np.int64), 0  # Of all units, and of the moving ones.
    for row in range(row_count):
        for column in range(0, column_count, LANE_COUNT):
            y, x = MARGIN + row, MARGIN + column
            velocity_x, velocity_y = load_row(velocities, 0, y, x), load_row(velocities, 1, y, x)
            uncertainty = MISMATCH_WEIGHT * math.sqrt(abs(_average_neighborhood(constraints, MISMATCH, y, x)))
            uncertainty += abs(velocity_x - _average_neighborhood(velocities, 0, y, x))
            uncertainty += abs(velocity_y - _average_neighborhood(velocities, 1, y, x))
            uncertainty += 1e6 * max(MIN_TEXTURE - load_row(constraints, TEXTURE, y, x), 0)
            store_lanes(scores, 0, row, column, min(uncertainty * (_BIN_COUNT / MAX_UNCERTAINTY_LIMIT), _BIN_COUNT))
            store_lanes(scores, 1, row, column, velocity_x * velocity_x + velocity_y * velocity_y)
        for column in range(column_count):
            is_moving, bin_index = scores[1, row, column] > MIN_MOVING_SPEED**2, np.uint32(scores[0, row, column])
            histograms[0, bin_index] += 1
            histograms[1, bin_index] += is_moving
            moving_count += is_moving
    limit = float32(1 + _find_last_bin(histograms[0], row_count * column_count))
    # A static background matches best, and would otherwise displace the moving units from the selection.
    moving_limit = max(limit, float32(1 + _find_last_bin(histograms[1], moving_count)))
    is_selected = np.empty((row_count, column_count), np.bool_)
    for row in range(row_count):
        for column in range(column_count):
            is_moving = scores[1, row, column] > float32(MIN_MOVING_SPEED**2)
            is_selected[row, column] = scores[0, row, column] < (moving_limit if is_moving else limit)
    return is_selected


@fast_kernel
def _expand_row(velocities: Array, row: int, result: Array) -> None:
    """Write the interleaved x and y velocities at each pixel column of a row of units."""
    west_x, west_y = velocities[0, row, MARGIN - 1 :], velocities[1, row, MARGIN - 1 :]
    for column in range(result.size // (2 * CELL_SIZE)):
        x, y = west_x[column + 1], west_y[column + 1]
        for pixel in range(CELL_SIZE):
            neighbor, weight = column + 2 * (2 * pixel // CELL_SIZE), float32(abs((pixel + 0.5) / CELL_SIZE - 0.5))
            result[2 * (CELL_SIZE * column + pixel)] = x + weight * (west_x[neighbor] - x)
            result[2 * (CELL_SIZE * column + pixel) + 1] = y + weight * (west_y[neighbor] - y)


@fast_kernel
def expand_units(velocities: Array, is_selected: Array, flow: Array) -> None:
    """Fill `flow`, of shape (height, 2 · width), by bilinear interpolation; unselected cells get NaN."""
    row_count, column_count = is_selected.shape
    rows = np.empty((3, 2 * CELL_SIZE * column_count), float32)  # A ring of expanded rows of units.
    offsets = np.empty(2 * CELL_SIZE * column_count, float32)
    for row in range(-2, row_count):
        _expand_row(velocities, MARGIN + row + 1, rows[(row + 1) % 3])
        if row < 0:
            continue
        for column in range(column_count):
            offset = float32(0 if is_selected[row, column] else math.nan)
            for index in range(2 * CELL_SIZE):
                offsets[2 * CELL_SIZE * column + index] = offset
        for pixel in range(min(CELL_SIZE, len(flow) - CELL_SIZE * row)):
            near, far = rows[row % 3], rows[(row + 2 * (2 * pixel // CELL_SIZE) - 1) % 3]
            weight, result = float32(abs((pixel + 0.5) / CELL_SIZE - 0.5)), flow[CELL_SIZE * row + pixel]
            for index in range(result.size):
                result[index] = near[index] + weight * (far[index] - near[index]) + offsets[index]


def estimate_fast_flow(previous_frame: Array, current_frame: Array) -> Array:
    height, width = previous_frame.shape
    level_count = max((min(height, width) // MIN_LEVEL_SIZE).bit_length(), 1)
    templates = build_pyramid(previous_frame, level_count, SMOOTHING_WEIGHT)
    targets = build_pyramid(current_frame, level_count, SMOOTHING_WEIGHT)
    for level in reversed(range(level_count)):
        template, target = templates[level], targets[level]
        row_count, column_count = (-(-(size - 2 * BORDER) // CELL_SIZE) for size in template.shape)
        if level == level_count - 1:
            velocities = create_planes(2, row_count, column_count)
        else:
            velocities = upsample_velocities(velocities, row_count, column_count)
        for step in EPOCHS[min(level, len(EPOCHS) - 1)]:
            if step:
                compete_units(template, target, velocities, step)
            constraints = measure_units(template, target, BORDER, BORDER, _NO_MASK, velocities)
            velocities = train_units(velocities, constraints)
    flow = np.empty((height, width, 2), float32)
    expand_units(velocities, select_units(velocities, constraints), flow.reshape(height, -1))
    return flow
