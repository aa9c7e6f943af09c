"""Assigns parts to tracks, and divides a part among the tracks that share it."""

import math

from stages.frame import Array
from stages.jit import internal_kernel, kernel
from stages.tracking.boxes import Row, clear_box, extend_box, get_box_area, get_center, get_intersection_area, get_size
from stages.tracking.motion import get_length
from stages.tracking.parts import get_part_index
from stages.tracking.state import NO_INDEX

MIN_OVERLAP = 0.15  # Fraction of a track's area that its main part must cover.
CORNER_VOTE = 1.0  # Weight of all inlier corners in the choice of the main part, relative to the track's area.
MIN_FRAGMENT_OVERLAP = 0.58  # Fraction of a further part's box that must lie in the track's box.
MAX_SEARCH_DISTANCE = 1.2  # Sizes between a track that lacks a part of its own and a free part.
MAX_SIZE_RATIO = 1.7
TRUSTED_AREA = 0.3  # Fraction of the typical area,
TRUSTED_SEPARATION = 0.3  # and separation, from which a track's box is taken to hold a whole object.
MAX_AREA_JUMP = 2.5  # A part this much larger than its trusted owner holds other objects too.
SHARED_REACH = 0.3  # Fraction of a trusted box by which its share of a part may exceed it.
UNTRUSTED_DISTANCE = 0.5  # Factor on distances from a box that may hold only a piece of its object.
RESIDUAL_REACH = 0.15  # Cells this far outside every owner's box may be another object.
OVERLAP_GRID_SIZE = 10  # Sample points per side of a track's box,
DIVISION_GRID_SIZE = 32  # and of a shared part's box.


@internal_kernel
def _find_main_part(track: Row, corners: Array, labels: Array, votes: Array) -> None:
    """Set `track.part` to the part that holds most of the box and the corners. `votes` is zero before and after."""
    box, best_index = track.box, NO_INDEX
    tile_width, tile_height = (box.right - box.left) / OVERLAP_GRID_SIZE, (box.bottom - box.top) / OVERLAP_GRID_SIZE
    for sample in range(OVERLAP_GRID_SIZE**2 + track.corner_count):
        x = box.left + (sample % OVERLAP_GRID_SIZE + 0.5) * tile_width
        y, vote = box.top + (sample // OVERLAP_GRID_SIZE + 0.5) * tile_height, tile_width * tile_height
        if sample >= OVERLAP_GRID_SIZE**2:
            corner = corners[sample - OVERLAP_GRID_SIZE**2]
            x, y, vote = corner.x, corner.y, corner.is_inlier * CORNER_VOTE * track.area / (track.inlier_count + 4)
        index = get_part_index(labels, x, y)
        if index != NO_INDEX:
            votes[index] += vote
            if best_index == NO_INDEX or votes[index] > votes[best_index]:
                best_index = index
    track.part = best_index if best_index != NO_INDEX and votes[best_index] >= MIN_OVERLAP * track.area else NO_INDEX
    for index in range(len(votes)):
        votes[index] = 0.0


@internal_kernel
def _get_match_cost(first: Row, second: Row) -> float:
    """Return a cost below 1 if two boxes have about the same position and size."""
    (first_x, first_y), (second_x, second_y) = get_center(first), get_center(second)
    distance = get_length(first_x - second_x, first_y - second_y) / get_size(first)
    size_difference = abs(math.log(get_size(second) / get_size(first))) / math.log(MAX_SIZE_RATIO)
    return max(distance / MAX_SEARCH_DISTANCE, size_difference)


@internal_kernel
def _claim_free_part(tracks: Array, slots: Array, parts: Array, index: int) -> None:
    """Give a part that is no track's main part to a track that lacks one, or else to the track that encloses it."""
    part = parts[index]
    best_cost, seeker, best_overlap, container = 1.0, NO_INDEX, MIN_FRAGMENT_OVERLAP * get_box_area(part.box), NO_INDEX
    for slot in slots:
        track, box = tracks[slot], tracks[slot].box
        if abs(box.left - part.box.left) > 2 * (box.right - box.left + box.bottom - box.top) or track.is_parked:
            continue
        if track.part == NO_INDEX or (parts[track.part].owner_count > 1 and track.inlier_count < 3):
            cost = _get_match_cost(box, part.box)
            if cost < best_cost and (track.part == NO_INDEX or cost < _get_match_cost(box, parts[track.part].box)):
                best_cost, seeker = cost, slot
        overlap = get_intersection_area(box, part.box)
        if track.part != NO_INDEX and overlap > best_overlap:
            best_overlap, container = overlap, slot
    if seeker == NO_INDEX:
        part.owner = container
        return
    if tracks[seeker].part != NO_INDEX:
        parts[tracks[seeker].part].owner_count -= 1
    tracks[seeker].part, part.owner_count = index, 1


@internal_kernel
def _assign_point(tracks: Array, part: Row, x: float, y: float, reach_x: float, reach_y: float) -> None:
    """Add a tile of a part to the `seen` box of each owner that covers it, or else of the nearest owner."""
    left, top, right, bottom = x - reach_x, y - reach_y, x + reach_x, y + reach_y
    slot, nearest, best_distance = part.owner, part.owner, math.inf
    while slot != NO_INDEX:
        box = tracks[slot].box
        distance_x = max(box.left - x, x - box.right) / (box.right - box.left)
        distance = max(distance_x, max(box.top - y, y - box.bottom) / (box.bottom - box.top))
        if distance < 0:
            extend_box(tracks[slot].seen, left, top, right, bottom)
        distance *= 1.0 if tracks[slot].is_trusted else UNTRUSTED_DISTANCE
        if distance < best_distance:
            nearest, best_distance = slot, distance
        slot = tracks[slot].next_owner
    if best_distance < SHARED_REACH:
        extend_box(tracks[nearest].seen, left, top, right, bottom)
    if best_distance > RESIDUAL_REACH:
        extend_box(part.residual, left, top, right, bottom)
        part.residual_area += 4 * reach_x * reach_y


@internal_kernel
def _divide_part(tracks: Array, part: Row, index: int, labels: Array) -> None:
    """Measure each owner's share of a part, and the residual that lies outside all their boxes."""
    box = part.box
    column_count = min(int((box.right - box.left) / 2) + 1, DIVISION_GRID_SIZE)
    row_count = min(int((box.bottom - box.top) / 2) + 1, DIVISION_GRID_SIZE)
    tile_width, tile_height = (box.right - box.left) / column_count, (box.bottom - box.top) / row_count
    clear_box(part.residual)
    for row in range(row_count):
        for column in range(column_count):
            x, y = box.left + (column + 0.5) * tile_width, box.top + (row + 0.5) * tile_height
            if get_part_index(labels, x, y) == index:
                _assign_point(tracks, part, x, y, tile_width / 2, tile_height / 2)


@kernel
def assign_parts(tracks: Array, corner_table: Array, slots: Array, parts: Array, labels: Array, votes: Array) -> None:
    """Set each track's main `part` and its `seen` box, and each part's list of owners."""
    for slot in slots:
        track = tracks[slot]
        _find_main_part(track, corner_table[slot], labels, votes)
        track.is_trusted = (track.separation > TRUSTED_SEPARATION) & (track.area > TRUSTED_AREA * track.typical_area)
        if track.part != NO_INDEX:
            parts[track.part].owner_count += 1
    for slot in slots:
        track = tracks[slot]
        # A track that was lost cannot be recognized inside another track's part.
        if track.part != NO_INDEX and track.missed_s > 0 and parts[track.part].owner_count > 1:
            parts[track.part].owner_count -= 1
            track.part = NO_INDEX
    for index in range(len(parts)):
        if parts[index].owner_count == 0:
            _claim_free_part(tracks, slots, parts, index)
    for slot in slots:
        track = tracks[slot]
        track.fragment, track.fragment_area = NO_INDEX, 0.0
        clear_box(track.seen)
        if track.part != NO_INDEX:
            part = parts[track.part]
            track.next_owner, part.owner = part.owner, slot
            track.is_shared = (part.owner_count > 1) | (track.is_trusted & (part.area > MAX_AREA_JUMP * track.area))
    for index in range(len(parts)):
        part, box = parts[index], parts[index].box
        if part.owner == NO_INDEX:
            continue
        track = tracks[part.owner]
        is_larger = get_box_area(box) - get_intersection_area(box, track.box) > 2 * RESIDUAL_REACH * track.area
        is_shared = part.owner_count > 0 and track.is_shared
        if is_shared or (part.owner_count == 1 and track.is_waiting and is_larger):
            _divide_part(tracks, part, index, labels)
        if not is_shared:
            extend_box(track.seen, box.left, box.top, box.right, box.bottom)
        if part.owner_count == 0:
            track.fragment_area += part.area
