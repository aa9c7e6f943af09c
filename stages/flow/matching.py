"""Initial velocities for one silhouette's units, which compete for a few whole-pixel displacements.

A pyramid loses a small, fast object against its background. The candidates therefore come from the previous frame's
motion classes, and from block searches over the cells that no candidate explains yet.
"""

import math

import numpy as np
from numpy import float32, uint64

from stages.flow.records import CELL_SIZE
from stages.flow.units import MARGIN, create_planes
from stages.flow.vectors import LANE_COUNT, Vector, load_block, load_cell, store_lanes, sum_lanes
from stages.frame import Array
from stages.jit import fast_kernel, inline_kernel

INACTIVE_VELOCITY = 1e4  # Leaves the image, so that a unit outside the silhouette has no weight.
MIN_CELL_PIXELS = 4
MAX_SEARCH_COUNT = 2
MAX_SEARCH_RADIUS = 16
SEED_RADIUS = 4  # Of the search around a seed, which allows for acceleration.
SEARCH_CELL_COUNT = 16
SPEED_COST = 0.05  # Per sampled pixel and pixel of displacement, so that ties go to the slowest.
# Fraction of the changed units that must be unexplained for a search. Half as many must improve to admit a candidate.
MIN_SUPPORT = 0.12
NOISE_LEVEL = 1.5  # Absolute residual per pixel that any match may have.
UNCHANGED_PIXEL_COST = 4.0
# Columns of the table of active units. A cost up to TOLERANCE explains a unit.
_ROW, _COLUMN, _TOLERANCE, _BEST_COST = range(4)


@inline_kernel
def _sum_differences(image: Array, y: int, x: int, step_y: int, step_x: int) -> float32:
    differences = load_cell(image, y + step_y, x + step_x) - load_cell(image, y - step_y, x - step_x)
    return float32(sum_lanes(abs(differences)))


@inline_kernel
def compute_robust_residual(template: Array, target: Array, y: int, x: int, displaced: Vector) -> Vector:
    """Return a cell's absolute residual against `displaced`, limited at unchanged pixels, which may be background."""
    cell = load_cell(template, y, x)
    return min(abs(displaced - cell), abs(load_cell(target, y, x) - cell) + UNCHANGED_PIXEL_COST)


@fast_kernel
def _describe_units(template: Array, top: int, left: int, mask: Array, row_count: int, column_count: int) -> Array:
    units, unit_count = np.empty((row_count * column_count, 4), np.float32), 0
    for row in range(row_count):
        for column in range(column_count):
            pixel_count = sum_lanes(load_cell(mask, CELL_SIZE * row, CELL_SIZE * column))
            if pixel_count < MIN_CELL_PIXELS:
                continue
            y, x = top + CELL_SIZE * row, left + CELL_SIZE * column
            across, down = _sum_differences(template, y, x, 0, 1), _sum_differences(template, y, x, 1, 0)
            units[unit_count, _ROW], units[unit_count, _COLUMN] = row, column
            units[unit_count, _TOLERANCE] = pixel_count * (NOISE_LEVEL + 0.25 * (across + down) / CELL_SIZE**2)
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
    shift: tuple[int, int],
    min_support: float,
    costs: Array,
) -> bool:
    """Write each unit's cost under a displacement to `costs`; return whether enough units improve to keep it."""
    (shift_x, shift_y), support = shift, 0
    for index in range(len(units)):
        row, column = int(units[index, _ROW]), int(units[index, _COLUMN])
        y, x = top + CELL_SIZE * row, left + CELL_SIZE * column
        target_y = min(max(y + shift_y, 0), target.shape[0] - CELL_SIZE)
        target_x = min(max(x + shift_x, 0), target.shape[1] - LANE_COUNT)
        residual = compute_robust_residual(template, target, y, x, load_cell(target, target_y, target_x))
        cost = costs[row + 1, column + 1] = sum_lanes(residual * load_cell(mask, CELL_SIZE * row, CELL_SIZE * column))
        support += (cost < 0.6 * units[index, _BEST_COST]) & (cost < units[index, _TOLERANCE])
    if support < min_support:
        return False
    for index in range(len(units)):
        cost = costs[int(units[index, _ROW]) + 1, int(units[index, _COLUMN]) + 1]
        units[index, _BEST_COST] = min(units[index, _BEST_COST], cost)
    return True


@inline_kernel
def _count_unexplained(units: Array) -> int:
    count = 0
    for index in range(len(units)):
        count += units[index, _BEST_COST] > units[index, _TOLERANCE]
    return count


@fast_kernel
def _sample_unexplained_pixels(units: Array, top: int, left: int) -> Array:
    """Return the (y, x) of every second pixel of up to `SEARCH_CELL_COUNT` unexplained cells, spread evenly."""
    pixels, count = np.empty((SEARCH_CELL_COUNT * CELL_SIZE**2 // 2, 2), np.int64), 0
    unexplained_count, remainder = _count_unexplained(units), 0
    for index in range(len(units)):
        if units[index, _BEST_COST] <= units[index, _TOLERANCE]:
            continue
        remainder += SEARCH_CELL_COUNT
        if remainder >= unexplained_count:
            remainder -= unexplained_count
            for y in range(CELL_SIZE):
                for x in range(y & 1, CELL_SIZE, 2):
                    pixels[count, 0] = top + CELL_SIZE * int(units[index, _ROW]) + y
                    pixels[count, 1] = left + CELL_SIZE * int(units[index, _COLUMN]) + x
                    count += 1
    return pixels[:count]


@fast_kernel
def search_displacement(
    template: Array, target: Array, pixels: Array, center: tuple[int, int], radius: int
) -> tuple[int, int]:
    """Return the (x, y) displacement, from `center - radius` to below `center + radius`, that best matches `pixels`."""
    samples = np.empty((len(pixels), 2), np.float32)  # Value, and the largest residual.
    for index in range(len(pixels)):
        value = samples[index, 0] = float32(template[pixels[index, 0], pixels[index, 1]])
        samples[index, 1] = abs(target[pixels[index, 0], pixels[index, 1]] - value) + 2 * UNCHANGED_PIXEL_COST
    costs = np.empty((1, 1, CELL_SIZE * LANE_COUNT), np.float32)
    best_cost, best_x, best_y = math.inf, 0, 0
    for block_y in range(center[1] - radius, center[1] + radius, CELL_SIZE):
        for block_x in range(center[0] - radius, center[0] + radius, LANE_COUNT):
            total = load_block(target, 0, 0) * 0
            for index in range(len(pixels)):
                block = load_block(target, pixels[index, 0] + block_y, pixels[index, 1] + block_x)
                total += max(min(abs(block - samples[index, 0]), samples[index, 1]), 2 * NOISE_LEVEL)
            store_lanes(costs, 0, 0, 0, total)
            for lane in range(CELL_SIZE * LANE_COUNT):
                if costs[0, 0, lane] < best_cost:
                    shift_y, shift_x = block_y + lane // LANE_COUNT, block_x + lane % LANE_COUNT
                    cost = costs[0, 0, lane] + SPEED_COST * len(pixels) * (abs(shift_x) + abs(shift_y))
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
    candidates, count = np.zeros((1 + len(seeds) + MAX_SEARCH_COUNT, 2), np.int64), 0
    costs = np.zeros((len(candidates), row_count + 2, column_count + 2), np.float32)
    min_support = 0.0
    for attempt in range(-1, len(seeds) + MAX_SEARCH_COUNT):
        is_seed = 0 <= attempt < len(seeds)
        shift = (seeds[attempt, 0], seeds[attempt, 1]) if is_seed else (0, 0)
        needs_search = attempt >= 0 and _count_unexplained(units) >= 2 * min_support
        if needs_search and max(abs(shift[0]), abs(shift[1])) <= MAX_SEARCH_RADIUS:
            pixels, radius = _sample_unexplained_pixels(units, top, left), SEED_RADIUS if is_seed else search_radius
            shift = search_displacement(template, target, pixels, shift, radius)
        is_new = True
        for index in range(count):
            is_new &= candidates[index, 0] != shift[0] or candidates[index, 1] != shift[1]
        if is_new and _admit_candidate(template, target, top, left, mask, units, shift, min_support, costs[count]):
            candidates[count, 0], candidates[count, 1] = shift
            count += 1
        elif attempt >= len(seeds):
            break  # Another search would repeat this one.
        if attempt < 0:
            min_support = max(0.5 * MIN_SUPPORT * _count_unexplained(units), 0.01 * len(units), 1.0)
    return _assign_candidates(units, candidates[:count], costs)
