import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from liac import estimate_flow
from tests.support.motion import create_layered_pair, create_texture, quantize_image, read_flow_pair

METHODS = ["fast", "paper"]


def assert_more_accurate_than_dis(previous, current, truth):
    flow = estimate_flow(previous, current)
    dis_flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM).calc(previous, current, None)
    is_scored = ~np.isnan(flow[..., 0] + truth[..., 0])
    assert is_scored.sum() >= 0.45 * np.isfinite(truth[..., 0]).sum()
    error, dis_error = (np.linalg.norm(result - truth, axis=2)[is_scored].mean() for result in (flow, dis_flow))
    assert error <= 2 / 3 * dis_error


@pytest.mark.parametrize("name", ["Dimetrodon", "Grove3", "RubberWhale", "Urban2", "Yosemite"])
def test_fast_is_more_accurate_than_dis(shared_directory, name):
    assert_more_accurate_than_dis(*read_flow_pair(shared_directory / "flow" / name))


@pytest.mark.parametrize(("seed", "max_speed"), [(0, 2), (1, 8), (2, 15)])
def test_fast_is_more_accurate_than_dis_on_moving_layers(seed, max_speed):
    assert_more_accurate_than_dis(*create_layered_pair(create_texture((240, 320), seed), seed, max_speed=max_speed))


def test_fast_gives_few_vectors_for_unrelated_frames():
    flow = estimate_flow(*(quantize_image(create_texture((120, 160), seed)) for seed in (0, 1)))
    assert np.isfinite(flow).mean() < 0.1


@pytest.mark.parametrize("method", METHODS)
def test_blank_frames_have_no_vector(method):
    assert np.isnan(estimate_flow(np.zeros((40, 50), np.uint8), np.full((40, 50), 9, np.uint8), method)).all()


@pytest.mark.parametrize("method", METHODS)
def test_identical_frames_have_no_motion(method):
    frame = quantize_image(create_texture((60, 70), 0, blur=1))
    flow = estimate_flow(frame, frame, method)
    assert np.isfinite(flow).any()
    assert np.nanmax(np.abs(flow)) < 1e-4


@pytest.mark.parametrize("method", METHODS)
@given(height=st.integers(1, 50), width=st.integers(1, 50))
def test_any_size_gives_a_valid_result(method, height, width):
    flow = estimate_flow(*np.random.default_rng(0).integers(0, 256, (2, height, width), np.uint8), method)
    assert (flow.shape, flow.dtype) == ((height, width, 2), np.float32)
    assert not np.isinf(flow).any()
    assert (np.isnan(flow[..., 0]) == np.isnan(flow[..., 1])).all()


@pytest.mark.parametrize("method", METHODS)
def test_a_strided_view_equals_its_copy(method):
    frames = [frame.T[::-1, 1:] for frame in create_layered_pair(create_texture((60, 70), 0), 0, max_speed=1)[:2]]
    np.testing.assert_array_equal(estimate_flow(*frames, method), estimate_flow(*map(np.copy, frames), method))


@pytest.mark.parametrize(
    ("current", "keywords", "message"),
    [
        (np.zeros((4, 6), np.uint8), {}, "same size; got 5x4 and 6x4"),
        (np.zeros((4, 5, 3), np.uint8), {}, "gray uint8"),
        (np.zeros((4, 5)), {}, "float64"),
        (None, {}, "must be a NumPy array; got NoneType"),
        (np.zeros((4, 5), np.uint8), {"method": "dis"}, "fast or paper"),
        (np.zeros((4, 5), np.uint8), {"seed": 1}, "no settings"),
        (np.zeros((4, 5), np.uint8), {"method": "paper", "min_gradient": -1}, "min_gradient must be"),
    ],
)
def test_bad_arguments_are_named(current, keywords, message):
    with pytest.raises((ValueError, TypeError), match=message):
        estimate_flow(np.zeros((4, 5), np.uint8), current, **keywords)
