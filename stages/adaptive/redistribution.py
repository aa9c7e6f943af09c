"""Layer 2: charge redistribution among neighbors of a similar band."""

import numpy as np

from stages.adaptive.diffusion import diffuse_charge
from stages.detector_settings import DetectorSettings
from stages.frame import Frame, FrameGeometry, PlaneSpec, Stage
from stages.saturation import copy_with_floor


class RedistributionStage(Stage):
    def __init__(self, settings: DetectorSettings, geometry: FrameGeometry) -> None:
        self._layers = settings.layers
        self._scratch = np.zeros(geometry.shape, np.uint8)

    @classmethod
    def get_output_planes(cls, geometry: FrameGeometry) -> dict[str, PlaneSpec]:
        return {"charge": PlaneSpec(geometry.shape, np.uint8)}

    def process_frame(self, frame: Frame) -> None:
        layers, planes = self._layers, frame.planes
        if planes["permanence"].max() <= layers.object_threshold:  # No mean of these charges can be a silhouette.
            copy_with_floor(planes["permanence"], layers.charge_threshold, planes["charge"])
            return
        diffuse_charge(
            planes["permanence"],
            planes["band"],
            layers.band_tolerance,
            max(1, layers.inner_iterations),
            self._scratch,
            planes["charge"],
        )
        if layers.charge_threshold:
            copy_with_floor(planes["charge"], layers.charge_threshold, planes["charge"])
