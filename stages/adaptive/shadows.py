"""Learns how dark the scene's cast shadows are.

A shadow keeps the background's texture and an object hides it. One pixel cannot show the difference, but the
regression of the frame's gradients on the background's, over all pixels that darkened by the same ratio, does.
"""

import numpy as np

from stages.frame import Array
from stages.jit import kernel

BIN_COUNT = 16  # Of the ratio of frame to background.
DEEP_BIN_COUNT = 10  # Lighter shadows are attenuated in every scene.
SAMPLE_COUNT, COVARIANCE, MODEL_VARIANCE, FRAME_VARIANCE = range(4)
SAMPLE_STEP = 5  # Pixels.
HISTORY_S = 30.0
MAX_GRADIENT = 0.1  # Stronger gradients are outlines.
SNAPSHOT_PERIOD_S = 0.4
MAX_SNAPSHOT_DIFFERENCE = 0.15
MIN_SLOPE = 0.26
MIN_SIGNIFICANCE = 6.0  # Standard errors.
MIN_SHARE = 0.07  # Of the samples in the deep bins.


@kernel
def accumulate_texture(bands: Array, background: Array, snapshot: Array, phase: int, decay: float, sums: Array) -> None:
    """Decay `sums`, and add the darkened pixels of a grid whose origin cycles with `phase`.

    Only pixels that matched the background in the recent `snapshot` count: clouds and fading glare darken slowly.
    """
    height, width = bands.shape
    for bin_index in range(DEEP_BIN_COUNT):
        for column in range(4):
            sums[bin_index, column] *= decay
    for y in range(2 + phase % SAMPLE_STEP, height - 2, SAMPLE_STEP):
        values, medians = bands[y], background[y]
        for x in range(2 + phase // SAMPLE_STEP % SAMPLE_STEP, width - 2, SAMPLE_STEP):
            if values[np.uint64(x)] * BIN_COUNT >= medians[np.uint64(x)] * DEEP_BIN_COUNT:
                continue
            if abs(snapshot[y, x] / medians[x] - 1) > MAX_SNAPSHOT_DIFFERENCE:
                continue
            bin_sums = sums[int(values[x] * BIN_COUNT / medians[x])]
            for dx, dy in ((2, 0), (0, 2)):
                first, second = float(bands[y - dy, x - dx]), float(bands[y + dy, x + dx])
                in_frame = (second - first) / (second + first + 4)
                first, second = float(background[y - dy, x - dx]), float(background[y + dy, x + dx])
                in_model = (second - first) / (second + first + 4)
                if max(abs(in_frame), abs(in_model)) < MAX_GRADIENT:
                    bin_sums[SAMPLE_COUNT] += 1
                    bin_sums[COVARIANCE] += in_frame * in_model
                    bin_sums[MODEL_VARIANCE] += in_model * in_model
                    bin_sums[FRAME_VARIANCE] += in_frame * in_frame


@kernel
def find_darkest_shadow(sums: Array) -> float:
    """Return the lowest ratio at which two adjacent bins keep the background's texture, or 1 if there is none."""
    total = 0.0
    for bin_index in range(DEEP_BIN_COUNT):
        total += sums[bin_index, SAMPLE_COUNT]
    has_texture = False
    for bin_index in range(DEEP_BIN_COUNT):
        count, covariance, model_variance, frame_variance = sums[bin_index]
        is_significant = covariance**2 * count > MIN_SIGNIFICANCE**2 * model_variance * frame_variance
        had_texture = has_texture
        has_texture = is_significant and covariance > MIN_SLOPE * model_variance and count > MIN_SHARE * total
        if had_texture and has_texture:
            return (bin_index - 1) / BIN_COUNT
    return 1.0


class ShadowModel:
    def __init__(self, shape: tuple[int, int]) -> None:
        self._snapshot, self._snapshot_age_s = np.zeros(shape, np.uint8), 0.0
        self.sums = np.zeros((DEEP_BIN_COUNT, 4))
        self._frame_count = 0

    def estimate_darkest_ratio(self, bands: Array, background: Array, interval: float) -> float:
        """Add a frame; return the ratio of the scene's deep shadows to their background, or 1 if it has none."""
        self._frame_count += 1
        accumulate_texture(
            bands, background, self._snapshot, self._frame_count, max(0.0, 1 - interval / HISTORY_S), self.sums
        )
        self._snapshot_age_s += interval
        if self._snapshot_age_s > SNAPSHOT_PERIOD_S:
            self._snapshot_age_s = 0.0
            np.copyto(self._snapshot, bands)
        return find_darkest_shadow(self.sums)
