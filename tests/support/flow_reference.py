"""Plain NumPy versions of the batch Neural Gas kernels. Grids are (plane, row, column) arrays without margins."""

import numpy as np

from stages.flow import competition, units
from stages.flow.pyramid import BORDER
from stages.flow.units import MARGIN


def add_margin(grid):
    planes = units.create_planes(*grid.shape)
    remove_margin(planes)[:] = grid
    return planes


def remove_margin(planes):
    row_count, column_count = units.get_grid_shape(planes)
    return planes[:, MARGIN : MARGIN + row_count, MARGIN : MARGIN + column_count]


def get_cell(image, y, x):
    return image[y : y + 4, x : x + 4].astype(float)


def get_linear_taps(fraction):
    return 0, 1 - fraction, fraction, 0


def get_cubic_taps(fraction):
    remainder = 1 - fraction
    before = -fraction * remainder * (0.53 * remainder + 0.29 * fraction)
    after = -fraction * remainder * (0.53 * fraction + 0.29 * remainder)
    third = fraction + before - 2 * after
    return before, 1 - before - third - after, third, after


def sample_cell(image, y, x, get_taps=get_cubic_taps):
    weights = np.outer(get_taps(y % 1), get_taps(x % 1))
    return sum(weights[i, j] * get_cell(image, int(y) + i - 1, int(x) + j - 1) for i, j in np.ndindex(4, 4))


def differentiate_cell(image, y, x, step_y, step_x):
    taps = {-2: 1 / 8, -1: -2 / 3, 1: 2 / 3, 2: -1 / 8}
    return sum(weight * get_cell(image, y + offset * step_y, x + offset * step_x) for offset, weight in taps.items())


def measure_units(template, target, mask, velocities):
    constraints = np.zeros((7, *velocities.shape[1:]))
    for row, column in np.ndindex(velocities.shape[1:]):
        y, x, velocity = BORDER + 4 * row, BORDER + 4 * column, velocities[:, row, column]
        position = np.array([y, x]) + velocity[::-1]
        terms = [differentiate_cell(template, y, x, *step) for step in ((0, 1), (1, 0))]
        terms.append(sample_cell(target, *position) - get_cell(template, y, x))
        terms = (np.array(terms) * get_cell(mask, 4 * row, 4 * column)).reshape(3, 16)
        moments = terms @ terms.T - units.OFFSET_REMOVAL / 16 * np.outer(terms.sum(axis=1), terms.sum(axis=1))
        texture, residual = moments[0, 0] + moments[1, 1], moments[2, 2]
        is_inside = all(position >= BORDER - 1) and all(position <= np.array(target.shape) - BORDER - 1)
        weight = is_inside / (residual + units.NOISE_ENERGY + units.MODEL_ERROR * texture)
        matrix = weight * moments[:2, :2] + units.DAMPING * max(is_inside, 1e-3) * np.eye(2)
        right_side = matrix @ velocity - weight * moments[:2, 2]
        constraints[:, row, column] = *matrix[0], matrix[1, 1], *right_side, texture, residual / (texture + 0.5)
    return constraints


def train_units(velocities, constraints):
    trained, positions = np.empty_like(velocities), np.indices(velocities.shape[1:])
    for row, column in np.ndindex(velocities.shape[1:]):
        spatial = (positions[0] - row) ** 2 + (positions[1] - column) ** 2
        motion = ((velocities - velocities[:, row, column, None, None]) ** 2).sum(axis=0)
        distance = np.sqrt(spatial / units.SPATIAL_RANGE**2 + motion / units.VELOCITY_RANGE**2)
        weights = np.maximum(1 - distance / 8, 0.1) ** 8 * (spatial <= 5)
        xx, xy, yy, *right_side = (constraints[:5] * weights).sum(axis=(1, 2))
        trained[:, row, column] = np.linalg.solve([[xx, xy], [xy, yy]], right_side)
    return trained


def compute_match_cost(template, target, row, column, velocity):
    y, x = BORDER + 4 * row, BORDER + 4 * column
    residual = sample_cell(target, y + velocity[1], x + velocity[0], get_linear_taps) - get_cell(template, y, x)
    return np.abs(residual - residual.mean() / 2).sum()


def compete_units(template, target, velocities, step):
    padded = np.pad(velocities.astype(float), ((0, 0), (2, 2), (2, 2)))
    for row, column in list(np.ndindex(velocities.shape[1:]))[::step]:
        best = rejected = padded[:, row + 2, column + 2]
        for row_offset, column_offset in competition.COMPETITOR_OFFSETS:
            other = padded[:, row + 2 + step * row_offset, column + 2 + step * column_offset]
            if min(np.abs(other - best).sum(), np.abs(other - rejected).sum()) > competition.MIN_COMPETITOR_DISTANCE:
                costs = [compute_match_cost(template, target, row, column, velocity) for velocity in (best, other)]
                best, rejected = (other, best) if costs[1] < costs[0] else (best, other)
        padded[:, row + 2, column + 2] = best
    return padded[:, 2:-2, 2:-2]
