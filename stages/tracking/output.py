"""Turns the track table into records."""

import math

from stages.frame import Array
from stages.jit import internal_kernel, kernel
from stages.tracking.boxes import Row, set_box
from stages.tracking.state import HISTORY_LENGTH

LOOKAHEAD_S = 2.0  # Delay of the points, within which merges and splits can rewrite them.
DOUBTFUL_LOOKAHEAD_S = 6.0  # The same for a track that has merge evidence,
MIN_SEPARATION = 1.0  # or less than this separation.
RELEASE_DISTANCE = 2.0  # Sizes that a track moves before its points are emitted,
MAX_HOLD_S = 4.0  # unless it has ended or is this old
MIN_FINAL_DISTANCE = 1.0  # and has moved this many sizes.
MINOR_AREA = 0.45  # A track below this fraction of the typical area is a shadow
MAX_FLATNESS = 0.7  # if the logarithm of width / height exceeds this.
TINY_AREA = 0.2  # A track below this fraction is noise
TINY_AGE_S = 2.0  # if it lasts less than this.
MIN_VERIFIED = 0.4  # Fraction of the path that traveled corners must have measured; glare has none.
MAX_SATELLITE = 0.4  # Fraction of the path on which a track may accompany a much larger one, as a reflection does.
STATIONARY_TIME_S = 1.0


@internal_kernel
def _write_box(record: Row, box: Row, scale: int, step: Row) -> None:
    """Write the part of `box` that lies in the frame, in source pixels."""
    record.x, record.y = max(box.left, 0.0) * scale, max(box.top, 0.0) * scale
    record.width = min(box.right * scale, step.source_width) - record.x
    record.height = min(box.bottom * scale, step.source_height) - record.y


@internal_kernel
def _is_releasable(track: Row) -> bool:
    visible_s = track.age_s - track.missed_s
    if track.size_sample_count and track.relative_area < MINOR_AREA and track.flatness > MAX_FLATNESS:
        return False
    if track.size_sample_count and track.relative_area < TINY_AREA and visible_s < TINY_AGE_S:
        return False
    if track.satellite_distance > MAX_SATELLITE * track.distance:
        return False
    if track.verified_distance < MIN_VERIFIED * track.distance:
        return False
    if track.is_ended or track.is_parked or visible_s > MAX_HOLD_S:
        return bool(track.distance > MIN_FINAL_DISTANCE)
    return bool((track.distance > RELEASE_DISTANCE) & (visible_s > LOOKAHEAD_S))


@kernel
def write_tracks(tracks: Array, history: Array, slots: Array, scale: int, step: Row, records: Array) -> int:
    """Append each box to its history, fill `records` with the visible confirmed tracks, and return their count."""
    count = 0
    for slot in slots:
        track, box, entry = tracks[slot], tracks[slot].box, history[slot, step.sequence % HISTORY_LENGTH]
        set_box(entry, box.left, box.top, box.right, box.bottom)
        if not track.is_visible or track.is_ended or track.is_parked:
            set_box(entry, math.nan, math.nan, math.nan, math.nan)
        elif track.has_id:
            record = records[count]
            record.track_id, record.is_stationary = track.track_id, track.stationary_s > STATIONARY_TIME_S
            record.velocity_x, record.velocity_y = track.velocity_x * scale, track.velocity_y * scale
            _write_box(record, entry, scale, step)
            count += 1
    return count


@kernel
def write_points(
    tracks: Array, history: Array, slots: Array, frames: Array, scale: int, step: Row, points: Array, ends: Array
) -> tuple[int, int]:
    """Fill `points` and `ends`, return their counts, and free the slots of ended tracks.

    `frames` holds the frame index and the timestamp of each column of `history`.
    """
    point_count = end_count = 0
    for slot in slots:
        track = tracks[slot]
        track.is_active = not track.is_ended
        if not track.has_id:
            continue
        is_last = track.is_ended | track.is_parked
        is_doubtful = (track.separation < MIN_SEPARATION) | (track.merge_evidence > 0)
        track.is_released |= _is_releasable(track)
        track.next_sequence = max(track.next_sequence, step.sequence + 1 - HISTORY_LENGTH)
        while track.is_released and not track.is_discarded and track.next_sequence <= step.sequence:
            column = track.next_sequence % HISTORY_LENGTH
            is_due = step.timestamp - frames[column, 1] > (DOUBTFUL_LOOKAHEAD_S if is_doubtful else LOOKAHEAD_S)
            if not (is_last or is_due or step.sequence - track.next_sequence >= HISTORY_LENGTH // 2):
                break
            track.next_sequence += 1
            if not math.isnan(history[slot, column].left):
                point = points[point_count]
                point.track_id = track.track_id
                point.frame_index, point.timestamp = frames[column, 0], frames[column, 1]
                _write_box(point, history[slot, column], scale, step)
                point_count += 1
        if is_last:
            ends[end_count].track_id, track.has_id = track.track_id, False
            end_count += 1
    return point_count, end_count
