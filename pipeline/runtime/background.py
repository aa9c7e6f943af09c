"""The checkpoint of a live camera: a copy of the background model in shared memory, which spares the disk."""

import os
from contextlib import suppress

from stages.frame import Array, FrameGeometry

HEADER_BYTES = 64
FIRST_SAVE_DELAY_S = 1.0
MAX_SAVE_INTERVAL_S = 30.0


class BackgroundCheckpoint:
    """Saves one stage's `get_checkpoint_arrays` to a file that the supervisor holds open.

    Each save overwrites the last in place. A kill during it leaves a mix of two recent models, which is usable.
    """

    def __init__(self, descriptor: int, geometry: FrameGeometry) -> None:
        self._descriptor = descriptor
        self._header = f"{geometry.source_width}x{geometry.source_height}".encode().ljust(HEADER_BYTES)
        self._interval_s = FIRST_SAVE_DELAY_S
        self._due_time: float | None = None

    def restore_arrays(self, arrays: dict[str, Array]) -> None:
        """Overwrite `arrays`, unless no model of this geometry has been saved."""
        if os.pread(self._descriptor, HEADER_BYTES, 0) != self._header:
            os.ftruncate(self._descriptor, 0)
        elif arrays:
            os.preadv(self._descriptor, [array.data for array in arrays.values()], HEADER_BYTES)

    def check_due(self, now: float) -> bool:
        """Return whether to save now. The interval doubles, because a young model changes fastest."""
        is_due = self._due_time is not None and now >= self._due_time
        if is_due or self._due_time is None:
            self._due_time = now + self._interval_s
            self._interval_s = min(2 * self._interval_s, MAX_SAVE_INTERVAL_S)
        return is_due

    def save_arrays(self, arrays: dict[str, Array]) -> None:
        if not arrays:
            return
        with suppress(OSError):  # Without space, a restarted chain learns the background again.
            size = sum(array.nbytes for array in arrays.values())
            if os.pwritev(self._descriptor, [array.data for array in arrays.values()], HEADER_BYTES) == size:
                os.pwrite(self._descriptor, self._header, 0)
