"""Records that stages pass downstream. Positions are in source pixels and times in seconds of stream time.

Each record type is a named tuple. A frame carries its records as one structured array per type, which kernels fill
and the transport sends as bytes.
"""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

type RecordArray = NDArray[Any]


@cache
def get_record_dtype(record_type: type) -> np.dtype[Any]:
    """Return the structured dtype of a named tuple whose fields are int, float or bool."""
    return np.dtype(list(record_type.__annotations__.items()))


def pack_records(record_type: type, records: list[Any]) -> RecordArray:
    return np.array(records, get_record_dtype(record_type))


def unpack_records[R](record_type: type[R], array: RecordArray) -> list[R]:
    return [record_type(*row) for row in array.tolist()]


class Scene(NamedTuple):
    """Whole-frame measurements; one record per frame from the adaptive model."""

    shift_x: float  # Displacement of the image against the background model, from camera shake or drift.
    shift_y: float
    is_changed: bool  # True on the frame at which a whole-scene change resets the background model.


class DetectedObject(NamedTuple):
    """A connected component of the mask. The plane `object_labels` holds its index + 1 at each of its pixels."""

    x: int
    y: int
    width: int
    height: int
    area: int
    charge: float  # Mean charge, 0 to 255.
    velocity_x: float  # Pixels per second; NaN unless the flow stage is enabled.
    velocity_y: float
    motion_class_count: int


class Track(NamedTuple):
    """The state of a confirmed track in the current frame."""

    track_id: int
    x: float
    y: float
    width: float
    height: float
    velocity_x: float  # Pixels per second.
    velocity_y: float
    is_stationary: bool


class TrackPoint(NamedTuple):
    """A final position of a track, for counting and storage.

    A track's points are emitted once each and in time order, but may be emitted after their frame: confirming a track
    releases its earlier points.
    """

    track_id: int
    frame_index: int
    timestamp: float
    x: float
    y: float
    width: float
    height: float


class TrackEnd(NamedTuple):
    """Emitted with or after a track's last point."""

    track_id: int
