"""Corrects each track's predicted box with its share of the mask."""

from stages.frame import Array
from stages.jit import internal_kernel, kernel
from stages.tracking.boxes import BORDER_MARGIN, Row, extend_box, get_box_area, get_center, get_size
from stages.tracking.motion import MIN_INLIER_COUNT, get_gain
from stages.tracking.state import NO_INDEX

# Time constants with which a box follows the mask.
UNTRUSTED_TIME_S = 0.03
TRUSTED_TIME_S = 0.08
SHARED_POSITION_TIME_S = 0.2
SHARED_SIZE_TIME_S = 0.6
WAITING_TIME_S = 10.0
SHAPE_DISTANCE = 0.05  # A trusted box changes with the distance moved, so a waiting one ignores arriving neighbors.
MAX_INNOVATION = 0.25  # Fraction of a trusted box by which a measured side may contradict the corners.
MAX_UNGUIDED_INNOVATION = 0.5  # The same for any other confirmed track.
MIN_SLIP = 0.1  # Both sides of a new box off by this fraction of it,
MIN_SLIP_PIXELS = 4.0  # and by this many pixels, overrule its corners.
VELOCITY_TIME_S = 0.3  # Time constant of the velocity of a track without corners,
SHARED_VELOCITY_GAIN = 0.5  # whose gain has this factor in a shared part.
SUPPORT_MARGIN = 2.0  # Pixels by which a corner may lie outside its object.
MEAN_VELOCITY_TIME_S = 0.6
OUTGROWTH_POWER = 2.0  # Separation shrinks with the area that a box gains beyond its perspective.
WHOLE_SIZE_DECAY = 0.2  # Per size moved.
CORNERLESS_TRAVEL = 0.2  # Weight of motion that no corners support.


@internal_kernel
def _correct_interval(
    predicted: tuple[float, float],
    seen: tuple[float, float],
    frame_size: int,
    motion: float,
    gains: tuple[float, float, float],
) -> tuple[float, float]:
    """Correct one axis of a box. The side of an object that is still entering the frame stays at the border."""
    (low, high), (seen_low, seen_high), (position_gain, size_gain, limit) = predicted, seen, gains
    limit *= high - low
    low_error, high_error = min(max(seen_low - low, -limit), limit), min(max(seen_high - high, -limit), limit)
    shift, expansion = position_gain * (low_error + high_error) / 2, size_gain * (high_error - low_error) / 2
    slack = 2 * abs(motion) + BORDER_MARGIN
    is_low_outside = (max(seen_low, low - slack) <= BORDER_MARGIN) & (seen_low < high)
    is_high_outside = (min(seen_high, high + slack) >= frame_size - BORDER_MARGIN) & (seen_high > low)
    return (
        seen_low if is_low_outside else low + shift - expansion,
        seen_high if is_high_outside else high + shift + expansion,
    )


@internal_kernel
def _get_slip(low_error: float, high_error: float, extent: float) -> float:
    """Return the error that both sides of an axis share, if it is too large for noise in the mask."""
    slip = max(min(low_error, high_error), 0.0) + min(max(low_error, high_error), 0.0)
    return slip if abs(slip) > max(MIN_SLIP * extent, MIN_SLIP_PIXELS) else 0.0


@internal_kernel
def _correct_box(track: Row, part: Row, step: Row) -> None:
    is_shared, is_guided = track.is_shared, track.inlier_count >= MIN_INLIER_COUNT
    position_gain = size_gain = get_gain(step.duration, TRUSTED_TIME_S if track.is_trusted else UNTRUSTED_TIME_S)
    limit = MAX_UNGUIDED_INNOVATION if track.is_confirmed else 100.0
    box, seen = track.box, track.seen
    if is_guided and not (is_shared or track.is_confirmed):  # The corners of a periodic pattern can match wrongly.
        track.velocity_x += (
            _get_slip(seen.left - box.left, seen.right - box.right, box.right - box.left) / step.duration
        )
        track.velocity_y += (
            _get_slip(seen.top - box.top, seen.bottom - box.bottom, box.bottom - box.top) / step.duration
        )
    if is_shared and track.is_trusted:
        size_gain = get_gain(step.duration, SHARED_SIZE_TIME_S)
        position_gain = get_gain(step.duration, SHARED_POSITION_TIME_S if is_guided else TRUSTED_TIME_S)
    elif not is_guided:
        position_gain = 1.0
    if track.is_trusted and is_guided:
        max_gain = track.progress / SHAPE_DISTANCE + step.duration / WAITING_TIME_S
        position_gain, size_gain, limit = min(position_gain, max_gain), min(size_gain, max_gain), MAX_INNOVATION
    gains, fill = (position_gain, size_gain, limit), track.area / get_box_area(box)
    step_x, step_y = track.velocity_x * step.duration, track.velocity_y * step.duration
    box.left, box.right = _correct_interval((box.left, box.right), (seen.left, seen.right), step.width, step_x, gains)
    box.top, box.bottom = _correct_interval((box.top, box.bottom), (seen.top, seen.bottom), step.height, step_y, gains)
    track.area = fill * get_box_area(box)
    if not is_shared:
        track.area += size_gain * (min(part.area + track.fragment_area, get_box_area(box)) - track.area)
        track.radius += size_gain * (part.radius - track.radius)


@internal_kernel
def _correct_velocity(track: Row, error_x: float, error_y: float, step: Row) -> None:
    """Take the velocity of a track without corners from the correction of its center."""
    gain = max(get_gain(step.duration, VELOCITY_TIME_S), step.duration / track.age_s) / (step.duration + track.missed_s)
    gain *= SHARED_VELOCITY_GAIN if track.is_trusted & track.is_shared else 1.0
    track.velocity_x += gain * error_x
    track.velocity_y += gain * error_y
    track.travel_x += CORNERLESS_TRAVEL * track.velocity_x * step.duration
    track.travel_y += CORNERLESS_TRAVEL * track.velocity_y * step.duration


@internal_kernel
def _accumulate_motion(track: Row, step: Row) -> None:
    gain = max(get_gain(step.duration, MEAN_VELOCITY_TIME_S), step.duration / track.age_s)
    track.mean_velocity_x += gain * (track.velocity_x - track.mean_velocity_x)
    track.mean_velocity_y += gain * (track.velocity_y - track.mean_velocity_y)
    is_credible = track.is_confirmed | (track.inlier_count >= MIN_INLIER_COUNT)
    track.distance += track.progress * (1.0 if is_credible else CORNERLESS_TRAVEL)
    track.verified_distance += track.progress * (track.unverified_s == 0)
    # A track that outgrows its perspective was only a piece of its object, so its past apart proves less.
    size = get_size(track.box)
    track.separation *= (
        min(track.whole_size * (1 + max(track.growth, 0.0) * step.duration) / size, 1.0) ** OUTGROWTH_POWER
    )
    track.whole_size = max(size, track.whole_size * (1 - WHOLE_SIZE_DECAY * track.progress))


@kernel
def correct_tracks(tracks: Array, slots: Array, parts: Array, step: Row) -> None:
    """Move each box toward its parts. A track that has neither parts nor moving corners is lost."""
    for slot in slots:
        track, seen, support = tracks[slot], tracks[slot].seen, tracks[slot].support
        track.age_s += step.duration
        predicted_x, predicted_y = get_center(track.box)
        if track.part != NO_INDEX:
            if track.is_visible:
                left, top = support.left + SUPPORT_MARGIN, support.top + SUPPORT_MARGIN
                extend_box(seen, left, top, support.right - SUPPORT_MARGIN, support.bottom - SUPPORT_MARGIN)
            if seen.left < seen.right and seen.top < seen.bottom:
                _correct_box(track, parts[track.part], step)
        elif not track.is_visible:
            if track.missed_s == 0:  # The last measurements before an occlusion are poor.
                track.velocity_x, track.velocity_y = track.mean_velocity_x, track.mean_velocity_y
            track.missed_s += step.duration
            continue
        if track.inlier_count < MIN_INLIER_COUNT:
            center_x, center_y = get_center(track.box)
            _correct_velocity(track, center_x - predicted_x, center_y - predicted_y, step)
        _accumulate_motion(track, step)
        track.is_visible, track.missed_s, track.visible_sequence = True, 0.0, step.sequence
