"""Moves each track's box with the consensus of its corners."""

import math

from stages.frame import Array
from stages.jit import internal_kernel, kernel
from stages.tracking.boxes import Row, clear_box, contains_point, extend_box, get_center, get_size, set_box
from stages.tracking.corners import match_corner, remove_corner
from stages.tracking.parts import get_part_index
from stages.tracking.state import NO_INDEX

MAX_SPEED = 150.0  # Pixels of a corner's level per second, searched while its track's velocity is unknown.
SPEED_UNCERTAINTY = 15.0  # The same otherwise,
RELATIVE_SPEED_UNCERTAINTY = 0.25  # plus this fraction of the speed.
MAX_SEARCH_RADIUS = 16
STEP_TOLERANCE = 0.6  # Pixels of a corner's level by which its motion may differ from the consensus,
RELATIVE_TOLERANCE = 0.25  # plus this fraction of the motion.
VELOCITY_TIME_S = 0.1  # Time constants of the exponential averages.
GROWTH_TIME_S = 0.2
GROWTH_PRIOR = 100.0  # Squared pixels of corner spread that the assumption of constant size outweighs.
CORNER_TIMEOUT_S = 0.1
WAITING_CORNER_TIMEOUT_S = 5.0  # A waiting object gains no new corners, so its old ones outlast an occlusion.
MAX_DRIFT = 0.3  # Sizes by which a corner may move against its track,
BOX_MARGIN = 0.15  # and by which it may lie outside the box.
STATIC_WEIGHT = 0.3  # Vote of a corner that has not traveled; one that has traveled FULL_TRAVEL pixels has 1.
FULL_TRAVEL = 8.0
MAX_UNIT = 0.25  # Fraction of the frame's shorter side.
MIN_CARRIED_SPEED = 10.0  # Traveled corners that move this many pixels per second,
MIN_CARRIED_COUNT = 5.0  # if they are this many, keep a track visible without a mask.
MIN_TRAVEL = 3.0  # A corner that has traveled fewer pixels is static
MIN_SPEED_RATIO = 0.3  # while it has less than this fraction of its track's speed.
MIN_INLIER_COUNT = 2


@internal_kernel
def get_gain(duration: float, time_constant: float) -> float:
    return 1 - math.exp(-duration / time_constant)


@internal_kernel
def get_length(x: float, y: float) -> float:
    return math.sqrt(x * x + y * y)


@internal_kernel
def get_unit(box: Row, step: Row) -> float:
    """Return the unit of a track's progress: its size, but little enough that crossing the frame takes several."""
    unit: float = min(get_size(box), MAX_UNIT * min(step.width, step.height))
    return unit


@internal_kernel
def _get_weight(corner: Row) -> float:
    weight: float = STATIC_WEIGHT + (1 - STATIC_WEIGHT) * min(1.0, corner.travel / FULL_TRAVEL)
    return weight


@internal_kernel
def _mark_inliers(track: Row, corners: Array, candidate: Row, step: Row) -> float:
    """Mark the corners whose motion agrees with that of `candidate`, and return their total weight."""
    tolerance = RELATIVE_TOLERANCE * get_length(candidate.step_x - step.shift_x, candidate.step_y - step.shift_y)
    support, track.inlier_count = 0.0, 0
    for index in range(track.corner_count):
        corner = corners[index]
        error = (corner.step_x - candidate.step_x) ** 2 + (corner.step_y - candidate.step_y) ** 2
        corner.is_inlier = corner.is_matched & (error < (tolerance + STEP_TOLERANCE * (1 << corner.level)) ** 2)
        support += _get_weight(corner) * corner.is_inlier
        track.inlier_count += corner.is_inlier
    return support


@internal_kernel
def _match_corners(track: Row, corners: Array, pyramid: Array, is_wide: bool, step: Row) -> None:
    """Measure each corner's motion, and mark as inliers those that agree with the best-supported motion."""
    (center_x, center_y), speed = get_center(track.box), get_length(track.velocity_x, track.velocity_y)
    for index in range(track.corner_count):
        corner = corners[index]
        corner.step_x = (track.velocity_x + track.growth * (corner.x - center_x)) * step.duration + step.shift_x
        corner.step_y = (track.velocity_y + track.growth * (corner.y - center_y)) * step.duration + step.shift_y
        uncertainty = SPEED_UNCERTAINTY + RELATIVE_SPEED_UNCERTAINTY * speed / (1 << corner.level)
        radius = 2 + int((MAX_SPEED if is_wide else uncertainty) * step.duration)
        match_corner(corner, pyramid, min(radius, MAX_SEARCH_RADIUS), step)
        # A corner that has never moved is on the background or an occluder, and must not stop a moving track.
        if track.is_confirmed and corner.travel < MIN_TRAVEL and speed > MIN_CARRIED_SPEED:
            length = get_length(corner.step_x - step.shift_x, corner.step_y - step.shift_y)
            corner.is_matched &= length > MIN_SPEED_RATIO * speed * step.duration
    best_support, best_index = 0.0, 0
    for index in range(track.corner_count):
        if corners[index].is_matched:
            support = _mark_inliers(track, corners, corners[index], step)
            if support > best_support:
                best_support, best_index = support, index
            if track.inlier_count == track.corner_count:
                return
    _mark_inliers(track, corners, corners[best_index], step)


@internal_kernel
def _fit_motion(track: Row, corners: Array) -> tuple[float, float, float]:
    """Return the least-squares translation of the box center and the relative change of size."""
    center_x, center_y = get_center(track.box)
    total = sum_x = sum_y = step_x = step_y = spread = expansion = 0.0
    for index in range(track.corner_count):
        corner = corners[index]
        weight, x, y = _get_weight(corner) * corner.is_inlier, corner.x - center_x, corner.y - center_y
        total, sum_x, sum_y = total + weight, sum_x + weight * x, sum_y + weight * y
        step_x, step_y = step_x + weight * corner.step_x, step_y + weight * corner.step_y
        spread += weight * (x * x + y * y)
        expansion += weight * (x * corner.step_x + y * corner.step_y)
    spread -= (sum_x * sum_x + sum_y * sum_y) / total
    expansion -= (sum_x * step_x + sum_y * step_y) / total
    growth = expansion / (spread + GROWTH_PRIOR)
    return (step_x - growth * sum_x) / total, (step_y - growth * sum_y) / total, growth


@internal_kernel
def _advance_corners(track: Row, corners: Array, motion: tuple[float, float, float], labels: Array, step: Row) -> None:
    """Move the corners, and remove those that are lost or have left the track. Call it before the box moves."""
    (center_x, center_y), size = get_center(track.box), get_size(track.box)
    is_waiting, traveled_count, carried_count = track.is_waiting, 0, 0
    clear_box(track.support)
    for index in range(track.corner_count - 1, -1, -1):
        corner = corners[index]
        expected_x = motion[0] + motion[2] * (corner.x - center_x)
        expected_y = motion[1] + motion[2] * (corner.y - center_y)
        is_inside = contains_point(track.box, corner.x, corner.y, BOX_MARGIN * size)
        if not corner.is_matched:
            corner.step_x, corner.step_y = expected_x, expected_y
        corner.x += corner.step_x
        corner.y += corner.step_y
        corner.drift_x += corner.step_x - expected_x
        corner.drift_y += corner.step_y - expected_y
        corner.missed_s += step.duration
        length = get_length(corner.step_x - step.shift_x, corner.step_y - step.shift_y)
        # A corner that has traveled with the track and still moves is on the object, whatever the mask says.
        is_carried = corner.is_inlier & (corner.travel > FULL_TRAVEL) & (length > MIN_CARRIED_SPEED * step.duration)
        if is_carried:
            extend_box(track.support, corner.x, corner.y, corner.x, corner.y)
            carried_count += 1
        if is_carried or (corner.is_inlier and get_part_index(labels, corner.x, corner.y) != NO_INDEX):
            corner.travel += length
            corner.missed_s = 0.0
        traveled_count += corner.is_inlier & (corner.travel > FULL_TRAVEL)
        is_lost = corner.missed_s > (WAITING_CORNER_TIMEOUT_S if is_waiting else CORNER_TIMEOUT_S)
        if is_lost or not is_inside or get_length(corner.drift_x, corner.drift_y) > MAX_DRIFT * size:
            remove_corner(track, corners, index)
    track.is_visible = track.is_confirmed & (carried_count >= MIN_CARRIED_COUNT)
    track.unverified_s = 0.0 if traveled_count >= MIN_INLIER_COUNT else track.unverified_s + step.duration


@kernel
def predict_tracks(tracks: Array, corner_table: Array, slots: Array, pyramid: Array, labels: Array, step: Row) -> None:
    """Move each track to the current frame: with its corners where they agree, otherwise at constant velocity."""
    for slot in slots:
        track, corners = tracks[slot], corner_table[slot]
        is_wide = track.inlier_count < MIN_INLIER_COUNT
        while True:  # An abrupt change of velocity needs a second, wide search.
            _match_corners(track, corners, pyramid, is_wide, step)
            if is_wide or track.inlier_count >= MIN_INLIER_COUNT:
                break
            is_wide = True
        step_x = track.velocity_x * step.duration + step.shift_x
        step_y = track.velocity_y * step.duration + step.shift_y
        growth = 0.0
        if track.inlier_count >= MIN_INLIER_COUNT:
            step_x, step_y, growth = _fit_motion(track, corners)
            gain = get_gain(step.duration, VELOCITY_TIME_S) if track.has_velocity else 1.0
            track.velocity_x += gain * ((step_x - step.shift_x) / step.duration - track.velocity_x)
            track.velocity_y += gain * ((step_y - step.shift_y) / step.duration - track.velocity_y)
            track.growth += get_gain(step.duration, GROWTH_TIME_S) * (growth / step.duration - track.growth)
            track.has_velocity = True
            track.travel_x += step_x - step.shift_x
            track.travel_y += step_y - step.shift_y
        _advance_corners(track, corners, (step_x, step_y, growth), labels, step)
        box = track.box
        spread_x, spread_y = growth * (box.right - box.left) / 2, growth * (box.bottom - box.top) / 2
        left, right = box.left + step_x - spread_x, box.right + step_x + spread_x
        set_box(box, left, box.top + step_y - spread_y, right, box.bottom + step_y + spread_y)
        track.area *= (1 + growth) ** 2
        track.progress = get_length(track.velocity_x, track.velocity_y) * step.duration / get_unit(box, step)
