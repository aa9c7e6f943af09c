from itertools import pairwise, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stages.counting.layout import HYSTERESIS
from stages.counting.records import Crossing, Movement, TrajectoryPoint
from stages.counting.results import MovementResult, create_results
from stages.counting.settings import LEGS, CountingSettings
from stages.records import pack_records
from tests.support.trajectories import CENTER_LINE, FRAME_SIZE, LEG_LINES, LEG_POSITIONS, count_tracks, create_track

SHORT_LINE = {"name": "short", "points": [[0.5, 0.6], [0.5, 0.4]]}
JITTER = [(2 + index / 2, 0.5 + 0.005 * (-1) ** index, 0.5) for index in range(40)]
# Name: waypoints (timestamp, x, y), and the expected (timestamp, is_forward) at SHORT_LINE.
CASES = {
    "forward": ([(0, 0.2, 0.5), (4, 0.6, 0.5)], [(3, True)]),
    "backward": ([(0, 0.6, 0.5), (4, 0.2, 0.5)], [(1, False)]),
    "between frames": ([(0, 0.295, 0.5), (4, 0.695, 0.5)], [(2.05, True)]),
    "beyond the segment": ([(0, 0.2, 0.3), (4, 0.8, 0.3)], []),
    "around the end and back through": ([(0, 0.3, 0.2), (2, 0.7, 0.2), (3, 0.7, 0.5), (5, 0.3, 0.5)], [(4, False)]),
    "along the line": ([(0, 0.499, 0.1), (4, 0.501, 0.9)], []),
    "stops short": ([(0, 0.2, 0.5), (3, 0.495, 0.5), (9, 0.495, 0.5)], []),
    "touches and returns": ([(0, 0.2, 0.5), (3, 0.505, 0.5), (6, 0.2, 0.5)], []),
    "passes and returns": ([(0, 0.3, 0.5), (4, 0.7, 0.5), (8, 0.3, 0.5)], [(2, True), (6, False)]),
    "waits on the line": ([(0, 0.2, 0.5), *JITTER, (23.5, 0.695, 0.5)], [(21.55, True)]),
    "jitters on the line only": (JITTER, []),
    "ends just past the line": ([(0, 0.2, 0.5), (3.1, 0.51, 0.5)], [(3, True)]),
    "starts just before the line": ([(0, 0.49, 0.5), (3, 0.79, 0.5)], [(0.1, True)]),
}
MOVEMENT_NAMES = {  # By the leg of entry, for the exits north, east, south and west.
    "north": ("SBU", "SBL", "SBT", "SBR"),
    "east": ("WBR", "WBU", "WBL", "WBT"),
    "south": ("NBT", "NBR", "NBU", "NBL"),
    "west": ("EBL", "EBT", "EBR", "EBU"),
}
FRACTIONS = st.floats(0.01, 0.99)
POSITIONS = st.tuples(FRACTIONS, FRACTIONS)


def list_movements(lines, positions):
    settings = CountingSettings(lines=lines)
    track = create_track([(2 * index, *position) for index, position in enumerate(positions)])
    movements = pack_records(Movement, count_tracks(settings, [track])[Movement])
    return create_results(MovementResult, movements, settings)


def find_reference_crossings(vertices, line_points):
    """Return (timestamp, is_forward) of each pass, with positions as complex numbers along and across the line."""
    start, end = (complex(*point * FRAME_SIZE) for point in np.array(line_points))
    heading = (end - start) / abs(end - start)
    positions = [
        (complex(point.x + point.width / 2, point.y + point.height / 2) - start) / heading for point in vertices
    ]
    margin = HYSTERESIS * (vertices[0].width * abs(heading.imag) + vertices[0].height * abs(heading.real))
    side, has_changed_side, crossings = positions[0].imag >= 0, False, []
    for index, (previous, position) in enumerate(pairwise(positions), 1):
        if (previous.imag >= 0) != (position.imag >= 0):
            fraction = previous.imag / (previous.imag - position.imag)
            timestamp = np.interp(fraction, (0, 1), (vertices[index - 1].timestamp, vertices[index].timestamp))
            is_on_segment = 0 <= (previous + fraction * (position - previous)).real <= abs(end - start)
        has_cleared = any(abs(earlier.imag) > margin for earlier in positions[:index])
        is_final = vertices[index].is_last and has_cleared and not has_changed_side
        if (position.imag >= 0) != side and (abs(position.imag) > margin or is_final):
            side, has_changed_side = not side, True
            crossings += [(pytest.approx(timestamp), side)] * is_on_segment
    return crossings


@pytest.mark.parametrize(("waypoints", "expected"), CASES.values(), ids=CASES)
def test_line_cases(waypoints, expected):
    crossings = count_tracks(CountingSettings(lines=[SHORT_LINE]), [create_track(waypoints)])[Crossing]
    assert [(crossing.timestamp, crossing.is_forward) for crossing in crossings] == [
        (pytest.approx(timestamp, abs=0.01), is_forward) for timestamp, is_forward in expected
    ]


@pytest.mark.parametrize(("points", "expected"), [([[0, 0.5], [1, 0.5]], True), ([[1, 0.5], [0, 0.5]], False)])
def test_downward_motion_is_forward_over_a_line_drawn_left_to_right(points, expected):
    settings = CountingSettings(lines=[{"name": "line", "points": points}])
    (crossing,) = count_tracks(settings, [create_track([(0, 0.5, 0.2), (4, 0.5, 0.8)])])[Crossing]
    assert (crossing.is_forward, crossing.frame_index) == (expected, 20)


@pytest.mark.parametrize("frame_rate", [1, 5, 60])
def test_crossing_time_does_not_depend_on_the_frame_rate(frame_rate):
    track = create_track([(0, 0.1, 0.5), (3, 0.85, 0.5)], frame_rate=frame_rate)
    (crossing,) = count_tracks(CountingSettings(lines=[CENTER_LINE]), [track])[Crossing]
    assert crossing.timestamp == pytest.approx(1.6)


@given(st.lists(POSITIONS, min_size=2, max_size=8))
def test_crossings_match_the_reference(positions):
    line_points = [[0.23, 0.31], [0.71, 0.67]]
    track = create_track([(index, *position) for index, position in enumerate(positions)])
    records = count_tracks(CountingSettings(lines=[{"name": "line", "points": line_points}]), [track])
    expected = find_reference_crossings(records[TrajectoryPoint], line_points)
    assert [(crossing.timestamp, crossing.is_forward) for crossing in records[Crossing]] == expected


@pytest.mark.parametrize("is_reversed", [False, True])
def test_every_turning_movement_has_its_name_however_the_lines_are_drawn(is_reversed):
    lines = [line | {"points": line["points"][:: -1 if is_reversed else 1]} for line in LEG_LINES]
    for origin, destination in product(LEGS, LEGS):
        (movement,) = list_movements(lines, [LEG_POSITIONS[origin], (0.5, 0.5), LEG_POSITIONS[destination]])
        expected = origin, destination, MOVEMENT_NAMES[origin][LEGS.index(destination)]
        assert (movement.origin, movement.destination, movement.movement) == expected


@pytest.mark.parametrize(
    ("positions", "expected"),
    [([LEG_POSITIONS["west"], (0.5, 0.5)], ("west", "")), ([(0.5, 0.5), LEG_POSITIONS["west"]], ("", "west"))],
)
def test_a_track_with_one_crossing_is_unassigned(positions, expected):
    (movement,) = list_movements(LEG_LINES, positions)
    assert (movement.origin, movement.destination, movement.movement) == (*expected, "unassigned")


@pytest.mark.parametrize(
    ("legs", "expected"),
    [
        (["west", None, "east", None, "north"], ["EBT", "WBR"]),
        (["west", None, "west", None, "north"], ["EBL"]),
        ([None, "east", None, "north"], ["unassigned", "WBR"]),
    ],
)
def test_a_track_that_enters_again_has_a_movement_per_passage(legs, expected):
    movements = list_movements(LEG_LINES, [LEG_POSITIONS.get(leg, (0.5, 0.5)) for leg in legs])
    assert [movement.movement for movement in movements] == expected


def test_a_line_without_a_leg_does_not_take_part_in_an_intersection():
    lines = [{"name": "upstream", "points": [[0.1, 0], [0.1, 1]]}, *LEG_LINES]
    assert list_movements(lines, [LEG_POSITIONS["west"], LEG_POSITIONS["east"]])[0].movement == "EBT"


def test_movements_without_legs_run_from_the_first_line_to_the_last():
    lines = [{"name": name, "points": [[x, 0], [x, 1]]} for name, x in (("a", 0.3), ("b", 0.5), ("c", 0.7))]
    assert list_movements(lines, [(0.9, 0.5), (0.1, 0.5)])[0].movement == "c to a"
    assert list_movements(lines, [(0.1, 0.5), (0.2, 0.5)]) == []
