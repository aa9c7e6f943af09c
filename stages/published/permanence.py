"""Layer 1: lateral interaction in accumulative computation (§3.2)."""

import numpy as np

from stages.detector_settings import DetectorSettings
from stages.frame import Array, Frame, FrameGeometry, PlaneSpec, Stage
from stages.jit import kernel
from stages.recharge import SATURATED, allocate_activity, recharge_laterally
from stages.saturation import copy_with_floor


@kernel
def accumulate_charge(bands: Array, previous_bands: Array, discharge_step: int, memory: Array) -> None:
    """Saturate the pixels whose band changed and discharge the others (Δt); then remember `bands`."""
    current, previous, values, step = bands.ravel(), previous_bands.ravel(), memory.ravel(), np.uint8(discharge_step)
    for index in range(values.size):
        discharged = np.uint8(max(values[index], step) - step)
        values[index] = discharged if current[index] == previous[index] else np.uint8(SATURATED)
        previous[index] = current[index]


class PermanenceStage(Stage):
    def __init__(self, settings: DetectorSettings, geometry: FrameGeometry) -> None:
        self._layers = settings.layers
        self._memory = np.zeros(geometry.shape, np.uint8)
        self._previous_bands: Array | None = None
        self._activity = allocate_activity(geometry.shape)

    @classmethod
    def get_output_planes(cls, geometry: FrameGeometry) -> dict[str, PlaneSpec]:
        return {"permanence": PlaneSpec(geometry.shape, np.uint8)}

    def process_frame(self, frame: Frame) -> None:
        layers, bands = self._layers, frame.planes["band"]
        if self._previous_bands is None:
            self._previous_bands = bands.copy()
        accumulate_charge(bands, self._previous_bands, layers.discharge_step, self._memory)
        recharge_laterally(self._memory, bands, 0, layers.recharge_step, layers.inner_iterations, self._activity)
        copy_with_floor(self._memory, layers.permanence_threshold, frame.planes["permanence"])
