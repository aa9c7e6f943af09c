"""The kernels of the fast method and of the live stage, each against a plain implementation."""

import cv2
import numpy as np
import pytest

from stages.flow import fast, grids, matching, units
from stages.flow.competition import compete_units
from stages.flow.pyramid import BORDER, build_pyramid
from tests.support import flow_reference as reference
from tests.support.flow_reference import add_margin, remove_margin
from tests.support.motion import create_texture, quantize_image

GRID_SHAPE = (6, 11)


@pytest.fixture
def images():
    texture = create_texture((23, 44), 0)
    return [build_pyramid(quantize_image(image), 1)[0] for image in (texture[:, 2:], texture[:, :-2])]


@pytest.fixture
def velocities():
    return np.random.default_rng(0).normal(0.5, 1, (2, *GRID_SHAPE)).astype(np.float32)


@pytest.mark.parametrize("shape", [(1, 1), (2, 7), (37, 70), (64, 65)])
@pytest.mark.parametrize("weight", [0, 3, 4])
def test_pyramid(shape, weight):
    image = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    taps = np.array([weight, 16 - 2 * weight, weight]) / 16
    expected = (cv2.sepFilter2D(image, cv2.CV_64F, taps, taps, borderType=cv2.BORDER_REPLICATE) + 0.5).astype(np.uint8)
    for level in build_pyramid(image, 3, weight):
        np.testing.assert_array_equal(level, np.pad(expected, BORDER, "edge"))
        expected = cv2.pyrDown(np.pad(expected, 2, "edge"))[1:-1, 1:-1]


@pytest.mark.parametrize("has_mask", [False, True])
def test_measure_units(images, velocities, has_mask):
    mask = (np.random.default_rng(1).random((24, 52)) > 0.3 * has_mask).astype(np.uint8)
    actual = units.measure_units(*images, BORDER, BORDER, mask if has_mask else mask[:0], add_margin(velocities))
    expected = reference.measure_units(*images, mask, velocities)
    np.testing.assert_allclose(remove_margin(actual), expected, rtol=2e-3, atol=2e-3)


def test_train_units(images, velocities):
    velocities *= 0.3
    constraints = reference.measure_units(*images, np.ones((24, 44)), velocities)
    actual = units.train_units(add_margin(velocities), add_margin(constraints))
    np.testing.assert_allclose(remove_margin(actual), reference.train_units(velocities, constraints), atol=1e-3)


@pytest.mark.parametrize("step", [1, -1])
def test_compete_units(images, velocities, step):
    actual = add_margin(velocities)
    compete_units(*images, actual, step)
    assert (remove_margin(actual) != velocities).mean() > 0.3
    np.testing.assert_array_equal(remove_margin(actual), reference.compete_units(*images, velocities, step))


@pytest.mark.parametrize("shape", [(12, 22), (11, 21)])
def test_upsample_velocities(velocities, shape):
    expected = [2 * cv2.resize(plane, None, fx=2, fy=2)[: shape[0], : shape[1]] for plane in velocities]
    actual = fast.upsample_velocities(add_margin(velocities), *shape)
    np.testing.assert_allclose(remove_margin(actual), expected, atol=1e-5)


def test_expand_units(velocities):
    is_selected = velocities[0] > 0
    expected = cv2.resize(cv2.merge(list(velocities)), None, fx=4, fy=4)
    expected[~is_selected.repeat(4, axis=0).repeat(4, axis=1)] = np.nan
    actual = np.empty((22, 41, 2), np.float32)
    planes = np.pad(velocities, ((0, 0), (2, 2), (2, 10)), "edge")
    fast.expand_units(planes, is_selected, actual.reshape(22, -1))
    np.testing.assert_allclose(actual, expected[:22, :41], atol=1e-5)


def test_search_displacement(images):
    template, target = images
    y, x = pixels = np.random.default_rng(0).integers(BORDER + 4, BORDER + 20, (2, 64))
    values = template[y, x].astype(float)
    limits = np.abs(target[y, x] - values) + 2 * matching.UNCHANGED_PIXEL_COST

    def compute_cost(shift):
        residuals = np.clip(np.abs(target[y + shift[1], x + shift[0]] - values), 2 * matching.NOISE_LEVEL, limits)
        return residuals.mean() + matching.SPEED_COST * np.abs(shift).sum()

    expected = min(((dx - 12, dy - 12) for dy, dx in np.ndindex(24, 24)), key=compute_cost)
    assert matching.search_displacement(template, target, pixels.T.copy(), (0, 0), 12) == expected == (2, 0)


def test_the_grid_pyramid_equals_the_general_one(images):
    expected = build_pyramid(images[0], grids.LEVEL_COUNT, grids.SMOOTHING_WEIGHT)
    for level, expected_level in zip(grids.build_grid_pyramid(images[0]), expected, strict=True):
        np.testing.assert_array_equal(level, expected_level)


def test_select_units():
    generator = np.random.default_rng(0)
    velocities, constraints = generator.normal(0, 0.15, (2, 20, 30)), generator.exponential(1, (7, 20, 30))
    constraints[units.TEXTURE] *= 10
    velocities[0, :, 20:] = generator.normal(1, 0.3, (20, 10))
    means = [cv2.blur(plane, (3, 3), borderType=cv2.BORDER_REPLICATE) for plane in (*velocities, constraints[-1])]
    uncertainty = np.abs(velocities - means[:2]).sum(axis=0) + fast.MISMATCH_WEIGHT * np.sqrt(means[2])
    uncertainty[constraints[units.TEXTURE] < fast.MIN_TEXTURE] = 1e6
    is_moving = np.hypot(*velocities) > fast.MIN_MOVING_SPEED
    limits = [np.quantile(values, fast.TARGET_COVERAGE) for values in (uncertainty, uncertainty[is_moving])]
    limit, moving_limit = np.clip(limits, fast.MIN_UNCERTAINTY_LIMIT, fast.MAX_UNCERTAINTY_LIMIT)
    expected = (uncertainty <= limit) | is_moving & (uncertainty <= moving_limit)
    actual = fast.select_units(add_margin(velocities), add_margin(constraints))
    assert (actual != expected).mean() < 0.01  # The kernel takes its quantiles from a histogram.
