"""Layer 3: fusion of charge across bands into silhouettes."""

import cv2
import numpy as np

from stages.adaptive.classification import CELL_SIZE, label_by_appearance, measure_interiors, reject_unmoved
from stages.adaptive.contours import LOST_EDGES, NEW_EDGES, measure_contours
from stages.adaptive.diffusion import ANY_BAND, diffuse_charge
from stages.adaptive.shaping import shape_silhouettes
from stages.components import AREA, fill_runs, find_components
from stages.detector_settings import DetectorSettings
from stages.frame import BACKGROUND, FOREGROUND, GHOST, Array, Frame, FrameGeometry
from stages.records import Scene
from stages.silhouettes import SilhouetteStage

MIN_AREA_FRACTION = 0.0002
FUSION_ITERATIONS = 2
PEAK_RATIO = 1.64  # Of an object's highest charge to the threshold of its outline.
TEXTURE_RATIO = 0.228  # Of an object's mean charge from gradients, which light does not alter, to that threshold.
MAX_REQUIRED_PEAK = 240

# What leaves the first frames is still joined to its ghost, so the still parts of silhouettes are judged apart.
YOUNG_MODEL_S = 15.0
STILL_ITERATIONS, STILL_THRESHOLD = 3, 30  # On the smoothed motion plane; one noisy pixel stays below the threshold.
PART_EDGE_RATIO = 2.0  # Lost edges per new edge.
PART_MIN_LOST_EDGES = 0.8  # Per √area.


def _get_overlap(offset: int, size: int) -> slice:
    """Return the indexes that stay within `size` when `offset` is added to them."""
    return slice(max(-offset, 0), size - max(offset, 0))


class FusionStage(SilhouetteStage):
    def __init__(self, settings: DetectorSettings, geometry: FrameGeometry) -> None:
        super().__init__(settings, geometry, MIN_AREA_FRACTION * geometry.source_width * geometry.source_height)
        self._threshold = max(settings.layers.object_threshold, settings.layers.charge_threshold)
        self._min_peak = min(int(PEAK_RATIO * self._threshold), MAX_REQUIRED_PEAK)
        self._min_texture_change = int(TEXTURE_RATIO * self._threshold)
        self._fused, self._candidates, self._previous_mask = (np.zeros(geometry.shape, np.uint8) for _ in range(3))
        self._scratch = np.zeros((2, *geometry.shape), np.uint8)
        self._motion_times = np.full([-(-size // CELL_SIZE) for size in geometry.shape], -np.inf)
        self._timestamp: float | None = None
        self._model_age_s = 0.0

    def process_frame(self, frame: Frame) -> None:
        planes, fused, candidates = frame.planes, self._fused, self._candidates
        interval = 0.0 if self._timestamp is None else frame.timestamp - self._timestamp
        self._timestamp = frame.timestamp
        self._model_age_s = 0.0 if frame.get_records(Scene)["is_changed"][0] else self._model_age_s + interval
        if planes["charge"].max() < self._min_peak:  # No mean of these charges can be an object's peak.
            self._previous_mask.fill(0)
            self._clear_silhouettes(frame)
            return
        diffuse_charge(planes["charge"], planes["band"], ANY_BAND, FUSION_ITERATIONS, self._scratch[0], fused)
        shape_silhouettes(fused, planes["contrast"], self._threshold, self._scratch, self._run_buffer, candidates)
        shift_x, shift_y = planes["shift"].tolist()
        self._clear_unobserved(shift_x, shift_y)
        ghost_parts = self._remove_ghost_parts(planes) if self._model_age_s < YOUNG_MODEL_S else None
        runs, components = find_components(candidates, fused, self._run_buffer)
        sources = fused, planes["texture_change"], planes["motion"], self._previous_mask, planes["contrast"]
        interiors = measure_interiors(runs, len(components), sources)
        contours = self._measure_contours(runs, components, planes)
        labels = label_by_appearance(
            components, interiors, contours, self._min_area, self._min_peak, self._min_texture_change
        )
        reject_unmoved(components, interiors, frame.timestamp, interval, self._motion_times, labels)
        if self._max_area < np.inf:
            labels[components[:, AREA] > self._max_area] = BACKGROUND
        self._previous_mask.fill(0)
        fill_runs(runs, labels == FOREGROUND, 255, 0, 0, self._previous_mask)
        self._write_silhouettes(frame, runs, components, labels, planes["shift"])
        if ghost_parts is not None:
            fill_runs(*ghost_parts, GHOST, shift_x, shift_y, planes["feedback"])

    def _measure_contours(self, runs: Array, components: Array, planes: dict[str, Array]) -> Array:
        sources = planes["band"], planes["background"], planes["motion"]
        return measure_contours(runs, len(components), self._candidates, *sources)

    def _remove_ghost_parts(self, planes: dict[str, Array]) -> tuple[Array, Array]:
        """Clear the still parts of the candidates that are ghosts; return all parts' runs and which are ghosts."""
        scratch, still = self._scratch
        diffuse_charge(planes["motion"], planes["band"], ANY_BAND, STILL_ITERATIONS, scratch, still)
        cv2.threshold(still, STILL_THRESHOLD, 255, cv2.THRESH_BINARY_INV, dst=still)
        still &= self._candidates
        runs, parts = find_components(still, self._fused, self._run_buffer)
        contours, areas = self._measure_contours(runs, parts, planes), parts[:, AREA]
        min_lost_edges = np.maximum(PART_EDGE_RATIO * contours[:, NEW_EDGES], PART_MIN_LOST_EDGES * np.sqrt(areas))
        is_ghost = (contours[:, LOST_EDGES] > min_lost_edges) & (areas > 2 * self._min_area)
        fill_runs(runs, is_ghost, 0, 0, 0, self._candidates)
        return runs.copy(), is_ghost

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
