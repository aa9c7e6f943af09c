"""Layer 2: charge redistribution within each gray-level band (§3.3)."""

import numpy as np

from stages.detector_settings import DetectorSettings
from stages.frame import Frame, FrameGeometry, PlaneSpec, Stage
from stages.published.averaging import GroupAverager


class RedistributionStage(Stage):
    def __init__(self, settings: DetectorSettings, geometry: FrameGeometry) -> None:
        self._charge_threshold = settings.layers.charge_threshold
        self._averager = GroupAverager(geometry.shape, settings.layers.inner_iterations)

    @classmethod
    def get_output_planes(cls, geometry: FrameGeometry) -> dict[str, PlaneSpec]:
        return {"charge": PlaneSpec(geometry.shape, np.float32)}

    def process_frame(self, frame: Frame) -> None:
        means = self._averager.compute_means(frame.planes["permanence"], frame.planes["band"])
        np.maximum(means, self._charge_threshold, out=frame.planes["charge"])
