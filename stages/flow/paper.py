"""Steps 4 and 5 of the paper: the modified Neural Gas, which completes partial estimates from complete ones."""

import math
from typing import NamedTuple

import numpy as np
from numpy import float32

from stages.flow.local_estimates import COMPLETE, estimate_local_motion
from stages.flow.settings import PaperFlowSettings
from stages.flow.vectors import LANE_COUNT, Vector, load_row, store_lanes
from stages.frame import Array
from stages.jit import fast_kernel, inline_kernel

MAX_PAIR_COUNT = 5_000_000_000  # Of |H_c|·|W|; Yosemite has 130 million.
LEARNING_RATES = (0.3, 0.05)  # ε at the first and the last step.
NEIGHBORHOOD_RANGES = (0.1, 0.03)  # λ′ likewise.
MIN_STEP_COUNT = 5000  # A small H_c takes more epochs to reach this.
EPOCH_LIMITS = (2, 20)
_VELOCITY_X, _VELOCITY_Y, _DISTANCE = 2, 3, 4  # Planes of the units, after x and y.


class PaperFlow(NamedTuple):
    flow: Array
    complete_count: int  # |H_c|
    unit_count: int  # |W|


@inline_kernel
def _compute_decay(exponent: Vector) -> Vector:
    """Return exp(−exponent) as the 32nd power of a Taylor polynomial; it levels off at 2⁻³²."""
    reduced = min(exponent * (1 / 32), 1)
    decay = 1 - reduced * (1 - 0.5 * reduced)
    for _ in range(5):
        decay = decay * decay
    return decay


@fast_kernel
def _measure_distances(units: Array, sample: Array, extremes: Array) -> tuple[float32, float32]:
    """Write each unit's distance to `sample`, and return the smallest and the largest."""
    largest = load_row(units, 0, 0, 0) * 0
    smallest = largest + math.inf
    for index in range(0, units.shape[2], LANE_COUNT):
        x, y = load_row(units, 0, 0, index) - sample[0], load_row(units, 1, 0, index) - sample[1]
        velocity_x = load_row(units, _VELOCITY_X, 0, index) - sample[_VELOCITY_X]
        velocity_y = load_row(units, _VELOCITY_Y, 0, index) - sample[_VELOCITY_Y]
        distance = math.sqrt(x * x + y * y + velocity_x * velocity_x + velocity_y * velocity_y)
        store_lanes(units, _DISTANCE, 0, index, distance)
        smallest, largest = min(smallest, distance), max(largest, distance)
    store_lanes(extremes, 0, 0, 0, smallest)
    store_lanes(extremes, 1, 0, 0, largest)
    return extremes[0].min(), extremes[1].max()


@fast_kernel
def _train_units(units: Array, samples: Array, learning_rates: Array, ranges: Array) -> None:
    """Apply equation 7 to the velocities, once per sample."""
    extremes = np.empty((2, 1, LANE_COUNT), np.float32)
    for step in range(len(samples)):
        smallest, largest = _measure_distances(units, samples[step], extremes)
        scale, learning_rate = 1 / (max(largest - smallest, 1e-9) * ranges[step]), learning_rates[step]
        target_x, target_y = samples[step, _VELOCITY_X], samples[step, _VELOCITY_Y]
        for index in range(0, units.shape[2], LANE_COUNT):
            rate = learning_rate * _compute_decay((load_row(units, _DISTANCE, 0, index) - smallest) * scale)
            velocity_x, velocity_y = load_row(units, _VELOCITY_X, 0, index), load_row(units, _VELOCITY_Y, 0, index)
            store_lanes(units, _VELOCITY_X, 0, index, velocity_x + rate * (target_x - velocity_x))
            store_lanes(units, _VELOCITY_Y, 0, index, velocity_y + rate * (target_y - velocity_y))


def train_neural_gas(weights: Array, samples: Array) -> Array:
    """Return the velocities of `weights` after training on each of `samples` in turn; both hold (x, y, vx, vy) rows."""
    # Dividing by the standard deviations makes the Euclidean distance the paper's variance-weighted one.
    deviations = weights.std(axis=0, dtype=np.float64)
    deviations[deviations < 1e-6] = 1
    units = np.zeros((5, 1, len(weights) + -len(weights) % LANE_COUNT), float32)
    units[:_DISTANCE, 0] = np.resize(weights / deviations, (units.shape[2], 4)).T  # Duplicates fill the last vector.
    schedules = (np.geomspace(*limits, len(samples)) for limits in (LEARNING_RATES, NEIGHBORHOOD_RANGES))
    _train_units(units, (samples / deviations).astype(float32, order="C"), *schedules)
    velocities: Array = units[_VELOCITY_X:_DISTANCE, 0, : len(weights)].T * deviations[_VELOCITY_X:]
    return velocities


def estimate_paper_flow(previous_frame: Array, current_frame: Array, settings: PaperFlowSettings) -> PaperFlow:
    flow, kinds = estimate_local_motion(previous_frame, current_frame, settings)
    complete_count, unit_count = int(np.count_nonzero(kinds == COMPLETE)), int(np.count_nonzero(kinds))
    if complete_count * unit_count > MAX_PAIR_COUNT:
        raise ValueError(
            f"the paper method takes time in proportion to |H_c|·|W|, here {complete_count:,} · {unit_count:,}, "
            f"which exceeds its limit of {MAX_PAIR_COUNT:,}; use the fast method"
        )
    y, x = np.nonzero(kinds)
    weights = np.column_stack([x, y, flow[y, x]])
    if complete_count:
        generator = np.random.default_rng(settings.seed)
        complete = weights[kinds[y, x] == COMPLETE]
        if settings.initialization == "gaussian":
            velocities = complete[:, _VELOCITY_X:]
            weights[:, _VELOCITY_X:] = generator.normal(
                velocities.mean(axis=0), velocities.std(axis=0), (unit_count, 2)
            )
        epoch_count = settings.epoch_count
        if epoch_count is None:
            epoch_count = int(np.clip(math.ceil(MIN_STEP_COUNT / complete_count), *EPOCH_LIMITS))
        order = generator.permuted(np.tile(np.arange(complete_count), (epoch_count, 1)), axis=1).ravel()
        flow[y, x] = train_neural_gas(weights, complete[order])
    flow[kinds == 0] = np.nan
    return PaperFlow(flow, complete_count, unit_count)
