"""Tracks where the frames of a file are corrupt. Decoders conceal most damage instead of raising an error."""

import math

from av import VideoFrame

REORDER_FRAME_COUNT = 4  # Damage shows up to this many frames before the frames that it lost.
END_MARGIN_S = 1.0


class CorruptionLog:
    def __init__(self) -> None:
        self.first_offset = math.inf
        self._has_key_frame = False
        self._error_count = 0
        self._intact_frame_count = REORDER_FRAME_COUNT

    def add_frame(self, frame: VideoFrame, offset: float, error_count: int) -> bool:
        """Return whether this or a recent frame is corrupt or follows a decoding error."""
        is_corrupt = frame.is_corrupt and self._has_key_frame
        if is_corrupt:
            self.first_offset = min(self.first_offset, offset)
        self._intact_frame_count = 0 if is_corrupt or error_count > self._error_count else self._intact_frame_count + 1
        self._has_key_frame |= frame.key_frame
        self._error_count = error_count
        return self._intact_frame_count <= REORDER_FRAME_COUNT

    def is_inside(self, end_offset: float) -> bool:
        """Whether a frame well before `end_offset` is corrupt. Recorders often split a file within its last frame."""
        return self.first_offset < end_offset - END_MARGIN_S
