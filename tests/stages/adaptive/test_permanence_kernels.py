"""Layer 1's kernels against plain NumPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from stages.adaptive import background, samples, shadows, stimulus
from stages.adaptive.permanence import MOTION_THRESHOLD, accumulate_charge
from stages.frame import BACKGROUND, FOREGROUND, FROZEN, GHOST, FrameGeometry
from stages.recharge import allocate_activity, recharge_laterally
from tests.support.planes import SEEDS, SHAPES, draw_plane
from tests.support.published_reference import get_neighbors


def split_slots(storage):
    """Return the samples as (slot, pixel)."""
    return storage.reshape(-1, 16, 32).transpose(1, 0, 2).reshape(16, -1).astype(int)


def compute_shortest_range(ordered, count):
    return (ordered[count - 1 :] - ordered[: 17 - count]).min(axis=0)


@given(SEEDS, st.sampled_from([2, 20, 256]))
def test_summarize_samples(seed, end):
    storage, outputs = draw_plane(seed, 16 * 320, end), np.empty((3, 320), np.uint8)
    samples.summarize_samples(storage, *outputs)
    ordered = np.sort(split_slots(storage), axis=0)
    expected = ordered[8], compute_shortest_range(ordered, 9), compute_shortest_range(ordered, 13)
    np.testing.assert_array_equal(outputs, expected)


@given(SEEDS, st.integers(0, 60), st.sampled_from([20, 256]))
def test_update_strip(seed, pass_index, end):
    bands, labels, storage = draw_plane(seed, 96, end), draw_plane(seed + 1, 96, 5), draw_plane(seed + 2, 16 * 96, end)
    schedule, expected_slots = background.plan_pass(pass_index, 3.0), split_slots(storage)
    counts = dict(zip((BACKGROUND, FOREGROUND, background.RESTLESS, GHOST), schedule[2:], strict=True)) | {FROZEN: 0}
    for pixel, label in enumerate(labels):
        expected_slots[(pass_index + schedule[1] * np.arange(counts[label])) % 16, pixel] = bands[pixel]
    medians, tolerances = np.empty((2, 96), np.uint8)
    background.update_strip(bands, labels, schedule, background.LUMA_TOLERANCE, storage, medians, tolerances)
    np.testing.assert_array_equal(split_slots(storage), expected_slots)

    ordered, (minimum, core_factor, tail_factor, maximum) = np.sort(expected_slots, axis=0), background.LUMA_TOLERANCE
    cores = np.pad(compute_shortest_range(ordered, 9), 2)
    cores = np.maximum(cores[2:-2], np.minimum(cores[:-4], cores[4:]))
    tails = np.minimum(compute_shortest_range(ordered, 13), 4 * cores + 4)
    inflation = 1 + background.YOUNG_PASS_COUNT / (max(pass_index, 4) + 2)
    expected = np.minimum(minimum + core_factor * inflation * cores + tail_factor * inflation**2 * tails, maximum)
    np.testing.assert_array_equal(medians, ordered[8])
    np.testing.assert_allclose(tolerances, expected, atol=0.6, rtol=0.06)


@given(SEEDS, st.integers(0, 2), st.integers(-4, 4), st.integers(-9, 9))
def test_read_labels(seed, strip, x, y):
    feedback, motion = draw_plane(seed, (21, 45), 4), 255 * draw_plane(seed + 1, (21, 45), 2)
    labels, half_labels = np.empty((8, 45), np.uint8), np.empty((4, 23), np.uint8)
    background.read_labels(feedback, motion, 8 * strip, x, y, labels.ravel(), half_labels.ravel())
    expected = ndimage.shift(feedback, (-y, -x), order=0, cval=FROZEN)
    expected[(expected == FOREGROUND) & (motion > 0)] = background.RESTLESS
    expected = np.pad(expected, ((0, 3), (0, 0)), constant_values=FROZEN)[8 * strip :][:8]
    np.testing.assert_array_equal(labels, expected)
    np.testing.assert_array_equal(half_labels, expected[::2, ::2])


def test_add_edge_tolerance():
    medians, tolerances = draw_plane(0, (9, 70)), draw_plane(1, (9, 70))
    north, south, west, east = get_neighbors(medians.astype(int))
    contrast = np.maximum(abs(north - south), abs(west - east))
    expected = np.minimum(tolerances + contrast * background.EDGE_TOLERANCE // 256, 255)
    background.add_edge_tolerance(medians.ravel(), 70, 0, medians.size, tolerances.ravel())
    np.testing.assert_array_equal(tolerances[1:-1, 1:-1], expected[1:-1, 1:-1])


@pytest.mark.parametrize("frame_rate", [5, 25])
@pytest.mark.parametrize(
    ("label", "min_s", "max_s"), [(GHOST, 1, 2), (BACKGROUND, 3.5, 5), (FOREGROUND, 70, 95), (FROZEN, 100, 100)]
)
def test_the_time_to_absorb_a_change_depends_on_the_label(label, min_s, max_s, frame_rate):
    model, blank = background.BackgroundModel(FrameGeometry(37, 21, 1), history_s=8), np.zeros((21, 37), np.uint8)

    def update_model(level, label):
        features = np.full((4, 11, 19), level, np.uint8)
        model.update((blank + level, features, blank, blank + label, np.zeros(2, np.int64)), 1 / frame_rate)
        return all((model.arrays[name][background.MEDIAN] == level).all() for name in ("model", "feature_model"))

    for _ in range(15 * frame_rate):
        assert update_model(200, BACKGROUND)
    frame_count = next((index for index in range(100 * frame_rate) if update_model(50, label)), 100 * frame_rate)
    assert min_s <= frame_count / frame_rate <= max_s


@given(SEEDS, SHAPES, st.sampled_from([0.0, 0.25]), st.sampled_from([1.0, 0.3125]))
def test_compute_stimulus(seed, shape, exposure_change, shadow_ratio):
    half_shape = tuple((size + 1) // 2 for size in shape)
    bands, features = draw_plane(seed, shape), draw_plane(seed + 1, (4, *half_shape), 40)
    model = np.array([draw_plane(seed + 2, shape), draw_plane(seed + 3, shape, 60)])
    feature_model = np.array([draw_plane(seed + 4, features.shape, 40), draw_plane(seed + 5, features.shape, 20)])
    outputs = np.empty_like(bands), np.empty_like(bands), np.empty(half_shape, np.uint8)
    stimulus.compute_stimulus((bands, features, model, feature_model), exposure_change, shadow_ratio, outputs)

    excess = np.maximum(abs(features - feature_model[0].astype(int)) - feature_model[1], 0)
    color, texture = (
        np.clip((pair.sum(axis=0) - int(extra * exposure_change)) * gain, 0, limit)
        for pair, (gain, limit, extra) in (
            (excess[:2], stimulus.CHROMA_RESPONSE),
            (excess[2:], stimulus.GRADIENT_RESPONSE),
        )
    )
    np.testing.assert_array_equal(outputs[2], texture)
    color, texture = (np.kron(plane, np.ones((2, 2)))[: shape[0], : shape[1]] for plane in (color, texture))
    is_deep, medians = shadow_ratio < 1, model[0].astype(int)
    gain, outline = stimulus.DEEP_SHADOW_RESPONSE if is_deep else stimulus.LIGHT_SHADOW_RESPONSE
    min_ratio = shadow_ratio + stimulus.DEEP_SHADOW_MARGIN if is_deep else stimulus.LIGHT_SHADOW_RATIO
    relative = stimulus.RELATIVE_TOLERANCE + stimulus.RELATIVE_TOLERANCE_PER_EXPOSURE_CHANGE * exposure_change
    tolerances, distances = model[1] + medians * int(256 * relative) // 256, abs(bands - medians)
    is_lit = (bands > medians + tolerances) | (bands < medians * int(256 * min_ratio) // 256)
    luma = np.maximum(distances - tolerances, 0) * np.where(is_lit, stimulus.LUMA_GAIN, int(8 * gain) / 8)
    np.testing.assert_allclose(
        outputs[0], np.minimum(luma + color + texture * np.where(is_lit, 1, outline), 255), atol=2.5
    )
    has_contrast = distances > stimulus.MIN_LUMA_CONTRAST + medians * stimulus.MIN_RELATIVE_CONTRAST // 256
    expected = stimulus.COLOR_CONTRAST * (color > stimulus.MIN_COLOR_CHARGE) + stimulus.LUMA_CONTRAST * has_contrast
    np.testing.assert_array_equal(outputs[1], expected + (model[1] >= stimulus.MIN_RESTLESS_TOLERANCE))


@given(SEEDS, SHAPES, st.integers(0, 255))
def test_accumulate_charge(seed, shape, discharge_step):
    bands, held_bands = draw_plane(seed, (2, *shape), 30)
    stimuli, memory, motion = draw_plane(seed + 1, (3, *shape))
    is_changed = abs(bands - held_bands.astype(int)) > MOTION_THRESHOLD
    expected_memory = np.maximum(stimuli, np.where(is_changed, 0, memory.astype(int) - discharge_step))
    expected = np.where(is_changed, bands, held_bands), 255 * is_changed, expected_memory
    accumulate_charge(bands, stimuli, discharge_step, held_bands, motion, memory)
    np.testing.assert_array_equal((held_bands, motion, memory), expected)


@given(SEEDS, SHAPES, st.integers(0, 255), st.integers(0, 8))
def test_recharge_with_a_band_tolerance(seed, shape, tolerance, iteration_count):
    bands = draw_plane(seed, shape)
    charge = np.random.default_rng(seed + 1).choice(np.uint8([0, 9, 240, 255]), shape, p=[0.2, 0.6, 0.17, 0.03])
    is_active = charge == 255
    for _ in range(iteration_count):
        neighbors = zip(get_neighbors(is_active), get_neighbors(bands.astype(int)), strict=True)
        is_active |= np.any([active & (abs(other - bands) <= tolerance) for active, other in neighbors], axis=0) & (
            charge > 0
        )
    expected = np.minimum(charge + 30 * is_active, 255)
    recharge_laterally(charge, bands, tolerance, 30, iteration_count, allocate_activity(shape))
    np.testing.assert_array_equal(charge, expected)


def test_accumulate_texture():
    model = 140 + draw_plane(0, (40, 60), 30)
    bands, snapshot = 55 + draw_plane(1, model.shape, 20), model + draw_plane(2, model.shape, 40)
    sums, expected = np.ones((shadows.DEEP_BIN_COUNT, 4)), np.full((shadows.DEEP_BIN_COUNT, 4), 0.5)
    shadows.accumulate_texture(bands, model, snapshot, 0, 0.5, sums)
    for y, x, (dx, dy) in ((y, x, step) for y in range(2, 38, 5) for x in range(2, 58, 5) for step in ((2, 0), (0, 2))):
        pairs = ((int(plane[y - dy, x - dx]), int(plane[y + dy, x + dx])) for plane in (bands, model))
        in_frame, in_model = ((second - first) / (second + first + 4) for first, second in pairs)
        if snapshot[y, x] <= 1.15 * model[y, x] and max(abs(in_frame), abs(in_model)) < shadows.MAX_GRADIENT:
            expected[16 * int(bands[y, x]) // int(model[y, x])] += 1, in_frame * in_model, in_model**2, in_frame**2
    assert expected[:, 0].sum() > 50
    np.testing.assert_allclose(sums, expected)


@pytest.mark.parametrize(("keeps_texture", "expected_ratio"), [(True, 0.375), (False, 1)])
def test_only_a_dark_region_that_keeps_the_texture_is_a_deep_shadow(keeps_texture, expected_ratio):
    ground, other = 140 + draw_plane(0, (2, 120, 400), 24)
    model, ratios = shadows.ShadowModel(ground.shape), np.linspace(0.39, 0.48, 120)[:, None]
    for index in range(40):
        bands, columns = ground.copy(), np.s_[:, 8 * index : 8 * index + 40]
        bands[columns] = (ratios * (ground if keeps_texture else other))[columns]
        ratio = model.estimate_darkest_ratio(bands, ground, 0.1)
    assert ratio == expected_ratio
