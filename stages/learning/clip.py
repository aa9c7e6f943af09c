"""The frames to learn from, and the regions in which they differ from their temporal median.

The regions depend on none of the learned parameters, so they tell real objects from noise that has the same count.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import cv2
import numpy as np

from stages.frame import Array, FrameGeometry

WARM_UP_S = 0.4
MEDIAN_FRAME_COUNT = 21
MIN_DIFFERENCE = 7  # In gray levels, after smoothing.
# A pixel's noise is this quantile of its deviations from the median, which objects leave intact unless they dominate.
NOISE_QUANTILE = 0.35
NOISE_FACTOR = 8  # Makes the threshold 3.6 standard deviations of Gaussian noise.
_NEIGHBORHOOD = np.ones((5, 5), np.uint8)


class Regions(NamedTuple):
    """Connected regions of one frame."""

    labels: Array  # uint16: each pixel's region index + 1, or 0.
    areas: Array  # int64, in analysis pixels.
    level: int  # 0 if `labels` has the analysis size, 1 if half of that.


class ClipFrame(NamedTuple):
    timestamp: float
    planes: dict[str, Array]  # The input planes.


def _smooth_frame(frame: ClipFrame) -> Array:
    """Return smoothed Y, U and V at the size of the chroma planes."""
    channels = [cv2.pyrDown(frame.planes["luma"]), frame.planes["chroma_u"], frame.planes["chroma_v"]]
    return cv2.blur(cv2.merge(channels), (3, 3))


def _measure_deviation(image: Array, median: Array) -> Array:
    """Return the absolute difference from `median`, after matching the exposure."""
    gain = np.median((median[::8, ::8, 0] + 1.0) / (image[::8, ::8, 0] + 1.0))
    return cv2.absdiff(cv2.multiply(image, np.array([gain, 1, 1, 1])), median)


def find_changed_regions(frames: list[ClipFrame]) -> list[Regions]:
    samples = [_smooth_frame(frame) for frame in frames[:: -(-len(frames) // MEDIAN_FRAME_COUNT)]]
    median = np.sort(samples, axis=0, kind="stable")[len(samples) // 2].copy()
    deviations = np.sort([_measure_deviation(sample, median) for sample in samples], axis=0, kind="stable")
    noise = cv2.blur(deviations[int(NOISE_QUANTILE * len(samples))].astype(np.float32), (3, 3))
    thresholds = cv2.convertScaleAbs(np.maximum(NOISE_FACTOR * noise, MIN_DIFFERENCE))
    regions = []
    for frame in frames:
        excess = cv2.subtract(_measure_deviation(_smooth_frame(frame), median), thresholds)
        excess = cv2.transform(excess, np.ones((1, 3)))
        # Smoothing widens a region; its true contour is where the excess falls to a part of the nearby maximum.
        is_changed: Array = (excess > cv2.dilate(excess, _NEIGHBORHOOD) // 3).view(np.uint8)
        is_changed = cv2.morphologyEx(is_changed, cv2.MORPH_CLOSE, _NEIGHBORHOOD)
        labels = cv2.connectedComponents(is_changed)[1].astype(np.uint16)
        regions.append(Regions(labels, 4 * np.bincount(labels[labels > 0])[1:], 1))
    return regions


@dataclass(frozen=True)
class Clip:
    geometry: FrameGeometry
    frames: list[ClipFrame]
    regions: list[Regions]

    @property
    def warm_up_frame_count(self) -> int:
        """The first frames, in which no setting finds every object, are not scored; at most a quarter of the clip."""
        end = self.frames[0].timestamp + WARM_UP_S
        return sum(frame.timestamp < end for frame in self.frames[: max(len(self.frames) // 4, 1)])

    def select_excerpt(self, frame_count: int, min_area: int) -> Self:
        """Return the `frame_count` consecutive frames whose number of regions is nearest to the clip's mean."""
        if len(self.frames) <= frame_count:
            return self
        counts = [np.count_nonzero(regions.areas * self.geometry.scale**2 >= min_area) for regions in self.regions]
        deviations = np.abs(np.subtract(counts, np.mean(counts)))
        start = int(np.convolve(deviations, np.ones(frame_count), "valid").argmin())
        excerpt = slice(start, start + frame_count)
        return replace(self, frames=self.frames[excerpt], regions=self.regions[excerpt])
