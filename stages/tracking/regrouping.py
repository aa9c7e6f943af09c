"""Merges and splits tracks, and rewrites the boxes that they have not emitted yet."""

import numpy as np

from stages.frame import Array
from stages.tracking.boxes import Row
from stages.tracking.lifecycle import start_track
from stages.tracking.state import CELL_SIZE, HISTORY_LENGTH, NO_INDEX
from stages.tracking.table import TrackTable, compute_box_distances, get_sides

MINOR_SIZE = 0.55  # A track below this fraction of its partner's size never gives the pair its identity.
MAX_UNION_DISTANCE = 1.3  # Past boxes of two merged tracks are joined only since they were this close.
DISTINCT_SEPARATION = 2.0  # Two tracks that have both moved this far alone keep their own past when they merge.
SIDE_SIGNS = np.array((-1, -1, 1, 1))


def _compute_union(first: Array, second: Array) -> Array:
    union: Array = SIDE_SIGNS * np.fmax(SIDE_SIGNS * first, SIDE_SIGNS * second)
    return union


def merge_tracks(table: TrackTable, slot: int, sequence: int) -> None:
    """End a track, and continue its larger partner with their common box and the identity that has come farther."""
    track, partner_slot = table.tracks[slot], table.tracks[slot]["partner"]
    partner, track["needs_merge"] = table.tracks[partner_slot], False
    if track["is_ended"] or partner["is_ended"]:
        return
    ranks = [(row["is_released"], row["has_id"], row["distance"] * row["whole_size"]) for row in (track, partner)]
    is_minor = track["whole_size"] < MINOR_SIZE * partner["whole_size"] and partner["is_trusted"]
    if ranks[0] > ranks[1] and not is_minor:
        table.exchange_identities([slot, partner_slot], sequence, sequence)
        for name in ("is_confirmed", "distance", "verified_distance", "satellite_distance"):
            partner[name] = track[name]
        partner["needs_id"] = False
    if min(track["separation"], partner["separation"]) < DISTINCT_SEPARATION:
        first_sequence = table.get_first_sequence([slot, partner_slot], sequence)
        sides, other_sides = (table.read_history(index, first_sequence, sequence) for index in (partner_slot, slot))
        (distant_indices,) = (compute_box_distances(sides, other_sides) > MAX_UNION_DISTANCE).nonzero()
        other_sides[: distant_indices.max(initial=-1) + 1] = np.nan
        table.write_history(partner_slot, first_sequence, _compute_union(sides, other_sides))
        track["is_discarded"] = True
    union = _compute_union(get_sides(track["box"]), get_sides(partner["box"]))
    partner["box"], partner["area"] = tuple(union), min(track["area"] + partner["area"], np.prod(union[2:] - union[:2]))
    partner["split_evidence"], partner["needs_split"], track["is_ended"] = 0.0, False, True


def _move_corners(table: TrackTable, slot: int, child_slot: int, labels: Array) -> None:
    """Give a new child the corners of its parent that lie on its part."""
    corners = table.corners[slot, : table.tracks[slot]["corner_count"]].copy()
    cells = [(corners[axis] / CELL_SIZE + 1).astype(int) for axis in "yx"]
    is_moved = labels.take(np.ravel_multi_index(cells, labels.shape, "clip")) == table.tracks[child_slot]["part"] + 1
    for index, share in ((slot, corners[~is_moved]), (child_slot, corners[is_moved])):
        table.corners[index, : len(share)] = share
        table.tracks[index]["corner_count"] = table.tracks[index]["inlier_count"] = len(share)


def split_track(table: TrackTable, slot: int, parts: Array, labels: Array, step: Row) -> None:
    """Move a track's `fragment`, with its corners and its share of the history, to a new track."""
    track, sequence = table.tracks[slot], int(step["sequence"])
    track["needs_split"], track["split_evidence"] = False, 0.0
    if track["is_ended"]:
        return
    child_slot = start_track(table.tracks, table.blank[0], parts, track["fragment"], False, step)
    if child_slot == NO_INDEX:
        return
    _move_corners(table, slot, child_slot, labels)
    for name in ("velocity_x", "velocity_y", "growth", "has_velocity", "travel_x", "travel_y"):
        table.tracks[child_slot][name] = track[name]
    # Each piece keeps, in the past boxes, the region that it occupies in the present box.
    first_sequence = max(table.get_first_sequence([slot], sequence), sequence - HISTORY_LENGTH // 2)
    past, present = table.read_history(slot, first_sequence, sequence).reshape(-1, 2, 2), get_sides(track["box"])
    for index, part in ((slot, parts[track["part"]]), (child_slot, parts[track["fragment"]])):
        sides = get_sides(part["box"])
        if index == slot and track["is_shared"]:  # Only a share of the part is this track's.
            sides = np.clip(sides, np.tile(present[:2], 2), np.tile(present[2:], 2)) + SIDE_SIGNS
        fractions = (sides.reshape(2, 2) - present[:2]) / (present[2:] - present[:2])
        table.write_history(index, first_sequence, (past[:, :1] + fractions * np.diff(past, axis=1)).reshape(-1, 4))
        table.tracks[index]["box"], table.tracks[index]["area"] = (
            tuple(sides),
            min(part["area"], np.prod(sides[2:] - sides[:2])),
        )
