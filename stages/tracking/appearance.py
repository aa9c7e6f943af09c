"""Measures the colors by which tracks are told apart after they have touched."""

from stages.frame import Array
from stages.jit import internal_kernel, kernel
from stages.tracking.boxes import Row
from stages.tracking.motion import get_gain
from stages.tracking.parts import get_part_index
from stages.tracking.state import BAND_COUNT, CELL_SIZE, NO_INDEX

GRID_SIZE = 4  # Sample points per side of a band.
INSET = 0.2  # Fraction of the width that is skipped on each side, where the outline mixes with the background.
COLOR_TIME_S = 0.3  # Time constants of the recent color,
APPEARANCE_TIME_S = 3.0  # and of the color that belongs to the identity.
MAX_UNVERIFIED_S = 0.0  # Traveled corners vouch for an identity.
CHECK_DELAY_S = 0.25  # Time alone after which an identity is checked.


@internal_kernel
def _measure_colors(track: Row, labels: Array, planes: tuple[Array, Array, Array], gain: float) -> None:
    """Move `track.color` toward the mean Y, U and V of each horizontal band of the silhouette."""
    box, (luma, chroma_u, chroma_v), color = track.box, planes, track.color
    width, row_height = box.right - box.left, (box.bottom - box.top) / (BAND_COUNT * GRID_SIZE)
    for band in range(BAND_COUNT):
        count = sum_y = sum_u = sum_v = 0
        for sample in range(GRID_SIZE**2):
            x = box.left + width * (INSET + (1 - 2 * INSET) * (sample % GRID_SIZE + 0.5) / GRID_SIZE)
            y = box.top + row_height * (band * GRID_SIZE + sample // GRID_SIZE + 0.5)
            if get_part_index(labels, x, y) != NO_INDEX:
                row, column = int(y / CELL_SIZE), int(x / CELL_SIZE)
                count, sum_y = count + 1, sum_y + luma[row, column]
                sum_u, sum_v = sum_u + chroma_u[row, column], sum_v + chroma_v[row, column]
        if count:
            color[3 * band] += gain * (sum_y / count - color[3 * band])
            color[3 * band + 1] += gain * (sum_u / count - color[3 * band + 1])
            color[3 * band + 2] += gain * (sum_v / count - color[3 * band + 2])


@kernel
def update_appearances(
    tracks: Array, slots: Array, labels: Array, planes: tuple[Array, Array, Array], step: Row
) -> bool:
    """Learn the colors of the tracks that are alone. Return whether any of them needs its identity checked."""
    has_request = False
    for slot in slots:
        track = tracks[slot]
        if track.is_ended:
            continue
        if track.is_shared or track.part == NO_INDEX:
            track.alone_s = 0.0
            if track.contact_sequence == 0 and track.unverified_s > MAX_UNVERIFIED_S:
                track.contact_sequence = step.sequence
            continue
        track.alone_s += step.duration
        _measure_colors(
            track, labels, planes, max(get_gain(step.duration, COLOR_TIME_S), step.duration / track.alone_s)
        )
        if track.contact_sequence:
            track.needs_check = track.alone_s > CHECK_DELAY_S
            has_request |= track.needs_check
            continue
        track.appearance_s += step.duration
        gain = max(get_gain(step.duration, APPEARANCE_TIME_S), step.duration / track.appearance_s)
        for index in range(3 * BAND_COUNT):
            track.appearance[index] += gain * (track.color[index] - track.appearance[index])
    return has_request
