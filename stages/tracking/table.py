"""The track table, and access to it from NumPy.

The rare edits in `regrouping` and `identities` are not kernels, which keeps the cold start short.
"""

import numpy as np

from stages.frame import Array
from stages.tracking.boxes import BOX_DTYPE, Row
from stages.tracking.state import CORNER_DTYPE, HISTORY_LENGTH, MAX_CORNER_COUNT, TRACK_DTYPE

IDENTITY_FIELDS = [
    "track_id",
    "has_id",
    "is_released",
    "next_sequence",
    "age_s",
    "separation",
    "appearance",
    "appearance_s",
]


def get_sides(box: Row) -> Array:
    """Return left, top, right and bottom."""
    return np.array(box.item())


def compute_box_distances(first: Array, second: Array) -> Array:
    """Return the distances between the centers of boxes given as sides, in their mean extents; below 1 they overlap."""
    offsets, extents = first - second, first[..., 2:] - first[..., :2] + second[..., 2:] - second[..., :2]
    distances: Array = (np.abs(offsets[..., :2] + offsets[..., 2:]) / extents).max(axis=-1)
    return distances


class TrackTable:
    """Arrays indexed by track slot."""

    def __init__(self, slot_count: int, first_track_id: int) -> None:
        self.tracks, self.blank = np.zeros(slot_count, TRACK_DTYPE), np.zeros(1, TRACK_DTYPE)
        self.corners = np.zeros((slot_count, MAX_CORNER_COUNT), CORNER_DTYPE)
        # The box by slot and sequence % HISTORY_LENGTH; NaN while the track was not visible.
        self.history = np.zeros((slot_count, HISTORY_LENGTH), BOX_DTYPE)
        self.next_track_id = first_track_id

    def find_slots(self, flag: str) -> Array:
        slots: Array = self.tracks[flag].nonzero()[0]
        return slots

    def get_first_sequence(self, slots: list[int], sequence: int) -> int:
        """Return the oldest sequence that the history holds for any of `slots`."""
        return max(int(self.tracks["birth_sequence"][slots].min()), sequence + 1 - HISTORY_LENGTH)

    def read_history(self, slot: int, first_sequence: int, end_sequence: int) -> Array:
        """Return the sides of a track's past boxes, with NaN before its birth."""
        columns = np.arange(first_sequence, end_sequence) % HISTORY_LENGTH
        sides: Array = self.history[slot].view((float, 4))[columns]
        sides[: max(self.tracks[slot]["birth_sequence"] - first_sequence, 0)] = np.nan
        return sides

    def write_history(self, slot: int, first_sequence: int, sides: Array) -> None:
        """Replace a track's boxes from `first_sequence`, and emit them from there unless it is released."""
        track, columns = self.tracks[slot], np.arange(first_sequence, first_sequence + len(sides)) % HISTORY_LENGTH
        self.history[slot].view((float, 4))[columns] = sides
        track["birth_sequence"] = min(track["birth_sequence"], first_sequence)
        if not track["is_released"]:
            track["next_sequence"] = track["birth_sequence"]

    def exchange_identities(self, slots: list[int], cut_sequence: int, sequence: int) -> None:
        """Exchange the IDs of two tracks, together with their boxes before `cut_sequence`."""
        first_sequence = self.get_first_sequence(slots, sequence)
        histories = np.array([self.read_history(slot, first_sequence, sequence) for slot in slots])
        past = np.s_[: max(cut_sequence - first_sequence, 0)]
        histories[:, past] = histories[::-1, past]
        for name in IDENTITY_FIELDS:
            self.tracks[name][slots] = self.tracks[name][slots[::-1]]
        for slot, sides in zip(slots, histories, strict=True):
            self.write_history(slot, first_sequence, sides)
