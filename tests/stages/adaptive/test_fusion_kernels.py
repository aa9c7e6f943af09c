"""The kernels of layers 2 and 3 against plain NumPy and SciPy, and their decisions as tables of cases."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from stages.adaptive import contours, shaping
from stages.adaptive.classification import label_by_appearance, measure_interiors, reject_unmoved
from stages.adaptive.diffusion import diffuse_charge
from stages.components import allocate_runs, find_components
from stages.frame import BACKGROUND, FOREGROUND, GHOST
from tests.support.planes import SEEDS, SHAPES, draw_blobs, draw_plane
from tests.support.published_reference import get_neighbors


@given(SEEDS, SHAPES, st.sampled_from([0, 42, 255]), st.integers(1, 6))
def test_diffuse_charge(seed, shape, tolerance, iteration_count):
    charge, bands, scratch, result = draw_plane(seed, (4, shape[0] + 2, shape[1] + 2))
    diffuse_charge(charge, bands, tolerance, iteration_count, scratch, result)
    expected, is_linked = (
        charge.astype(float),
        [abs(other - bands) <= tolerance for other in get_neighbors(bands.astype(int))],
    )
    for _ in range(iteration_count):
        neighbors = np.where(is_linked, get_neighbors(expected), expected)
        expected = np.pad((expected / 4 + neighbors.sum(axis=0) * 3 / 16)[1:-1, 1:-1], 1, "edge")
    np.testing.assert_allclose(result, expected, atol=0.6 + 0.6 * iteration_count)


@given(SEEDS, SHAPES)
def test_shaping_kernels(seed, shape):
    mask, other = draw_blobs(seed, shape), draw_blobs(seed + 1, shape)
    charge, contrast = draw_plane(seed, shape, 50), draw_plane(seed + 1, shape, 4)
    filled, bridged, trimmed = ~mask, mask.copy(), mask.copy()
    shaping.fill_holes(filled, allocate_runs(shape))
    shaping.bridge_gaps(charge, contrast, other, bridged)
    shaping.trim_rim(contrast, other, trimmed)
    np.testing.assert_array_equal(filled, 255 * ndimage.binary_fill_holes(mask))
    np.testing.assert_array_equal(bridged, mask * ~((other == 0) & (charge > shaping.WEAK_CHARGE) & (contrast > 1)))
    np.testing.assert_array_equal(trimmed, mask * ((other > 0) | (contrast > 1)))


@given(SEEDS, SHAPES)
def test_measure_interiors(seed, shape):
    mask, motion, previous_mask = (draw_blobs(seed + index, shape) for index in range(3))
    charge, contrast = draw_plane(seed, (2, *shape))
    texture = draw_plane(seed + 1, [(size + 1) // 2 for size in shape])
    runs, components = find_components(mask, charge, allocate_runs(shape))
    table = measure_interiors(runs, len(components), (charge, texture, motion, previous_mask, contrast))
    labels = ndimage.label(mask)[0]
    for number, row in enumerate(table.tolist(), 1):
        is_sampled = labels[::2, ::2] == number
        known, colored, restless = (
            4 * plane[::2, ::2][is_sampled].sum() for plane in (previous_mask > 0, contrast > 127, contrast & 1)
        )
        peak, moved = charge[::2, ::2][is_sampled].max(initial=0), np.count_nonzero(motion[labels == number])
        assert row == [peak, 4 * texture[is_sampled].sum(), moved, known, colored, restless]


@given(SEEDS)
def test_measure_contours(seed):
    mask, motion = draw_blobs(seed, (20, 30)), draw_blobs(seed + 1, (20, 30))
    bands, model = draw_plane(seed, (2, 20, 30))
    runs, components = find_components(mask, bands, allocate_runs(mask.shape))
    labels, expected = ndimage.label(mask)[0], np.zeros((len(components), 4))
    for y, x in np.argwhere(mask):
        steps = [(0, 3) for side in (-1, 1) if y % 2 == 0 and 3 <= x < 27 and not mask[y, x + side]]
        steps += [(3, 0)] * bool(x % 2 == 0 and 3 <= y < 17 and not mask[y - 1 : y + 2, x].all())
        for dy, dx in steps:
            (a, b), (c, d) = ((int(plane[y - dy, x - dx]), int(plane[y + dy, x + dx])) for plane in (bands, model))
            in_frame, in_model = abs(a - b), abs(c - d) * (a + b + 32) / (c + d + 32)
            expected[labels[y, x] - 1] += (
                in_frame > 1.5 * in_model + 6,
                in_model > 1.5 * in_frame + 6,
                motion[y, x] > 0,
                1,
            )
    np.testing.assert_array_equal(
        contours.measure_contours(runs, len(components), mask, bands, model, motion), expected
    )


INTERIOR = {"peak": 255, "texture": 20_000, "moved": 50, "known": 0, "colored": 0, "restless": 0}
CONTOUR = {"new": 70, "lost": 10, "moved_points": 50, "points": 100}


def create_tables(area=200, x=40, **changes):
    rows = ([changes.get(key, value) for key, value in row.items()] for row in (INTERIOR, CONTOUR))
    return np.array([[x, 40, x + 20, 50, area, 0]]), *(np.array([row]) for row in rows)


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        pytest.param({}, FOREGROUND, id="object"),
        pytest.param({"area": 19}, BACKGROUND, id="too small"),
        pytest.param({"peak": 170}, BACKGROUND, id="weak"),
        pytest.param({"texture": 4000}, BACKGROUND, id="light on unchanged texture"),
        pytest.param({"area": 40_000, "texture": 210_000}, FOREGROUND, id="large and plain"),
        pytest.param({"new": 5}, BACKGROUND, id="soft outline"),
        pytest.param({"new": 5, "colored": 150}, FOREGROUND, id="soft outline in another color"),
        pytest.param({"new": 20, "lost": 60, "moved_points": 0}, GHOST, id="ghost"),
        pytest.param({"new": 20, "lost": 60}, FOREGROUND, id="moving over a ghost"),
        pytest.param({"moved_points": 0}, FOREGROUND, id="stopped"),
        pytest.param({"restless": 180}, BACKGROUND, id="fleck"),
        pytest.param({"restless": 180, "known": 40}, FOREGROUND, id="known object on water"),
    ],
)
def test_label_by_appearance(changes, expected):
    assert label_by_appearance(*create_tables(**changes), 20.0, 180, 25).tolist() == [expected]


@pytest.mark.parametrize(
    ("frames", "expected"),
    [
        pytest.param([(0, {})], BACKGROUND, id="first motion"),
        pytest.param([(0, {}), (0.1, {"x": 65})], FOREGROUND, id="second motion"),
        pytest.param([(0, {}), (0.1, {"x": 200})], BACKGROUND, id="motion elsewhere"),
        pytest.param([(0, {}), (0.1, {"moved": 0})], BACKGROUND, id="switched once"),
        pytest.param([(0, {}), (1, {})], BACKGROUND, id="switched every second"),
        pytest.param([(0, {"moved": 0, "known": 190})], FOREGROUND, id="already an object"),
        pytest.param([(0, {"moved": 0, "area": 3000})], FOREGROUND, id="salient"),
    ],
)
def test_reject_unmoved(frames, expected):
    motion_times = np.full((30, 40), -np.inf)
    for timestamp, changes in frames:
        labels = np.array([FOREGROUND], np.uint8)
        reject_unmoved(*create_tables(**changes)[:2], float(timestamp), 0.1, motion_times, labels)
    assert labels.tolist() == [expected]
