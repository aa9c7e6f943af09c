"""Layer 1: charge by the distance from the background model, then discharge and lateral recharge as published."""

from collections import deque

import numpy as np

from stages.adaptive.background import MEDIAN, BackgroundModel
from stages.adaptive.shadows import ShadowModel
from stages.adaptive.stimulus import compute_stimulus
from stages.detector_settings import DetectorSettings
from stages.frame import Array, Frame, FrameGeometry, PlaneSpec, Stage
from stages.jit import kernel
from stages.recharge import allocate_activity, recharge_laterally
from stages.records import Scene
from stages.saturation import compute_distance, copy_with_floor, subtract_saturating

MOTION_THRESHOLD = 10
MIN_PASS_COUNT = 6  # With fewer samples the model cannot tell foliage from objects, and nothing is charged.
UNLABELLED_PASS_COUNT = 12  # The first passes sample the current frame, without waiting for its labels.


@kernel
def accumulate_charge(
    bands: Array, stimulus: Array, discharge_step: int, held_bands: Array, motion: Array, memory: Array
) -> None:
    """Charge to the stimulus, or keep the discharged memory while the band is unchanged (Δt).

    A band changes when it is more than MOTION_THRESHOLD from its value at the last change, so slow motion adds up.
    """
    values, held, moved = bands.ravel(), held_bands.ravel(), motion.ravel()
    for index in range(values.size):
        mask = np.uint8(255 * (compute_distance(values[index], held[index]) > MOTION_THRESHOLD))
        held[index] = np.uint8(values[index] & mask | held[index] & ~mask)
        moved[index] = mask
    stimuli, charges, step = stimulus.ravel(), memory.ravel(), np.uint8(discharge_step)
    for index in range(values.size):
        charges[index] = max(stimuli[index], np.uint8(subtract_saturating(charges[index], step) & ~moved[index]))


class PermanenceStage(Stage):
    delayed_plane_names = ("band", "feature_bands", "motion", "feedback", "shift")

    def __init__(self, settings: DetectorSettings, geometry: FrameGeometry) -> None:
        self._layers = settings.layers
        self._background = BackgroundModel(geometry, settings.history_s)
        self._shadows = ShadowModel(geometry.shape)
        self._stimulus, self._memory, self._held_bands = (np.zeros(geometry.shape, np.uint8) for _ in range(3))
        self._activity = allocate_activity(geometry.shape)
        self._timestamp: float | None = None
        # The intervals of the frames whose feedback is still to come.
        self._pending_intervals: deque[float] = deque(maxlen=settings.feedback_delay + 1)

    @classmethod
    def get_output_planes(cls, geometry: FrameGeometry) -> dict[str, PlaneSpec]:
        planes = dict.fromkeys(("permanence", "contrast", "background", "motion"), PlaneSpec(geometry.shape, np.uint8))
        return planes | {"texture_change": PlaneSpec(geometry.chroma_shape, np.uint8)}

    def get_checkpoint_arrays(self) -> dict[str, Array]:
        return {**self._background.arrays, "progress": self._background.progress, "shadows": self._shadows.sums}

    def process_frame(self, frame: Frame) -> None:
        interval = 0.0 if self._timestamp is None else frame.timestamp - self._timestamp
        self._timestamp = frame.timestamp
        if frame.get_records(Scene)["is_changed"][0]:
            self._reset()
        self._update_background(frame, interval)
        planes, layers, arrays, memory = frame.planes, self._layers, self._background.arrays, self._memory
        bands = planes["band"]
        np.copyto(planes["background"], arrays["model"][MEDIAN])
        compute_stimulus(
            (bands, planes["feature_bands"], arrays["model"], arrays["feature_model"]),
            planes["exposure_change"].item(),
            self._shadows.estimate_darkest_ratio(bands, planes["background"], interval),
            (self._stimulus, planes["contrast"], planes["texture_change"]),
        )
        if self._background.pass_count < MIN_PASS_COUNT:
            self._stimulus.fill(0)
        accumulate_charge(bands, self._stimulus, layers.discharge_step, self._held_bands, planes["motion"], memory)
        recharge_laterally(
            memory, bands, layers.band_tolerance, layers.recharge_step, layers.inner_iterations, self._activity
        )
        copy_with_floor(memory, layers.permanence_threshold, planes["permanence"])

    def _reset(self) -> None:
        self._background.reset()
        self._shadows.sums.fill(0)
        self._memory.fill(0)
        self._pending_intervals.clear()

    def _update_background(self, frame: Frame, interval: float) -> None:
        if self._background.pass_count < UNLABELLED_PASS_COUNT:
            blank = np.zeros_like(self._memory)
            planes = frame.planes | {"motion": blank, "feedback": blank}
        else:
            self._pending_intervals.append(interval)
            if frame.delayed_planes is None or len(self._pending_intervals) != self._pending_intervals.maxlen:
                return
            planes, interval = frame.delayed_planes, self._pending_intervals[0]
        self._background.update(tuple(planes[name] for name in self.delayed_plane_names), interval)
