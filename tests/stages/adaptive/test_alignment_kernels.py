"""Layer 0's kernels against plain NumPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from stages.adaptive import alignment, banding
from stages.adaptive.scene_change import detect_scene_change
from tests.support.planes import SEEDS, SHAPES, draw_plane


def sample_rows(plane, state, x=0, y=0):
    width = state["luma_reference"].shape[1]
    return plane[state["rows"] + y, (plane.shape[1] - width) // 2 + x :][:, :width]


@given(SEEDS, SHAPES, st.integers(-3, 3), st.integers(-3, 3), st.floats(0.5, 2))
def test_warp_plane(seed, shape, x, y, gain):
    source = draw_plane(seed, (shape[0] + 3, shape[1] + 3))
    result = np.empty_like(source)
    banding.warp_plane(source, x, y, gain, result)
    shifted = np.pad(source, 3, "edge")[3 + y :, 3 + x :][: len(source), : source.shape[1]]
    np.testing.assert_allclose(result, np.minimum(shifted * gain, 255), atol=1.5)


@given(SEEDS, SHAPES)
def test_compute_gradients(seed, shape):
    bands, (height, width) = draw_plane(seed, shape), ((size + 1) // 2 for size in shape)
    features = np.zeros((4, height, width), np.uint8)
    banding.compute_gradients(bands, np.zeros((height + 2, width + 2), np.uint16), features)
    even = np.pad(bands, [(0, size % 2) for size in shape], "edge")
    half = np.pad(even.reshape(height, 2, width, 2).mean(axis=(1, 3)), 1, "edge")
    for feature, first, second in (
        (banding.GRADIENT_X, half[1:-1, :-2], half[1:-1, 2:]),
        (banding.GRADIENT_Y, half[:-2, 1:-1], half[2:, 1:-1]),
    ):
        expected = 128 + banding.GRADIENT_SCALE * (second - first) / (first + second + banding.GRADIENT_BIAS)
        np.testing.assert_allclose(features[feature], expected, atol=0.501)


@given(SEEDS, st.integers(-2, 2), st.integers(-2, 2))
def test_compute_tile_costs(seed, x, y):
    plane, state = draw_plane(seed, (48, 70)), alignment.allocate_alignment_state((48, 70))
    reference, costs = draw_plane(seed + 1, (32, 64)), np.empty(64)
    total = alignment.compute_tile_costs(plane, state["rows"], 3 + x, y, reference, costs)
    differences = np.minimum(np.abs(sample_rows(plane, state, x, y) - reference.astype(int)), alignment.MAX_DIFFERENCE)
    expected = differences.reshape(8, 4, 8, 8).mean(axis=(1, 3)).ravel()
    np.testing.assert_allclose([total, *costs], [expected.sum(), *expected])


def test_reference_updates():
    plane, state = draw_plane(0, (48, 70)), alignment.allocate_alignment_state((48, 70))
    reference, scaled = draw_plane(1, (32, 64)).astype(np.float32), np.empty((32, 64), np.uint8)
    expected = 0.75 * reference + 0.25 * 1.2 * sample_rows(plane, state, 1, -2)
    alignment.update_reference(plane, state["rows"], 4, -2, 1.2, 0.25, reference)
    np.testing.assert_allclose(reference, expected, atol=1e-3)
    alignment.scale_reference(reference, 1.5, scaled)
    np.testing.assert_allclose(scaled, np.minimum(1.5 * expected, 255), atol=0.51)


@given(SEEDS, st.floats(0.6, 1.4), st.integers(-4, 4), st.integers(-4, 4))
def test_align_frame_recovers_gain_and_shift_despite_an_object(seed, exposure, x, y):
    scenery = 100 + 4 * (ndimage.gaussian_filter(draw_plane(seed, (140, 180)).astype(float), 3) - 127.5)
    state, chroma = alignment.allocate_alignment_state((120, 160)), np.full((60, 80), 128, np.uint8)
    alignment.align_frame(scenery[10:130, 10:170].astype(np.uint8), chroma, chroma, 0.0, 0, tuple(state.values()))
    luma = (exposure * scenery[10 - y : 130 - y, 10 - x : 170 - x]).astype(np.uint8)
    luma[40:70, 50:90] = 30
    for frame_count in (1, 2):  # The gain is measured at the previous frame's shift.
        gain, is_changed = alignment.align_frame(luma, chroma, chroma, 0.0, frame_count + 99, tuple(state.values()))
    assert (gain * exposure, *state["shift"], is_changed) == (pytest.approx(1, abs=0.04), x, y, False)


def test_a_moving_object_on_plain_ground_is_not_camera_motion():
    state, chroma = alignment.allocate_alignment_state((120, 160)), np.full((60, 80), 128, np.uint8)
    for index in range(5):
        luma = np.full((120, 160), 100, np.uint8)
        luma[40:80, 30 + index : 80 + index] = draw_plane(0, (40, 50))
        alignment.align_frame(luma, chroma, chroma, 0.04, index, tuple(state.values()))
        assert not state["shift"].any()


@pytest.mark.parametrize(
    ("changed_tiles", "expected"),
    [(np.s_[:, :], True), (np.s_[1:7, 1:7], True), (np.s_[:, :4], False), (np.s_[2:6, 2:6], False)],
)
def test_a_scene_change_needs_most_tiles_and_every_quadrant(changed_tiles, expected):
    costs = np.full((8, 8), 2.0)
    costs[changed_tiles] = 20
    assert detect_scene_change(costs.ravel(), 0.1, np.full(64, 2.0), np.zeros(3)) == expected
    assert not detect_scene_change(costs.ravel(), 0.1, np.full(64, 2.0), np.array([0.7, 1, 0]))
