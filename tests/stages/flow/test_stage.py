import pickle

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from liac import Detector
from stages.flow.records import CELL_SIZE, MotionClass
from stages.flow.settings import FlowSettings
from stages.flow.stage import MAX_OBJECT_COUNT, FlowStage
from stages.frame import Frame, FrameGeometry
from stages.records import DetectedObject, pack_records, unpack_records
from tests.support.motion import Sprite, create_texture, quantize_image, render_sprites

FRAME_RATE = 25
GEOMETRY = FrameGeometry(320, 180, 1)
BACKGROUND = create_texture(GEOMETRY.shape, 0, mean=90, contrast=25)


def create_frame(index, luma, mask):
    """Return the frame that fusion would pass on if it had found `mask`."""
    _, labels, statistics, _ = cv2.connectedComponentsWithStats(mask, connectivity=4)
    objects = [DetectedObject(*row, 255, np.nan, np.nan, 0) for row in statistics[1:].tolist()]
    flow = np.zeros(*FlowStage.get_output_planes(FrameGeometry(*luma.shape[::-1], 1))["flow"])
    frame = Frame(index, index / FRAME_RATE, {"luma": luma, "object_labels": labels.astype(np.uint16), "flow": flow})
    frame.set_records(DetectedObject, pack_records(DetectedObject, objects))
    return frame


def process_frames(frames, stage=None):
    stage, frames = stage or FlowStage(FlowSettings(), GEOMETRY), list(frames)
    for frame in frames:
        stage.process_frame(frame)
    return frames


def generate_frames(sprites, frame_count=6, margin=1):
    for index in range(frame_count):
        luma, mask = render_sprites(BACKGROUND, sprites, index)
        yield create_frame(index, luma, cv2.dilate(mask, np.ones((2 * margin + 1,) * 2)))


def get_velocities(frame, record_type):
    """Return the velocities in pixels per frame."""
    records = frame.get_records(record_type)
    return np.column_stack([records["velocity_x"], records["velocity_y"]]) / FRAME_RATE


@pytest.mark.parametrize(
    "sprite",
    [
        Sprite(20, 50, 40, 30, 0.4, 0),
        Sprite(20, 50, 40, 30, 15, 0),
        Sprite(200, 120, 24, 24, -10.6, -10.6),
        Sprite(20, 20, 16, 16, 0, 15),
        Sprite(5, 5, 220, 150, 15, 2),
        Sprite(20, 50, 90, 60, 5, 2, mean=220, contrast=0),
        Sprite(20, 50, 40, 30, 15, 0, mean=220, contrast=0),
    ],
    ids=str,
)
def test_an_object_gets_its_velocity_and_one_class(sprite):
    first, *frames = process_frames(generate_frames([sprite]))
    assert np.isnan(get_velocities(first, DetectedObject)).all()
    for frame in frames:
        assert frame.get_records(DetectedObject)["motion_class_count"].tolist() == [1]
        np.testing.assert_allclose(get_velocities(frame, DetectedObject), [sprite[4:6]], atol=0.25)


@pytest.mark.parametrize(
    "sprites",
    [
        [Sprite(100, 50, 80, 40, 2, 0), Sprite(130, 90, 80, 40, -2, 0)],
        [Sprite(60, 50, 120, 40, 4, 0), Sprite(50, 90, 120, 40, 6, 0)],
        [Sprite(100, 50, 40, 60, 0, 1), Sprite(140, 70, 40, 60, 0, -1)],
        [Sprite(100, 20, 100, 70, 2, 0), Sprite(160, 90, 36, 30, -1, 0)],
        [Sprite(20, 50, 100, 40, 15, 0), Sprite(100, 90, 100, 40, -15, 0)],
    ],
    ids=["opposite", "overtaking", "slow", "small beside large", "fast"],
)
def test_two_touching_objects_are_two_classes(sprites):
    for frame in process_frames(generate_frames(sprites))[1:]:
        assert frame.get_records(DetectedObject)["motion_class_count"].tolist() == [2]
        for sprite in sprites:
            center = np.add(sprite[:2], np.divide(sprite[2:4], 2) + np.multiply(sprite[4:6], frame.index))
            motions = unpack_records(MotionClass, frame.get_records(MotionClass))
            motion = min(motions, key=lambda motion: np.hypot(*(center - motion[1:3])))
            np.testing.assert_allclose(np.divide(motion[4:], FRAME_RATE), sprite[4:6], atol=0.2)


def test_background_inside_and_outside_a_silhouette_has_no_motion():
    sprite = Sprite(60, 60, 48, 40, 4, 0)
    frame = process_frames(generate_frames([sprite], margin=20))[-1]
    is_near_object = cv2.dilate(render_sprites(BACKGROUND, [sprite], frame.index)[1], np.ones((17, 17))) > 0
    centers, speeds = np.s_[2::CELL_SIZE, 2::CELL_SIZE], np.linalg.norm(frame.planes["flow"], axis=2)
    assert np.isnan(speeds[frame.planes["object_labels"][centers] == 0]).all()
    assert np.nanmax(speeds[~is_near_object[centers]]) == 0
    np.testing.assert_allclose(get_velocities(frame, DetectedObject), [(4, 0)], atol=0.2)


@pytest.mark.parametrize("noise", [0, 2, 6])
def test_a_static_silhouette_has_no_class(noise):
    mask = render_sprites(BACKGROUND, [Sprite(20, 20, 60, 40, 0, 0), Sprite(120, 20, 190, 150, 0, 0)], 0)[1]
    frames = [create_frame(index, quantize_image(BACKGROUND, noise, index), mask) for index in range(8)]
    for frame in process_frames(frames)[1:]:
        assert not len(frame.get_records(MotionClass))
        assert (get_velocities(frame, DetectedObject) == 0).all()


def test_a_repeated_timestamp_gives_no_velocity():
    frames = list(generate_frames([Sprite(20, 50, 40, 30, 3, 0)], 2))
    frames[1].timestamp = frames[0].timestamp
    assert np.isnan(get_velocities(process_frames(frames)[1], DetectedObject)).all()


def test_only_the_largest_of_very_many_objects_are_measured():
    y, x = np.indices(GEOMETRY.shape)
    mask = ((y % 7 > 0) & (x % 7 > 0) | (y < 30) & (x < 30)).astype(np.uint8)
    frame = process_frames(create_frame(index, quantize_image(BACKGROUND), mask) for index in range(2))[1]
    is_measured = np.isfinite(get_velocities(frame, DetectedObject)[:, 0])
    assert is_measured[0]
    assert is_measured.sum() <= MAX_OBJECT_COUNT < len(is_measured)


def test_a_pickled_stage_continues_bit_for_bit():
    sprites, stage = [Sprite(20, 50, 60, 40, 7.5, 1)], FlowStage(FlowSettings(), GEOMETRY)
    process_frames(generate_frames(sprites, 3), stage)
    stages = stage, pickle.loads(pickle.dumps(stage))
    first, second = (process_frames(list(generate_frames(sprites))[3:], stage)[0] for stage in stages)
    assert first.planes["flow"].tobytes() == second.planes["flow"].tobytes()
    assert first.records["MotionClass"].tolist() == second.records["MotionClass"].tolist() != []


@pytest.mark.parametrize("max_analysis_size", [320, 160])
def test_detector_reports_source_pixels_per_second(max_analysis_size):
    detector = Detector(flow=True, tracking=False, max_analysis_size=max_analysis_size)
    for index in range(-10, 10):
        sprites = [Sprite(20, 50, 60, 40, 8, 2)] * (index >= 0)
        result = detector.process_frame(render_sprites(BACKGROUND, sprites, index)[0], 1 + index / FRAME_RATE)
    (detected,), (motion,) = result.objects, result.motion_classes
    assert (detected.velocity_x, detected.velocity_y) == motion[4:] == pytest.approx((200, 50), abs=5)
    assert (motion.x, motion.y) == pytest.approx((122, 88), abs=6)


@given(height=st.integers(1, 150), width=st.integers(1, 150), density=st.sampled_from([0.55, 0.7, 1]))
def test_noise_up_to_the_borders_gives_valid_results(height, width, density):
    generator = np.random.default_rng(0)
    images = generator.integers(0, 256, (3, height, width), np.uint8)
    mask = (generator.random((height, width)) < density).view(np.uint8)
    for frame in process_frames(create_frame(index, image, mask) for index, image in enumerate(images)):
        assert np.isfinite(get_velocities(frame, MotionClass)).all()
        assert frame.get_records(DetectedObject)["motion_class_count"].sum() == len(frame.get_records(MotionClass))
        assert not np.isinf(frame.planes["flow"]).any()
