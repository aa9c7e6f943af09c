"""Layer 3: fusion of the bands' object parts into silhouettes (§3.4)."""

import numpy as np

from stages.components import AREA, find_components
from stages.detector_settings import DetectorSettings
from stages.frame import FOREGROUND, Frame, FrameGeometry
from stages.published.averaging import GroupAverager
from stages.silhouettes import SilhouetteStage


class FusionStage(SilhouetteStage):
    def __init__(self, settings: DetectorSettings, geometry: FrameGeometry) -> None:
        super().__init__(settings, geometry)
        self._layers = settings.layers
        self._averager = GroupAverager(geometry.shape, self._layers.inner_iterations)

    def process_frame(self, frame: Frame) -> None:
        charge = frame.planes["charge"]
        is_member = charge > self._layers.charge_threshold
        fused = np.ascontiguousarray(self._averager.compute_means(charge, is_member))
        candidates = (is_member & (fused > self._layers.object_threshold)).view(np.uint8) * np.uint8(255)
        if self._included is not None:
            candidates &= self._included
        runs, components = find_components(candidates, fused, self._run_buffer)
        is_object = (components[:, AREA] >= self._min_area) & (components[:, AREA] <= self._max_area)
        self._write_silhouettes(frame, runs, components, is_object * np.uint8(FOREGROUND), np.zeros(2, np.int64))
