"""The tracker's image kernels against plain reference implementations."""

import cv2
import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from stages.tracking import parts, sizes
from stages.tracking.blocks import compute_sad
from stages.tracking.state import PART_DTYPE, SAMPLE_DTYPE, STEP_DTYPE, TRACK_DTYPE
from tests.support.tracking import create_texture, draw_sprites, run_tracker

SEEDS = st.integers(0, 10_000)
GRID_SHAPE = (24, 30)


@numba.njit
def compute_compiled_sad(first, first_offset, first_stride, second, offset, stride):
    return compute_sad(first, first_offset, first_stride, second, offset, stride)


@given(SEEDS, st.integers(8, 40), st.integers(0, 50))
def test_vector_sad_equals_the_numpy_one(seed, stride, offset):
    first, second = np.random.default_rng(seed).integers(0, 256, (2, 400), np.uint8)
    arguments = first, 3, 8, second, offset, stride
    assert compute_compiled_sad(*arguments) == compute_sad(*arguments)


def create_blobs(seed):
    noise = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=GRID_SHAPE), 2)
    return np.pad(noise[1:-1, 1:-1] > 0, 1)


def list_cells(grid):
    return np.flatnonzero(grid).astype(np.uint32)


@given(SEEDS)
def test_cells_are_marked_by_their_contrast(seed):
    generator = np.random.default_rng(seed)
    luma, chroma_u, chroma_v = (generator.integers(100, 100 + span, (12, 15), np.uint8) for span in (30, 8, 8))
    mask, texture_change = np.uint8(255) * create_blobs(seed), generator.integers(0, 3, (12, 15), np.uint8)
    background = generator.integers(60, 140, GRID_SHAPE, np.uint8)
    body, cells = np.zeros((14, 17), np.uint8), np.zeros(14 * 17, np.uint32)
    count = parts.list_body_cells(mask, (luma, chroma_u, chroma_v), (background, texture_change), body, cells)

    def measure_contrast(plane):
        plane = plane.astype(int)
        return np.pad(np.maximum(abs(plane[1:-1, 2:] - plane[1:-1, :-2]), abs(plane[2:, 1:-1] - plane[:-2, 1:-1])), 1)

    is_edge = measure_contrast(luma) >= parts.EDGE_THRESHOLD + parts.RELATIVE_EDGE_THRESHOLD * luma
    is_edge &= measure_contrast(luma) >= parts.GLARE_EDGE_THRESHOLD * (luma.astype(int) - background[::2, ::2])
    is_edge &= texture_change > 0
    is_edge |= measure_contrast(chroma_u) + measure_contrast(chroma_v) >= parts.CHROMA_EDGE_THRESHOLD
    np.testing.assert_array_equal(body, np.pad((mask[::2, ::2] > 0) * np.where(is_edge, parts.EDGE, parts.PLAIN), 1))
    np.testing.assert_array_equal(cells[:count], list_cells(body))


@given(SEEDS)
def test_trimming_removes_cells_exposed_in_two_directions(seed):
    body = np.uint8(create_blobs(seed) * np.random.default_rng(seed).choice([1, 1, 1, 2], GRID_SHAPE))
    expected = []
    for y, x in np.argwhere(body):
        rays = body[y, x:], body[y, x::-1], body[y:, x], body[y::-1, x]
        if sum(ray[ray != parts.PLAIN][0] == 0 for ray in rays) < 2:
            expected.append(y * GRID_SHAPE[1] + x)
    cells, exposure = list_cells(body), np.zeros(body.size, np.uint8)
    count = parts.trim_to_edges(body.ravel(), np.uint64(GRID_SHAPE[1]), cells, exposure)
    assert cells[:count].tolist() == expected
    assert not exposure.any()


@given(SEEDS)
def test_cells_are_sorted_by_chamfer_distance(seed):
    body = create_blobs(seed)
    offsets = np.sort(abs(np.argwhere(body)[:, None] - np.argwhere(~body)), axis=2)
    expected = (offsets @ (parts.DIAGONAL_STEP - parts.AXIAL_STEP, parts.AXIAL_STEP)).min(axis=1)
    cells, distances, sorted_cells = list_cells(body), np.zeros(body.size, np.uint8), list_cells(body)
    parts.sort_by_distance(distances, np.uint64(GRID_SHAPE[1]), cells, np.zeros(256, np.int64), sorted_cells)
    np.testing.assert_array_equal(distances[cells], expected)
    np.testing.assert_array_equal(sorted_cells, cells[np.argsort(-expected, kind="stable")])


def find_parts(mask):
    """Return the parts and the labels of a mask whose every cell is an edge."""
    finder, (height, width) = parts.PartFinder(mask.shape), (size // 2 for size in mask.shape)
    stripes = np.tile(np.uint8(255) * (np.arange(width) % 4 < 2), (height, 1))
    return finder.find_parts(mask, (stripes,) * 3, (mask, stripes), np.zeros(100, PART_DTYPE)), finder.labels[
        1:-1, 1:-1
    ]


@given(SEEDS)
def test_each_part_is_connected_and_holds_one_prominent_peak(seed):
    body = np.pad(create_blobs(seed), 1)
    found, labels = find_parts(np.kron(body, np.full((2, 2), 255)).astype(np.uint8))
    np.testing.assert_array_equal(labels > 0, body)
    assert labels.max() == len(found) >= ndimage.label(body, np.ones((3, 3)))[1]
    assert all(ndimage.label(labels == index + 1, np.ones((3, 3)))[1] == 1 for index in range(len(found)))
    assert (found["neck"] < parts.NECK_RATIO).all()
    assert (np.diff(found["radius"]) <= 0).all()


@pytest.mark.parametrize(("neck_height", "expected_count"), [(0, 2), (12, 2), (38, 1)])
def test_silhouette_is_divided_at_a_neck(neck_height, expected_count):
    mask = np.zeros((60, 120), np.uint8)
    mask[10:50, 10:50] = mask[10:50, 60:100] = mask[30 - neck_height // 2 : 30 + neck_height // 2, 50:60] = 255
    found, _ = find_parts(mask)
    expected = [(10, 10, 100, 50)] if expected_count == 1 else [(10, 10, 50, 50), (60, 10, 100, 50)]
    np.testing.assert_allclose(sorted(found["box"].tolist()), expected, atol=4)


@pytest.mark.parametrize("size", [20, 48, 96])  # One for each pyramid level.
def test_corners_measure_subpixel_velocity_and_growth(size):
    sprite = np.dstack(draw_sprites([(1, 40, 40, size, size)]))
    sprite[40 : 40 + size, 40 : 40 + size, 0] = cv2.resize(create_texture(1, 20, 20), (size, size))

    def draw_frame(t):
        scale, center = 1 + 0.1 * t, 40 + size / 2
        matrix = np.array([[scale, 0, center * (1 - scale) + 34.5 * t], [0, scale, center * (1 - scale) + 6.3 * t]])
        image = cv2.warpAffine(sprite, matrix, (320, 180), borderMode=cv2.BORDER_REPLICATE)
        return image[..., 0].copy(), np.uint8(255) * (image[..., 1] > 127)

    (track,) = run_tracker(draw_frame, 3).tracks[-2]
    assert (track.velocity_x, track.velocity_y) == pytest.approx((34.5, 6.3), abs=2)
    assert track.width == pytest.approx(1.29 * size, rel=0.1)


@given(SEEDS)
def test_typical_area_is_the_weighted_quantile_of_nearby_samples(seed):
    generator, samples = np.random.default_rng(seed), np.zeros(200, SAMPLE_DTYPE)
    for name, low, high in (("x", 0, 300), ("y", 40, 60), ("size", 10, 30), ("log_area", 5, 7), ("weight", 0, 1)):
        samples[name] = generator.uniform(low, high, len(samples))
    samples["track_id"] = generator.integers(0, 5, len(samples))
    tracks, step = np.zeros(1, TRACK_DTYPE), np.zeros(1, STEP_DTYPE)
    tracks["box"], step["sample_count"] = (140, 40, 160, 60), len(samples)
    sizes.update_size_model(tracks, np.zeros(1, np.int64), samples, np.empty(sizes.BIN_COUNT), step[0])
    distances = np.hypot(samples["x"] - 150, sizes.VERTICAL_WEIGHT * (samples["y"] - 50))
    weights = np.maximum(1 - (distances / (sizes.NEIGHBOR_RADIUS * samples["size"])) ** 2, 0)
    weights *= samples["weight"] * (samples["track_id"] != 0)
    expected = np.quantile(samples["log_area"], sizes.QUANTILE, weights=weights, method="inverted_cdf")
    assert np.log(tracks["typical_area"][0]) == pytest.approx(expected, abs=sizes.BIN_WIDTH)
