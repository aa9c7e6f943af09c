"""Luma pyramids of the last few seconds, through which a new track is followed backward in time."""

from collections import deque
from typing import NamedTuple

import cv2
import numpy as np

from stages.frame import Array
from stages.tracking.boxes import Row, Sides
from stages.tracking.motion import predict_tracks

STORED_COUNT = 40
STORE_PERIOD_S = 0.06  # Minimum time between two stored frames.
REFERENCE_AGE_S = 0.1  # A new corner must differ from a frame that is at least this old.
MAX_GAP_S = 0.5  # Frames without objects are not stored; a trace ends at such a gap.
MIN_TRACE_INLIERS = 3.0
EXTRAPOLATION_S = 0.5  # A trace continues at constant velocity for this long after it has lost its corners,
EXTRAPOLATION_DISTANCE = 0.7  # and for at most this many sizes.


class Pyramid(NamedTuple):
    sequence: int
    timestamp: float
    shift: tuple[float, float]  # Of the camera, in analysis pixels.
    image: Array  # Level 0, and below it levels 1 and 2 side by side.


class PyramidRing:
    def __init__(self, shape: tuple[int, int]) -> None:
        height, width = shape
        self.current = Pyramid(0, -np.inf, (0.0, 0.0), np.zeros((height + height // 2, width), np.uint8))
        self._stored = deque([self.current._replace(image=self.current.image.copy())])  # Newest first.

    def add_frame(self, luma: Array, sequence: int, timestamp: float, shift: tuple[float, float]) -> Array:
        """Make `luma` the current pyramid, and return the rows that begin with its level 1."""
        (height, width), image = luma.shape, self.current.image
        if self.current.timestamp - self._stored[0].timestamp >= STORE_PERIOD_S:
            self._stored.appendleft(self.current)
            image = self._stored.pop().image if len(self._stored) > STORED_COUNT else np.zeros_like(image)
        self.current, source = Pyramid(sequence, timestamp, shift, image), luma
        image[:height] = luma
        for left in (0, width // 2):
            row_count, column_count = source.shape[0] // 2, source.shape[1] // 2
            level = image[height : height + row_count, left : left + column_count]
            if level.size:
                cv2.resize(
                    source[: 2 * row_count, : 2 * column_count], level.shape[::-1], level, interpolation=cv2.INTER_AREA
                )
            source = level
        return image[height:]

    def get_reference(self) -> Array:
        newest_timestamp = self.current.timestamp - REFERENCE_AGE_S
        return next((entry for entry in self._stored if entry.timestamp <= newest_timestamp), self._stored[-1]).image

    def trace_backward(self, tracks: Array, corner_table: Array, slot: int, step: Row) -> dict[int, Sides]:
        """Return the sides of a track's box in stored frames, by sequence, as far back as its corners are found."""
        tracks, corner_table, step = tracks[slot : slot + 1].copy(), corner_table[slot : slot + 1].copy(), step.copy()
        track, slots, labels = tracks[0], np.zeros(1, np.int64), np.ones((1, 1), np.int32)
        width, height = int(step["width"]), int(step["height"])
        for name in ("velocity_x", "velocity_y", "growth"):
            track[name] *= -1
        later, boxes, remaining_s = self.current, {}, EXTRAPOLATION_S
        sides, velocity = track["box"].item(), (track["velocity_x"], track["velocity_y"])
        for entry in self._stored:
            duration = step["duration"] = later.timestamp - entry.timestamp
            if not 0 < duration < MAX_GAP_S:
                break
            if remaining_s == EXTRAPOLATION_S:
                step["shift_x"], step["shift_y"] = entry.shift[0] - later.shift[0], entry.shift[1] - later.shift[1]
                predict_tracks(tracks, corner_table, slots, entry.image.ravel(), labels, step)
            if track["inlier_count"] >= MIN_TRACE_INLIERS:
                sides, velocity = track["box"].item(), (track["velocity_x"], track["velocity_y"])
            else:
                sides = tuple(side + speed * duration for side, speed in zip(sides, velocity * 2, strict=True))
                remaining_s -= max(duration, track["progress"] * EXTRAPOLATION_S / EXTRAPOLATION_DISTANCE)
            left, top, right, bottom = sides
            if remaining_s < 0 or not (0 < left + right < 2 * width and 0 < top + bottom < 2 * height):
                break
            boxes[entry.sequence], later = sides, entry
        return boxes
