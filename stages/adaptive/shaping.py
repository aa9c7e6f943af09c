"""Layer 3's morphology: from fused charge to whole silhouettes with tight outlines."""

import cv2
import numpy as np

from stages.adaptive.diffusion import ANY_BAND, diffuse_charge
from stages.adaptive.stimulus import LUMA_CONTRAST
from stages.components import COMPONENT, END, ROW, START, fill_runs, find_runs, label_runs
from stages.frame import Array
from stages.jit import kernel

BRIDGING_KERNEL = np.ones((15, 11), np.uint8)
WEAK_CHARGE = 20
CLOSING_KERNEL = np.ones((3, 3), np.uint8)
RIM_KERNEL = np.ones((7, 7), np.uint8)
SMOOTHING_ITERATIONS, SMOOTHING_THRESHOLD = 2, 105


@kernel
def bridge_gaps(charge: Array, contrast: Array, wide_gaps: Array, gaps: Array) -> None:
    """Remove from `gaps` the weakly charged pixels outside `wide_gaps`, which lie between parts of an object."""
    charges, contrasts, wide, result = charge.ravel(), contrast.ravel(), wide_gaps.ravel(), gaps.ravel()
    for index in range(result.size):
        is_background = (charges[index] <= WEAK_CHARGE) | (contrasts[index] < LUMA_CONTRAST)
        result[index] = np.uint8(result[index] & (wide[index] | np.uint8(255 * is_background)))


@kernel
def fill_holes(gaps: Array, run_buffer: Array) -> None:
    """Invert the 0/255 plane `gaps`, and fill its regions that do not reach the border."""
    height, width = gaps.shape
    runs = run_buffer[: find_runs(gaps, run_buffer)]
    is_open = np.zeros(label_runs(runs), np.bool_)
    for index in range(len(runs)):
        row, start, end = runs[index, ROW], runs[index, START], runs[index, END]
        if row == 0 or row == height - 1 or start == 0 or end == width:
            is_open[runs[index, COMPONENT]] = True
    gaps.fill(255)
    zero = int(np.int64(0))  # A literal would compile a second signature.
    fill_runs(runs, is_open, zero, zero, zero, gaps)


@kernel
def trim_rim(contrast: Array, interior: Array, mask: Array) -> None:
    """Remove from `mask` the pixels outside `interior` that look like the background.

    Gradients and lateral interaction both spread charge a few pixels past an object's outline.
    """
    contrasts, inside, result = contrast.ravel(), interior.ravel(), mask.ravel()
    for index in range(result.size):
        result[index] = np.uint8(result[index] & (inside[index] | np.uint8(255 * (contrasts[index] >= LUMA_CONTRAST))))


def shape_silhouettes(
    charge: Array, contrast: Array, threshold: int, scratch: Array, run_buffer: Array, mask: Array
) -> None:
    """Write the `mask` of the regions whose `charge` is above `threshold`. `scratch` holds two planes."""
    gaps = mask  # Up to `fill_holes`, the mask holds its own complement, on which an opening closes the silhouettes.
    cv2.threshold(charge, threshold, 255, cv2.THRESH_BINARY_INV, dst=gaps)
    cv2.morphologyEx(gaps, cv2.MORPH_OPEN, BRIDGING_KERNEL, dst=scratch[0])
    bridge_gaps(charge, contrast, scratch[0], gaps)
    cv2.morphologyEx(gaps, cv2.MORPH_OPEN, CLOSING_KERNEL, dst=gaps)
    fill_holes(gaps, run_buffer)
    trim_rim(contrast, cv2.erode(mask, RIM_KERNEL, dst=scratch[0]), mask)
    diffuse_charge(mask, mask, ANY_BAND, SMOOTHING_ITERATIONS, scratch[0], scratch[1])
    cv2.threshold(scratch[1], SMOOTHING_THRESHOLD, 255, cv2.THRESH_BINARY, dst=mask)
