"""Scores whether two adjacent regions are two objects (positive) or pieces of one (negative)."""

import math

from stages.frame import Array
from stages.jit import internal_kernel
from stages.tracking.boxes import Row, get_box_area, get_center, get_gap, get_intersection_area
from stages.tracking.motion import MIN_INLIER_COUNT, get_length
from stages.tracking.state import CELL_SIZE

DEFAULT_REFERENCE = 0.8  # Fraction of a pair's area that stands in for an unknown typical area.
MINOR_AREA = 0.35  # Fraction of the typical area below which a region looks like a piece of an object.
UNION_EXTENT = 1.5  # Multiple of the typical width or height above which a pair looks like two objects.
FREE_NECK = 0.4  # A connection of up to this relative width does not lower the score.
MAX_RELATIVE_SPEED = 0.22  # Fraction of the speed at which a difference in velocity scores 1.

# Weights of the terms.
SIZE_WEIGHT = 1.5
UNION_WEIGHT = 3.5
OVERLAP_WEIGHT = 0.4
NECK_WEIGHT = 1.4
GAP_WEIGHT = 2.0

# Two tracks in one part have no neck between them, so only a past apart lets their sizes count as evidence.
MAX_SAME_PART_SCORE = 0.2
SAME_PART_SEPARATION = 0.3  # Added to that maximum per size of separation.
SAME_PART_WEIGHT = 0.55
CONTAINED_WEIGHT = 1.0
SAME_PART_MOTION = 0.5  # The ends of a large vehicle move differently in perspective and in a turn.


@internal_kernel
def _get_overlap(first: Row, second: Row) -> float:
    return get_intersection_area(first, second) / min(get_box_area(first), get_box_area(second))


@internal_kernel
def _score_shapes(first: Row, second: Row, first_area: float, second_area: float, track: Row) -> float:
    """Score two boxes against the typical size at `track`: -1 to 1, and more if they are far apart."""
    reference, score = DEFAULT_REFERENCE * (first_area + second_area), 0.0
    if track.typical_area > 0:
        width = max(first.right, second.right) - min(first.left, second.left)
        height = max(first.bottom, second.bottom) - min(first.top, second.top)
        extent = max(width / track.typical_width, height / track.typical_height)
        reference, score = track.typical_area, UNION_WEIGHT * math.log(extent / UNION_EXTENT)
    score += SIZE_WEIGHT * math.log(min(first_area, second_area) / (MINOR_AREA * reference))
    score -= OVERLAP_WEIGHT * _get_overlap(first, second)
    gap = max(get_gap(first, second), 0.0) / math.sqrt(max(first_area, second_area))
    return min(1.0, max(-1.0, score)) + GAP_WEIGHT * gap


@internal_kernel
def _score_neck(first: Row, second: Row) -> float:
    """Return a negative score for two parts that have a wide connection."""
    neck: float = first.neck if first.radius < second.radius else second.neck
    return -NECK_WEIGHT * max(neck - FREE_NECK, 0.0) if get_gap(first.box, second.box) <= CELL_SIZE else 0.0


@internal_kernel
def score_parts(first: Row, second: Row, track: Row) -> float:
    """Score two parts of `track`."""
    return _score_shapes(first.box, second.box, first.area, second.area, track) + _score_neck(first, second)


@internal_kernel
def score_relative_motion(track: Row, other: Row) -> float:
    """Return 0 if `track` moves as a piece of `other` would, and above 1 if it clearly does not."""
    (center_x, center_y), (other_x, other_y) = get_center(track.box), get_center(other.box)
    expected_x = other.velocity_x + other.growth * (center_x - other_x)
    expected_y = other.velocity_y + other.growth * (center_y - other_y)
    difference = get_length(track.velocity_x - expected_x, track.velocity_y - expected_y)
    mean_x, mean_y = track.mean_velocity_x - other.mean_velocity_x, track.mean_velocity_y - other.mean_velocity_y
    difference = min(difference, get_length(mean_x, mean_y))
    return (difference / (MAX_RELATIVE_SPEED * get_length(expected_x, expected_y) + 1e-6)) ** 2


@internal_kernel
def score_tracks(track: Row, larger: Row, parts: Array) -> float:
    """Score two tracks that both have a part."""
    score = _score_shapes(track.box, larger.box, track.area, larger.area, larger)
    motion_score = score_relative_motion(track, larger)
    if track.part != larger.part:
        return score + _score_neck(parts[track.part], parts[larger.part]) + motion_score
    score = min(score, MAX_SAME_PART_SCORE + SAME_PART_SEPARATION * min(track.separation, larger.separation))
    score -= SAME_PART_WEIGHT + CONTAINED_WEIGHT * _get_overlap(track.box, larger.box)
    return score + (SAME_PART_MOTION * motion_score if track.inlier_count >= MIN_INLIER_COUNT else 0.0)
