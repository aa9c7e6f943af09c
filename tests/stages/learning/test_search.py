from dataclasses import asdict

import cv2
import numpy as np
import pytest

from liac import DetectedObject, Detector
from stages.detector_settings import DetectorSettings
from stages.frame import FrameGeometry
from stages.learning.clip import ClipFrame, find_changed_regions
from stages.learning.evaluation import measure_overlaps
from stages.learning.search import learn_settings
from stages.records import pack_records
from tests.support.learning import FRAME_RATE, render_learning_clip

GEOMETRY = FrameGeometry(256, 256, 1)


def create_frames(images):
    chroma = dict.fromkeys(("chroma_u", "chroma_v"), np.full(GEOMETRY.chroma_shape, 128, np.uint8))
    return [ClipFrame(index / FRAME_RATE, {"luma": image, **chroma}) for index, image in enumerate(images)]


def learn_images(images, object_count=3, **keys):
    settings = DetectorSettings(**{"min_area": 100, "max_area": 3000} | keys)
    return learn_settings(create_frames(images), GEOMETRY, settings, object_count)


def detect_images(images, settings):
    detector = Detector(tracking=False, **asdict(settings))
    return [detector.process_frame(image, index / FRAME_RATE) for index, image in enumerate(images)]


def compute_f_measure(masks, true_masks):
    masks, true_masks = np.array(masks) > 0, np.array(true_masks) > 0
    return 2 * (masks & true_masks).sum() / (masks.sum() + true_masks.sum())


@pytest.mark.parametrize(
    ("model", "options"),
    [
        ("adaptive", {}),
        ("adaptive", {"frame_count": 70}),
        ("published", {"noise": 10}),
        ("published", {"contrast": 0, "noise": 1}),
    ],
    ids=str,
)
def test_learned_settings_find_the_real_objects(model, options):
    images, true_masks = zip(*render_learning_clip(**options), strict=True)
    learned = learn_images(images, model=model)
    results = detect_images(images, learned.settings)
    assert learned.is_acceptable
    assert learned.error == pytest.approx(abs(3 - np.mean([len(result.objects) for result in results[10:]])))
    assert learned.error < 0.35
    assert compute_f_measure([result.mask for result in results], true_masks) > 0.55


def test_faint_objects_that_the_defaults_miss_are_found():
    images = [image // 10 + 100 for image, _ in render_learning_clip(frame_count=30, noise=1)]
    default_results = detect_images(images, DetectorSettings(model="published", min_area=100))
    assert np.mean([len(result.objects) for result in default_results]) < 2
    assert learn_images(images, model="published").is_acceptable


def test_noise_that_matches_the_count_is_not_acceptable():
    images = [image for image, _ in render_learning_clip(frame_count=20, object_count=0, noise=5)]
    results = detect_images(images, DetectorSettings(model="published", min_area=30, max_area=3000))
    noise_count = np.mean([len(result.objects) for result in results])
    learned = learn_images(images, noise_count, model="published", min_area=30)
    assert learned.error <= learned.tolerance < noise_count
    assert not learned.is_acceptable


def test_patches_that_appear_for_one_frame_are_not_acceptable():
    images = np.full((20, *GEOMETRY.shape), 60, np.uint8)
    for image, corners in zip(images, np.random.default_rng(0).integers(0, 240, (20, 3, 2)), strict=True):
        for y, x in corners:
            image[y : y + 14, x : x + 14] = 220
    assert not learn_images(images, 6, model="published").is_acceptable


def test_given_parameters_stay_fixed_and_min_area_has_a_default():
    images = [image for image, _ in render_learning_clip(frame_count=10)]
    settings = learn_images(images, model="published", band_count=7, charge_threshold=141, min_area=None).settings
    assert (settings.band_count, settings.charge_threshold, settings.min_area) == (7, 141, 33)


def test_changed_regions_are_the_objects_despite_a_change_of_exposure():
    images, true_masks = zip(*render_learning_clip(), strict=True)
    images = [cv2.convertScaleAbs(image, alpha=1 - index / 200) for index, image in enumerate(images)]
    masks = [regions.labels.repeat(2, 0).repeat(2, 1) for regions in find_changed_regions(create_frames(images))]
    assert compute_f_measure(masks, true_masks) > 0.8


@pytest.mark.parametrize(("scale", "level"), [(1, 0), (3, 1)])
def test_overlaps_match_the_reference(scale, level):
    first, second = (np.random.default_rng(0).random((2, 20, 30)) > 0.5).view(np.uint8)
    _, labels, statistics, _ = cv2.connectedComponentsWithStats(first, connectivity=4)
    others = cv2.connectedComponents(second, connectivity=4)[1].astype(np.uint16)
    enlarged = others.repeat(2**level, 0).repeat(2**level, 1)[:20, :30]
    areas, expected = np.bincount(enlarged.ravel()), []
    for label in range(1, len(statistics)):
        intersections = np.bincount(enlarged[labels == label], minlength=len(areas))
        unions, largest = statistics[label, 4] + areas - intersections, intersections[1:].max()
        expected.append((intersections / unions)[1:][intersections[1:] == largest])
    boxes = statistics[1:] * [scale, scale, scale, scale, scale**2]
    objects = pack_records(DetectedObject, [DetectedObject(*box, 0, 0, 0, 0) for box in boxes])
    overlaps = measure_overlaps(objects, scale, labels.astype(np.uint16), others, areas[1:], level)
    assert all(overlap in ties for overlap, ties in zip(overlaps, expected, strict=True))
