import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stages.counting.counter import RECORD_TYPES, recount_trajectories
from stages.counting.records import Crossing, Movement, TrajectoryPoint
from stages.counting.settings import CountingSettings
from stages.counting.simplifier import RELATIVE_TOLERANCE
from stages.counting.stage import CountingStage
from stages.frame import Frame
from stages.records import TrackEnd, pack_records, unpack_records
from stages.settings import SettingError
from tests.support.trajectories import (
    CENTER_LINE,
    GEOMETRY,
    LEG_LINES,
    collect_records,
    count_tracks,
    create_frames,
    create_track,
)

SQUARE = [[0.2, 0.2], [0.8, 0.2], [0.8, 0.8], [0.2, 0.8]]
GROUND_POINTS = [[-5, 30], [35, 30], [30, 0], [0, 0]]
CALIBRATIONS = [
    None,
    {"image_points": SQUARE, "ground_points": GROUND_POINTS},
    {"lines": ["west", "east"], "distance_m": 25},
]
ROUTES = st.lists(st.tuples(st.floats(0, 1), st.floats(0, 1)), min_size=2, max_size=6)


def create_settings(calibration):
    return CountingSettings(lines=LEG_LINES, zones=[{"name": "box", "points": SQUARE}], calibration=calibration)


def create_tracks(routes):
    return [
        create_track([(2 * track_id + index, *position) for index, position in enumerate(route)], track_id)
        for track_id, route in enumerate(routes, 1)
    ]


def format_records(records):
    """Return sorted text, in which NaN equals NaN."""
    return sorted(map(repr, records))


@pytest.mark.parametrize("calibration", CALIBRATIONS)
@given(routes=st.lists(ROUTES, min_size=1, max_size=5))
def test_recount_reproduces_the_live_records_exactly(calibration, routes):
    settings = create_settings(calibration)
    live = count_tracks(settings, create_tracks(routes))
    recounted = recount_trajectories(pack_records(TrajectoryPoint, live[TrajectoryPoint]), settings, GEOMETRY)
    for record_type in RECORD_TYPES:
        assert format_records(unpack_records(record_type, recounted[record_type])) == format_records(live[record_type])


@given(ROUTES, st.integers(0, 100))
def test_every_point_is_within_the_tolerance_of_the_simplified_trajectory(route, seed):
    generator = np.random.default_rng(seed)
    track = [
        point._replace(x=point.x + generator.normal(), y=point.y + generator.normal())
        for point in create_tracks([route])[0]
    ]
    points, vertices = np.array(track), np.array(count_tracks(create_settings(None), [track])[TrajectoryPoint])
    assert (vertices[[0, -1], :7] == points[[0, -1]]).all()
    for column, size in ((3, 60), (4, 30)):
        errors = np.interp(points[:, 2], vertices[:, 2], vertices[:, column]) - points[:, column]
        assert abs(errors).max() <= max(RELATIVE_TOLERANCE * size, GEOMETRY.scale) + 1e-6


def test_a_stationary_track_needs_few_vertices_and_constant_memory():
    stage, frames = (
        CountingStage(create_settings(None), GEOMETRY),
        create_frames([create_track([(0, 0.5, 0.5), (600, 0.5, 0.5)])]),
    )
    sizes = set()
    for frame in frames[:-1]:
        stage.process_frame(frame)
        if frame.index % 1000 == 0:
            sizes.add(len(pickle.dumps(stage)))
    assert len(collect_records(frames)[TrajectoryPoint]) < 70
    assert max(sizes) - min(sizes) < 100


def test_500_simultaneous_tracks_are_each_counted_once():
    tracks = [create_track([(0, 0.3, index / 501), (1, 0.7, index / 501)], index) for index in range(1, 501)]
    crossings = count_tracks(CountingSettings(lines=[CENTER_LINE]), tracks)[Crossing]
    assert sorted(crossing.track_id for crossing in crossings) == list(range(1, 501))


def test_a_crossing_is_emitted_soon_after_the_track_clears_the_line():
    stage = CountingStage(CountingSettings(lines=[CENTER_LINE]), GEOMETRY)
    frames = create_frames([create_track([(0, 0.3, 0.5), (2.5, 0.55, 0.5), (30, 0.55, 0.5)])])
    for frame in frames[:24]:
        stage.process_frame(frame)
    assert len(collect_records(frames)[Crossing]) == 1


def test_flush_ends_open_tracks_and_a_pickled_stage_continues_identically():
    stage = CountingStage(create_settings(CALIBRATIONS[1]), GEOMETRY)
    frames = create_frames([create_track([(0, 0.1, 0.5), (4, 0.9, 0.5)])])
    frames[-1].set_records(TrackEnd, pack_records(TrackEnd, []))
    for frame in frames:
        stage.process_frame(frame)
    results = []
    for flushed_stage in (pickle.loads(pickle.dumps(stage)), stage):
        flushed_stage.flush(frame := Frame(len(frames), 4.0, {}))
        results.append(collect_records([frame])[Movement])
    assert results[0] == results[1]
    assert [(movement.origin_index, movement.destination_index) for movement in results[0]] == [(3, 1)]


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"lines": [{"name": "a", "points": [[0.5, 0.5], [0.5, 0.5]]}]}, r"lines\[0\].points .* zero length"),
        ({"lines": [{"name": "a", "points": [[0, 0], [640, 360]]}]}, r"lines\[0\].points must be fractions"),
        ({"lines": [{"name": "a", "points": [0, 0, 1, 1]}]}, r"lines\[0\].points must be a list of \[x, y\] pairs"),
        ({"lines": [CENTER_LINE | {"leg": "up"}]}, r"lines\[0\].leg must be one of"),
        ({"lines": [CENTER_LINE | {"legs": "north"}]}, r"lines\[0\].legs is not a known key"),
        ({"lines": [CENTER_LINE] * 2}, "lines must have unique names"),
        ({"lines": [CENTER_LINE] * 64}, "lines must hold at most 63"),
        ({"zones": [{"name": "a", "points": [[0, 0], [1, 1], [1, 0], [0, 1]]}]}, r"zones\[0\].points must not self-i"),
        ({"zones": [{"name": "a", "points": [[0, 0], [0.5, 0.5], [1, 1]]}]}, r"zones\[0\].points must enclose an area"),
        (
            {"calibration": {"image_points": [[0, 0], [0.5, 0.5], [1, 1], [0, 1]], "ground_points": GROUND_POINTS}},
            "calibration.image_points must not hold three collinear",
        ),
        (
            {"calibration": {"image_points": SQUARE, "ground_points": [[0, 0], [9, 0], [0, 9], [9, 9]]}},
            "calibration.ground_points must be in the same order",
        ),
        ({"calibration": {"lines": ["a", "b"]}}, "calibration.distance_m is required"),
        ({"calibration": {"lines": ["a", "b"], "distance_m": 9}}, "calibration.lines names the unknown line 'a'"),
        ({"large_length_m": 2}, "large_length_m must be at least medium_length_m"),
    ],
)
def test_invalid_settings_name_their_key(keys, expected):
    with pytest.raises(SettingError, match=expected):
        CountingSettings(**keys)


def test_equivalent_spellings_give_equal_settings():
    clean = CountingSettings(lines=[CENTER_LINE | {"leg": "north"}], zones=[{"name": "a", "points": SQUARE}])
    closed_zone = {"name": "a", "points": np.array([*SQUARE, SQUARE[0]])}
    assert CountingSettings(lines=[CENTER_LINE | {"leg": " N"}], zones=[closed_zone]) == clean
