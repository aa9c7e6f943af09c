"""Collects evidence that two tracks are one object, or that one track is two.

Evidence grows with `progress`, the distance that a track has moved in units of its own size. It therefore does not
depend on frame rate, resolution or speed, and nothing changes in a queue that stands still.
"""

from stages.frame import Array
from stages.jit import internal_kernel, kernel
from stages.tracking.boxes import Row, get_box_area, get_gap, get_size
from stages.tracking.distinctness import score_parts, score_relative_motion, score_tracks
from stages.tracking.lifecycle import MIN_PART_AREA
from stages.tracking.motion import MIN_INLIER_COUNT, get_unit
from stages.tracking.state import NO_INDEX

MAX_GAP = 0.3  # Sizes between the boxes of two neighbors.
APART_GAP = 0.1  # Neighbors that are nearer than this crowd a track,
CROWDING_AREA = 0.35  # unless they have less than this fraction of its area.
CROWDED_SEPARATION = 0.2  # Factors on the separation that a crowded track and a shared track gain.
SHARED_SEPARATION = 0.2
FULL_SEPARATION_AREA = 0.5  # A track below this fraction of the typical area gains proportionally less.
SATELLITE_AREA = 0.045  # A track below this fraction of a neighbor's area accompanies it
SATELLITE_MOTION = 8.0  # if the score of their relative motion is below this.
MERGE_EVIDENCE = 0.15
SEPARATION_WEIGHT = 0.7  # Further merge evidence needed per size that both tracks have moved apart,
MAX_SEPARATION = 3.0  # up to this many sizes.
SPLIT_EVIDENCE = 0.2
SPLIT_DECAY = 0.8  # Per size moved without a fragment.
CERTAIN_SCORE = 1.3  # A fragment with this score is split off even from a slow track,
CERTAIN_TIME_S = 1.0  # as if that moved one size in this time.
BALANCE_DISTANCE = 0.15  # Sizes over which `balance` is averaged.
BALANCE_WEIGHT = 1.0


@internal_kernel
def _survey_neighbors(tracks: Array, slots: Array, slot: int, parts: Array) -> tuple[float, bool]:
    """Set `partner` to the larger neighbor that is most like one object with the track.

    Return their score, and whether the track is crowded.
    """
    track, best_score, is_crowded, is_satellite = tracks[slot], 0.0, False, False
    track.partner, track.is_isolated = NO_INDEX, True
    for other_slot in slots:
        other = tracks[other_slot]
        gap = get_gap(track.box, other.box)
        if gap > 0 and gap * gap > MAX_GAP * MAX_GAP * max(get_box_area(other.box), get_box_area(track.box)):
            continue
        if (other_slot == slot) | other.is_ended | other.is_parked | (other.part == NO_INDEX):
            continue
        if track.area < SATELLITE_AREA * other.area:
            is_satellite |= score_relative_motion(track, other) < SATELLITE_MOTION
        if other.area >= CROWDING_AREA * track.area:
            track.is_isolated, is_crowded = False, is_crowded | (gap <= APART_GAP * get_size(track.box))
        if other.area >= track.area and track.part != NO_INDEX:
            score = score_tracks(track, other, parts)
            if score < best_score:
                track.partner, best_score = other_slot, score
    track.satellite_distance += track.progress * is_satellite
    return best_score, is_crowded


@internal_kernel
def _update_merge_evidence(tracks: Array, track: Row, score: float, is_crowded: bool) -> None:
    if track.partner == NO_INDEX:
        track.merge_evidence = max(0.0, track.merge_evidence - track.progress)
        rate = min(1.0, track.area / (FULL_SEPARATION_AREA * track.typical_area + 1))
        rate *= (CROWDED_SEPARATION if is_crowded else 1.0) * (SHARED_SEPARATION if track.is_shared else 1.0)
        track.separation += rate * track.progress * (track.inlier_count >= MIN_INLIER_COUNT)
        return
    partner = tracks[track.partner]
    track.merge_evidence -= score * partner.progress
    separation = min(min(track.separation, partner.separation), MAX_SEPARATION)
    track.needs_merge = track.merge_evidence > MERGE_EVIDENCE + SEPARATION_WEIGHT * separation


@internal_kernel
def _has_passed_into_partner(tracks: Array, track: Row) -> bool:
    """Return whether a lost track has shrunk away beside its partner, as an object does that passes a pole."""
    if track.partner == NO_INDEX or track.merge_evidence <= 0 or not track.has_id:
        return False
    partner = tracks[track.partner]
    is_near = get_gap(track.box, partner.box) < MAX_GAP * get_size(partner.box)
    return bool(is_near & partner.is_active & (partner.age_s < track.age_s))


@internal_kernel
def _select_fragments(tracks: Array, parts: Array) -> None:
    """Set each track's `fragment` to the further part that looks most like another object."""
    for index in range(len(parts)):
        fragment = parts[index]
        if fragment.owner_count == 0 and fragment.owner != NO_INDEX and fragment.area >= MIN_PART_AREA:
            track = tracks[fragment.owner]
            score = score_parts(parts[track.part], fragment, track)
            if track.fragment == NO_INDEX or score > track.fragment_score:
                track.fragment, track.fragment_score = index, score


@internal_kernel
def _update_split_evidence(track: Row, parts: Array, step: Row) -> None:
    if track.fragment == NO_INDEX:
        track.split_evidence, track.balance = max(0.0, track.split_evidence - SPLIT_DECAY * track.progress), 0.0
        return
    part, fragment, score = parts[track.part], parts[track.fragment], track.fragment_score
    progress = track.progress * max(get_unit(track.box, step) / get_unit(part.box, step), 1.0)
    if score > CERTAIN_SCORE and not track.is_waiting:
        progress = max(progress, step.duration / CERTAIN_TIME_S)
    evidence = score * progress
    # An object that passes behind a pole is cut in changing proportions; two objects keep theirs.
    change = min(part.area, fragment.area) / (part.area + fragment.area) - track.balance
    if track.balance > 0:
        change *= min(track.progress / BALANCE_DISTANCE, 1.0)
        evidence -= BALANCE_WEIGHT * abs(change)
    track.split_evidence, track.balance = max(0.0, track.split_evidence + evidence), track.balance + change
    track.needs_split = track.split_evidence > SPLIT_EVIDENCE


@kernel
def update_evidence(tracks: Array, slots: Array, parts: Array, step: Row) -> bool:
    """Set `needs_merge`, `needs_split` and `needs_id`, and return whether any of them is true."""
    has_request = False
    _select_fragments(tracks, parts)
    for slot in slots:
        track = tracks[slot]
        if track.is_ended or track.is_parked:
            continue
        if track.is_visible:
            score, is_crowded = _survey_neighbors(tracks, slots, slot, parts)
            if track.part != NO_INDEX:
                _update_merge_evidence(tracks, track, score, is_crowded)
                _update_split_evidence(track, parts, step)
                track.needs_id = track.is_confirmed & (not track.has_id) & (track.partner == NO_INDEX)
        elif track.visible_sequence == step.sequence - 1:
            track.needs_merge = _has_passed_into_partner(tracks, track)
        has_request |= track.needs_merge | track.needs_split | track.needs_id
    return has_request
