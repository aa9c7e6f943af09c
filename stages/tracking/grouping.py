"""Collects evidence that two tracks are one object, or that one track is two.

Evidence grows with `progress`, the distance that a track has moved in units of its own size. It therefore does not
depend on frame rate, resolution or speed, and nothing changes in a queue that stands still.
"""

import math

from stages.frame import Array
from stages.jit import internal_kernel, kernel
from stages.tracking.boxes import Row, get_box_area, get_center, get_gap, get_intersection_area, get_size
from stages.tracking.lifecycle import MIN_PART_AREA
from stages.tracking.motion import MIN_INLIER_COUNT, get_length, get_unit
from stages.tracking.state import BORDER_MARGIN, CELL_SIZE, NO_INDEX

DEFAULT_REFERENCE = 0.8  # Fraction of a pair's area that stands in for an unknown typical area.
MINOR_AREA = 0.35  # Fraction of the typical area below which a region looks like a piece of an object.
UNION_EXTENT = 1.45  # Multiple of the typical width or height above which a pair looks like two objects.
SIZE_WEIGHT = 1.5
UNION_WEIGHT = 3.5
OVERLAP_WEIGHT = 0.6
NECK_WEIGHT = 2.0
FREE_NECK = 0.4
GAP_WEIGHT = 2.0
SAME_PART_WEIGHT = 0.65
MAX_SAME_PART_SCORE = 0.2
SAME_PART_SEPARATION = 0.3
SAME_PART_MOTION = 0.5
SHARED_SEPARATION = 0.2
CONTAINED_WEIGHT = 1.0
MAX_GAP = 0.4  # Sizes between the boxes of two tracks that may be merged.
MAX_RELATIVE_SPEED = 0.22
SATELLITE_AREA = 0.06
SATELLITE_MOTION = 8.0
SPLIT_EVIDENCE = 0.25
FRAGMENT_AREA_WEIGHT = 0.1
CERTAIN_SCORE = 1.3
CERTAIN_TIME_S = 1.0
SPLIT_DECAY = 0.8
BORDER_WEIGHT = 0.4  # Of split evidence while the box touches the frame's border.
BALANCE_DISTANCE = 0.15
BALANCE_WEIGHT = 1.0
MERGE_EVIDENCE = 0.1
SEPARATION_WEIGHT = 0.7  # Further merge evidence needed per size that both tracks have moved apart,
CROWDED_SEPARATION = 0.2
APART_GAP = 0.1
MAX_SEPARATION = 3.0  # up to this many sizes.


@internal_kernel
def _get_overlap(first: Row, second: Row) -> float:
    return get_intersection_area(first, second) / min(get_box_area(first), get_box_area(second))


@internal_kernel
def _get_neck(first: Row, second: Row) -> float:
    """Return the relative width of the connection between two parts, or 0 if they do not touch."""
    neck: float = first.neck if first.radius < second.radius else second.neck
    return neck if get_gap(first.box, second.box) <= CELL_SIZE else 0.0


@internal_kernel
def _score_distinctness(
    first: Row, second: Row, first_area: float, second_area: float, neck: float, track: Row
) -> float:
    """Return how much two adjacent boxes at `track` look like two objects (+1) rather than pieces of one (-1)."""
    reference, score = DEFAULT_REFERENCE * (first_area + second_area), 0.0
    if track.typical_area > 0:
        width = max(first.right, second.right) - min(first.left, second.left)
        height = max(first.bottom, second.bottom) - min(first.top, second.top)
        extent = max(width / track.typical_width, height / track.typical_height)
        reference, score = track.typical_area, UNION_WEIGHT * math.log(extent / UNION_EXTENT)
    score += SIZE_WEIGHT * math.log(min(first_area, second_area) / (MINOR_AREA * reference))
    score -= OVERLAP_WEIGHT * _get_overlap(first, second)
    return (
        min(1.0, max(-1.0, score))
        - NECK_WEIGHT * max(neck - FREE_NECK, 0.0)
        + GAP_WEIGHT * max(get_gap(first, second), 0.0) / math.sqrt(max(first_area, second_area))
    )


@internal_kernel
def _score_relative_motion(track: Row, other: Row) -> float:
    """Return 0 if `track` moves as a piece of `other` would, and above 1 if it clearly does not."""
    (center_x, center_y), (other_x, other_y) = get_center(track.box), get_center(other.box)
    expected_x = other.velocity_x + other.growth * (center_x - other_x)
    expected_y = other.velocity_y + other.growth * (center_y - other_y)
    difference = get_length(track.velocity_x - expected_x, track.velocity_y - expected_y)
    mean_x, mean_y = track.mean_velocity_x - other.mean_velocity_x, track.mean_velocity_y - other.mean_velocity_y
    difference = min(difference, get_length(mean_x, mean_y))
    return (difference / (MAX_RELATIVE_SPEED * get_length(expected_x, expected_y) + 1e-6)) ** 2


@internal_kernel
def _update_merge_evidence(tracks: Array, slots: Array, slot: int, parts: Array) -> None:
    """Find the adjacent larger track that looks and moves most like one object with this one."""
    track, best_score = tracks[slot], 0.0
    track.partner, track.is_isolated, is_apart = NO_INDEX, True, True
    is_guided, is_satellite = track.inlier_count >= MIN_INLIER_COUNT, False
    for other_slot in slots:
        other = tracks[other_slot]
        gap = get_gap(track.box, other.box)
        if gap > 0 and gap * gap > MAX_GAP * MAX_GAP * max(get_box_area(other.box), get_box_area(track.box)):
            continue
        if other_slot == slot or other.is_ended or other.is_parked or other.part == NO_INDEX:
            continue
        if track.area < SATELLITE_AREA * other.area:
            is_satellite |= _score_relative_motion(track, other) < SATELLITE_MOTION
        if track.part == NO_INDEX:
            continue
        track.is_isolated &= other.area < MINOR_AREA * track.area
        is_apart &= (other.area < MINOR_AREA * track.area) | (gap > APART_GAP * get_size(track.box))
        if other.area < track.area:
            continue
        neck = 0.0 if track.part == other.part else _get_neck(parts[track.part], parts[other.part])
        score = _score_distinctness(track.box, other.box, track.area, other.area, neck, other)
        if track.part == other.part:
            max_score = MAX_SAME_PART_SCORE + SAME_PART_SEPARATION * min(track.separation, other.separation)
            score = min(score, max_score) - SAME_PART_WEIGHT - CONTAINED_WEIGHT * _get_overlap(track.box, other.box)
        if is_guided or track.part != other.part:
            score += _score_relative_motion(track, other) * (SAME_PART_MOTION if track.part == other.part else 1.0)
        if score < best_score:
            track.partner, best_score = other_slot, score
    track.satellite_distance += track.progress * is_satellite
    if track.part == NO_INDEX:
        return
    if track.partner == NO_INDEX:
        track.merge_evidence = max(0.0, track.merge_evidence - track.progress)
        rate = min(1.0, track.area / (0.5 * track.typical_area + 1)) * (1.0 if is_apart else CROWDED_SEPARATION)
        track.separation += rate * track.progress * is_guided * (SHARED_SEPARATION if track.is_shared else 1.0)
        return
    partner = tracks[track.partner]
    track.merge_evidence -= best_score * partner.progress
    separation = min(min(track.separation, partner.separation), MAX_SEPARATION)
    track.needs_merge = track.merge_evidence > MERGE_EVIDENCE + SEPARATION_WEIGHT * separation


@internal_kernel
def _select_fragments(tracks: Array, parts: Array) -> None:
    """Set each track's `fragment` to the further part that looks most like another object."""
    for index in range(len(parts)):
        fragment = parts[index]
        if fragment.owner_count > 0 or fragment.owner == NO_INDEX or fragment.area < MIN_PART_AREA:
            continue
        track = tracks[fragment.owner]
        part = parts[track.part]
        score = _score_distinctness(part.box, fragment.box, part.area, fragment.area, _get_neck(part, fragment), track)
        score += FRAGMENT_AREA_WEIGHT * min(fragment.area / part.area, 1.0)
        if track.fragment == NO_INDEX or score > track.fragment_score:
            track.fragment, track.fragment_score = index, score


@internal_kernel
def _update_split_evidence(track: Row, parts: Array, step: Row) -> None:
    box, part, score, progress = track.box, parts[track.part], -SPLIT_DECAY, track.progress
    if track.fragment != NO_INDEX:
        fragment, score = parts[track.fragment], track.fragment_score
        progress *= get_unit(box, step) / min(get_unit(part.box, step), get_unit(box, step))
        if score > CERTAIN_SCORE and not track.is_waiting:
            progress = max(progress, step.duration / CERTAIN_TIME_S)
        if min(min(box.left, box.top), min(step.width - box.right, step.height - box.bottom)) <= BORDER_MARGIN:
            score *= BORDER_WEIGHT
        # An object that passes behind a pole is cut in changing proportions; two objects keep theirs.
        balance = min(part.area, fragment.area) / (part.area + fragment.area)
        change = (balance - track.balance) * min(track.progress / BALANCE_DISTANCE, 1.0)
        track.split_evidence -= BALANCE_WEIGHT * abs(change) * (track.balance > 0)
        track.balance = track.balance + change if track.balance > 0 else balance
    else:
        track.balance = 0.0
    track.split_evidence = max(0.0, track.split_evidence + score * progress)
    track.needs_split = (track.split_evidence > SPLIT_EVIDENCE) & (track.fragment != NO_INDEX)


@kernel
def update_evidence(tracks: Array, slots: Array, parts: Array, step: Row) -> bool:
    """Set `needs_merge` and `needs_split`. Return whether any track needs those, or an ID."""
    has_request = False
    _select_fragments(tracks, parts)
    for slot in slots:
        track = tracks[slot]
        if not track.is_visible or track.is_ended or track.is_parked:
            continue
        _update_merge_evidence(tracks, slots, slot, parts)
        if track.part == NO_INDEX:
            continue
        _update_split_evidence(track, parts, step)
        track.needs_id = track.is_confirmed & (not track.has_id) & (track.partner == NO_INDEX)
        has_request |= track.needs_merge | track.needs_split | track.needs_id
    return has_request
