import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stages.frame import FrameGeometry
from stages.scaling import CHROMA_RANGE, FULL_RANGE, LUMA_RANGE, reduce_plane, upscale_mask, write_image_planes

SIDES = st.integers(1, 150)
SCALES = pytest.mark.parametrize("scale", range(1, 10))


def create_noise(*shape):
    return np.random.default_rng(shape).integers(0, 256, shape, np.uint8)


def compute_block_means(image, scale):
    rows, columns = (range(0, side, scale) for side in image.shape[:2])
    return np.array([[image[y : y + scale, x : x + scale].mean(axis=(0, 1)) for x in columns] for y in rows])


def convert_image(image, scale):
    geometry = FrameGeometry(image.shape[1], image.shape[0], scale)
    planes = {name: np.empty(*spec) for name, spec in geometry.get_input_planes().items()}
    write_image_planes(image, geometry, planes)
    return planes


@SCALES
@given(width=SIDES, height=st.integers(1, 15), value_range=st.sampled_from([FULL_RANGE, LUMA_RANGE, CHROMA_RANGE]))
def test_reduce_plane_equals_the_normalized_block_means(scale, width, height, value_range):
    padded_rows = create_noise(height, width + 5)
    expected = np.clip(
        compute_block_means(padded_rows[:, :width], scale) * value_range.gain + value_range.offset, 0, 255
    )
    plane = np.empty(expected.shape, np.uint8)
    reduce_plane(padded_rows, width, scale, value_range, plane)
    assert np.abs(plane - expected).max() <= 0.501


def test_limited_range_maps_to_full_range():
    plane = np.empty((1, 3), np.uint8)
    reduce_plane(np.array([[16, 235, 255]], np.uint8), 3, 1, LUMA_RANGE, plane)
    assert plane.tolist() == [[0, 255, 255]]
    reduce_plane(np.array([[15, 128, 240]], np.uint8), 3, 1, CHROMA_RANGE, plane)
    assert plane.tolist() == [[0, 128, 255]]


@SCALES
@given(width=SIDES, height=st.integers(1, 15))
def test_bgr_planes_equal_bt601_of_the_block_means(scale, width, height):
    image = create_noise(height, width, 3)
    planes, means = convert_image(image, scale), compute_block_means(image, scale)
    assert np.abs(planes["luma"] - means @ (0.114, 0.587, 0.299)).max() <= 1.01
    chroma_means = compute_block_means(means, 2)
    assert np.abs(planes["chroma_u"] - 128.0 - chroma_means @ (0.5, -0.331264, -0.168736)).max() <= 1.02
    assert np.abs(planes["chroma_v"] - 128.0 - chroma_means @ (-0.081312, -0.418688, 0.5)).max() <= 1.02


def test_unscaled_luma_equals_opencv_gray():
    image = create_noise(361, 639, 3)
    assert np.array_equal(convert_image(image, 1)["luma"], cv2.cvtColor(image, cv2.COLOR_BGR2GRAY))


def test_saturated_colors_do_not_overflow():
    planes = convert_image(np.repeat(np.array([[(255, 0, 0), (0, 255, 255), (0, 0, 255)]], np.uint8), 2, axis=1), 1)
    assert (planes["chroma_u"].tolist(), planes["chroma_v"].tolist()) == ([[255, 1, 85]], [[107, 149, 255]])


@SCALES
def test_a_gray_image_equals_its_bgr_form(scale):
    gray = create_noise(37, 53)
    expected = convert_image(cv2.cvtColor(gray, cv2.COLOR_GRAY2BGR), scale)
    for name, plane in convert_image(gray, scale).items():
        assert np.abs(plane.astype(int) - expected[name]).max() <= (scale > 1)


@SCALES
@given(width=SIDES, height=SIDES)
def test_upscale_mask_repeats_each_pixel(scale, width, height):
    geometry = FrameGeometry(width, height, scale)
    mask = create_noise(*geometry.shape)
    upscaled = upscale_mask(mask, geometry)
    assert np.array_equal(upscaled, np.kron(mask, np.ones((scale, scale), np.uint8))[:height, :width])
    assert upscaled.flags.c_contiguous
    assert not np.shares_memory(upscaled, mask)


def test_mismatched_shapes_are_refused():
    with pytest.raises(ValueError, match="plane has the shape"):
        reduce_plane(create_noise(8, 8), 8, 2, FULL_RANGE, np.empty((8, 8), np.uint8))
    with pytest.raises(ValueError, match="image has the shape"):
        write_image_planes(create_noise(8, 8, 3), FrameGeometry(4, 4, 1), {})
