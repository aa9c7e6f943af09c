"""The track table, and the rare edits that change identities: merging, splitting and stitching.

They run in NumPy, because compiling them would take longer than they run in an hour.
"""

import math

import numpy as np

from stages.frame import Array
from stages.tracking.boxes import BOX_DTYPE, Row
from stages.tracking.lifecycle import start_track
from stages.tracking.pyramids import PyramidRing
from stages.tracking.state import CELL_SIZE, CORNER_DTYPE, HISTORY_LENGTH, MAX_CORNER_COUNT, NO_INDEX, TRACK_DTYPE

MINOR_AREA = 0.3  # A track below this fraction of its partner's area never gives the pair its identity.
MAX_UNION_DISTANCE = 1.3  # Past boxes of two merged tracks are joined only where they were this close.
MAX_TRACE_DISTANCE = 0.5
STITCH_DISTANCE = 1.0  # Sizes between a new track and a lost track's extrapolated position,
STITCH_SPEED = 0.5  # plus this fraction of the extrapolated distance.
STITCH_SIZE_RATIO = 1.8
STITCH_VELOCITY = 0.8  # Difference of their velocities, relative to the higher speed.


def _get_sides(box: Row) -> Array:
    return np.array(box.item())


def _get_velocity(track: Row) -> complex:
    return complex(track["velocity_x"], track["velocity_y"])


def _measure_box(box: Row) -> tuple[complex, float]:
    """Return the center and the size."""
    left, top, right, bottom = box.item()
    return complex(left + right, top + bottom) / 2, math.sqrt((right - left) * (bottom - top))


def _get_distances(first: Array, second: Array) -> Array:
    """Return the distances between the centers of boxes given as sides, in their mean extents; below 1 they overlap."""
    offsets, extents = first - second, first[..., 2:] - first[..., :2] + second[..., 2:] - second[..., :2]
    distances: Array = (np.abs(offsets[..., :2] + offsets[..., 2:]) / extents).max(axis=-1)
    return distances


def _compute_stitch_cost(track: Row, lost: Row) -> float:
    """Return a cost below 1 if `track` may be the object that `lost` has lost."""
    (center, size), (lost_center, lost_size) = _measure_box(track["box"]), _measure_box(lost["box"])
    velocity, lost_velocity = _get_velocity(track), _get_velocity(lost)
    reach = STITCH_DISTANCE * lost_size + STITCH_SPEED * abs(lost_velocity) * lost["missed_s"]
    speed = max(abs(velocity), abs(lost_velocity), lost_size)
    costs = (
        abs(center - lost_center) / reach,
        math.log(size / lost_size) / math.log(STITCH_SIZE_RATIO),
        abs(velocity - lost_velocity) / (STITCH_VELOCITY * speed),
    )
    return math.hypot(*costs)


class TrackTable:
    """Arrays indexed by track slot."""

    def __init__(self, slot_count: int, first_track_id: int) -> None:
        self.tracks, self.blank = np.zeros(slot_count, TRACK_DTYPE), np.zeros(1, TRACK_DTYPE)
        self.corners = np.zeros((slot_count, MAX_CORNER_COUNT), CORNER_DTYPE)
        # The box by slot and sequence % HISTORY_LENGTH; NaN while the track was not visible.
        self.history = np.zeros((slot_count, HISTORY_LENGTH), BOX_DTYPE)
        self._next_track_id = first_track_id

    def get_active_slots(self) -> Array:
        return self.tracks["is_active"].nonzero()[0]

    def apply_requests(self, parts: Array, labels: Array, pyramids: PyramidRing, step: Row) -> None:
        """Merge and split the tracks that need it, and give each newly confirmed track an ID."""
        tracks, sequence = self.tracks, int(step["sequence"])
        for slot in tracks["needs_merge"].nonzero()[0]:
            self._merge_tracks(slot, tracks[slot]["partner"], sequence)
        for slot in tracks["needs_split"].nonzero()[0]:
            self._split_track(slot, parts, labels, step)
        for slot in tracks["needs_id"].nonzero()[0]:
            tracks[slot]["needs_id"] = False
            if not tracks[slot]["is_ended"]:
                self._extend_history(slot, pyramids.trace_backward(tracks, self.corners, slot, step), sequence)
                self._assign_identity(slot, sequence)

    def _read_history(self, slot: int, first_sequence: int, end_sequence: int) -> Array:
        """Return the sides of a track's past boxes, with NaN before its birth."""
        sides = self.history[slot, np.arange(first_sequence, end_sequence) % HISTORY_LENGTH].view((float, 4))
        sides[: max(self.tracks[slot]["birth_sequence"] - first_sequence, 0)] = np.nan
        return sides

    def _write_history(self, slot: int, first_sequence: int, sides: Array) -> None:
        """Replace a track's boxes from `first_sequence`, and emit them from there unless it is released."""
        track = self.tracks[slot]
        self.history[slot].view((float, 4))[np.arange(first_sequence, first_sequence + len(sides)) % HISTORY_LENGTH] = (
            sides
        )
        track["birth_sequence"] = min(track["birth_sequence"], first_sequence)
        if not track["is_released"]:
            track["next_sequence"] = first_sequence

    def _get_first_sequence(self, slots: list[int], sequence: int) -> int:
        return max(int(self.tracks["birth_sequence"][slots].min()), sequence + 1 - HISTORY_LENGTH)

    def _merge_tracks(self, slot: int, partner_slot: int, sequence: int) -> None:
        """Continue a track and its larger partner as the one that has come farther, with their common box."""
        track, partner = self.tracks[slot], self.tracks[partner_slot]
        track["needs_merge"] = False
        if track["is_ended"] or partner["is_ended"]:
            return
        ranks = [
            (row["is_released"], row["has_id"], row["distance"] * math.sqrt(row["area"])) for row in (track, partner)
        ]
        is_minor = track["area"] < MINOR_AREA * partner["area"] and partner["is_trusted"]
        if is_minor or ranks[1] >= ranks[0]:
            slot, partner_slot, track, partner = partner_slot, slot, partner, track
        first_sequence = self._get_first_sequence([slot, partner_slot], sequence)
        signs = np.array((-1, -1, 1, 1))
        sides, other_sides = (self._read_history(index, first_sequence, sequence) for index in (slot, partner_slot))
        for index in (_get_distances(sides, other_sides) > MAX_UNION_DISTANCE).nonzero()[0][-1:]:
            other_sides[: index + 1] = np.nan
        self._write_history(slot, first_sequence, signs * np.fmax(signs * sides, signs * other_sides))
        track["box"] = tuple(signs * np.fmax(signs * _get_sides(track["box"]), signs * _get_sides(partner["box"])))
        track["area"] = min(track["area"] + partner["area"], _measure_box(track["box"])[1] ** 2)
        track["merge_evidence"], track["needs_merge"], track["needs_split"] = 0.0, False, False
        partner["is_discarded"] = partner["is_ended"] = True

    def _split_track(self, slot: int, parts: Array, labels: Array, step: Row) -> None:
        """Move a track's largest fragment, with its corners and its share of the history, to a new track."""
        track, sequence = self.tracks[slot], int(step["sequence"])
        track["needs_split"], track["split_evidence"] = False, 0.0
        if track["is_ended"]:
            return
        child_slot = start_track(self.tracks, self.blank[0], parts, track["fragment"], False, step)
        if child_slot == NO_INDEX:
            return
        child, corners = self.tracks[child_slot], self.corners[slot, : track["corner_count"]].copy()
        cells = [(corners[axis] / CELL_SIZE + 1).astype(int) for axis in "yx"]
        is_moved = labels.take(np.ravel_multi_index(cells, labels.shape, mode="clip")) == track["fragment"] + 1
        for index, share in ((slot, corners[~is_moved]), (child_slot, corners[is_moved])):
            self.corners[index, : len(share)] = share
            self.tracks[index]["corner_count"] = self.tracks[index]["inlier_count"] = len(share)
        for name in ("velocity_x", "velocity_y", "growth", "has_velocity"):
            child[name] = track[name]
        # Each piece keeps, in the past boxes, the region that it occupies in the present box.
        first_sequence = max(self._get_first_sequence([slot], sequence), sequence - HISTORY_LENGTH // 2)
        past, present = self._read_history(slot, first_sequence, sequence), _get_sides(track["box"])
        origins, extents = np.tile(past[:, :2], 2), np.tile(past[:, 2:] - past[:, :2], 2)
        for index, part in ((slot, parts[track["part"]]), (child_slot, parts[track["fragment"]])):
            fractions = (_get_sides(part["box"]) - np.tile(present[:2], 2)) / np.tile(present[2:] - present[:2], 2)
            self._write_history(index, first_sequence, origins + fractions * extents)
            self.tracks[index]["box"], self.tracks[index]["area"] = part["box"], part["area"]

    def _extend_history(self, slot: int, traced: dict[int, Array], sequence: int) -> None:
        """Replace a track's history with its `traced` boxes, unless it is older than those and agrees with them."""
        traced = {key: sides for key, sides in traced.items() if key > sequence - HISTORY_LENGTH // 2}
        if not traced:
            return
        first_sequence = min(self._get_first_sequence([slot], sequence), *traced)
        sides = self._read_history(slot, first_sequence, sequence)
        if _get_distances(sides[min(traced) - first_sequence], traced[min(traced)]) < MAX_TRACE_DISTANCE:
            return
        present = _get_sides(self.tracks[slot]["box"])
        sequences, columns = [*reversed(traced), sequence], np.transpose([*reversed(traced.values()), present])
        for side, column in enumerate(columns):  # Not every frame is stored.
            sides[:, side] = np.interp(np.arange(first_sequence, sequence), sequences, column, left=np.nan)
        self._write_history(slot, first_sequence, sides)

    def _assign_identity(self, slot: int, sequence: int) -> None:
        """Let a newly confirmed track continue the lost track that it matches best, or give it the next ID."""
        tracks, track = self.tracks, self.tracks[slot]
        lost_slots = (tracks["has_id"] & ~tracks["is_ended"] & (tracks["missed_s"] > 0)).nonzero()[0]
        costs = [(_compute_stitch_cost(track, tracks[index]), index) for index in lost_slots]
        cost, lost_slot = min(costs, default=(math.inf, NO_INDEX))
        track["has_id"] = True
        if cost >= 1:
            track["track_id"] = self._next_track_id
            self._next_track_id += 1
            return
        lost, first_sequence = tracks[lost_slot], self._get_first_sequence([lost_slot], sequence)
        sides, own_sides = (self._read_history(index, first_sequence, sequence) for index in (lost_slot, slot))
        gap_start = np.isfinite(sides[:, 0]).nonzero()[0].max(initial=-1) + 1
        sides[gap_start:] = own_sides[gap_start:]
        self._write_history(slot, first_sequence, sides)
        for name in ("track_id", "is_released", "next_sequence", "age_s", "separation"):
            track[name] = lost[name]
        track["distance"] += lost["distance"]
        lost["has_id"], lost["is_ended"] = False, True
