"""Steps 1 to 3 of the paper: smoothing, gradients and one local motion estimate per pixel."""

import math

import cv2
import numpy as np

from stages.flow.settings import PaperFlowSettings
from stages.frame import Array
from stages.jit import inline_kernel, kernel

NO_ESTIMATE, PARTIAL, COMPLETE = range(3)  # Rank 0, H_p and H_c.
NEIGHBOR_OFFSETS = ((0, 1), (1, 0), (1, 1), (1, -1))  # E, S, SE and SW, as (y, x).


def _prepare_frames(previous_frame: Array, current_frame: Array) -> list[Array]:
    """Return the frames as float32. A binary pair is scaled to 0 and 255 and smoothed, to make it differentiable."""
    frames = [frame.astype(np.float32) for frame in (previous_frame, current_frame)]
    levels = np.flatnonzero(cv2.calcHist([np.vstack([previous_frame, current_frame])], [0], None, [256], [0, 256]))
    if len(levels) != 2:
        return frames
    return [cv2.GaussianBlur((frame == levels[1]) * np.float32(255), (3, 3), 0) for frame in frames]


def compute_gradients(previous_frame: Array, current_frame: Array) -> Array:
    """Return Horn and Schunck's ψx, ψy and ψt, stacked: mean differences across each 2×2×2 cube of pixels."""
    previous, current = _prepare_frames(previous_frame, current_frame)
    total, change = previous + current, current - previous
    across, down, over_time = np.diff(total, axis=1), np.diff(total, axis=0), change[:, :-1] + change[:, 1:]
    sums: Array = np.stack([across[:-1] + across[1:], down[:, :-1] + down[:, 1:], over_time[:-1] + over_time[1:]])
    return sums / 4


@inline_kernel
def _compute_eigenvalues(a: float, b: float, c: float, d: float) -> tuple[float, float]:
    """Return the larger and the smaller eigenvalue of DᵀD, for D = [[a, b], [c, d]]."""
    half_trace, determinant = (a * a + b * b + c * c + d * d) / 2, (a * d - b * c) ** 2
    larger = half_trace + math.sqrt(max(half_trace * half_trace - determinant, 0.0))
    return larger, determinant / larger


@inline_kernel
def _solve_pair(
    a: float, b: float, first_change: float, c: float, d: float, second_change: float
) -> tuple[float, float]:
    """Return −D⁺·f_t (equation 5): the inverse at rank 2, and the minimum-norm solution at rank 1."""
    larger, smaller = _compute_eigenvalues(a, b, c, d)
    if smaller > 1e-12 * larger:
        determinant = a * d - b * c
        return (b * second_change - d * first_change) / determinant, (
            c * first_change - a * second_change
        ) / determinant
    return -(a * first_change + c * second_change) / larger, -(b * first_change + d * second_change) / larger


@kernel
def _estimate_pixels(
    gradients: Array, min_gradient: float, min_change: float, max_condition: float, flow: Array, kinds: Array
) -> None:
    height, width = gradients.shape[1:]
    for y in range(height):
        for x in range(width):
            a, b, change = (
                np.float64(gradients[0, y, x]),
                np.float64(gradients[1, y, x]),
                np.float64(gradients[2, y, x]),
            )
            if a * a + b * b < max(min_gradient**2, 1e-12) or abs(change) < min_change:
                continue
            best_condition, best_c, best_d, best_change = math.inf, 0.0, 0.0, 0.0
            for offset_y, offset_x in NEIGHBOR_OFFSETS:
                if y + offset_y >= height or not 0 <= x + offset_x < width:
                    continue
                c, d = (
                    np.float64(gradients[0, y + offset_y, x + offset_x]),
                    np.float64(gradients[1, y + offset_y, x + offset_x]),
                )
                larger, smaller = _compute_eigenvalues(a, b, c, d)
                condition = math.sqrt(larger / smaller)
                if condition < best_condition:  # Equation 4.
                    best_condition, best_c, best_d = condition, c, d
                    best_change = np.float64(gradients[2, y + offset_y, x + offset_x])
            flow[y, x, 0], flow[y, x, 1] = _solve_pair(a, b, change, best_c, best_d, best_change)
            kinds[y, x] = COMPLETE if best_condition <= max_condition else PARTIAL


def estimate_local_motion(
    previous_frame: Array, current_frame: Array, settings: PaperFlowSettings
) -> tuple[Array, Array]:
    """Return each pixel's estimate, and its kind: NO_ESTIMATE, PARTIAL or COMPLETE."""
    flow, kinds = np.zeros((*previous_frame.shape, 2), np.float32), np.zeros(previous_frame.shape, np.uint8)
    thresholds = settings.min_gradient, settings.min_temporal_difference, settings.max_condition_number
    min_gradient, min_change, max_condition = map(float, thresholds)
    _estimate_pixels(
        compute_gradients(previous_frame, current_frame), min_gradient, min_change, max_condition, flow, kinds
    )
    kinds[np.hypot(flow[..., 0], flow[..., 1]) > settings.max_speed] = NO_ESTIMATE
    return flow, kinds
