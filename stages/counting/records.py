"""Records of the counting stage. Lines and zones are indices into `CountingSettings`; unknown measures are NaN."""

from typing import NamedTuple

from stages.counting.settings import LEGS, Line

NO_LINE = -1
UNASSIGNED = "unassigned"

SIZE_CLASS_NAMES = ("unclassified", "pedestrian", "small", "medium", "large")  # Indexed by `size_class`.
UNCLASSIFIED, PEDESTRIAN, SMALL, MEDIUM, LARGE = range(5)

DIRECTION_NAMES = ("backward", "forward")  # Indexed by `is_forward`.
APPROACH_NAMES = {"south": "NB", "north": "SB", "west": "EB", "east": "WB"}  # By the leg of entry.
TURN_NAMES = "ULTR"  # Indexed by the number of legs clockwise from entry to exit.


class TrajectoryPoint(NamedTuple):
    """A vertex of a track's simplified trajectory. Every other record here is a function of these alone."""

    track_id: int
    frame_index: int
    timestamp: float
    x: float  # The box, as in `TrackPoint`. Counting follows its center.
    y: float
    width: float
    height: float
    is_last: bool


class Crossing(NamedTuple):
    """One pass over a line. It is emitted once the track has cleared the line, but timed at the crossing."""

    track_id: int
    frame_index: int
    timestamp: float
    line_index: int
    is_forward: bool
    x: float  # The box at the crossing.
    y: float
    width: float
    height: float
    speed_mps: float
    length_m: float
    size_class: int


class Movement(NamedTuple):
    """The route of a finished track that crossed a line, timed at its first crossing.

    It is unassigned if `origin_index` or `destination_index` is NO_LINE.
    """

    track_id: int
    frame_index: int
    timestamp: float
    origin_index: int
    destination_index: int
    speed_mps: float
    length_m: float
    size_class: int


class ZoneEntry(NamedTuple):
    track_id: int
    frame_index: int
    timestamp: float
    zone_index: int
    size_class: int


class ZoneVisit(NamedTuple):
    """A finished stay in a zone, with the `frame_index` and `timestamp` of its `ZoneEntry`."""

    track_id: int
    frame_index: int
    timestamp: float
    zone_index: int
    dwell_s: float
    size_class: int


class ZoneOccupancy(NamedTuple):
    """The number of tracks in a zone, emitted when it changes. It starts at 0."""

    zone_index: int
    track_count: int


class TrackSummary(NamedTuple):
    """A finished track, with the `frame_index` and `timestamp` of its first point."""

    track_id: int
    frame_index: int
    timestamp: float
    duration_s: float
    speed_mps: float  # Mean while moving.
    length_m: float
    size_class: int


def get_movement_name(origin: Line | None, destination: Line | None) -> str:
    """Return a name such as "NBL" between two legs, "a to b" between other lines, or "unassigned"."""
    if origin is None or destination is None:
        return UNASSIGNED
    if origin.leg is None or destination.leg is None:
        return f"{origin.name} to {destination.name}"
    return APPROACH_NAMES[origin.leg] + TURN_NAMES[(LEGS.index(destination.leg) - LEGS.index(origin.leg)) % 4]
