"""Detects corners inside silhouettes, and follows them from frame to frame by block matching.

A corner is an 8×8 block of one pyramid level that differs from its own shifts in every direction. Its template is
replaced only after it has moved or faded, so a waiting object does not drift.
"""

import math

import numpy as np

from stages.frame import Array
from stages.jit import internal_kernel, kernel
from stages.tracking.blocks import BLOCK_SIZE, compute_sad
from stages.tracking.boxes import Integer, Row, contains_point, get_box_area
from stages.tracking.parts import get_part_index
from stages.tracking.state import LEVEL_COUNT, MAX_CORNER_COUNT, NO_INDEX

HALF_BLOCK = BLOCK_SIZE // 2
MIN_CONTRAST = 100.0  # SAD of a block against its shift by one pixel, in its weakest direction.
MIN_ISOTROPY = 0.35  # Ratio of the weakest direction's SAD to the strongest's; a straight edge stays below it.
MIN_CHANGE = 1.0  # SAD against the reference frame, relative to the contrast, below which a block is static.
MAX_MATCH_COST = 1.5  # Relative to the corner's mean contrast,
NOISE_COST = 100.0  # plus this SAD.
GOOD_MATCH_COST = 0.6  # A match this good at the predicted position ends the search.
MIN_SLOPE = 0.1  # A flatter minimum of the cost, along x or y, is a match on an edge or a plain area.
FADED_COST = 0.7  # Fraction of the maximum cost from which the template is replaced.
OFFSET_COST = 0.03  # Relative cost per pixel of distance from the predicted position.
MIN_SPACING = 0.4  # Tiles between two corners.
LEVEL_RADIUS = 14.0  # Part radius in pixels from which level 1 is used; each further level needs twice as much.


@internal_kernel
def _get_block_offset(level: Integer, x: int, y: int, step: Row) -> int:
    offset: int = ((level > 0) * step.height + y) * step.width + (level > 1) * (step.width // 2) + x
    return offset


@internal_kernel
def _store_template(corner: Row, pyramid: Array, x: int, y: int, step: Row) -> None:
    corner.template_x, corner.template_y = x, y
    template, offset = corner.template, _get_block_offset(corner.level, x, y, step)
    for row in range(BLOCK_SIZE):
        for column in range(BLOCK_SIZE):
            template[row * BLOCK_SIZE + column] = pyramid[np.uint64(offset + row * step.width + column)]


@internal_kernel
def _fit_minimum(
    template: Array, pyramid: Array, offset: int, neighbor: Integer, cost: int, step: Row
) -> tuple[float, int]:
    """Return the subpixel offset and the slope of the symmetric V through `cost` and its two neighbors' costs."""
    before = compute_sad(template, 0, BLOCK_SIZE, pyramid, offset - neighbor, step.width)
    after = compute_sad(template, 0, BLOCK_SIZE, pyramid, offset + neighbor, step.width)
    slope = max(max(before, after) - cost, 1)
    return min(0.5, max(-0.5, (before - after) / (2 * slope))), slope


@internal_kernel
def match_corner(corner: Row, pyramid: Array, max_radius: int, step: Row) -> None:
    """Search around the position predicted by `step_x` and `step_y`, and replace those with the measured motion."""
    scale, stride, template = 1 << corner.level, step.width, corner.template
    center_x = math.floor((corner.x + corner.step_x) / scale - corner.offset_x + 0.5)
    center_y = math.floor((corner.y + corner.step_y) / scale - corner.offset_y + 0.5)
    penalty, radius = int(OFFSET_COST * corner.contrast), 1
    while True:
        first_x, last_x = max(center_x - radius, 0), min(center_x + radius, (stride >> corner.level) - BLOCK_SIZE)
        first_y, last_y = max(center_y - radius, 0), min(center_y + radius, (step.height >> corner.level) - BLOCK_SIZE)
        best_cost, best_x, best_y = 1 << 30, first_x, first_y
        for y in range(first_y, last_y + 1):
            row_offset = _get_block_offset(corner.level, first_x, y, step) - first_x
            for x in range(first_x, last_x + 1):
                cost = compute_sad(template, 0, BLOCK_SIZE, pyramid, row_offset + x, stride)
                cost += penalty * (abs(x - center_x) + abs(y - center_y))
                if cost < best_cost:
                    best_cost, best_x, best_y = cost, x, y
        is_interior = (first_x < best_x) & (best_x < last_x) & (first_y < best_y) & (best_y < last_y)
        if radius == max_radius or (is_interior and best_cost < GOOD_MATCH_COST * corner.contrast):
            break
        radius = max_radius
    cost = best_cost - penalty * (abs(best_x - center_x) + abs(best_y - center_y))
    max_cost, corner.is_matched = MAX_MATCH_COST * corner.contrast + NOISE_COST, False
    if not is_interior or cost > max_cost:
        return
    offset = _get_block_offset(corner.level, best_x, best_y, step)
    fraction_x, slope_x = _fit_minimum(template, pyramid, offset, np.int64(1), cost, step)
    fraction_y, slope_y = _fit_minimum(template, pyramid, offset, stride, cost, step)
    if min(slope_x, slope_y) < MIN_SLOPE * corner.contrast:
        return
    corner.is_matched = True
    corner.step_x = (best_x + fraction_x + corner.offset_x) * scale - corner.x
    corner.step_y = (best_y + fraction_y + corner.offset_y) * scale - corner.y
    if abs(best_x - corner.template_x) + abs(best_y - corner.template_y) > 1 or cost > FADED_COST * max_cost:
        _store_template(corner, pyramid, best_x, best_y, step)
        corner.offset_x += fraction_x
        corner.offset_y += fraction_y


@internal_kernel
def remove_corner(track: Row, corners: Array, index: int) -> None:
    """Overwrite a corner with the track's last one; callers iterate backward."""
    track.corner_count -= 1
    corners[index] = corners[track.corner_count]


@internal_kernel
def _is_covered(corners: Array, count: int, x: float, y: float, spacing: float) -> bool:
    is_covered = False
    for index in range(count):
        is_covered |= max(abs(corners[index].x - x), abs(corners[index].y - y)) < spacing
    return is_covered


@internal_kernel
def _is_exclusive(tracks: Array, slot: int, parts: Array, labels: Array, x: float, y: float) -> bool:
    """Return whether the point is on one of the track's parts and outside the boxes of that part's other owners."""
    index = get_part_index(labels, x, y)
    if index != tracks[slot].part:
        return index != NO_INDEX and parts[index].owner == slot
    other = parts[index].owner
    while other != NO_INDEX:
        if other != slot and not tracks[other].is_ended and contains_point(tracks[other].box, x, y, 0.0):
            return False
        other = tracks[other].next_owner
    return True


@internal_kernel
def _measure_corner(pyramid: Array, reference: Array, offset: int, stride: int, threshold: float) -> tuple[int, float]:
    """Return the minimum and the mean of Moravec's operator, or zeros for a static block or a straight edge."""
    change = compute_sad(pyramid, offset, stride, reference, offset, stride)
    minimum, maximum, total = 1 << 30, 0, 0
    for shift, weight in ((1, 10), (stride, 10), (stride + 1, 7), (stride - 1, 7)):
        cost = compute_sad(pyramid, offset, stride, pyramid, offset + shift, stride) * weight // 10
        minimum, maximum, total = min(minimum, cost), max(maximum, cost), total + cost
        if min(minimum / 1, change / MIN_CHANGE) <= threshold:
            return 0, 0.0
    return minimum * ((minimum > MIN_ISOTROPY * maximum) & (change > MIN_CHANGE * minimum)), total / 4


@kernel
def detect_corners(
    tracks: Array,
    corner_table: Array,
    slots: Array,
    parts: Array,
    labels: Array,
    pyramid: Array,
    reference: Array,
    step: Row,
) -> None:
    """Add the best corner of each vacant tile of each track's box, if it differs from the `reference` pyramid."""
    for slot in slots:
        track, corners = tracks[slot], corner_table[slot]
        if track.part == NO_INDEX or track.is_ended:
            continue
        box, level = track.box, np.int64(0)
        while level < LEVEL_COUNT - 1 and track.radius >= LEVEL_RADIUS * (1 << level):
            level += 1
        scale, width, height = 1 << level, box.right - box.left, box.bottom - box.top
        spacing = max(float(HALF_BLOCK * scale), math.sqrt(get_box_area(box) / MAX_CORNER_COUNT))
        column_count, row_count = max(1, int(width / spacing + 0.5)), max(1, int(height / spacing + 0.5))
        tile_width, tile_height = width / column_count, height / row_count
        for index in range(track.corner_count - 1, 0, -1):
            if _is_covered(corners, index, corners[index].x, corners[index].y, MIN_SPACING * spacing):
                remove_corner(track, corners, index)
        for tile in range(column_count * row_count):
            left, top = box.left + tile % column_count * tile_width, box.top + tile // column_count * tile_height
            if track.corner_count == MAX_CORNER_COUNT:
                break
            if _is_covered(corners, track.corner_count, left + tile_width / 2, top + tile_height / 2, 0.6 * spacing):
                continue
            corner, best_score, best_x, best_y = corners[track.corner_count], MIN_CONTRAST, 0, 0
            for sample in range(9):
                x, y = left + (sample % 3 + 0.5) * tile_width / 3, top + (sample // 3 + 0.5) * tile_height / 3
                block_x, block_y = int(x / scale + 0.5) - HALF_BLOCK, int(y / scale + 0.5) - HALF_BLOCK
                clearance = min((step.width >> level) - block_x, (step.height >> level) - block_y) - BLOCK_SIZE
                if min(clearance, min(block_x, block_y)) > 0 and _is_exclusive(tracks, slot, parts, labels, x, y):
                    offset = _get_block_offset(level, block_x, block_y, step)
                    score, contrast = _measure_corner(pyramid, reference, offset, step.width, best_score)
                    if score > best_score:
                        best_score, best_x, best_y, corner.contrast = score, block_x, block_y, contrast
            if best_x:
                corner.x, corner.y, corner.level = (best_x + HALF_BLOCK) * scale, (best_y + HALF_BLOCK) * scale, level
                corner.offset_x = corner.offset_y = HALF_BLOCK
                corner.drift_x = corner.drift_y = corner.travel = corner.missed_s = 0.0
                corner.is_inlier = False
                _store_template(corner, pyramid, best_x, best_y, step)
                track.corner_count += 1
