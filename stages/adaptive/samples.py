"""16 samples per pixel, and their median and spread by a sorting network that stays in vector registers."""

import numpy as np

from stages.frame import Array
from stages.jit import inline_kernel, kernel

SAMPLE_COUNT = 16
# Samples are laid out (block, slot, pixel in block). Constant strides let LLVM vectorize the network.
BLOCK_WIDTH = 32
BLOCK_SIZE = SAMPLE_COUNT * BLOCK_WIDTH
BLOCK_WORDS = BLOCK_WIDTH // 8

type Values = tuple[np.uint8, ...]


@inline_kernel
def _merge_4(a: np.uint8, b: np.uint8, c: np.uint8, d: np.uint8) -> Values:
    """Batcher's odd-even merge of the sorted pairs (a, b) and (c, d)."""
    return min(a, c), min(max(a, c), min(b, d)), max(max(a, c), min(b, d)), max(b, d)


@inline_kernel
def _merge_8(a: Values, b: Values) -> Values:
    even, odd = _merge_4(a[0], a[2], b[0], b[2]), _merge_4(a[1], a[3], b[1], b[3])
    return (
        even[0], min(odd[0], even[1]), max(odd[0], even[1]), min(odd[1], even[2]),
        max(odd[1], even[2]), min(odd[2], even[3]), max(odd[2], even[3]), odd[3],
    )  # fmt: skip


@inline_kernel
def _merge_16(a: Values, b: Values) -> Values:
    even = _merge_8((a[0], a[2], a[4], a[6]), (b[0], b[2], b[4], b[6]))
    odd = _merge_8((a[1], a[3], a[5], a[7]), (b[1], b[3], b[5], b[7]))
    return (
        even[0], min(odd[0], even[1]), max(odd[0], even[1]), min(odd[1], even[2]),
        max(odd[1], even[2]), min(odd[2], even[3]), max(odd[2], even[3]), min(odd[3], even[4]),
        max(odd[3], even[4]), min(odd[4], even[5]), max(odd[4], even[5]), min(odd[5], even[6]),
        max(odd[5], even[6]), min(odd[6], even[7]), max(odd[6], even[7]), odd[7],
    )  # fmt: skip


@inline_kernel
def _load_sorted_4(block: Array, index: int) -> Values:
    a, b = block[index], block[index + BLOCK_WIDTH]
    c, d = block[index + 2 * BLOCK_WIDTH], block[index + 3 * BLOCK_WIDTH]
    return _merge_4(min(a, b), max(a, b), min(c, d), max(c, d))


@inline_kernel
def _load_sorted_8(block: Array, index: int) -> Values:
    return _merge_8(_load_sorted_4(block, index), _load_sorted_4(block, index + 4 * BLOCK_WIDTH))


@inline_kernel
def _compute_range(low: np.uint8, high: np.uint8) -> np.uint8:
    return np.uint8(high - low)


@kernel
def summarize_samples(samples: Array, medians: Array, core_ranges: Array, tail_ranges: Array) -> None:
    """Write, per pixel, the median and the shortest ranges that hold 9 and 13 of the samples."""
    for block_index in range(samples.size // BLOCK_SIZE):
        block, start = samples[block_index * BLOCK_SIZE :], block_index * BLOCK_WIDTH
        median, core, tail = medians[start:], core_ranges[start:], tail_ranges[start:]
        for column in range(BLOCK_WIDTH):
            a, b = _load_sorted_8(block, column), _load_sorted_8(block, column + 8 * BLOCK_WIDTH)
            s = _merge_16(a, b)
            median[column] = s[8]
            core[column] = min(
                _compute_range(s[0], s[8]), _compute_range(s[1], s[9]), _compute_range(s[2], s[10]),
                _compute_range(s[3], s[11]), _compute_range(s[4], s[12]), _compute_range(s[5], s[13]),
                _compute_range(s[6], s[14]), _compute_range(s[7], s[15]),
            )  # fmt: skip
            tail[column] = min(
                _compute_range(s[0], s[12]), _compute_range(s[1], s[13]),
                _compute_range(s[2], s[14]), _compute_range(s[3], s[15]),
            )  # fmt: skip


@kernel
def write_samples(
    values: Array, slot_counts: Array, first_slot: int, slot_step: int, masks: Array, samples: Array
) -> None:
    """Write each of the `values` into `slot_counts` slots from `first_slot`; `masks` is scratch space."""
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


def allocate_samples(*shape: int) -> Array:
    """Return storage for strips of `shape[-1]` pixels, each padded to whole blocks."""
    return np.zeros((*shape[:-1], -(-shape[-1] // BLOCK_WIDTH) * BLOCK_SIZE), np.uint8)
