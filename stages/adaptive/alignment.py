"""Whole-frame measurements against a sparse reference image: exposure gain, camera shift and scene change."""

import numpy as np

from stages.adaptive.scene_change import PREVIOUS_GAIN, TILE_COUNT, TIME_AT_LIMIT, detect_scene_change
from stages.frame import Array
from stages.jit import fast_kernel, kernel

ROWS_PER_TILE = 4
SAMPLE_ROW_COUNT = TILE_COUNT * ROWS_PER_TILE
MAX_DIFFERENCE = 32  # Differences are truncated, so that objects weigh no more than misaligned edges.
MIN_GAIN, MAX_GAIN = 0.5, 2.0
GAIN_STEPS = 512  # Histogram bins per unit of gain.
MIN_VOTE_MARGIN = 14  # Tiles by which those that favor a new shift must outnumber those that oppose it.
MIN_VOTE_SPAN = 7  # Tiles that they must span, across or down.
REFERENCE_HISTORY_S = 6.0
MAX_GAIN_STEP = 0.02
MAX_MATCH_COST = 6
GAIN_MATCH_RATIO = 1.25  # By which the previous gain must match more tiles to be kept.


@kernel
def estimate_gain(luma: Array, rows: Array, shift: Array, margin: int, reference: Array) -> float:
    """Return the median ratio of `reference` to the frame, ignoring pixels that are nearly black or white."""
    histogram = np.zeros(int(MAX_GAIN * GAIN_STEPS) + 1, np.int32)
    sample_count = 0
    for index in range(rows.size):
        line = luma[rows[index] + shift[1], margin + shift[0] :]
        for column in range(index % 4, reference.shape[1], reference.shape[1] // 32 + 1):
            value, expected = line[column], reference[index, column]
            if 8 < value < 250 and 8 < expected < 250:
                histogram[int(min(max(expected / value, MIN_GAIN), MAX_GAIN) * GAIN_STEPS + 0.5)] += 1
                sample_count += 1
    remaining = sample_count // 2
    for step in range(histogram.size):
        remaining -= histogram[step]
        if remaining < 0:
            return step / GAIN_STEPS
    return 1.0


@kernel
def compute_tile_costs(plane: Array, rows: Array, x: int, y: int, expected: Array, costs: Array) -> float:
    """Write each tile's mean truncated difference between `expected` and `plane` read from (x, rows + y).

    Return the sum over the tiles.
    """
    width, total = expected.shape[1], 0.0
    column_sums = np.empty(width, np.uint8)
    for tile_row in range(TILE_COUNT):
        column_sums.fill(0)
        for index in range(tile_row * ROWS_PER_TILE, (tile_row + 1) * ROWS_PER_TILE):
            line, expected_line = plane[rows[index] + y, x:], expected[index]
            for column in range(width):
                first, second = line[column], expected_line[column]
                difference = np.uint8(max(first, second) - min(first, second))
                column_sums[column] = np.uint8(column_sums[column] + min(difference, np.uint8(MAX_DIFFERENCE)))
        for tile_column in range(TILE_COUNT):
            sums = column_sums[tile_column * width // TILE_COUNT : (tile_column + 1) * width // TILE_COUNT]
            tile_sum = np.uint16(0)
            for column in range(sums.size):
                tile_sum = np.uint16(tile_sum + sums[column])
            cost = tile_sum / (ROWS_PER_TILE * max(sums.size, 1))
            costs[tile_row * TILE_COUNT + tile_column] = cost
            total += cost
    return total


@kernel
def is_camera_motion(costs: Array, new_costs: Array) -> bool:
    """Return whether tiles across the frame favor a new shift; one large object on plain ground does not."""
    votes, left, right, top, bottom = 0, TILE_COUNT, 0, TILE_COUNT, 0
    for tile in range(costs.size):
        row, column = tile // TILE_COUNT, tile % TILE_COUNT
        if new_costs[tile] < 0.95 * costs[tile]:
            votes += 1
            left, right, top, bottom = min(left, column), max(right, column + 1), min(top, row), max(bottom, row + 1)
        votes -= 0.95 * new_costs[tile] > costs[tile]
    return votes >= MIN_VOTE_MARGIN and max(right - left, bottom - top) >= MIN_VOTE_SPAN


@kernel
def search_shift(luma: Array, rows: Array, margin: int, expected: Array, shift: Array, costs: Array) -> None:
    """Move `shift` downhill on the tile costs, if the tiles vote for it, and write the `costs` at the result."""
    best_x, best_y = shift[0], shift[1]
    best_total = compute_tile_costs(luma, rows, margin + best_x, best_y, expected, costs)
    new_costs = np.empty(costs.size)
    step, has_moved = 1, False
    for _ in range(4 * margin):
        center_x, center_y = best_x, best_y
        for direction in range(4):
            x, y = center_x + step * (1, -1, 0, 0)[direction], center_y + step * (0, 0, 1, -1)[direction]
            if max(abs(x), abs(y)) <= margin:
                total = compute_tile_costs(luma, rows, margin + x, y, expected, new_costs)
                if total < best_total:
                    best_x, best_y, best_total = x, y, total
        if best_x != center_x or best_y != center_y:
            step, has_moved = 1, True
        elif step == 1 and has_moved:
            step = 3  # Escape a local minimum of fine texture.
        else:
            break
    if has_moved:
        compute_tile_costs(luma, rows, margin + best_x, best_y, expected, new_costs)
        if is_camera_motion(costs, new_costs):
            shift[0], shift[1] = best_x, best_y
            for tile in range(costs.size):
                costs[tile] = new_costs[tile]


@fast_kernel
def scale_reference(reference: Array, factor: float, expected: Array) -> None:
    source, destination = reference.ravel(), expected.ravel()
    for index in range(source.size):
        destination[index] = np.uint8(
            np.int32(min(source[index] * np.float32(factor) + np.float32(0.5), np.float32(255)))
        )


@fast_kernel
def update_reference(plane: Array, rows: Array, x: int, y: int, gain: float, rate: float, reference: Array) -> None:
    """Move `reference` towards `gain` times `plane` read from (x, rows + y)."""
    for index in range(rows.size):
        line, values = plane[rows[index] + y, x:], reference[index]
        for column in range(values.size):
            values[column] += (np.float32(line[column]) * np.float32(gain) - values[column]) * np.float32(rate)


@kernel
def count_matches(luma: Array, state: tuple[Array, ...], gain: float, expected: Array, costs: Array) -> int:
    """Return the number of tiles that closely match the reference at `gain`; the other arrays are scratch space."""
    rows, shift, reference = state[0], state[1], state[2]
    scale_reference(reference, 1 / gain, expected)
    compute_tile_costs(luma, rows, (luma.shape[1] - reference.shape[1]) // 2 + shift[0], shift[1], expected, costs)
    match_count = 0
    for tile in range(costs.size):
        match_count += costs[tile] < MAX_MATCH_COST
    return match_count


@kernel
def align_frame(
    luma: Array, chroma_u: Array, chroma_v: Array, interval: float, frame_count: int, state: tuple[Array, ...]
) -> tuple[float, bool]:
    """Update the shift and the references in `state`; return the gain and whether the scene changed.

    `frame_count` counts the frames since the last scene change, and `interval` is the time since the previous frame.
    """
    rows, shift, luma_reference, chroma_reference, usual_costs, history = state
    margin, chroma_rows = (luma.shape[1] - luma_reference.shape[1]) // 2, rows // 2
    gain, is_changed = 1.0, False
    if frame_count > 0:
        costs, chroma_costs = np.empty(usual_costs.size), np.empty(usual_costs.size)
        gain = estimate_gain(luma, rows, shift, margin, luma_reference)
        expected = np.empty(luma_reference.shape, np.uint8)
        previous_gain = history[PREVIOUS_GAIN]
        if abs(gain / previous_gain - 1) > MAX_GAIN_STEP:  # The median may have jumped to a large object.
            match_count = count_matches(luma, state, gain, expected, costs)
            if count_matches(luma, state, previous_gain, expected, costs) > GAIN_MATCH_RATIO * match_count:
                gain = previous_gain
        scale_reference(luma_reference, 1 / gain, expected)
        search_shift(luma, rows, margin, expected, shift, costs)
        expected = np.empty(chroma_reference[0].shape, np.uint8)
        for index, chroma in enumerate((chroma_u, chroma_v)):
            scale_reference(chroma_reference[index], 1.0, expected)
            compute_tile_costs(chroma, chroma_rows, (margin + shift[0]) // 2, shift[1] // 2, expected, chroma_costs)
            for tile in range(costs.size):
                costs[tile] += chroma_costs[tile]
        is_at_limit = 0 < margin <= max(abs(shift[0]), abs(shift[1])) or not MIN_GAIN < gain < MAX_GAIN
        history[TIME_AT_LIMIT] = history[TIME_AT_LIMIT] + interval if is_at_limit else 0
        is_changed = detect_scene_change(costs, interval, usual_costs, history)
    if is_changed or frame_count == 0:
        gain, frame_count, shift[0], shift[1] = 1.0, 0, 0, 0

    history[PREVIOUS_GAIN] = gain
    rate = min(1.0, max(interval / REFERENCE_HISTORY_S, 1 / (frame_count + 1)))
    # The exponent lets the gain return to 1 over a minute, slowly enough for the background model to follow.
    update_reference(luma, rows, margin + shift[0], shift[1], gain**0.9, rate, luma_reference)
    for index, chroma in enumerate((chroma_u, chroma_v)):
        update_reference(
            chroma, chroma_rows, (margin + shift[0]) // 2, shift[1] // 2, 1.0, rate, chroma_reference[index]
        )
    return gain, is_changed


def allocate_alignment_state(shape: tuple[int, int]) -> dict[str, Array]:
    """Return the `state` of `align_frame`, by name and in order. The shift is limited to 1/16 of the shorter side."""
    height, width = shape
    margin = min(shape) // 16
    return {
        "rows": np.linspace(margin, height - 1 - margin, SAMPLE_ROW_COUNT).astype(np.int64),
        "shift": np.zeros(2, np.int64),
        "luma_reference": np.zeros((SAMPLE_ROW_COUNT, width - 2 * margin), np.float32),
        "chroma_reference": np.zeros((2, SAMPLE_ROW_COUNT, (width - 2 * margin) // 2), np.float32),
        "usual_costs": np.full(TILE_COUNT**2, float(MAX_DIFFERENCE)),
        "history": np.zeros(3),
    }
