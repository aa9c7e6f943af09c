"""Initial velocities for one silhouette's units, which compete for a few whole-pixel displacements.

A pyramid loses a small, fast object against its background. The candidates therefore come from the previous frame's
motion classes, and from block searches at corners that no candidate explains yet.
"""

import math

import numpy as np
from numpy import float32, uint64

from stages.flow.records import CELL_SIZE
from stages.flow.units import MARGIN, create_planes
from stages.flow.vectors import LANE_COUNT, load_block, load_cell, store_lanes, sum_lanes
from stages.frame import Array
from stages.jit import fast_kernel, inline_kernel

INACTIVE_VELOCITY = 1e4  # Leaves the image, so that a unit outside the silhouette has no weight.
MIN_CELL_PIXELS = 4
MAX_CANDIDATE_COUNT = 6
MAX_SEARCH_COUNT = 3
MIN_SUPPORT = 0.1  # Fraction of the units that must be unexplained for a search, or improve to admit a candidate.
NOISE_LEVEL = 1.5  # Absolute residual per pixel that any match may have.
OUTSIDE_WEIGHT = 0.2  # Of the pixels around a silhouette in a search: they locate an object that has no texture.
_PATCH_SIZE = 2 * CELL_SIZE
# Columns of the table of active units. A cost up to TOLERANCE explains a unit.
_ROW, _COLUMN, _TOLERANCE, _CORNERNESS, _BEST_COST = range(5)


@inline_kernel
def _sum_differences(image: Array, y: int, x: int, step_y: int, step_x: int) -> float32:
    return sum_lanes(abs(load_cell(image, y + step_y, x + step_x) - load_cell(image, y - step_y, x - step_x)))


@fast_kernel
def _describe_units(template: Array, top: int, left: int, mask: Array, row_count: int, column_count: int) -> Array:
    units, unit_count = np.empty((row_count * column_count, 5), np.float32), 0
    for row in range(row_count):
        for column in range(column_count):
            pixel_count = sum_lanes(load_cell(mask, CELL_SIZE * row, CELL_SIZE * column))
            if pixel_count < MIN_CELL_PIXELS:
                continue
            y, x = top + CELL_SIZE * row, left + CELL_SIZE * column
            across, down = _sum_differences(template, y, x, 0, 1), _sum_differences(template, y, x, 1, 0)
            diagonal = min(_sum_differences(template, y, x, 1, 1), _sum_differences(template, y, x, 1, -1))
            units[unit_count, _ROW], units[unit_count, _COLUMN] = row, column
            units[unit_count, _TOLERANCE] = pixel_count * (NOISE_LEVEL + 0.25 * (across + down) / CELL_SIZE**2)
            units[unit_count, _CORNERNESS] = min(across, down, diagonal) * pixel_count
            units[unit_count, _BEST_COST] = math.inf
            unit_count += 1
    return units[:unit_count]


@fast_kernel
def _admit_candidate(
    template: Array,
    target: Array,
    top: int,
    left: int,
    mask: Array,
    units: Array,
    shift_x: int,
    shift_y: int,
    costs: Array,
) -> bool:
    """Write each unit's cost under a displacement to `costs`; return whether enough units improve to keep it."""
    support = 0
    for index in range(len(units)):
        row, column = int(units[index, _ROW]), int(units[index, _COLUMN])
        y, x = top + CELL_SIZE * row, left + CELL_SIZE * column
        target_y = min(max(y + shift_y, 0), target.shape[0] - CELL_SIZE)
        target_x = min(max(x + shift_x, 0), target.shape[1] - LANE_COUNT)
        residual = abs(load_cell(target, target_y, target_x) - load_cell(template, y, x))
        cost = costs[row + 1, column + 1] = sum_lanes(residual * load_cell(mask, CELL_SIZE * row, CELL_SIZE * column))
        support += (cost < 0.6 * units[index, _BEST_COST]) & (cost < units[index, _TOLERANCE])
    if (shift_x or shift_y) and support < max(0.5 * MIN_SUPPORT * len(units), 1):
        return False
    for index in range(len(units)):
        cost = costs[int(units[index, _ROW]) + 1, int(units[index, _COLUMN]) + 1]
        units[index, _BEST_COST] = min(units[index, _BEST_COST], cost)
    return True


@fast_kernel
def _take_unexplained_corner(units: Array) -> tuple[int, int]:
    """Return the row and column of the strongest unexplained corner, or -1 twice; it is not returned again."""
    best_index, best_cornerness, unexplained_count = -1, float32(0), 0
    for index in range(len(units)):
        if units[index, _BEST_COST] > units[index, _TOLERANCE]:
            unexplained_count += 1
            if units[index, _CORNERNESS] > best_cornerness:
                best_index, best_cornerness = index, units[index, _CORNERNESS]
    if best_index < 0 or unexplained_count < MIN_SUPPORT * len(units):
        return -1, -1
    row, column = units[best_index, _ROW], units[best_index, _COLUMN]
    for index in range(len(units)):
        if max(abs(units[index, _ROW] - row), abs(units[index, _COLUMN] - column)) <= 1:
            units[index, _CORNERNESS] *= 0 if index == best_index else 0.1
    return int(row), int(column)


@fast_kernel
def search_patch(
    template: Array, target: Array, top: int, left: int, mask: Array, row: int, column: int, radius: int
) -> tuple[int, int]:
    """Return the x and y displacement, from `-radius` to `radius - 1`, that best matches the patch around a cell."""
    patch_y, patch_x = CELL_SIZE * row - CELL_SIZE // 2, CELL_SIZE * column - CELL_SIZE // 2
    patch = np.empty((2, _PATCH_SIZE, _PATCH_SIZE), np.float32)
    for y in range(_PATCH_SIZE):
        for x in range(_PATCH_SIZE):
            is_inside = 0 <= patch_y + y < mask.shape[0] and patch_x + x >= 0 and mask[patch_y + y, patch_x + x] != 0
            patch[0, y, x] = template[top + patch_y + y, left + patch_x + x]
            patch[1, y, x] = 1 if is_inside else OUTSIDE_WEIGHT
    costs = np.empty((1, 1, CELL_SIZE * LANE_COUNT), np.float32)
    best_cost, best_x, best_y = math.inf, 0, 0
    for block_y in range(-radius, radius, CELL_SIZE):
        for block_x in range(-radius, radius, LANE_COUNT):
            target_y, target_x = top + patch_y + block_y, left + patch_x + block_x
            total = load_block(target, target_y, target_x) * 0
            for x in range(_PATCH_SIZE):
                for y in range(_PATCH_SIZE):
                    total += abs(load_block(target, target_y + y, target_x + x) - patch[0, y, x]) * patch[1, y, x]
            store_lanes(costs, 0, 0, 0, total)
            for lane in range(CELL_SIZE * LANE_COUNT):
                if costs[0, 0, lane] < best_cost:
                    shift_y, shift_x = block_y + lane // LANE_COUNT, block_x + lane % LANE_COUNT
                    cost = costs[0, 0, lane] + 0.5 * (abs(shift_x) + abs(shift_y))  # Ties go to the slowest.
                    if cost < best_cost:
                        best_cost, best_x, best_y = cost, shift_x, shift_y
    return best_x, best_y


@fast_kernel
def _assign_candidates(units: Array, candidates: Array, costs: Array) -> Array:
    """Return velocities in which each unit has the candidate with the lowest cost over its 3×3 cells."""
    velocities = create_planes(2, costs.shape[1] - 2, costs.shape[2] - 2)
    velocities.fill(INACTIVE_VELOCITY)
    # Without texture all candidates tie, and the one that suits the whole silhouette wins.
    biases = np.empty(len(candidates), np.float32)
    for candidate in range(len(candidates)):
        biases[candidate] = 0.1 * costs[candidate].sum() / len(units)
    for index in range(len(units)):
        row, column = int(units[index, _ROW]), int(units[index, _COLUMN])
        best, best_cost = 0, math.inf
        for candidate in range(len(candidates)):
            cost = biases[candidate] + 3 * costs[candidate, row + 1, column + 1]
            for y in range(3):
                for x in range(3):
                    cost += costs[candidate, uint64(row + y), uint64(column + x)]
            if cost < best_cost:
                best, best_cost = candidate, cost
        if costs[0, row + 1, column + 1] < 0.5 * costs[best, row + 1, column + 1]:  # The zero-motion test.
            best = 0
        velocities[0, MARGIN + row, MARGIN + column] = candidates[best, 0]
        velocities[1, MARGIN + row, MARGIN + column] = candidates[best, 1]
    return velocities


@fast_kernel
def match_units(
    template: Array, target: Array, top: int, left: int, mask: Array, seeds: Array, search_radius: int
) -> Array:
    """Return the initial velocities of the grid under `mask`. `seeds` holds whole-pixel (x, y) displacements to try."""
    row_count, column_count = mask.shape[0] // CELL_SIZE, (mask.shape[1] - LANE_COUNT) // CELL_SIZE
    units = _describe_units(template, top, left, mask, row_count, column_count)
    candidates, count = np.zeros((MAX_CANDIDATE_COUNT, 2), np.int64), 0
    costs = np.zeros((MAX_CANDIDATE_COUNT, row_count + 2, column_count + 2), np.float32)
    for attempt in range(-1, len(seeds) + MAX_SEARCH_COUNT):
        if attempt < 0:
            shift_x, shift_y = 0, 0
        elif attempt < len(seeds):
            shift_x, shift_y = seeds[attempt, 0], seeds[attempt, 1]
        else:
            row, column = _take_unexplained_corner(units)
            if row < 0:
                break
            shift_x, shift_y = search_patch(template, target, top, left, mask, row, column, search_radius)
        is_new = True
        for index in range(count):
            is_new &= candidates[index, 0] != shift_x or candidates[index, 1] != shift_y
        if is_new and _admit_candidate(template, target, top, left, mask, units, shift_x, shift_y, costs[count]):
            candidates[count, 0], candidates[count, 1] = shift_x, shift_y
            count += 1
            if count == MAX_CANDIDATE_COUNT:
                break
    return _assign_candidates(units, candidates[:count], costs)
