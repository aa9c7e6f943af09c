"""Starts, confirms, parks and ends tracks."""

from stages.frame import Array
from stages.jit import internal_kernel, kernel
from stages.tracking.boxes import Row, get_box_area, get_center, get_intersection_area, get_size, set_box
from stages.tracking.motion import get_length, get_unit
from stages.tracking.state import CELL_SIZE, NO_INDEX

MIN_PART_AREA = 24.0  # Pixels.
MIN_RESIDUAL_AREA = 0.3  # Fraction of its owner's area, or of the typical area, from which a residual starts a track.
MIN_RESIDUAL_FILL = 0.4
MIN_TRAVEL = 0.5  # Sizes that the corners must move, net, to confirm a track,
MIN_TRAVEL_PIXELS = 6.0  # and at least this far.
MAX_COVERAGE = 0.6  # Fraction of an unconfirmed track's box that another owner of its part may cover.
MIN_SHARING_DISTANCE = 0.1
TENTATIVE_TIMEOUT_S = 0.1
STATIONARY_DISTANCE = 0.25  # Sizes.
WAITING_TIME_S = 0.5
ABSORPTION_TIMEOUT_S = 20.0


@kernel
def start_track(tracks: Array, blank: Row, parts: Array, index: int, is_residual: bool, step: Row) -> int:
    """Start a track on a part or its residual. Return the slot, or NO_INDEX if the table is full."""
    part = parts[index]
    box, area = (part.residual, part.residual_area) if is_residual else (part.box, part.area)
    for slot in range(len(tracks)):
        if not tracks[slot].is_active:
            tracks[slot] = blank
            track = tracks[slot]
            set_box(track.box, box.left, box.top, box.right, box.bottom)
            track.area, track.radius = area, min(part.radius, get_size(box) / 2)
            track.is_visible = True
            track.is_active, track.part, track.fragment, track.partner = True, index, NO_INDEX, NO_INDEX
            track.next_sequence = track.birth_sequence = step.sequence
            track.anchor_x, track.anchor_y = get_center(box)
            track.next_owner, part.owner = part.owner if is_residual else NO_INDEX, slot
            part.owner_count += 1
            return slot
    return NO_INDEX


@internal_kernel
def _is_redundant(tracks: Array, track: Row, part: Row) -> bool:
    """Return whether another owner of an unconfirmed track's part explains it."""
    slot = part.owner
    while slot != NO_INDEX:
        other, slot = tracks[slot], tracks[slot].next_owner
        if other.is_ended or other.area <= track.area:
            continue
        if get_intersection_area(track.box, other.box) > MAX_COVERAGE * get_box_area(track.box):
            return True
        if not other.is_trusted and track.distance < MIN_SHARING_DISTANCE:
            return True
    return False


@internal_kernel
def _has_waiting_owner(tracks: Array, part: Row) -> bool:
    slot = part.owner
    while slot != NO_INDEX and part.owner_count > 0:
        if tracks[slot].is_waiting:
            return True
        slot = tracks[slot].next_owner
    return False


@internal_kernel
def _update_status(track: Row, step: Row) -> None:
    box, unit, (center_x, center_y) = track.box, get_unit(track.box, step), get_center(track.box)
    travel = get_length(track.travel_x, track.travel_y)
    track.is_confirmed |= (travel > max(MIN_TRAVEL * unit, MIN_TRAVEL_PIXELS)) & (track.part != NO_INDEX)
    track.stationary_s += step.duration
    displacement = get_length(center_x - track.anchor_x, center_y - track.anchor_y)
    recent_travel = get_length(track.travel_x - track.anchor_travel_x, track.travel_y - track.anchor_travel_y)
    if max(displacement, recent_travel) > STATIONARY_DISTANCE * unit:
        track.anchor_x, track.anchor_y, track.stationary_s = center_x, center_y, 0.0
        track.anchor_travel_x, track.anchor_travel_y = track.travel_x, track.travel_y
        track.is_ended |= track.is_parked
    track.is_waiting = track.is_confirmed & (track.stationary_s > WAITING_TIME_S)
    timeout_s = TENTATIVE_TIMEOUT_S
    if track.is_confirmed:
        timeout_s = min(step.occlusion_timeout_s, track.age_s - track.missed_s)
    clearance = min(min(center_x, step.width - center_x), min(center_y, step.height - center_y))
    track.is_ended |= (track.missed_s > timeout_s) | (clearance <= 0)
    track.is_ended |= not min(box.right - box.left, box.bottom - box.top) >= 2
    overtime_s = track.stationary_s - step.stationary_timeout_s
    track.is_parked |= overtime_s > 0
    track.is_ended |= overtime_s > ABSORPTION_TIMEOUT_S


@kernel
def update_lifecycles(tracks: Array, blank: Row, slots: Array, parts: Array, step: Row) -> None:
    """Advance the tracks in `slots`, then start a track on each part or large residual that has no owner."""
    for slot in slots:
        track = tracks[slot]
        _update_status(track, step)
        if not track.is_confirmed and track.part != NO_INDEX:
            track.is_ended |= _is_redundant(tracks, track, parts[track.part])
    for index in range(len(parts)):
        part, min_area = parts[index], MIN_PART_AREA
        is_residual, area = part.owner != NO_INDEX, part.area
        if is_residual:
            owner, area = tracks[part.owner], part.residual_area
            area *= _has_waiting_owner(tracks, part)
            reference = min(owner.area, owner.typical_area) if owner.typical_area > 0 else owner.area
            min_area = max(
                max(min_area, MIN_RESIDUAL_AREA * reference), MIN_RESIDUAL_FILL * get_box_area(part.residual)
            )
        is_thin = min(part.box.right - part.box.left, part.box.bottom - part.box.top) <= CELL_SIZE
        if area >= min_area and not is_thin and start_track(tracks, blank, parts, index, is_residual, step) == NO_INDEX:
            return
