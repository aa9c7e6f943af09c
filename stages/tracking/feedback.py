"""Tells layer 1 where tracks wait, and where it should absorb an object that has waited too long."""

from stages.frame import FOREGROUND, FROZEN, GHOST, Array
from stages.jit import kernel
from stages.tracking.boxes import get_size

MAX_UNVERIFIED_S = 10.0  # A track without traveled corners for this long may sit on a ghost, and freezes nothing.
SHADOW_MARGIN = 0.5  # Sizes around the box within which foreground is labeled too.


@kernel
def write_feedback(tracks: Array, slots: Array, feedback: Array) -> None:
    height = len(feedback)
    for slot in slots:
        track, box = tracks[slot], tracks[slot].box
        if track.is_ended or not (track.is_waiting or track.is_parked):
            continue
        label, margin = GHOST if track.is_parked else FROZEN, SHADOW_MARGIN * get_size(box)
        if track.unverified_s > MAX_UNVERIFIED_S and not track.is_parked:
            continue
        for y in range(max(int(box.top - margin), 0), min(int(box.bottom + margin), height)):
            row = feedback[y, max(int(box.left - margin), 0) : max(int(box.right + margin), 0)]
            for x in range(len(row)):
                row[x] = label if row[x] == FOREGROUND else row[x]
            if box.top <= y <= box.bottom and track.unverified_s == 0:
                row = feedback[y, max(int(box.left), 0) : max(int(box.right), 0)]
                for x in range(len(row)):
                    row[x] = label
