"""Gives each confirmed track its past and its ID, and corrects identities that two tracks have exchanged."""

import math

import numpy as np

from stages.tracking.boxes import Row, Sides
from stages.tracking.pyramids import PyramidRing
from stages.tracking.state import BAND_COUNT, HISTORY_LENGTH, NO_INDEX
from stages.tracking.table import TrackTable, compute_box_distances, get_sides

MAX_TRACE_DISTANCE = 0.5  # Box distance within which a track's history agrees with its backward trace.
STITCH_DISTANCE = 1.0  # Sizes between a new track and a lost track's extrapolated position,
STITCH_SPEED = 0.5  # plus this fraction of the extrapolated distance.
STITCH_SIZE_RATIO = 2.0
STITCH_VELOCITY = 0.8  # Difference of their velocities, relative to the higher speed.
CHROMA_WEIGHT = 3.0  # Of differences in U and V, against Y.
UNKNOWN_COLOR_COST = 16.0  # Stands in for the color distance of a hidden object or a new identity.
MIN_EXCHANGE_GAIN = 6.0  # Reduction of the summed color distances for which two identities are exchanged.
MAX_EXCHANGE_DISTANCE = 2.5  # Box distance.
MIN_APPEARANCE_S = 1.0


def _extend_history(table: TrackTable, slot: int, traced: dict[int, Sides], sequence: int) -> None:
    """Replace a track's history with its `traced` boxes, unless it is as old as those and agrees with them."""
    traced = {key: sides for key, sides in traced.items() if key > sequence - HISTORY_LENGTH // 2}
    if not traced:
        return
    oldest_sequence = min(traced)
    first_sequence = min(table.get_first_sequence([slot], sequence), oldest_sequence)
    sides = table.read_history(slot, first_sequence, sequence)
    oldest_sides = np.array(traced[oldest_sequence])
    if compute_box_distances(sides[oldest_sequence - first_sequence], oldest_sides) < MAX_TRACE_DISTANCE:
        return
    sequences, boxes = [*reversed(traced), sequence], [*reversed(traced.values()), table.tracks[slot]["box"].item()]
    for side, values in enumerate(np.transpose(boxes)):  # Not every frame is stored.
        sides[:, side] = np.interp(np.arange(first_sequence, sequence), sequences, values, left=np.nan)
    table.write_history(slot, first_sequence, sides)


def _describe_motion(track: Row) -> tuple[complex, complex, float]:
    """Return the center, the velocity and the size."""
    left, top, right, bottom = track["box"].item()
    velocity = complex(track["velocity_x"], track["velocity_y"])
    return complex(left + right, top + bottom) / 2, velocity, math.sqrt((right - left) * (bottom - top))


def _compute_stitch_cost(track: Row, lost: Row) -> float:
    """Return a cost below 1 if `track` may be the object that `lost` has lost; either may be partly hidden."""
    (center, velocity, size), (lost_center, lost_velocity, last_size) = map(_describe_motion, (track, lost))
    whole_size = max(lost["whole_size"], last_size)
    reach = STITCH_DISTANCE * whole_size + STITCH_SPEED * abs(lost_velocity) * lost["missed_s"]
    return math.hypot(
        abs(center - lost_center) / reach,
        math.log(max(size / whole_size, last_size / size, 1)) / math.log(STITCH_SIZE_RATIO),
        abs(velocity - lost_velocity) / (STITCH_VELOCITY * max(abs(velocity), abs(lost_velocity), whole_size)),
    )


def _compute_color_cost(track: Row, identity: Row) -> float:
    """Return the distance between the recent color of `track` and the appearance of `identity`."""
    if track["alone_s"] == 0 or identity["appearance_s"] < MIN_APPEARANCE_S:
        return UNKNOWN_COLOR_COST
    differences = np.abs(track["color"] - identity["appearance"]).reshape(BAND_COUNT, 3)
    return float(differences[:, 0].sum() + CHROMA_WEIGHT * differences[:, 1:].sum()) / BAND_COUNT


def check_identity(table: TrackTable, slot: int, sequence: int) -> None:
    """Exchange a track's identity with that of a neighbor that has touched another, if their colors fit better so."""
    tracks, track = table.tracks, table.tracks[slot]
    own_contact_sequence, track["contact_sequence"], track["needs_check"] = track["contact_sequence"], 0, False
    if track["is_ended"] or not track["has_id"]:
        return
    best_gain, best_slot = MIN_EXCHANGE_GAIN, NO_INDEX
    (slots,) = (tracks["has_id"] & ~tracks["is_ended"] & (tracks["contact_sequence"] > 0)).nonzero()
    distances = compute_box_distances(tracks["box"][slots].view((float, 4)), get_sides(track["box"]))
    for other_slot in slots[distances < MAX_EXCHANGE_DISTANCE]:
        other = tracks[other_slot]
        if other["appearance_s"] >= MIN_APPEARANCE_S:
            gain = _compute_color_cost(track, track) + _compute_color_cost(other, other)
            gain -= _compute_color_cost(track, other) + _compute_color_cost(other, track)
            best_gain, best_slot = max((best_gain, best_slot), (gain, other_slot))
    if best_slot != NO_INDEX:
        cut_sequence = max(own_contact_sequence, tracks[best_slot]["contact_sequence"])
        table.exchange_identities([slot, best_slot], cut_sequence, sequence)


def assign_identity(table: TrackTable, slot: int, pyramids: PyramidRing, step: Row) -> None:
    """Let a newly confirmed track continue the lost track that it matches best, or give it the next ID."""
    tracks, track, sequence = table.tracks, table.tracks[slot], int(step["sequence"])
    track["needs_id"] = False
    if track["is_ended"]:
        return
    _extend_history(table, slot, pyramids.trace_backward(tracks, table.corners, slot, step), sequence)
    (lost_slots,) = (tracks["has_id"] & ~tracks["is_ended"] & (tracks["missed_s"] > 0)).nonzero()
    costs = [(_compute_stitch_cost(track, tracks[index]), index) for index in lost_slots]
    cost, lost_slot = min(costs, default=(math.inf, NO_INDEX))
    track["has_id"] = True
    if cost < 1:
        lost = tracks[lost_slot]
        table.exchange_identities([slot, lost_slot], lost["visible_sequence"] + 1, sequence)
        track["distance"] += lost["distance"]
        lost["has_id"], lost["is_ended"] = False, True
    else:
        track["track_id"] = table.next_track_id
        table.next_track_id += 1
        check_identity(table, slot, sequence)
