"""Layer 1's background model: recent samples of each pixel's bands, summarized as a median and a tolerance."""

import numpy as np

from stages.adaptive.banding import FEATURE_COUNT, GRADIENT_X
from stages.adaptive.samples import SAMPLE_COUNT, allocate_samples, summarize_samples, write_samples
from stages.frame import BACKGROUND, FOREGROUND, FROZEN, GHOST, Array, FrameGeometry
from stages.jit import kernel
from stages.saturation import add_saturating, compute_distance, scale_fraction

MEDIAN, TOLERANCE = range(2)  # Planes of a model.
STRIP_HEIGHT = 8  # Rows that are updated together, as one flat vector.
RESTLESS = 4  # The label of a FOREGROUND pixel whose band has just changed.

# Tolerance = minimum + core factor · range of 9 samples + tail factor · range of 13, up to a maximum.
LUMA_TOLERANCE = 3.0, 1.5, 0.2, 55.0
CHROMA_TOLERANCE = 1.5, 1.0, 0.3, 16.0
GRADIENT_TOLERANCE = 1.0, 1.5, 0.2, 28.0
EDGE_TOLERANCE = 25  # 256ths of the background's contrast across a pixel.
YOUNG_PASS_COUNT = 12.0  # Few samples understate a range: the factors are doubled at about this many passes.

PASS_PERIOD_PER_AGE = 0.08  # While the model is young, a pass takes this fraction of its age.
FOREGROUND_PERIOD = 21  # Passes per sample under a silhouette. Odd periods visit every slot.
RESTLESS_PERIOD = 9
PERIOD_GROWTH_PER_S = 4.0  # A young model may hold objects, so both periods start at 1.
GHOST_SLOT_COUNT = 3  # Samples replaced per pass under a ghost: the median changes after three passes.

type Schedule = tuple[int, int, int, int, int, int]


@kernel
def read_labels(feedback: Array, motion: Array, top: int, x: int, y: int, labels: Array, half_labels: Array) -> None:
    """Write the flat labels of the strip at row `top`, from `feedback` read at an offset of (x, y).

    Pixels that the offset moves out of view are FROZEN.
    """
    height, width = feedback.shape
    labels.fill(FROZEN)
    for row in range(max(0, -top - y), min(STRIP_HEIGHT, height - top - max(y, 0))):
        source, moved = feedback[top + row + y, max(x, 0) :], motion[top + row, max(-x, 0) :]
        destination = labels[row * width + max(-x, 0) :]
        for column in range(width - abs(x)):
            is_restless = (source[column] == FOREGROUND) & (moved[column] != 0)
            destination[column] = np.uint8(source[column] + (RESTLESS - FOREGROUND) * is_restless)
    half_width = (width + 1) // 2
    for row in range(STRIP_HEIGHT // 2):
        source, destination = labels[2 * row * width :], half_labels[row * half_width :]
        for column in range(half_width):
            destination[column] = source[2 * column]


@kernel
def update_strip(
    bands: Array,
    labels: Array,
    schedule: Schedule,
    factors: tuple[float, ...],
    samples: Array,
    medians: Array,
    tolerances: Array,
) -> None:
    """Sample a flat strip of `bands`, and write its `medians` and `tolerances`."""
    pass_index, slot_step, background_count, foreground_count, restless_count, ghost_count = schedule
    size = samples.size // SAMPLE_COUNT
    scratch = np.zeros(5 * size + 8, np.uint8)
    values, slot_counts, new_medians = scratch[:size], scratch[size : 2 * size], scratch[2 * size : 3 * size]
    tails, west_cores = scratch[3 * size :], scratch[4 * size :]
    cores, east_cores = west_cores[2:], west_cores[4:]
    for index in range(bands.size):
        label = labels[index]
        count = np.uint8(background_count) * (label == BACKGROUND) | np.uint8(foreground_count) * (label == FOREGROUND)
        count |= np.uint8(restless_count) * (label == RESTLESS) | np.uint8(ghost_count) * (label == GHOST)
        values[index], slot_counts[index] = bands[index], np.uint8(count)
    write_samples(values, slot_counts, pass_index, slot_step, new_medians, samples)
    summarize_samples(samples, new_medians, cores, tails)
    inflation = 1 + YOUNG_PASS_COUNT / (max(pass_index, 4) + 2)
    minimum, maximum = np.uint16(32 * factors[0] + 16), np.uint16(factors[3])
    core_factor, tail_factor = np.uint16(32 * factors[1] * inflation), np.uint16(32 * factors[2] * inflation**2)
    for index in range(bands.size):
        medians[index] = new_medians[index]
        # Sixteen samples give a noisy range, so two nearby pixels may raise it. The limit prevents an overflow.
        core = np.uint16(min(np.uint8(63), max(cores[index], min(west_cores[index], east_cores[index]))))
        # A few samples of objects must not widen the tolerance of a steady pixel.
        tail = min(np.uint16(tails[index]), np.uint16(4 * core + 4))
        tolerance = np.uint16(np.uint16(minimum + core_factor * core + tail_factor * tail) >> np.uint16(5))
        tolerances[index] = np.uint8(min(tolerance, maximum))


@kernel
def add_edge_tolerance(medians: Array, width: int, start: int, end: int, tolerances: Array) -> None:
    """Widen the flat `tolerances` at edges of the background, which a shift of under one pixel would charge."""
    start, end = max(start, width), min(end, medians.size - width)
    north, south, result = medians[start - width :], medians[start + width :], tolerances[start:]
    west, east = medians[start - 1 :], medians[start + 1 :]
    for index in range(end - start):
        contrast = max(compute_distance(west[index], east[index]), compute_distance(north[index], south[index]))
        result[index] = add_saturating(result[index], scale_fraction(contrast, np.uint16(EDGE_TOLERANCE)))


@kernel
def update_strips(
    sources: tuple[Array, ...], first_strip: int, end_strip: int, schedule: Schedule, state: tuple[Array, ...]
) -> None:
    """Update a range of strips of the model in `state`."""
    bands, features, motion, feedback, shift = sources
    samples, model, feature_samples, feature_model = state
    width, half_width = bands.shape[1], features.shape[2]
    labels, half_labels = np.empty(STRIP_HEIGHT * width, np.uint8), np.empty(STRIP_HEIGHT // 2 * half_width, np.uint8)
    values, medians, tolerances = bands.ravel(), model[MEDIAN].ravel(), model[TOLERANCE].ravel()
    for strip in range(first_strip, end_strip):
        read_labels(feedback, motion, strip * STRIP_HEIGHT, shift[0], shift[1], labels, half_labels)
        start, end = strip * labels.size, (strip + 1) * labels.size
        update_strip(
            values[start:end], labels, schedule, LUMA_TOLERANCE, samples[strip], medians[start:], tolerances[start:]
        )
        add_edge_tolerance(medians, width, start, end, tolerances)
        start, end = strip * half_labels.size, (strip + 1) * half_labels.size
        for feature in range(FEATURE_COUNT):
            update_strip(
                features[feature].ravel()[start:end],
                half_labels,
                schedule,
                CHROMA_TOLERANCE if feature < GRADIENT_X else GRADIENT_TOLERANCE,
                feature_samples[feature, strip],
                feature_model[MEDIAN, feature].ravel()[start:],
                feature_model[TOLERANCE, feature].ravel()[start:],
            )


def plan_pass(pass_index: int, age_s: float) -> Schedule:
    """Return the first slot, the slot step, and the slots per BACKGROUND, FOREGROUND, RESTLESS and GHOST pixel."""
    slot_step, count, ghost_count = SAMPLE_COUNT // GHOST_SLOT_COUNT, 1, GHOST_SLOT_COUNT
    if pass_index < SAMPLE_COUNT:  # Until every slot has its own sample, the samples so far share the slots evenly.
        slot_step = 1 << pass_index.bit_length()
        count = ghost_count = SAMPLE_COUNT // slot_step
    max_period = int(age_s * PERIOD_GROWTH_PER_S) | 1
    foreground_count = count * (pass_index % min(FOREGROUND_PERIOD, max_period) == 0)
    restless_count = count * (pass_index % min(RESTLESS_PERIOD, max_period) == 0)
    return pass_index, slot_step, count, foreground_count, restless_count, ghost_count


class BackgroundModel:
    """Sweeps down the frame in passes, each of which replaces the oldest sample of every background pixel.

    Passes start at one per frame, so that the first seconds are usable, and slow down to span `history_s`.
    """

    def __init__(self, geometry: FrameGeometry, history_s: float) -> None:
        (height, width), half_width = geometry.shape, geometry.chroma_shape[1]
        self._pass_period_s = history_s / SAMPLE_COUNT
        self._strip_count = -(-height // STRIP_HEIGHT)
        self.arrays: dict[str, Array] = {
            "samples": allocate_samples(self._strip_count, STRIP_HEIGHT * width),
            "model": np.zeros((2, height, width), np.uint8),
            "feature_samples": allocate_samples(FEATURE_COUNT, self._strip_count, STRIP_HEIGHT // 2 * half_width),
            "feature_model": np.zeros((2, FEATURE_COUNT, *geometry.chroma_shape), np.uint8),
        }
        self.progress = np.zeros(2)  # Completed passes and seconds since the last reset.

    @property
    def pass_count(self) -> float:
        return float(self.progress[0])

    def reset(self) -> None:
        """Make the next update replace the whole model."""
        self.progress.fill(0)

    def update(self, sources: tuple[Array, ...], interval: float) -> None:
        """Continue the sweep for `interval` seconds on (bands, features, motion, feedback, shift)."""
        pass_count, age_s = self.progress.tolist()
        if not pass_count:
            self.arrays["model"][MEDIAN] = sources[0]  # The edge tolerance of a strip reads the next strip's medians.
        period_s = max(interval, min(self._pass_period_s, age_s * PASS_PERIOD_PER_AGE))
        new_pass_count = pass_count + (interval / period_s if period_s else 1.0)
        self.progress[0], self.progress[1] = new_pass_count, age_s + interval
        start, end = round(pass_count * self._strip_count), round(new_pass_count * self._strip_count)
        while start < end:
            pass_index, first_strip = divmod(start, self._strip_count)
            end_strip = min(self._strip_count, first_strip + end - start)
            update_strips(sources, first_strip, end_strip, plan_pass(pass_index, age_s), tuple(self.arrays.values()))
            start += end_strip - first_strip
