import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from liac import Detector
from stages.published.averaging import GroupAverager
from tests.support.published_reference import ReferenceModel, average_members

LEVELS = st.integers(0, 255)
FLOAT32_TOLERANCE = 1e-3


def generate_frames(seed, height, width, frame_count=6):
    """Yield patches of a few gray levels, some of which change in each frame."""
    generator = np.random.default_rng(seed)
    image = np.zeros((height, width), np.uint8)
    for _ in range(frame_count):
        for _ in range(3):
            y, x = generator.integers(height), generator.integers(width)
            image[y : y + 9, x : x + 14] = generator.choice([0, 70, 80, 160, 255])
        yield image.copy()


@given(
    seed=st.integers(0, 1000),
    height=st.integers(1, 30),
    width=st.integers(1, 90),
    keys=st.fixed_dictionaries(
        {
            "band_count": st.integers(1, 16),
            "discharge_step": LEVELS,
            "recharge_step": LEVELS,
            "permanence_threshold": LEVELS,
            "charge_threshold": LEVELS,
            "object_threshold": LEVELS,
            "inner_iterations": st.integers(0, 9),
        }
    ),
)
def test_every_layer_matches_the_reference(seed, height, width, keys):
    detector = Detector(model="published", tracking=False, **keys)
    reference = ReferenceModel(detector.settings.detector.layers)
    threshold = max(keys["object_threshold"], keys["charge_threshold"])
    for index, image in enumerate(generate_frames(seed, height, width)):
        mask, layers = detector.process_frame(image, index).mask, detector.get_layers()
        bands, permanence, charge, fused = reference.process_frame(image)
        np.testing.assert_array_equal(layers["band"], bands)
        np.testing.assert_array_equal(layers["permanence"], permanence)
        np.testing.assert_allclose(layers["charge"], charge, atol=FLOAT32_TOLERANCE)
        is_decided = np.abs(fused - threshold) > FLOAT32_TOLERANCE
        np.testing.assert_array_equal(mask[is_decided], np.where(fused > threshold, 255, 0)[is_decided])


def test_default_masks_equal_the_reference_on_a_moving_square():
    detector = Detector(model="published", tracking=False)
    reference = ReferenceModel(detector.settings.detector.layers)
    for index in range(8):
        image = np.full((40, 70), 30, np.uint8)
        image[10:25, 5 + 3 * index : 20 + 3 * index] = 200
        expected = reference.process_frame(image)[3] > reference.layers.object_threshold
        np.testing.assert_array_equal(detector.process_frame(image, index).mask > 0, expected)
    assert expected.any()


def test_averaging_keeps_a_uniform_region_exactly_at_its_value():
    groups = np.random.default_rng(0).integers(0, 2, (20, 50))
    assert (GroupAverager(groups.shape, 64).compute_means(np.full(groups.shape, 151), groups) == 151).all()


def test_averaging_matches_the_reference_at_64_iterations():
    generator = np.random.default_rng(1)
    groups, values = generator.integers(0, 2, (20, 50)), generator.integers(0, 256, (20, 50))
    expected = sum(average_members(values, groups == group, 64) for group in (0, 1))
    np.testing.assert_allclose(GroupAverager(groups.shape, 64).compute_means(values, groups), expected, atol=1e-2)


@pytest.mark.parametrize(
    ("discharge_step", "recharge_step", "expected_charges"),
    [
        pytest.param(32, 32, [255, 255, 255, 255, 255], id="v_dm <= v_rv stays saturated"),
        pytest.param(48, 32, [255, 239, 223, 207, 191], id="v_dm > v_rv discharges slowly"),
        pytest.param(200, 8, [255, 63, 0, 0, 0], id="v_dm >> v_rv keeps only recent motion"),
    ],
)
def test_table_1_regimes(discharge_step, recharge_step, expected_charges):
    """A bar grows by one pixel per frame; its first pixel is static but connected to the moving end."""
    steps = {"discharge_step": discharge_step, "recharge_step": recharge_step}
    detector = Detector(model="published", tracking=False, permanence_threshold=0, **steps)
    image, charges = np.zeros((3, 12), np.uint8), []
    for length in range(6):
        image[1, :length] = 200
        detector.process_frame(image, length)
        charges.append(detector.get_layers()["permanence"][1, 0])
    assert charges[1:] == expected_charges


def process_two_tone_object(**keys):
    detector = Detector(model="published", tracking=False, **keys)
    image = np.zeros((30, 40), np.uint8)
    detector.process_frame(image, 0)
    image[5:15, 10:20], image[15:20, 10:20], image[25:27, 30:32] = 100, 200, 200
    return detector, detector.process_frame(image, 1)


def test_layer_2_has_one_part_per_band_and_layer_3_fuses_them():
    detector, result = process_two_tone_object()
    assert detector.find_parts() == [
        (3, 10, 5, 10, 10, 100, 255),
        (6, 10, 15, 10, 5, 50, 255),
        (6, 30, 25, 2, 2, 4, 255),
    ]
    assert [found[:6] for found in result.objects] == [(10, 5, 10, 15, 150, 255), (30, 25, 2, 2, 4, 255)]


@pytest.mark.parametrize(
    ("keys", "expected_area"),
    [({"min_area": 5}, 150), ({"max_area": 149}, 4), ({"exclusions": [[(0, 0), (0.6, 0), (0.6, 1), (0, 1)]]}, 4)],
)
def test_limits_remove_objects_and_their_pixels(keys, expected_area):
    _, result = process_two_tone_object(**keys)
    assert [found.area for found in result.objects] == [expected_area]
    assert cv2.countNonZero(result.mask) == expected_area
