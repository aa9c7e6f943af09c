"""Layer 1's background model: recent samples of each pixel's bands, summarized as a median and a tolerance."""

from typing import NamedTuple

import numpy as np

from stages.adaptive.banding import FEATURE_COUNT, GRADIENT_X
from stages.adaptive.samples import SAMPLE_COUNT, allocate_samples, summarize_samples, write_samples
from stages.adaptive.tuning import pack_tuning
from stages.adaptive import tuning as TuningModule
from stages.frame import BACKGROUND, FOREGROUND, FROZEN, GHOST, Array, FrameGeometry
from stages.jit import kernel
from stages.saturation import add_saturating, compute_distance, scale_fraction

STRIP_HEIGHT = 8  # Rows that are updated together, as one flat vector.
GHOST_SLOT_COUNT = 3  # Samples replaced per pass under a ghost: the median changes after three passes.
RESTLESS = 4  # The label of a FOREGROUND pixel whose band just changed.
MEDIAN, TOLERANCE = range(2)  # Planes of a model.


class Schedule(NamedTuple):
    """Which slots a pass overwrites, and how many under each label."""

    first_slot: int
    slot_step: int
    background_count: int
    foreground_count: int
    ghost_count: int
    restless_count: int


@kernel
def read_labels(feedback: Array, top: int, x: int, y: int, labels: Array) -> None:
    """Fill `labels` from `feedback` read at (x, top + y). Pixels that the camera shift moved out of view are FROZEN."""
    height, width = feedback.shape
    labels.fill(FROZEN)
    for row in range(max(0, -top - y), min(STRIP_HEIGHT, height - top - y)):
        source, destination = feedback[top + row + y, max(x, 0) :], labels[row * width + max(-x, 0) :]
        for column in range(width - abs(x)):
            destination[column] = source[column]


@kernel
def update_strip(
    bands: Array,
    labels: Array,
    schedule: Schedule,
    factors: tuple[float, float, float],
    samples: Array,
    medians: Array,
    tolerances: Array,
) -> None:
    """Sample a flat strip of `bands`, and write its `medians` and `tolerances`."""
    scratch = np.zeros((5, samples.size // SAMPLE_COUNT), np.uint8)
    values, slot_counts, new_medians, core_ranges, tail_ranges = (
        scratch[0],
        scratch[1],
        scratch[2],
        scratch[3],
        scratch[4],
    )
    counts = np.uint8(schedule[2]), np.uint8(schedule[3]), np.uint8(schedule[4]), np.uint8(schedule[5])
    for index in range(bands.size):
        label = labels[index]
        values[index] = bands[index]
        slot_counts[index] = np.uint8(
            counts[0] * (label == BACKGROUND)
            | counts[1] * (label == FOREGROUND)
            | counts[2] * (label == GHOST)
            | counts[3] * (label == RESTLESS)
        )
    write_samples(values, slot_counts, schedule.first_slot, schedule.slot_step, new_medians, samples)
    summarize_samples(samples, new_medians, core_ranges, tail_ranges)
    maximum = np.uint16(factors[4])
    youth = 1 + factors[3] / (schedule.first_slot + 2)
    minimum, core_factor, tail_factor = (
        np.uint16(32 * factors[0] + 16),
        np.uint16(32 * factors[1] * youth),
        np.uint16(32 * factors[2] * youth**2),
    )
    # Sixteen samples give a noisy range, so it is pooled with those of two nearby pixels.
    padded_ranges = np.zeros(core_ranges.size + 4, np.uint8)
    center_ranges, east_ranges = padded_ranges[2:], padded_ranges[4:]
    for index in range(core_ranges.size):
        center_ranges[index] = core_ranges[index]
    for index in range(bands.size):
        medians[index] = new_medians[index]
        core = np.uint16(min(np.uint8(63), max(center_ranges[index], min(padded_ranges[index], east_ranges[index]))))
        # A few samples of objects must not widen the tolerance of a steady pixel.
        tail = min(np.uint16(tail_ranges[index]), np.uint16(4 * core + 4))
        tolerance = np.uint16(np.uint16(minimum + core_factor * core + tail_factor * tail) >> np.uint16(5))
        tolerances[index] = np.uint8(min(tolerance, maximum))


@kernel
def add_edge_tolerance(medians: Array, width: int, start: int, end: int, factor: float, tolerances: Array) -> None:
    """Widen the flat `tolerances` at edges of the background, which a shift of under one pixel would charge."""
    start, end = max(start, width), min(end, medians.size - width)
    north, south, west, east = (
        medians[start - width :],
        medians[start + width :],
        medians[start - 1 :],
        medians[start + 1 :],
    )
    result, fraction = tolerances[start:], np.uint16(256 * factor)
    for index in range(end - start):
        contrast = max(compute_distance(west[index], east[index]), compute_distance(north[index], south[index]))
        result[index] = add_saturating(result[index], scale_fraction(contrast, fraction))


@kernel
def update_strips(
    sources: tuple[Array, ...],
    strips: tuple[int, int],
    slots: tuple[int, ...],
    tuning: Array,
    state: tuple[Array, ...],
) -> None:
    """Update the range `strips` of the model in `state`; `slots` holds the fields of a `Schedule`."""
    bands, features, motion, feedback, shift = sources
    samples, model, feature_samples, feature_model = state
    width, half_width, schedule = bands.shape[1], features.shape[2], Schedule(*slots)
    constants = tuning[0]
    luma_factors = (
        constants.luma_min_tolerance,
        constants.luma_core_factor,
        constants.luma_tail_factor,
        constants.youth,
        constants.luma_max_tolerance,
    )
    chroma_factors = (
        constants.chroma_min_tolerance,
        constants.chroma_core_factor,
        constants.chroma_tail_factor,
        constants.youth,
        constants.chroma_max_tolerance,
    )
    gradient_factors = (
        constants.gradient_min_tolerance,
        constants.gradient_core_factor,
        constants.gradient_tail_factor,
        constants.youth,
        constants.gradient_max_tolerance,
    )
    labels, half_labels = np.empty(STRIP_HEIGHT * width, np.uint8), np.empty(STRIP_HEIGHT // 2 * half_width, np.uint8)
    medians, tolerances = model[MEDIAN].ravel(), model[TOLERANCE].ravel()
    for strip in range(strips[0], strips[1]):
        read_labels(feedback, strip * STRIP_HEIGHT, shift[0], shift[1], labels)
        start, end = strip * labels.size, (strip + 1) * labels.size
        moved = motion.ravel()[start:end]
        for index in range(moved.size):
            label = labels[index]
            labels[index] = np.uint8(label + (RESTLESS - FOREGROUND) * ((label == FOREGROUND) & (moved[index] != 0)))
        update_strip(
            bands.ravel()[start:end],
            labels,
            schedule,
            luma_factors,
            samples[strip],
            medians[start:],
            tolerances[start:],
        )
        add_edge_tolerance(medians, width, start, end, constants.edge_factor, tolerances)

        for row in range(STRIP_HEIGHT // 2):
            source, destination = labels[2 * row * width :], half_labels[row * half_width :]
            for column in range(half_width):
                destination[column] = source[2 * column]
        start, end = strip * half_labels.size, (strip + 1) * half_labels.size
        for feature in range(FEATURE_COUNT):
            update_strip(
                features[feature].ravel()[start:end],
                half_labels,
                schedule,
                chroma_factors if feature < GRADIENT_X else gradient_factors,
                feature_samples[feature, strip],
                feature_model[MEDIAN, feature].ravel()[start:],
                feature_model[TOLERANCE, feature].ravel()[start:],
            )


def plan_pass(pass_index: int, foreground_period: int, restless_period: int) -> Schedule:
    """Return the schedule of a pass; pixels of silhouettes are sampled once in a period of passes."""
    # Until every slot has its own sample, the samples so far share the slots evenly.
    slot_step = 1 << pass_index.bit_length() if pass_index < SAMPLE_COUNT else 1
    count = SAMPLE_COUNT // slot_step if pass_index < SAMPLE_COUNT else 1
    foreground_count, restless_count = (
        count * (pass_index % period == 0) for period in (foreground_period, restless_period)
    )
    ghost_count = count if pass_index < SAMPLE_COUNT else GHOST_SLOT_COUNT
    return Schedule(pass_index, slot_step, count, foreground_count, ghost_count, restless_count)


class BackgroundModel:
    """Sweeps down the frame in passes, each of which replaces the oldest sample of every background pixel.

    Passes start at one per frame, so that the first seconds are usable, and slow down to span `history_s`.
    """

    def __init__(self, geometry: FrameGeometry, history_s: float) -> None:
        (height, width), half_width = geometry.shape, geometry.chroma_shape[1]
        self._tuning = pack_tuning()
        self._constants = TuningModule.TUNING
        self._pass_period_s = history_s / SAMPLE_COUNT
        self._strip_count = -(-height // STRIP_HEIGHT)
        self.arrays: dict[str, Array] = {
            "samples": allocate_samples(self._strip_count, STRIP_HEIGHT * width),
            "model": np.zeros((2, height, width), np.uint8),
            "feature_samples": allocate_samples(FEATURE_COUNT, self._strip_count, STRIP_HEIGHT // 2 * half_width),
            "feature_model": np.zeros((2, FEATURE_COUNT, *geometry.chroma_shape), np.uint8),
        }
        self.progress = np.zeros(2)  # Completed passes and seconds since the last reset.

    def reset(self, bands: Array, features: Array) -> None:
        """Make one frame the whole model."""
        self.progress[:] = 1, 0
        self.arrays["model"][MEDIAN] = bands  # The edge tolerance of a strip reads the next strip's medians.
        blank = np.zeros_like(bands)
        sources, strips = (bands, features, blank, blank, np.zeros(2, np.int64)), (0, self._strip_count)
        update_strips(sources, strips, tuple(plan_pass(0, 1, 1)), self._tuning, tuple(self.arrays.values()))

    def update(self, sources: tuple[Array, ...], interval: float) -> None:
        """Continue the sweep for `interval` seconds on (bands, features, motion, feedback, shift)."""
        constants = self._constants
        passes, age_s = self.progress.tolist()
        period_s = max(interval, min(self._pass_period_s, age_s * constants.bootstrap_growth))
        new_passes = passes + (interval / period_s if period_s else 1.0)
        self.progress[0], self.progress[1] = new_passes, age_s + interval
        # A young model may hold objects, so it samples under silhouettes more often. Odd periods visit every slot.
        foreground_period = int(min(constants.foreground_period, age_s / constants.bootstrap_s)) | 1
        start, end = round(passes * self._strip_count), round(new_passes * self._strip_count)
        while start < end:
            pass_index, first_strip = divmod(start, self._strip_count)
            end_strip = min(self._strip_count, first_strip + end - start)
            slots = tuple(
                plan_pass(pass_index, foreground_period, min(foreground_period, int(constants.restless_period) | 1))
            )

            update_strips(sources, (first_strip, end_strip), slots, self._tuning, tuple(self.arrays.values()))
            start += end_strip - first_strip
