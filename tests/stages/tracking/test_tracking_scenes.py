"""The tracker behind the detector, on synthetic scenes."""

import math

import numpy as np
import pytest

from liac import Detector
from tests.support.tracking import draw_sprites

CENTER_LINE = {"name": "center", "points": [[0.5, 0], [0.5, 1]]}


def draw_box(x):
    image = np.full((180, 320), 128, np.uint8)
    image[80:100, max(round(x), 0) : max(round(x) + 40, 0)] = 255
    return image


def run_detector(draw_frame, duration_s, frame_rate=10, **settings):
    detector = Detector(lines=[CENTER_LINE], **settings)
    timestamps = np.arange(round(duration_s * frame_rate)) / frame_rate
    results = [detector.process_frame(draw_frame(timestamp), timestamp) for timestamp in timestamps]
    crossings = [crossing for result in [*results, detector.flush()] for crossing in result.crossings]
    return results, crossings


def get_track_ids(results):
    return {track.track_id for result in results for track in result.tracks}


@pytest.mark.parametrize("frame_rate", [5, 10, 25, 60])
def test_plain_box_is_one_track_with_one_crossing(frame_rate):
    results, crossings = run_detector(lambda t: draw_box(140 + 60 * (t - 7)), 12, frame_rate)
    assert get_track_ids(results) == {1}
    assert results[7 * frame_rate].tracks[0][1:5] == pytest.approx((140, 80, 40, 20), abs=2)
    assert [crossing.timestamp for crossing in crossings] == [pytest.approx(7, abs=0.05)]


def test_published_model_counts_a_plain_box_by_its_leading_edge():
    results, crossings = run_detector(lambda t: draw_box(140 + 60 * (t - 7)), 12, model="published")
    assert get_track_ids(results) == {1}
    assert [crossing.timestamp for crossing in crossings] == [pytest.approx(6.75, abs=0.1)]


@pytest.mark.parametrize("frame_rate", [5, 25])
def test_published_model_counts_a_textured_object(frame_rate):
    def draw_frame(t):
        return draw_sprites([(1, 140 + 60 * (t - 4), 80, 40, 24)])[0]

    _, crossings = run_detector(draw_frame, 8, frame_rate, model="published")
    assert [crossing.timestamp for crossing in crossings] == [pytest.approx(4, abs=0.2)]


def test_periodic_pattern_does_not_mislead_the_corners():
    def draw_frame(t):
        image, x = np.full((180, 320), 128, np.uint8), round(96 * (t - 2))
        rows, columns = np.ogrid[:180, -x : 320 - x]
        is_inside = (rows >= 80) & (rows < 104) & (columns >= 0) & (columns < 40)
        return np.where(is_inside, np.uint8(200 + 50 * ((rows % 8 < 4) ^ (columns % 8 < 4))), image)

    results, crossings = run_detector(draw_frame, 6)
    assert len(crossings) == 1
    assert results[35].tracks[0].velocity_x == pytest.approx(96, rel=0.1)


def test_box_that_jitters_on_the_line_crosses_once():
    def draw_frame(t):
        return draw_box(140 + 60 * (min(t - 5, 0) + max(t - 25, 0)) + 3 * math.sin(9 * t))

    results, crossings = run_detector(draw_frame, 30)
    assert get_track_ids(results) == {1}
    assert [crossing.direction for crossing in crossings] == ["backward"]


def test_wait_of_150_seconds_keeps_the_track_and_leaves_no_ghost():
    results, crossings = run_detector(lambda t: draw_box(80 + 60 * (min(t - 4, 0) + max(t - 154, 0))), 160, 5)
    assert get_track_ids(results) == {1}
    assert len(crossings) == 1
    assert all(result.tracks[0].is_stationary for result in results[5 * 6 : 5 * 154])
    assert results[5 * 153].mask[82:98, 82:118].all()
    assert not any(result.mask[:, :125].any() for result in results[5 * 156 :])


def test_parked_object_is_absorbed_and_leaves_as_one_track():
    def draw_frame(t):
        return draw_box(80 + 60 * (min(t - 4, 0) + max(t - 40, 0)))

    results, crossings = run_detector(draw_frame, 60, tracking={"stationary_timeout_s": 10})
    assert get_track_ids(results[:130]) == {1} == get_track_ids(results[129:130])
    assert not get_track_ids(results[150:400])
    assert not results[300].mask.any()
    assert get_track_ids(results[400:]) == {2}
    assert len(crossings) == 1
    assert not get_track_ids(results[460:])
    assert not results[-1].mask.any()
