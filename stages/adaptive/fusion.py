"""Layer 3: fusion of charge across bands into silhouettes."""

import cv2
import numpy as np

from stages.adaptive.classification import CELL_SIZE, classify_components, gather_evidence
from stages.adaptive.diffusion import diffuse_charge
from stages.adaptive.tuning import pack_tuning
from stages.components import COMPONENT, END, ROW, START, find_components, find_runs, label_runs
from stages.detector_settings import DetectorSettings
from stages.frame import FOREGROUND, Array, Frame, FrameGeometry
from stages.jit import kernel

from stages.silhouettes import SilhouetteStage

MIN_AREA_FRACTION = 0.0002


@kernel
def bridge_gaps(charge: Array, contrast: Array, weak_threshold: int, wide_gaps: Array, gaps: Array) -> None:
    """Remove from `gaps` the weakly charged pixels outside `wide_gaps`, which lie between parts of an object."""
    charges, contrasts, wide, result, threshold = (
        charge.ravel(),
        contrast.ravel(),
        wide_gaps.ravel(),
        gaps.ravel(),
        np.uint8(weak_threshold),
    )
    for index in range(result.size):
        is_background = (charges[index] <= threshold) | (contrasts[index] == 0)
        result[index] = np.uint8(result[index] & (wide[index] | np.uint8(255 * is_background)))


@kernel
def trim_rim(contrast: Array, interior: Array, mask: Array) -> None:
    """Remove from `mask` the pixels outside `interior` that look like the background.

    Gradients and lateral interaction both spread charge a few pixels past an object's outline.
    """
    contrasts, inside, result = contrast.ravel(), interior.ravel(), mask.ravel()
    for index in range(result.size):
        result[index] = np.uint8(result[index] & (inside[index] | np.uint8(255 * (contrasts[index] != 0))))


@kernel
def fill_holes(gaps: Array, run_buffer: Array) -> None:
    """Invert the 0/255 plane `gaps`, and fill its regions that do not reach the border."""
    height, width = gaps.shape
    runs = run_buffer[: find_runs(gaps, run_buffer)]
    is_open = np.zeros(label_runs(runs), np.bool_)
    for index in range(len(runs)):
        if (
            runs[index, ROW] == 0
            or runs[index, ROW] == height - 1
            or runs[index, START] == 0
            or runs[index, END] == width
        ):
            is_open[runs[index, COMPONENT]] = True
    gaps.fill(255)
    for index in range(len(runs)):
        if is_open[runs[index, COMPONENT]]:
            gaps[runs[index, ROW], runs[index, START] : runs[index, END]].fill(0)


@kernel
def paint_objects(runs: Array, labels: Array, mask: Array) -> None:
    mask.fill(0)
    for index in range(len(runs)):
        if labels[runs[index, COMPONENT]] == FOREGROUND:
            mask[runs[index, ROW], runs[index, START] : runs[index, END]].fill(255)


def _get_overlap(offset: int, size: int) -> slice:
    """Return the indexes that stay within `size` when `offset` is added to them."""
    return slice(max(-offset, 0), size - max(offset, 0))


class FusionStage(SilhouetteStage):
    def __init__(self, settings: DetectorSettings, geometry: FrameGeometry) -> None:
        super().__init__(settings, geometry, MIN_AREA_FRACTION * geometry.source_width * geometry.source_height)
        height, width = geometry.shape
        self._threshold = max(settings.layers.object_threshold, settings.layers.charge_threshold)
        self._tuning = pack_tuning()
        self._area_limits = np.array((self._min_area, self._max_area, height * width))
        self._scratch, self._fused, self._candidates, self._previous_mask = (
            np.zeros(geometry.shape, np.uint8) for _ in range(4)
        )
        self._closing_kernel = np.ones((int(self._tuning["closing_size"].item()) | 1,) * 2, np.uint8)
        self._bridging_kernel = np.ones(
            (int(self._tuning["bridging_height"].item()) | 1, int(self._tuning["bridging_width"].item()) | 1), np.uint8
        )
        self._smoothed = np.zeros(geometry.shape, np.uint8)
        self._rim_kernel = np.ones((int(self._tuning["rim_size"].item()) | 1,) * 2, np.uint8)
        self._motion_times = np.full((height // CELL_SIZE + 1, width // CELL_SIZE + 1), -np.inf)
        self._timestamp: float | None = None

    def process_frame(self, frame: Frame) -> None:
        planes, fused, candidates = frame.planes, self._fused, self._candidates
        interval = 0.0 if self._timestamp is None else frame.timestamp - self._timestamp
        self._timestamp = frame.timestamp
        diffuse_charge(
            planes["charge"], planes["band"], 255, int(self._tuning["fusion_iterations"].item()), self._scratch, fused
        )
        cv2.threshold(fused, self._threshold, 255, cv2.THRESH_BINARY_INV, dst=candidates)
        cv2.morphologyEx(candidates, cv2.MORPH_OPEN, self._bridging_kernel, dst=self._scratch)
        bridge_gaps(fused, planes["contrast"], int(self._tuning["weak_threshold"].item()), self._scratch, candidates)
        cv2.morphologyEx(candidates, cv2.MORPH_OPEN, self._closing_kernel, dst=candidates)
        fill_holes(candidates, self._run_buffer)
        cv2.erode(candidates, self._rim_kernel, dst=self._scratch)
        trim_rim(planes["contrast"], self._scratch, candidates)
        diffuse_charge(
            candidates, planes["band"], 255, int(self._tuning["rim_iterations"].item()), self._scratch, self._smoothed
        )
        cv2.threshold(self._smoothed, self._tuning["rim_threshold"].item(), 255, cv2.THRESH_BINARY, dst=candidates)
        self._clear_unobserved(*planes["shift"].tolist())
        runs, components = find_components(candidates, fused, self._run_buffer)
        sources = (
            candidates,
            fused,
            planes["texture_change"],
            planes["motion"],
            self._previous_mask,
            planes["band"],
            planes["background"],
            planes["contrast"],
        )
        evidence = gather_evidence(runs, len(components), int(self._tuning["edge_contrast"].item()), sources)
        labels = classify_components(
            components, evidence, self._area_limits, frame.timestamp, interval, self._tuning, self._motion_times
        )
        paint_objects(runs, labels, self._previous_mask)
        self._write_silhouettes(frame, runs, components, labels, planes["shift"])

    def _clear_unobserved(self, x: int, y: int) -> None:
        """Clear the candidates that the shift (x, y) puts outside the frame or inside an exclusion."""
        candidates = self._candidates
        height, width = candidates.shape
        rows, columns = _get_overlap(y, height), _get_overlap(x, width)
        if x or y:
            candidates[: rows.start] = candidates[rows.stop :] = 0
            candidates[:, : columns.start] = candidates[:, columns.stop :] = 0
        if self._included is not None:
            candidates[rows, columns] &= self._included[_get_overlap(-y, height), _get_overlap(-x, width)]
