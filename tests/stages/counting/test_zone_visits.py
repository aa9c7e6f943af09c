import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stages.counting.records import ZoneEntry, ZoneOccupancy, ZoneVisit
from stages.counting.settings import CountingSettings
from tests.support.trajectories import count_tracks, create_track

CORNERS = [[0.3, 0.2], [0.7, 0.2], [0.7, 0.8], [0.6, 0.8], [0.6, 0.4], [0.4, 0.4], [0.4, 0.8], [0.3, 0.8]]  # An arch.
SETTINGS = CountingSettings(zones=[{"name": "arch", "points": CORNERS}])
JITTER = [(2 + index / 2, 0.3 + 0.005 * (-1) ** index, 0.3) for index in range(20)]
# Name: waypoints (timestamp, x, y), and the expected (entry timestamp, dwell time).
CASES = {
    "passes through": ([(0, 0.1, 0.3), (8, 0.9, 0.3)], [(2, 4)]),
    "passes both pillars": ([(0, 0.1, 0.6), (8, 0.9, 0.6)], [(2, 1), (5, 1)]),
    "stays in the opening": ([(0, 0.5, 0.9), (4, 0.5, 0.5)], []),
    "starts inside": ([(0, 0.5, 0.3), (4, 0.9, 0.3)], [(0, 2)]),
    "ends inside": ([(0, 0.1, 0.3), (4, 0.5, 0.3), (60, 0.5, 0.3)], [(2, 58)]),
    "jitters on the boundary": ([(0, 0.105, 0.3), *JITTER, (13.5, 0.095, 0.3)], [(1.95, 9.3)]),
    "skips a pillar between frames": ([(0, 0.25, 0.6), (0.1, 0.5, 0.6), (1, 0.5, 0.6)], [(0.02, 0.04)]),
}


@pytest.mark.parametrize(("waypoints", "expected"), CASES.values(), ids=CASES)
def test_zone_cases(waypoints, expected):
    records = count_tracks(SETTINGS, [create_track(waypoints)])
    visits = [(visit.timestamp, visit.dwell_s) for visit in records[ZoneVisit]]
    assert visits == [pytest.approx(visit, abs=0.01) for visit in expected]
    assert [entry.timestamp for entry in records[ZoneEntry]] == [timestamp for timestamp, _ in visits]


def test_occupancy_is_emitted_on_each_change():
    tracks = [create_track([(start, 0.1, 0.3), (start + 8, 0.9, 0.3)], track_id=start) for start in (1, 2)]
    assert [record.track_count for record in count_tracks(SETTINGS, tracks)[ZoneOccupancy]] == [1, 2, 1, 0]


@given(st.lists(st.tuples(st.floats(0.113, 0.913), st.floats(0.113, 0.913)), min_size=2, max_size=5))
def test_total_dwell_of_a_point_matches_the_reference(positions):
    track = create_track(
        [(index, *position) for index, position in enumerate(positions)], size=(0.1, 0.1), frame_rate=50
    )
    contour = (np.array(CORNERS) * (1280, 720)).astype(np.float32)
    distances = np.array([cv2.pointPolygonTest(contour, (point.x, point.y), True) for point in track])
    dwell_s = sum(visit.dwell_s for visit in count_tracks(SETTINGS, [track])[ZoneVisit])
    tolerance_s = 0.04 * len(positions)
    assert np.sum(distances > 3) / 50 - tolerance_s <= dwell_s <= np.sum(distances > -3) / 50 + tolerance_s
