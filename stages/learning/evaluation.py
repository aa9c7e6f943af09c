"""Runs the detector over a clip with one set of parameters, and scores its silhouettes."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy import uint64

from stages.chain import Chain, ChainSettings
from stages.detector_settings import DetectorSettings
from stages.frame import Array
from stages.jit import kernel
from stages.learning.clip import Clip, Regions
from stages.records import DetectedObject, RecordArray
from stages.tracking.settings import TrackingSettings

FULL_CONTINUITY_OVERLAP = 0.2  # A silhouette that overlaps one of the previous frame this much is not transient.
MIN_QUALITY = 0.1
ERROR_TOLERANCE = 0.25  # In objects per frame.
RELATIVE_ERROR_TOLERANCE = 0.2


class Evaluation(NamedTuple):
    settings: DetectorSettings
    object_count: float  # The paper's S_m.
    mean_count: float  # The mean of its S_d(t).
    # From 0 to 1: the silhouettes' mean intersection over union with the changed regions; transient ones count as 0.
    quality: float

    @property
    def error(self) -> float:
        """The paper's error function E."""
        return abs(self.object_count - self.mean_count)

    @property
    def tolerance(self) -> float:
        return max(ERROR_TOLERANCE, RELATIVE_ERROR_TOLERANCE * self.object_count)

    @property
    def is_acceptable(self) -> bool:
        return self.error <= self.tolerance and self.quality >= MIN_QUALITY

    @property
    def is_exact(self) -> bool:
        """Whether the error is too small to be worth reducing."""
        return self.error < self.tolerance / 4

    @property
    def score(self) -> float:
        """What the search maximizes. Among candidates without quality, the error alone decides."""
        return (self.quality + 1e-3) * (1 - self.error / max(self.object_count, self.mean_count)) ** 2


@kernel
def measure_overlaps(objects: RecordArray, scale: int, labels: Array, others: Array, areas: Array, level: int) -> Array:
    """Return each object's largest intersection over union with one of the `Regions(others, areas, level)`."""
    overlaps = np.zeros(len(objects))
    counts, owners = np.zeros(len(areas) + 1, np.int64), np.zeros(len(areas) + 1, np.int64)
    for index in range(len(objects)):
        box, best_count, best_label = objects[index], 0, 0
        for y in range(box.y // scale, -(-(box.y + box.height) // scale)):
            for x in range(box.x // scale, -(-(box.x + box.width) // scale)):
                label = others[uint64(y >> level), uint64(x >> level)]
                if label and labels[uint64(y), uint64(x)] == index + 1:
                    counts[label] = counts[label] + 1 if owners[label] == index else 1
                    owners[label] = index
                    if counts[label] > best_count:
                        best_count, best_label = counts[label], label
        if best_count:
            overlaps[index] = best_count / (box.area // scale**2 + areas[best_label - 1] - best_count)
    return overlaps


def evaluate_frames(clip: Clip, settings: DetectorSettings, object_count: float) -> Iterator[Evaluation]:
    """Yield, after each scored frame, the evaluation of the scored frames so far."""
    chain = Chain(ChainSettings(detector=settings, tracking=TrackingSettings(enabled=False)), clip.geometry)
    scale = clip.geometry.scale
    previous = Regions(np.zeros(clip.geometry.shape, np.uint16), np.empty(0, np.int64), 0)
    total_count, total_quality, warm_up_count = 0, 0.0, clip.warm_up_frame_count
    for (timestamp, input_planes), regions in zip(clip.frames, clip.regions, strict=True):
        chain.get_next_planes().update(input_planes)  # No stage writes to them, so they need no copy.
        frame = chain.process_planes(timestamp)
        objects, labels = frame.get_records(DetectedObject), frame.planes["object_labels"]
        if (scored_count := frame.index + 1 - warm_up_count) > 0:
            continuities = np.minimum(measure_overlaps(objects, scale, labels, *previous) / FULL_CONTINUITY_OVERLAP, 1)
            total_quality += float(measure_overlaps(objects, scale, labels, *regions) @ continuities)
            total_count += len(objects)
            yield Evaluation(settings, object_count, total_count / scored_count, total_quality / max(total_count, 1))
        previous = Regions(labels.copy(), objects["area"] // scale**2, 0)
