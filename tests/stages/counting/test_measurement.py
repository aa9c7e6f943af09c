"""The reference is a pinhole camera that projects cuboids of known size and speed."""

import math
from itertools import product

import numpy as np
import pytest

from stages.counting.camera import create_camera
from stages.counting.records import SIZE_CLASS_NAMES, Crossing, Movement, TrackSummary
from stages.counting.settings import Calibration, CountingSettings
from stages.records import TrackPoint
from tests.support.trajectories import CENTER_LINE, FRAME_SIZE, GEOMETRY, count_tracks, create_track

# By size class: length, width and height in meters, and speed in meters per second.
ROAD_USERS = {
    "pedestrian": ((0.5, 0.5, 1.75), 1.4),
    "small": ((2.1, 0.7, 1.45), 9),
    "medium": ((4.4, 1.8, 1.3), 14),
    "large": ((11, 2.5, 3.2), 11),
}
# Camera positions in meters; the road runs along x through the origin.
VIEWS = {"side": (0, -35, 12), "oblique": (25, -25, 15), "gantry": (38, -2, 9), "low": (10, -30, 3)}
GROUND_POINTS = [(-8, -4), (8, -4), (8, 4), (-8, 4)]


def project_points(view, points):
    """Return pixels, with a focal length of one frame width."""
    position = np.array(VIEWS[view], float)
    right = np.cross(-position, (0, 0, 1))
    rotation = np.array([axis / np.linalg.norm(axis) for axis in (right, np.cross(-position, right), -position)])
    rays = (np.array(points, float) - position) @ rotation.T
    return FRAME_SIZE / 2 + FRAME_SIZE[0] * rays[:, :2] / rays[:, 2:]


def project_ground_points(view, points):
    return (project_points(view, [(x, y, 0) for x, y in points]) / FRAME_SIZE).tolist()


def create_line(view, name, x):
    """The line extends beyond the road, where the centers of tall vehicles pass."""
    return {"name": name, "points": project_ground_points(view, [(x, -4), (x, 12)])}


def project_track(view, size, get_position, duration_s):
    corners = np.array(list(product((-0.5, 0.5), (-0.5, 0.5), (0, 1)))) * size
    track = []
    for index in range(round(15 * duration_s)):
        pixels = project_points(view, corners + np.array([get_position(index / 15), 0, 0]))
        track.append(TrackPoint(1, index, index / 15, *pixels.min(axis=0), *np.ptp(pixels, axis=0)))
    return track


def project_road_user(view, size_class):
    size, speed_mps = ROAD_USERS[size_class]
    return project_track(view, size, lambda time: speed_mps * time - 14, 26 / speed_mps)


def create_ground_settings(view, ground_points=GROUND_POINTS):
    calibration = {"image_points": project_ground_points(view, GROUND_POINTS), "ground_points": ground_points}
    return CountingSettings(lines=[CENTER_LINE], calibration=calibration)


@pytest.mark.parametrize("view", VIEWS)
def test_four_points_give_the_camera_height(view):
    camera = create_camera(create_ground_settings(view).calibration, GEOMETRY)
    assert camera.height_m == pytest.approx(VIEWS[view][2], rel=0.03)


@pytest.mark.parametrize(("view", "size_class"), list(product(VIEWS, ROAD_USERS)))
def test_four_points_give_speed_and_size_class(view, size_class):
    settings = create_ground_settings(view)
    if view == "gantry":
        settings = CountingSettings(lines=[create_line(view, "line", 0)], calibration=settings.calibration)
    records = count_tracks(settings, [project_road_user(view, size_class)])
    for record in (*records[Crossing], *records[TrackSummary]):
        assert SIZE_CLASS_NAMES[record.size_class] == size_class
        assert record.speed_mps == pytest.approx(ROAD_USERS[size_class][1], rel=0.08 if view == "low" else 0.05)
    assert len(records[Crossing]) == 1


def test_ground_points_may_have_any_origin_and_handedness():
    track, mapped_points = project_road_user("oblique", "medium"), [(5e5 + y, 6e6 + x) for x, y in GROUND_POINTS]
    (expected,), (actual,) = (
        count_tracks(create_ground_settings("oblique", points), [track])[Crossing]
        for points in (GROUND_POINTS, mapped_points)
    )
    assert actual == pytest.approx(expected)


def test_a_view_without_perspective_is_a_plain_scale():
    corners = [(0, 0), (1, 0), (1, 1), (0, 1)]
    calibration = Calibration(image_points=corners, ground_points=[(32 * x, 18 * y) for x, y in corners])
    track = create_track([(0, 0.1, 0.5), (4, 0.9, 0.5)], size=(180, 72))
    (crossing,) = count_tracks(CountingSettings(lines=[CENTER_LINE], calibration=calibration), [track])[Crossing]
    assert (crossing.speed_mps, crossing.length_m) == (pytest.approx(6.4, rel=0.005), pytest.approx(4.5, rel=0.1))


def test_a_crossing_has_its_spot_speed_and_a_track_its_mean_speed_while_moving():
    def get_position(time):  # Waits 60 s, then accelerates at 2 m/s² and passes the origin at 6 m/s.
        return max(time - 60, 0) ** 2 - 9

    records = count_tracks(create_ground_settings("side"), [project_track("side", (4.4, 1.8, 1.3), get_position, 64.6)])
    assert records[Crossing][0].speed_mps == pytest.approx(6, rel=0.03)
    assert 2.5 < records[TrackSummary][0].speed_mps < 5


@pytest.mark.parametrize(
    ("view", "size_class"), list(product(["side", "oblique", "gantry"], ["small", "medium", "large"]))
)
def test_two_lines_give_speed_and_size_class_at_both(view, size_class):
    lines = [create_line(view, "first", -6), create_line(view, "second", 6)]
    settings = CountingSettings(lines=lines, calibration={"lines": ["second", "first"], "distance_m": 12})
    size, speed_mps = ROAD_USERS[size_class]
    records = count_tracks(settings, [project_track(view, size, lambda time: speed_mps * time - 20, 34 / speed_mps)])
    assert len(records[Crossing]) == 2
    for record in (*records[Crossing], *records[Movement]):
        assert record.speed_mps == pytest.approx(speed_mps, rel=0.05)
        if (view, size_class) != ("gantry", "small"):  # Seen head-on at a flat angle, the rider's height adds length.
            assert SIZE_CLASS_NAMES[record.size_class] == size_class


@pytest.mark.parametrize(
    ("size", "end", "expected"),
    [
        ((20, 56), (0.7, 0.5), "pedestrian"),
        ((20, 56), (0.55, 0.9), "pedestrian"),
        ((56, 20), (0.7, 0.5), "unclassified"),
        ((40, 90), (0.42, 0.9), "unclassified"),  # A slow vehicle that points down the image.
        ((10, 20), (0.9, 0.5), "unclassified"),  # Too fast for its height.
    ],
)
def test_without_calibration_there_is_no_speed_but_pedestrians_are_recognized(size, end, expected):
    track = create_track([(0, 0.4, 0.5), (10, *end)], size=size)
    (summary,) = count_tracks(CountingSettings(), [track])[TrackSummary]
    assert SIZE_CLASS_NAMES[summary.size_class] == expected
    assert math.isnan(summary.speed_mps)
    assert math.isnan(summary.length_m)
