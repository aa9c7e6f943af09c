"""Competition between neighboring units of the `fast` method, which restores motion boundaries after upsampling."""

from numpy import float32, uint64

from stages.flow.pyramid import BORDER
from stages.flow.records import CELL_SIZE
from stages.flow.units import MARGIN, get_grid_shape
from stages.flow.vectors import LANE_COUNT, Vector, get_cell, load_block, load_cell, load_row, sum_lanes
from stages.frame import Array
from stages.jit import fast_kernel, inline_kernel

MIN_COMPETITOR_DISTANCE = 0.5  # A neighbor's velocity competes if it differs by more than this.
# Rows and columns from a unit to its competitors, in the order of a sweep: two already visited, two not yet.
COMPETITOR_OFFSETS = ((0, -1), (-1, 0), (0, 2), (2, 0))


@inline_kernel
def _compute_match_cost(cell: Vector, target: Array, y: float32, x: float32) -> float32:
    """Return the absolute residual against the bilinear sample at (`y`, `x`), less half of its mean."""
    y = min(max(y, float32(0)), float32(target.shape[0] - LANE_COUNT))
    x = min(max(x, float32(0)), float32(target.shape[1] - LANE_COUNT))
    top, left = int(y), int(x)
    block = load_block(target, top, left)
    block += (y - float32(top)) * (load_block(target, top + 1, left) - block)
    sample = get_cell(block, 0)
    residual = sample - cell + (x - float32(left)) * (get_cell(block, 1) - sample)
    return float32(sum_lanes(abs(residual - sum_lanes(residual) * float32(0.5 / CELL_SIZE**2))))


@inline_kernel
def _has_competitor(velocities: Array, row: int, column: int, step: int) -> bool:
    """Return whether any of `LANE_COUNT` units from `column` on has a competitor."""
    velocity_x, velocity_y = load_row(velocities, 0, row, column), load_row(velocities, 1, row, column)
    excess = velocity_x * 0
    for row_offset, column_offset in COMPETITOR_OFFSETS:
        y, x = row + step * row_offset, column + step * column_offset
        distance = abs(load_row(velocities, 0, y, x) - velocity_x) + abs(load_row(velocities, 1, y, x) - velocity_y)
        excess = max(excess, distance - MIN_COMPETITOR_DISTANCE)
    return bool(sum_lanes(excess) > 0)


@fast_kernel
def compete_units(template: Array, target: Array, velocities: Array, step: int) -> None:
    """Give each unit the best-matching velocity among its own and four neighbors'. `step` -1 reverses the sweep."""
    row_count, column_count = get_grid_shape(velocities)
    group_count, min_distance = -(-column_count // LANE_COUNT), float32(MIN_COMPETITOR_DISTANCE)
    for index in range(row_count * group_count):
        row, group = divmod(uint64(index if step > 0 else row_count * group_count - 1 - index), uint64(group_count))
        top, first = MARGIN + int(row), MARGIN + LANE_COUNT * int(group)
        if not _has_competitor(velocities, top, first, step):
            continue
        lane_count = min(LANE_COUNT, MARGIN + column_count - first)
        for lane in range(lane_count):
            column = first + (lane if step > 0 else lane_count - 1 - lane)
            y, x = BORDER + CELL_SIZE * (top - MARGIN), BORDER + CELL_SIZE * (column - MARGIN)
            best_x = rejected_x = velocities[0, uint64(top), uint64(column)]
            best_y = rejected_y = velocities[1, uint64(top), uint64(column)]
            best_cost = float32(-1)  # Computed only if there is a competitor.
            for row_offset, column_offset in COMPETITOR_OFFSETS:
                other_row, other_column = uint64(top + step * row_offset), uint64(column + step * column_offset)
                other_x, other_y = velocities[0, other_row, other_column], velocities[1, other_row, other_column]
                distance = abs(other_x - best_x) + abs(other_y - best_y)
                if min(distance, abs(other_x - rejected_x) + abs(other_y - rejected_y)) <= min_distance:
                    continue
                cell = load_cell(template, y, x)
                if best_cost < 0:
                    best_cost = _compute_match_cost(cell, target, float32(y) + best_y, float32(x) + best_x)
                cost = _compute_match_cost(cell, target, float32(y) + other_y, float32(x) + other_x)
                if cost < best_cost:
                    best_cost, best_x, best_y, other_x, other_y = cost, other_x, other_y, best_x, best_y
                rejected_x, rejected_y = other_x, other_y
            velocities[0, uint64(top), uint64(column)], velocities[1, uint64(top), uint64(column)] = best_x, best_y
