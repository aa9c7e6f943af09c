"""The intersection's geometry. Positions are complex numbers in meters: east + north·j, from the center.

Traffic keeps right. Each leg has two lanes in (left and U-turn; through and right) and two lanes out.
"""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from stages.frame import Array

LEG_NAMES = ("south", "east", "north", "west")  # Leg k is the south leg rotated by k quarter turns.
LEG_LENGTH = 110.0
INNER_LANE, OUTER_LANE = 1.75, 5.25  # Offsets of the lanes' centers.
CURB_OFFSET = 7.0
CORNER_CENTER = 12.0  # Both coordinates of the center of a corner's arc.
CROSSWALK_START, CROSSWALK_END = 8.9, 11.7
COUNTING_LINE_DISTANCE = 12.4
STOP_LINE_DISTANCE = 13.2
SAMPLE_STEP = 0.2
TURN_SPEEDS_MPS = {"L": 6.5, "T": np.inf, "R": 4.6, "U": 3.0}
EXIT_QUARTER_TURNS = {"U": 0, "R": 1, "T": 2, "L": 3}


@dataclass(frozen=True, eq=False)
class Route:
    """A path sampled every `SAMPLE_STEP` meters, with the speed that its curves allow."""

    leg_index: int
    turn: str
    points: Array
    speed_limits_mps: Array

    @cached_property
    def length(self) -> float:
        return (len(self.points) - 1) * SAMPLE_STEP

    @cached_property
    def exit_leg_index(self) -> int:
        return (self.leg_index + EXIT_QUARTER_TURNS[self.turn]) % 4

    @cached_property
    def is_left_lane(self) -> bool:
        return self.turn in "LU"

    @cached_property
    def entry_lane(self) -> tuple[int, bool]:
        return self.leg_index, self.is_left_lane

    @cached_property
    def exit_lane(self) -> tuple[int, bool]:
        return self.exit_leg_index, self.turn == "L"

    def get_point(self, distance: float) -> complex:
        index = min(max(int(distance / SAMPLE_STEP), 0), len(self.points) - 2)
        start, end = self.points[index : index + 2].tolist()
        return complex(start + (distance / SAMPLE_STEP - index) * (end - start))


def create_arc(center: complex, radius: float, start_degrees: float, end_degrees: float, point_count: int) -> Array:
    return center + radius * np.exp(1j * np.radians(np.linspace(start_degrees, end_degrees, point_count)))


def _create_turn_arc(turn: str) -> Array:
    """Return the part of a route from the south leg that is inside the intersection."""
    match turn:
        case "L":
            return create_arc(-11 - 11j, 11 + INNER_LANE, 0, 90, 60)
        case "R":
            return create_arc(CORNER_CENTER * (1 - 1j), CORNER_CENTER - OUTER_LANE, 180, 90, 60)
        case "U":
            return create_arc((INNER_LANE - OUTER_LANE) / 2 - 8j, (INNER_LANE + OUTER_LANE) / 2, 0, 180, 60)
    return np.array([OUTER_LANE - 10j, OUTER_LANE + 10j])


@cache
def get_route(leg_index: int, turn: str) -> Route:
    arc = _create_turn_arc(turn)
    exit_direction = -1j * 1j ** EXIT_QUARTER_TURNS[turn]
    end = arc[-1] + exit_direction * (LEG_LENGTH - (arc[-1] / exit_direction).real)
    corners = np.array([arc[0].real - LEG_LENGTH * 1j, *arc, end])
    corner_distances = np.concatenate([[0], np.cumsum(abs(np.diff(corners)))])
    distances = np.arange(0, corner_distances[-1], SAMPLE_STEP)
    # Braking at 1.5 m/s² reaches the turn's speed where the arc starts.
    speed_limits = np.sqrt(TURN_SPEEDS_MPS[turn] ** 2 + 3 * np.maximum(corner_distances[1] - distances, 0))
    speed_limits[distances > corner_distances[-2] - 2] = np.inf
    return Route(leg_index, turn, np.interp(distances, corner_distances, corners) * 1j**leg_index, speed_limits)
