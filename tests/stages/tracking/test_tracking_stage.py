"""The tracking stage on exact masks."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stages.frame import BACKGROUND, FOREGROUND, FROZEN, GHOST
from stages.records import Scene, Track, TrackEnd, pack_records
from tests.support.tracking import ROAD_LUMA, TrackingLog, create_frame, create_stage, draw_sprites, run_tracker

FRAME_RATES = [5, 15, 60]


def get_centers(points):
    return np.array([(point.x + point.width / 2, point.y + point.height / 2) for point in points])


def hide_columns(planes, start, stop):
    luma, mask = planes
    luma[:, start:stop], mask[:, start:stop] = ROAD_LUMA, 0
    return luma, mask


@pytest.mark.parametrize("frame_rate", FRAME_RATES)
def test_box_and_velocity_match_the_sprite(frame_rate):
    log = run_tracker(lambda t: draw_sprites([(1, 20 + 50 * t, 30 + 20 * t, 36, 24)]), 4, frame_rate)
    (track,) = log.tracks[3 * frame_rate]
    assert track[1:5] == pytest.approx((170, 90, 36, 24), abs=2.5)
    assert (track.velocity_x, track.velocity_y) == pytest.approx((50, 20), abs=3)
    assert [point.frame_index for point in log.points[1]] == list(range(4 * frame_rate))


@pytest.mark.parametrize("frame_rate", FRAME_RATES)
def test_identities_survive_a_merge(frame_rate):
    log = run_tracker(
        lambda t: draw_sprites([(1, 20 + 50 * t, 70, 36, 24), (2, 260 - 50 * t, 80, 36, 24)]), 4.8, frame_rate
    )
    assert log.track_ids == {1, 2}
    displacements = sorted(get_centers(points)[-1, 0] - get_centers(points)[0, 0] for points in log.points.values())
    assert displacements == pytest.approx([-235, 235], abs=10)


@pytest.mark.parametrize("frame_rate", FRAME_RATES)
@pytest.mark.parametrize("occluder_width", [6, 70])
def test_identity_survives_an_occluder(frame_rate, occluder_width):
    def draw_frame(t):
        return hide_columns(draw_sprites([(1, 10 + 50 * t, 70, 36, 24)]), 140, 140 + occluder_width)

    log = run_tracker(draw_frame, 5.4, frame_rate)
    assert log.points.keys() == {1}
    assert get_centers(log.points[1])[-1, 0] > 280


def test_track_ends_after_the_occlusion_timeout():
    log = run_tracker(
        lambda t: hide_columns(draw_sprites([(1, 10 + 40 * t, 70, 30, 20)]), 100, 200), 7, occlusion_timeout_s=0.5
    )
    assert len(log.points) == 2


def test_objects_that_start_as_one_silhouette_get_their_own_past():
    log = run_tracker(lambda t: draw_sprites([(1, 10 + 60 * t, 70 - 8 * t, 36, 24), (2, 10 + 60 * t, 92, 36, 24)]), 4)
    assert len(log.points) == 2
    assert all(get_centers(points)[0, 0] < 50 for points in log.points.values())


def test_object_that_passes_behind_a_waiting_one_does_not_take_its_identity():
    def draw_frame(t):
        return draw_sprites([(2, -40 + 60 * (t - 5), 66, 36, 24), (1, 10 + 60 * min(t, 2), 80, 40, 26)])

    log = run_tracker(draw_frame, 10.5)
    assert log.points.keys() == {1, 2}
    assert get_centers(log.points[1])[-1] == pytest.approx((150, 93), abs=4)
    assert get_centers(log.points[2])[[0, -1], 0] == pytest.approx((0, 300), abs=20)


def test_color_tells_apart_two_objects_that_meet_and_turn_back():
    def draw_frame(t):
        offset = 40 * abs(t - 3)
        luma, mask = draw_sprites([(1, 150 - offset, 70, 20, 40)])
        dark_luma, dark_mask = draw_sprites([(2, 150 + offset, 70, 20, 40)])
        return np.where(dark_mask, (dark_luma - 130) // 2, luma), mask | dark_mask

    log = run_tracker(draw_frame, 6, 7)
    first, last = ({track.track_id: track.x < 150 for track in log.tracks[index]} for index in (10, -2))
    assert len(first) == 2
    assert first == last


def test_long_shadow_does_not_widen_the_box():
    def draw_frame(t):
        luma, mask = draw_sprites([(1, 150, 10 + 40 * t, 36, 36)])
        shadow = np.s_[round(38 + 40 * t) : round(46 + 40 * t), 70:150]
        luma[shadow], mask[shadow] = 40, 255
        return luma, mask

    log = run_tracker(draw_frame, 3)
    assert log.points.keys() == {1}
    assert log.points[1][-1].width == pytest.approx(36, abs=5)


def test_mask_that_moves_over_a_plain_road_is_no_track():
    log = run_tracker(lambda t: (draw_sprites([])[0], draw_sprites([(1, 20 + 50 * t, 70, 36, 24)])[1]), 4)
    assert not log.track_ids


def test_corners_carry_a_track_through_a_gap_in_the_mask():
    def draw_frame(t):
        luma, mask = draw_sprites([(1, 10 + 40 * t, 70, 36, 24)])
        return luma, mask * np.uint8(not 2 < t < 5)

    log = run_tracker(draw_frame, 6)
    assert all(len(tracks) == 1 for tracks in log.tracks[15:-1])
    assert log.track_ids == {1}


def test_feedback_freezes_a_waiting_object_and_then_absorbs_it():
    stage, labels = create_stage(stationary_timeout_s=5), []
    for index in range(90):
        frame = create_frame(index, index / 10, *draw_sprites([(1, 10 + 6 * min(index, 20), 70, 36, 24)]))
        stage.process_frame(frame)
        feedback = frame.planes["feedback"]
        labels.append({*feedback[frame.planes["mask"] > 0].tolist()})
        assert (feedback[:60] == BACKGROUND).all()
    assert [labels[15], labels[30], labels[65], labels[80]] == [{FOREGROUND}, {FROZEN}, {FROZEN}, {GHOST}]


def test_scene_change_ends_every_track():
    stage = create_stage()
    for index in range(21):
        frame = create_frame(index, index / 10, *draw_sprites([(1, 10 + 6 * index, 70, 36, 24)]))
        frame.set_records(Scene, pack_records(Scene, [Scene(0, 0, index == 20)]))
        stage.process_frame(frame)
    assert frame.get_records(TrackEnd).tolist() == [(1,)]
    assert not len(frame.get_records(Track))


def test_pickled_stage_resumes_exactly():
    logs = []
    for is_interrupted in (False, True):
        stage, log = create_stage(max_track_count=8), TrackingLog()
        for index in range(70):
            sprites = [
                (1, 4 * index, 70 - index / 2, 36, 24),
                (2, 4 * index, 92, 36, 24),
                (3, 300 - 4 * index, 80, 30, 20),
            ]
            frame = create_frame(index, index / 15, *draw_sprites(sprites))
            stage.process_frame(frame)
            log.add_frame(frame)
            stage = pickle.loads(pickle.dumps(stage)) if is_interrupted else stage
        logs.append(log)
    assert logs[0] == logs[1]
    assert logs[0].points


@pytest.mark.parametrize(("max_track_count", "expected_count"), [(512, 500), (100, 100)])
def test_crowd_is_tracked_up_to_the_limit(max_track_count, expected_count):
    def draw_frame(t):
        sprites = [(index, 5 + index % 25 * 22 + 15 * t, 5 + index // 25 * 22, 12, 12) for index in range(500)]
        return draw_sprites(sprites, (450, 620))

    log = run_tracker(draw_frame, 2, shape=(450, 620), max_track_count=max_track_count)
    assert len(log.tracks[-2]) == len(log.track_ids) == expected_count


@given(st.integers(0, 1000), st.integers(1, 70), st.integers(1, 70), st.sampled_from([0.1, 5, 1000]))
def test_random_input_gives_boxes_inside_the_frame(seed, height, width, frame_rate):
    generator = np.random.default_rng(seed)
    starts, velocities = generator.uniform(0, 60, (6, 2)), generator.uniform(-3, 3, (6, 2)) * frame_rate

    def draw_frame(t):
        sprites = [(index, *position, 14, 10) for index, position in enumerate(starts + velocities * t)]
        luma, mask = draw_sprites(sprites, (height, width))
        mask[generator.random(mask.shape) < 0.05] ^= 255
        return luma, mask

    log = run_tracker(draw_frame, 30 / frame_rate, frame_rate, (height, width), max_track_count=6)
    for box in [box for boxes in (*log.tracks, *log.points.values()) for box in boxes]:
        assert 0 <= box.x < box.x + box.width <= width + 1e-6
        assert 0 <= box.y < box.y + box.height <= height + 1e-6
