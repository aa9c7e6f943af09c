"""Layer 0: bands of luma, chroma and gradients, corrected for exposure and camera shift.

Layers 1 to 3 work in the coordinates of the background model. The plane `shift` holds the displacement (x, y) from
those to the frame's, and `exposure_change` the fraction by which the gain differs from its recent mean.
"""

import numpy as np

from stages.adaptive.alignment import align_frame, allocate_alignment_state
from stages.detector_settings import DetectorSettings
from stages.frame import Array, Frame, FrameGeometry, PlaneSpec, Stage
from stages.jit import fast_kernel, kernel
from stages.records import Scene, pack_records

CHROMA_U, CHROMA_V, GRADIENT_X, GRADIENT_Y = range(4)
FEATURE_COUNT = 4
GRADIENT_SCALE = 128.0
GRADIENT_BIAS = 100.0  # Added to the brightness, so that noise in dark regions is not amplified.
GAIN_HISTORY_S = 4.0  # About the lag of the background model.


@kernel
def warp_plane(source: Array, x: int, y: int, gain: float, destination: Array) -> None:
    """Write `gain` times `source` read at an offset of (x, y), repeating its edge pixels."""
    height, width = source.shape
    first, last, factor = max(0, -x), min(width, width - x), np.uint16(gain * 256 + 0.5)
    for row in range(height):
        line, result = source[min(max(row + y, 0), height - 1), first + x :], destination[row, first:last]
        for column in range(result.size):
            value = np.uint16(np.uint32(np.uint16(line[column] << 8 | 128)) * np.uint32(factor) >> np.uint32(16))
            result[column] = np.uint8(min(value, np.uint16(255)))
        destination[row, :first].fill(result[0])
        destination[row, last:].fill(result[-1])


@fast_kernel
def compute_gradients(bands: Array, half: Array, features: Array) -> None:
    """Write the half-size gradients divided by brightness, which a change of illumination leaves as they are.

    `half` is scratch space for the half-size image with a border of one pixel.
    """
    height, width = bands.shape
    half_height, half_width = features.shape[1:]
    sums = np.empty(2 * half_width, np.uint16)
    pairs = sums.view(np.uint32)
    for row in range(half_height):
        upper, lower, result = bands[2 * row], bands[min(2 * row + 1, height - 1)], half[row + 1, 1:]
        for column in range(width):
            sums[column] = np.uint16(upper[column] + lower[column])
        sums[-1] = sums[width - 1]
        for column in range(half_width):
            result[column] = np.uint16(np.uint32(pairs[column] + (pairs[column] >> np.uint32(16))))
        half[row + 1, 0], half[row + 1, -1] = result[0], result[half_width - 1]
    factor, offset = np.float32(GRADIENT_SCALE), np.float32(4 * GRADIENT_BIAS)
    for row in range(half_height):
        north, south = half[max(row, 1), 1:], half[min(row + 2, half_height), 1:]
        for feature in (GRADIENT_X, GRADIENT_Y):
            behind, ahead = (half[row + 1], half[row + 1, 2:]) if feature == GRADIENT_X else (north, south)
            result = features[feature, row]
            for column in range(half_width):
                first, second = np.float32(behind[column]), np.float32(ahead[column])
                value = factor * (second - first) / (first + second + offset) + np.float32(128.5)
                result[column] = np.uint8(np.int32(min(max(value, np.float32(0)), np.float32(255))))


class BandingStage(Stage):
    def __init__(self, settings: DetectorSettings, geometry: FrameGeometry) -> None:
        self._scale = geometry.scale
        self._alignment = allocate_alignment_state(geometry.shape)
        self._half = np.zeros([size + 2 for size in geometry.chroma_shape], np.uint16)
        self._frame_count = np.zeros(1, np.int64)  # Since the last scene change.
        self._timestamp: float | None = None
        self._mean_gain = np.ones(1)

    @classmethod
    def get_output_planes(cls, geometry: FrameGeometry) -> dict[str, PlaneSpec]:
        return {
            "band": PlaneSpec(geometry.shape, np.uint8),
            "feature_bands": PlaneSpec((FEATURE_COUNT, *geometry.chroma_shape), np.uint8),
            "shift": PlaneSpec((2,), np.int64),
            "exposure_change": PlaneSpec((1,), np.float64),
        }

    def get_checkpoint_arrays(self) -> dict[str, Array]:
        return {**self._alignment, "frame_count": self._frame_count, "mean_gain": self._mean_gain}

    def process_frame(self, frame: Frame) -> None:
        planes, features = frame.planes, frame.planes["feature_bands"]
        interval = 0.0 if self._timestamp is None else frame.timestamp - self._timestamp
        self._timestamp = frame.timestamp
        frame_count, state = self._frame_count.item(), tuple(self._alignment.values())
        gain, is_changed = align_frame(
            planes["luma"], planes["chroma_u"], planes["chroma_v"], interval, frame_count, state
        )
        self._frame_count[0] = 1 if is_changed else frame_count + 1
        planes["shift"][:] = x, y = self._alignment["shift"].tolist()
        mean_gain = gain if is_changed else self._mean_gain.item()
        self._mean_gain[0] = mean_gain + (gain - mean_gain) * min(1.0, interval / GAIN_HISTORY_S)
        planes["exposure_change"][0] = abs(gain / mean_gain - 1)
        warp_plane(planes["luma"], x, y, gain, planes["band"])
        warp_plane(planes["chroma_u"], x // 2, y // 2, 1.0, features[CHROMA_U])
        warp_plane(planes["chroma_v"], x // 2, y // 2, 1.0, features[CHROMA_V])
        compute_gradients(planes["band"], self._half, features)
        frame.set_records(Scene, pack_records(Scene, [Scene(x * self._scale, y * self._scale, is_changed)]))
