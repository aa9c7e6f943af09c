import pickle

import numpy as np
import pytest

from liac import Detector
from stages.settings import SettingError


def render_box(timestamp, width=320, height=180):
    """A white box that passes the middle of a gray frame at 4 s."""
    image = np.full((height, width), 110, np.uint8)
    center = round(width * (0.5 + 0.2 * (timestamp - 4)))
    image[
        height // 2 - height // 16 : height // 2 + height // 16,
        max(center - width // 16, 0) : max(center + width // 16, 0),
    ] = 240
    return image


def process_clip(detector, frame_count=80, convert=np.asarray, **size):
    return [detector.process_frame(convert(render_box(index / 10, **size)), index / 10) for index in range(frame_count)]


@pytest.mark.parametrize(("width", "height"), [(320, 180), (641, 363), (1920, 1080), (360, 640)])
def test_results_are_in_source_pixels(width, height):
    result = process_clip(Detector(), 41, width=width, height=height)[-1]
    assert result.mask.shape == (height, width)
    assert set(np.unique(result.mask)) == {0, 255}
    for found in (*result.objects, *result.tracks):
        assert found.x + found.width / 2 == pytest.approx(width / 2, abs=0.02 * width)
        assert found.width == pytest.approx(width / 8, rel=0.2)
    assert len(result.objects) == len(result.tracks) == 1


@pytest.mark.parametrize(
    "convert",
    [
        pytest.param(lambda gray: np.dstack([gray] * 3), id="BGR"),
        pytest.param(lambda gray: gray[..., None], id="one channel"),
        pytest.param(np.asfortranarray, id="not contiguous"),
        pytest.param(lambda gray: np.broadcast_to(gray, gray.shape), id="read-only"),
    ],
)
def test_equivalent_images_give_the_same_mask(convert):
    expected = process_clip(Detector(tracking=False), 30)[-1].mask
    assert expected.any()
    np.testing.assert_array_equal(process_clip(Detector(tracking=False), 30, convert)[-1].mask, expected)


def test_a_result_outlives_later_frames():
    results = process_clip(Detector())
    assert results[40].mask[90, 160] == 255
    assert results[40].objects[0].x == pytest.approx(140, abs=3)


def test_tracking_false_stops_after_fusion():
    result = process_clip(Detector(tracking=False), 41)[-1]
    assert (len(result.objects), result.tracks) == (1, [])


def test_lines_count_crossings_and_flush_starts_afresh():
    detector = Detector(lines=[{"name": "center", "points": [(0.5, 0), (0.5, 1)]}])
    for _ in range(2):
        results = [*process_clip(detector), detector.flush()]
        assert [crossing.timestamp for result in results for crossing in result.crossings] == [
            pytest.approx(4, abs=0.2)
        ]


def test_a_pickled_detector_continues_identically():
    detector = Detector()
    process_clip(detector, 30)
    copy = pickle.loads(pickle.dumps(detector))
    for timestamp in np.arange(3, 5, 0.1):
        expected, result = (each.process_frame(render_box(timestamp), timestamp) for each in (detector, copy))
        np.testing.assert_array_equal(result.mask, expected.mask)
        assert result.tracks == expected.tracks


@pytest.mark.parametrize("model", ["adaptive", "published"])
@pytest.mark.parametrize("shape", [(1, 1), (1, 50), (50, 1), (2, 2), (3, 5, 3), (17, 33, 3)])
def test_tiny_frames_get_a_valid_result(model, shape):
    detector, generator = Detector(model=model), np.random.default_rng(0)
    for index in range(20):
        assert detector.process_frame(generator.integers(0, 256, shape, np.uint8), index / 5).mask.shape == shape[:2]


@pytest.mark.parametrize(
    ("keys", "error", "message"),
    [
        ({"band_cont": 8}, TypeError, "band_cont; did you mean band_count"),
        ({"band_count": 0}, SettingError, "band_count must be from 1 to 256; got 0"),
        ({"band_count": 2.5}, SettingError, "band_count must be an integer"),
        ({"history_s": float("nan")}, SettingError, "history_s must be from"),
        ({"model": "paper"}, SettingError, "model must be one of adaptive, published"),
        ({"min_area": 9, "max_area": 8}, SettingError, "min_area must not exceed max_area"),
        ({"exclusions": [[(0, 0), (1, 1)]]}, SettingError, r"exclusions\[0\]"),
        ({"exclusions": [[(0, 0), (0, 90), (160, 90)]]}, SettingError, r"exclusions\[0\].*fractions"),
        ({"tracking": "no"}, SettingError, "enabled must be true or false"),
    ],
)
def test_bad_keywords_name_the_key(keys, error, message):
    with pytest.raises(error, match=message):
        Detector(**keys)


@pytest.mark.parametrize(
    ("frame", "timestamp", "error", "message"),
    [
        (None, 2, TypeError, "must be a NumPy array; got NoneType"),
        (np.zeros((180, 320), np.float32), 2, ValueError, "must be uint8"),
        (np.zeros((180, 320, 4), np.uint8), 2, ValueError, r"got uint8 \(180, 320, 4\)"),
        (np.zeros((0, 0), np.uint8), 2, ValueError, "must be uint8 with shape"),
        (np.zeros((90, 160), np.uint8), 2, ValueError, "frame shape changed"),
        (render_box(0), 0.5, ValueError, "not decrease"),
        (render_box(0), float("nan"), ValueError, "must be finite"),
    ],
)
def test_bad_frames_name_the_cause_and_leave_the_detector_usable(frame, timestamp, error, message):
    detector = Detector()
    detector.process_frame(render_box(0), 1)
    with pytest.raises(error, match=message):
        detector.process_frame(frame, timestamp)
    assert detector.process_frame(render_box(0), 3).objects == []
