"""Layer 1: charge by the distance from the background model, then discharge and lateral recharge as published."""

from collections import deque

import numpy as np

from stages.adaptive.background import MEDIAN, BackgroundModel
from stages.adaptive.shadows import ShadowModel
from stages.adaptive.stimulus import compute_stimulus
from stages.adaptive.tuning import pack_tuning
from stages.detector_settings import DetectorSettings
from stages.frame import Array, Frame, FrameGeometry, PlaneSpec, Stage
from stages.jit import kernel
from stages.recharge import allocate_activity, recharge_laterally
from stages.records import Scene
from stages.saturation import compute_distance, copy_with_floor, subtract_saturating

MOTION_THRESHOLD = 10
MIN_PASS_COUNT = 6  # With fewer samples the model cannot tell foliage from objects.


@kernel
def accumulate_charge(
    bands: Array,
    stimulus: Array,
    discharge_step: int,
    held_bands: Array,
    motion: Array,
    memory: Array,
) -> None:
    """Charge to the stimulus, or keep the discharged memory while the band is unchanged (Δt).

    A band changes when it is more than MOTION_THRESHOLD from its value at the last change, so slow motion adds up.
    """
    values, held, moved = bands.ravel(), held_bands.ravel(), motion.ravel()
    threshold, step = np.uint8(MOTION_THRESHOLD), np.uint8(discharge_step)
    for index in range(values.size):
        mask = np.uint8(255 * (compute_distance(values[index], held[index]) > threshold))
        held[index] = np.uint8(values[index] & mask | held[index] & ~mask)
        moved[index] = mask
    stimuli, charges = stimulus.ravel(), memory.ravel()
    for index in range(values.size):
        residual = np.uint8(subtract_saturating(charges[index], step) & ~moved[index])
        charges[index] = max(stimuli[index], residual)


class PermanenceStage(Stage):
    delayed_plane_names = ("band", "feature_bands", "motion", "feedback", "shift")
    uses_feedback = True

    def __init__(self, settings: DetectorSettings, geometry: FrameGeometry) -> None:
        self._layers = settings.layers
        self._tuning = pack_tuning()
        self._background = BackgroundModel(geometry, settings.history_s)
        self._memory, self._held_bands = np.zeros(geometry.shape, np.uint8), np.zeros(geometry.shape, np.uint8)
        self._shadows = ShadowModel()
        self._activity = allocate_activity(geometry.shape)
        # The times of the frames since the last reset whose feedback is still to come.
        self._timestamps: deque[float] = deque(maxlen=settings.feedback_delay + 1)

    @classmethod
    def get_output_planes(cls, geometry: FrameGeometry) -> dict[str, PlaneSpec]:
        planes = dict.fromkeys(
            ("permanence", "stimulus", "contrast", "background", "motion"), PlaneSpec(geometry.shape, np.uint8)
        )
        return planes | {"texture_change": PlaneSpec(geometry.chroma_shape, np.uint8)}

    def get_checkpoint_arrays(self) -> dict[str, Array]:
        return {**self._background.arrays, "progress": self._background.progress, "shadows": self._shadows.sums}

    def process_frame(self, frame: Frame) -> None:
        interval = frame.timestamp - self._timestamps[-1] if self._timestamps else 0.0
        self._update_background(frame)
        planes, layers, arrays = frame.planes, self._layers, self._background.arrays
        bands, stimulus, memory = planes["band"], planes["stimulus"], self._memory
        np.copyto(planes["background"], arrays["model"][MEDIAN])
        shadow_ratio = self._shadows.estimate_darkest_ratio(bands, planes["background"], interval)
        inputs = bands, planes["feature_bands"], arrays["model"], arrays["feature_model"]
        compute_stimulus(
            inputs,
            planes["gain_change"].item(),
            shadow_ratio,
            self._tuning,
            stimulus,
            planes["contrast"],
            planes["texture_change"],
        )
        if self._background.progress[0] < MIN_PASS_COUNT:
            stimulus.fill(0)
        accumulate_charge(bands, stimulus, layers.discharge_step, self._held_bands, planes["motion"], memory)
        recharge_laterally(
            memory, bands, 255 // layers.band_count, layers.recharge_step, layers.inner_iterations, self._activity
        )
        copy_with_floor(memory, layers.permanence_threshold, planes["permanence"])

    def _update_background(self, frame: Frame) -> None:
        if frame.get_records(Scene)["is_changed"][0] or not self._background.progress[0]:
            self._background.reset(frame.planes["band"], frame.planes["feature_bands"])
            self._memory.fill(0)
            self._shadows.sums.fill(0)
            self._timestamps.clear()
        timestamps = self._timestamps
        timestamps.append(frame.timestamp)
        if self._background.progress[0] < MIN_PASS_COUNT + 2:
            if len(timestamps) > 1:
                blank = np.zeros_like(self._memory)
                sources = frame.planes["band"], frame.planes["feature_bands"], blank, blank, frame.planes["shift"]
                self._background.update(sources, timestamps[1] - timestamps[0])
                timestamps.popleft()
        elif frame.delayed_planes is not None and len(timestamps) == timestamps.maxlen:
            sources = tuple(frame.delayed_planes[name] for name in self.delayed_plane_names)
            self._background.update(sources, timestamps[1] - timestamps[0])
