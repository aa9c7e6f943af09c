"""Layer 1: charge by the distance from the background model, then discharge and lateral recharge as published."""

from collections import deque

import numpy as np

from stages.adaptive.background import BackgroundModel
from stages.adaptive.banding import CHROMA_U, GRADIENT_X
from stages.adaptive.shadows import ShadowModel
from stages.adaptive.tuning import pack_tuning
from stages.detector_settings import DetectorSettings
from stages.frame import Array, Frame, FrameGeometry, PlaneSpec, Stage
from stages.jit import kernel
from stages.recharge import allocate_activity, recharge_laterally
from stages.records import Scene
from stages.saturation import add_saturating, compute_distance, scale_saturating, subtract_saturating


@kernel
def charge_feature_pair(
    first: int,
    row: int,
    features: Array,
    model: Array,
    extra_tolerance: float,
    gain: float,
    limit: float,
    result: Array,
) -> None:
    """Write a row's charge from the summed distances of features `first` and `first` + 1 outside their tolerances."""
    values_a, medians_a, tolerances_a = features[first, row], model[first, row, 0], model[first, row, 1]
    values_b, medians_b, tolerances_b = features[first + 1, row], model[first + 1, row, 0], model[first + 1, row, 1]
    extra, gain_eighths, max_charge = np.uint8(min(extra_tolerance, 255)), np.uint8(8 * gain), np.uint8(limit)
    for column in range(result.size):
        excess_a = subtract_saturating(compute_distance(values_a[column], medians_a[column]), tolerances_a[column])
        excess_b = subtract_saturating(compute_distance(values_b[column], medians_b[column]), tolerances_b[column])
        excess = subtract_saturating(add_saturating(excess_a, excess_b), extra)
        result[column] = min(scale_saturating(excess, gain_eighths), max_charge)


@kernel
def compute_stimulus(
    bands: Array,
    features: Array,
    model: Array,
    feature_model: Array,
    gain_change: float,
    shadow_ratio: float,
    tuning: Array,
    outputs: tuple[Array, ...],
) -> None:
    """Write each pixel's stimulus, the half-size charge from gradients alone, and the background's luma.

    Light that changes the exposure by the fraction `gain_change` is rarely uniform, so the tolerances grow with it.
    """
    stimulus, texture_change, background = outputs
    constants, half_width = tuning[0], features.shape[2]
    chroma_charge = np.empty(half_width, np.uint8)
    # Each half-size charge fills both bytes of a word, which doubles the row's width.
    lit_pairs, shaded_pairs = np.empty(half_width, np.uint16), np.empty(half_width, np.uint16)
    lit_charge, shaded_charge = lit_pairs.view(np.uint8), shaded_pairs.view(np.uint8)
    bright_gain, dark_gain = np.uint8(8 * constants.bright_gain), np.uint8(8 * constants.dark_gain)
    is_deep = shadow_ratio < constants.shadow_min_ratio
    min_ratio = np.uint16(
        256 * (shadow_ratio + constants.deep_shadow_offset if is_deep else constants.shadow_min_ratio)
    )
    shadow_gain = np.uint8(8 * (constants.deep_shadow_gain if is_deep else constants.shadow_gain))
    outline_factor = np.uint16(
        256 * min(1.0, constants.deep_shadow_outline_factor if is_deep else constants.shadow_outline_factor)
    )
    relative = np.uint16(256 * min(1.0, constants.luma_relative_tolerance + constants.luma_light_factor * gain_change))
    for row in range(len(bands)):
        if row % 2 == 0:
            gradient_charge = texture_change[row // 2]
            charge_feature_pair(
                CHROMA_U,
                row // 2,
                features,
                feature_model,
                constants.chroma_light_factor * gain_change,
                constants.chroma_gain,
                constants.chroma_max_charge,
                chroma_charge,
            )
            charge_feature_pair(
                GRADIENT_X,
                row // 2,
                features,
                feature_model,
                constants.gradient_light_factor * gain_change,
                constants.gradient_gain,
                constants.gradient_max_charge,
                gradient_charge,
            )
            for column in range(half_width):
                chroma, gradient = chroma_charge[column], gradient_charge[column]
                outline = np.uint8(np.uint16(gradient * outline_factor) >> np.uint16(8))
                lit_pairs[column] = np.uint16(257 * add_saturating(chroma, gradient))
                shaded_pairs[column] = np.uint16(257 * add_saturating(chroma, outline))
        values, medians, tolerances, result = bands[row], model[row, 0], model[row, 1], stimulus[row]
        for column in range(values.size):
            value, median = values[column], medians[column]
            darkest_shadow = np.uint8(np.uint16(median * min_ratio) >> np.uint16(8))
            tolerance = add_saturating(tolerances[column], np.uint8(np.uint16(median * relative) >> np.uint16(8)))
            excess = subtract_saturating(compute_distance(value, median), tolerance)
            is_bright, is_dark = value > add_saturating(median, tolerance), value < darkest_shadow
            gain = bright_gain if is_bright else dark_gain if is_dark else shadow_gain
            lit, shaded = lit_charge[column], shaded_charge[column]
            result[column] = add_saturating(scale_saturating(excess, gain), lit if is_bright | is_dark else shaded)
        result = background[row]
        for column in range(values.size):
            result[column] = medians[column]


@kernel
def accumulate_charge(
    bands: Array,
    stimulus: Array,
    fatigue: Array,
    discharge_step: int,
    motion_threshold: int,
    held_bands: Array,
    motion: Array,
    memory: Array,
) -> None:
    """Charge to the stimulus less fatigue, or keep the discharged memory while the band is unchanged (Δt).

    A band changes when it is more than `motion_threshold` from its value at the last change, so slow motion adds up.
    """
    values, held, moved = bands.ravel(), held_bands.ravel(), motion.ravel()
    threshold, step = np.uint8(motion_threshold), np.uint8(discharge_step)
    for index in range(values.size):
        mask = np.uint8(255 * (compute_distance(values[index], held[index]) > threshold))
        held[index] = np.uint8(values[index] & mask | held[index] & ~mask)
        moved[index] = mask
    stimuli, fatigues, charges = stimulus.ravel(), fatigue.ravel(), memory.ravel()
    for index in range(values.size):
        residual = np.uint8(subtract_saturating(charges[index], step) & ~moved[index])
        charges[index] = max(subtract_saturating(stimuli[index], fatigues[index]), residual)


class PermanenceStage(Stage):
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
        planes = dict.fromkeys(("permanence", "stimulus", "background", "motion"), PlaneSpec(geometry.shape, np.uint8))
        return planes | {"texture_change": PlaneSpec(geometry.chroma_shape, np.uint8)}

    def get_checkpoint_arrays(self) -> dict[str, Array]:
        return {**self._background.arrays, "progress": self._background.progress, "shadows": self._shadows.sums}

    def process_frame(self, frame: Frame) -> None:
        self._update_background(frame)
        planes, layers, arrays = frame.planes, self._layers, self._background.arrays
        bands, outputs = planes["band"], (planes["stimulus"], planes["texture_change"], planes["background"])
        interval = frame.timestamp - self._timestamps[-2] if len(self._timestamps) > 1 else 0.0
        shadow_ratio = self._shadows.estimate_darkest_ratio(bands, arrays["model"], interval)
        compute_stimulus(
            bands,
            planes["feature_bands"],
            arrays["model"],
            arrays["feature_model"],
            planes["gain_change"].item(),
            shadow_ratio,
            self._tuning,
            outputs,
        )
        motion_threshold = int(self._tuning["motion_threshold"].item())
        accumulate_charge(
            bands,
            planes["stimulus"],
            arrays["fatigue"],
            layers.discharge_step,
            motion_threshold,
            self._held_bands,
            planes["motion"],
            self._memory,
        )
        tolerance = 255 // layers.band_count
        recharge_laterally(
            self._memory, bands, tolerance, layers.recharge_step, layers.inner_iterations, self._activity
        )
        np.maximum(self._memory, layers.permanence_threshold, out=planes["permanence"])

    def _update_background(self, frame: Frame) -> None:
        if frame.get_records(Scene)["is_changed"][0] or not self._background.progress[0]:
            self._background.reset(frame.planes["band"], frame.planes["feature_bands"])
            self._memory.fill(0)
            self._shadows.sums.fill(0)
            self._timestamps.clear()
        self._timestamps.append(frame.timestamp)
        if frame.delayed_planes is not None and len(self._timestamps) == self._timestamps.maxlen:
            names = "band", "feature_bands", "stimulus", "feedback", "shift"
            sources = tuple(frame.delayed_planes[name] for name in names)
            self._background.update(sources, self._timestamps[1] - self._timestamps[0])
