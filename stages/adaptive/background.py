"""Layer 1's background model: recent samples of each pixel's bands, summarized as a median and a tolerance."""

import numpy as np

from stages.adaptive.banding import FEATURE_COUNT, GRADIENT_X
from stages.adaptive.order_statistics import BLOCK_SIZE, BLOCK_WIDTH, SAMPLE_COUNT, summarize_samples
from stages.adaptive.tuning import pack_tuning
from stages.frame import BACKGROUND, FOREGROUND, FROZEN, GHOST, Array, FrameGeometry
from stages.jit import fast_kernel, kernel

BLOCK_WORDS = BLOCK_WIDTH // 8
GHOST_SLOT_COUNT = 3  # Samples replaced per pass under a ghost: the median changes after three passes.


@kernel
def write_samples(
    values: Array, slot_counts: Array, first_slot: int, slot_step: int, masks: Array, samples: Array
) -> None:
    """Write each of a row's padded `values` into `slot_counts` slots from `first_slot`; `masks` is scratch space."""
    value_words, mask_words, sample_words = values.view(np.uint64), masks.view(np.uint64), samples.view(np.uint64)
    for order in range(SAMPLE_COUNT):
        rank, is_needed = np.uint8(order), np.uint8(0)
        for column in range(slot_counts.size):
            masks[column] = np.uint8(255 * (slot_counts[column] > rank))
            is_needed = np.uint8(is_needed | masks[column])
        if not is_needed:
            break
        slot_start = (first_slot + order * slot_step) % SAMPLE_COUNT * BLOCK_WORDS
        for block_index in range(samples.size // BLOCK_SIZE):
            for word in range(BLOCK_WORDS):
                source = np.uint64(block_index * BLOCK_WORDS + word)
                destination = np.uint64(block_index * BLOCK_WORDS * SAMPLE_COUNT + slot_start + word)
                sample_words[destination] ^= (sample_words[destination] ^ value_words[source]) & mask_words[source]


@fast_kernel
def update_row(
    bands: Array, slot_counts: Array, schedule: Array, factors: Array, samples: Array, model: Array, scratch: Array
) -> None:
    """Sample one row of `bands`, and write its medians and tolerances into `model[0]` and `model[1]`."""
    values, medians, core_ranges, tail_ranges = scratch[0], scratch[1], scratch[2], scratch[3]
    for column in range(bands.size):
        values[column] = bands[column]
    write_samples(values, slot_counts, schedule[0], schedule[1], medians, samples)
    summarize_samples(samples, medians, core_ranges, tail_ranges)
    row_medians, tolerances = model[0], model[1]
    minimum, core_factor = np.uint16(32 * factors[0] + 16), np.uint16(32 * factors[1])
    tail_factor = np.uint16(32 * factors[2])
    for column in range(bands.size):
        row_medians[column] = medians[column]
        core = np.uint16(core_ranges[column])
        # A few object samples must not widen the tolerance of a steady pixel.
        tail = min(np.uint16(tail_ranges[column]), np.uint16(4 * core + 4))
        tolerance = np.uint16(minimum + core_factor * core + tail_factor * tail) >> np.uint16(5)
        tolerances[column] = np.uint8(min(np.uint16(tolerance), np.uint16(255)))


@fast_kernel
def add_edge_tolerance(model: Array, row: int, edge_factor: float) -> None:
    """Widen a row's tolerance at edges of the background, which a shift of under one pixel would charge."""
    north, south = model[max(row - 1, 0), 0, 1:], model[min(row + 1, len(model) - 1), 0, 1:]
    west, east, tolerances, factor = model[row, 0], model[row, 0, 2:], model[row, 1, 1:], np.uint16(256 * edge_factor)
    for column in range(east.size):
        across = np.uint8(max(west[column], east[column]) - min(west[column], east[column]))
        down = np.uint8(max(north[column], south[column]) - min(north[column], south[column]))
        extra = np.uint8(np.uint16(max(across, down) * factor) >> np.uint16(8))
        tolerances[column] = np.uint8(tolerances[column] + min(extra, np.uint8(255 - tolerances[column])))


@fast_kernel
def update_fatigue(
    stimulus: Array, labels: Array, rate: float, foreground_rate: float, gain: float, average: Array, fatigue: Array
) -> None:
    """Average a row's stimulus, mostly outside objects, into the charge that fatigue subtracts."""
    rates = np.float32(rate), np.float32(rate * foreground_rate), np.float32(0)
    for column in range(stimulus.size):
        label = labels[column]
        weight = rates[0] if label == BACKGROUND else rates[1] if label == FOREGROUND else rates[2]
        average[column] += (np.float32(stimulus[column]) - average[column]) * weight
        fatigue[column] = np.uint8(np.int32(min(average[column] * np.float32(gain), np.float32(255))))


@kernel
def update_rows(
    sources: tuple[Array, ...],
    first_pair: int,
    end_pair: int,
    schedule: Array,
    fatigue_rate: float,
    tuning: Array,
    state: tuple[Array, ...],
) -> None:
    """Update the model's pairs of rows from `first_pair` to `end_pair`.

    `schedule` holds the first slot, the step between slots, and the number of slots to write for each label.
    """
    bands, features, stimulus, feedback, shift = sources
    samples, model, feature_samples, feature_model, mean_stimulus, fatigue = state
    height, width = bands.shape
    constants = tuning[0]
    luma_factors = np.array((constants.luma_min_tolerance, constants.luma_core_factor, constants.luma_tail_factor))
    chroma_factors = np.array(
        (constants.chroma_min_tolerance, constants.chroma_core_factor, constants.chroma_tail_factor)
    )
    gradient_factors = np.array(
        (constants.gradient_min_tolerance, constants.gradient_core_factor, constants.gradient_tail_factor)
    )
    padded_width = samples.shape[1] // SAMPLE_COUNT
    scratch, labels = np.zeros((4, padded_width), np.uint8), np.empty(padded_width, np.uint8)
    slot_counts, half_counts = np.empty(2 * padded_width, np.uint8), np.empty(padded_width, np.uint8)
    count_pairs = slot_counts.view(np.uint16)
    counts = np.uint8(schedule[2 + BACKGROUND]), np.uint8(schedule[2 + FOREGROUND]), np.uint8(schedule[2 + GHOST])
    for row in range(2 * first_pair, min(2 * end_pair, height)):
        labels.fill(FROZEN)  # Stays for the pixels that the camera shift moved out of the frame.
        if 0 <= row + shift[1] < height:
            source = feedback[row + shift[1], max(shift[0], 0) :]
            destination = labels[max(-shift[0], 0) : width - max(shift[0], 0)]
            for column in range(destination.size):
                destination[column] = source[column]
        for column in range(padded_width):
            label = labels[column]
            count = counts[0] * (label == BACKGROUND) | counts[1] * (label == FOREGROUND) | counts[2] * (label == GHOST)
            slot_counts[column] = np.uint8(count)
        update_row(bands[row], slot_counts[:padded_width], schedule, luma_factors, samples[row], model[row], scratch)
        add_edge_tolerance(model, row, constants.edge_factor)
        update_fatigue(
            stimulus[row],
            labels,
            fatigue_rate,
            constants.fatigue_foreground_rate,
            constants.fatigue_gain,
            mean_stimulus[row],
            fatigue[row],
        )
        if row % 2 == 0:
            half_counts.fill(0)
            for column in range(features.shape[2]):
                half_counts[column] = np.uint8(count_pairs[column])
            for feature in range(FEATURE_COUNT):
                factors = chroma_factors if feature < GRADIENT_X else gradient_factors
                update_row(
                    features[feature, row // 2],
                    half_counts[: feature_samples.shape[2] // SAMPLE_COUNT],
                    schedule,
                    factors,
                    feature_samples[feature, row // 2],
                    feature_model[feature, row // 2],
                    scratch,
                )


def _allocate_samples(*shape: int) -> Array:
    return np.zeros((*shape[:-1], -(-shape[-1] // BLOCK_WIDTH) * BLOCK_SIZE), np.uint8)


class BackgroundModel:
    """Sweeps down the frame in passes, each of which replaces the oldest sample of every background pixel.

    Passes start at one per frame, so that the first seconds are usable, and slow down to span `history_s`.
    """

    def __init__(self, geometry: FrameGeometry, history_s: float) -> None:
        (height, width), (half_height, half_width) = geometry.shape, geometry.chroma_shape
        self._tuning = pack_tuning()
        self._pass_period_s = history_s / SAMPLE_COUNT
        self.arrays: dict[str, Array] = {
            "samples": _allocate_samples(height, width),
            "model": np.zeros((height, 2, width), np.uint8),
            "feature_samples": _allocate_samples(FEATURE_COUNT, half_height, half_width),
            "feature_model": np.zeros((FEATURE_COUNT, half_height, 2, half_width), np.uint8),
            "mean_stimulus": np.zeros((height, width), np.float32),
            "fatigue": np.zeros((height, width), np.uint8),
        }
        self.progress = np.zeros(2)  # Completed passes and seconds since the last reset.
        self._pair_count = half_height

    def reset(self, bands: Array, features: Array) -> None:
        """Make one frame the whole model."""
        self.progress[:] = 0
        blank = np.zeros_like(bands)
        sources = bands, features, blank, blank, np.zeros(2, np.int64)
        for _ in range(2):  # The edge tolerance of a row needs the medians of the next.
            self._update_pairs(sources, 0, 0, self._pair_count)
        self.progress[0] = 1

    def update(self, sources: tuple[Array, ...], interval: float) -> None:
        """Continue the sweep for `interval` seconds on (bands, features, stimulus, feedback, shift)."""
        passes, age_s = self.progress.tolist()
        period_s = min(self._pass_period_s, age_s * self._tuning["bootstrap_growth"].item())
        new_passes = passes + (min(1.0, interval / period_s) if period_s else 1.0)
        self.progress[:] = new_passes, age_s + interval
        start, end = round(passes * self._pair_count), round(new_passes * self._pair_count)
        while start < end:
            pass_index, first_pair = divmod(start, self._pair_count)
            end_pair = min(self._pair_count, first_pair + end - start)
            self._update_pairs(sources, pass_index, first_pair, end_pair, max(period_s, interval))
            start += end_pair - first_pair

    def _update_pairs(
        self, sources: tuple[Array, ...], pass_index: int, first_pair: int, end_pair: int, period_s: float = 0.0
    ) -> None:
        constants = self._tuning[0]
        if pass_index < SAMPLE_COUNT:
            # Until every slot has its own sample, the samples so far share the slots evenly.
            slot_step = 1 << pass_index.bit_length()
            count = ghost_count = SAMPLE_COUNT // slot_step
        else:
            slot_step, count, ghost_count = 1, 1, GHOST_SLOT_COUNT
        samples_foreground = (
            self.progress[1] < constants["bootstrap_s"] or pass_index % (int(constants["foreground_period"]) | 1) == 0
        )
        schedule = np.array((pass_index, slot_step, count, count * samples_foreground, ghost_count))
        fatigue_rate = min(1.0, max(period_s / constants["fatigue_history_s"], 1 / (pass_index + 1)))
        update_rows(sources, first_pair, end_pair, schedule, fatigue_rate, self._tuning, tuple(self.arrays.values()))
