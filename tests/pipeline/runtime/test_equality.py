"""The process chain equals the stages in one process, bit for bit."""

from contextlib import closing

import cv2
import numpy as np
import pytest

from liac import Detector
from pipeline.config.loader import load_config
from pipeline.ingest.source import read_source
from pipeline.store.blocks import FrameObject, read_records
from pipeline.store.database import open_for_reading
from stages.chain import Chain
from stages.records import DetectedObject, TrackPoint
from tests.support.faults import create_stage_hook
from tests.support.runs import run_recording

IRREGULAR_DELAY = "time.sleep(0.008 * (header.index % 7 == 0))"


def read_masks(directory):
    return np.stack([cv2.imread(path, cv2.IMREAD_UNCHANGED) for path in sorted(directory.iterdir())])


def run_chain(path, overrides):
    """Return the masks, and the bytes of all objects and of all track points."""
    [camera] = load_config(None, sources=[str(path)], overrides=overrides).cameras
    settings = camera.get_chain_settings()
    chain, masks, frames = Chain(settings, settings.get_geometry(320, 180)), [], []
    for item in read_source(camera):
        item.write_planes(chain.geometry, chain.get_next_planes())
        frames.append(chain.process_planes(item.timestamp))
        masks.append(frames[-1].planes["mask"].copy())
    frames.append(chain.flush())
    records = (b"".join(frame.get_records(kind).tobytes() for frame in frames) for kind in (DetectedObject, TrackPoint))
    return np.stack(masks), *records


@pytest.mark.parametrize(
    ("max_in_flight", "slow_stage", "overrides"),
    [
        (1, "fusion", []),
        (3, "tracking", []),
        (16, "permanence", ["flow.enabled=true"]),
        (64, "output", ["detector.feedback_delay=1"]),
        (5, "banding", ["detector.model=published", "detector.min_area=100"]),
    ],
)
def test_masks_and_records_equal_the_chain(traffic_path, tmp_path, max_in_flight, slow_stage, overrides):
    expected_masks, expected_objects, expected_points = run_chain(traffic_path, overrides)
    options = [f"--set={override}" for override in (*overrides, f"max_in_flight={max_in_flight}")]
    setup = create_stage_hook(slow_stage, IRREGULAR_DELAY)
    run_recording(traffic_path, "-o", tmp_path, "--save-masks", *options, setup=setup)
    with closing(open_for_reading(tmp_path)) as connection:
        objects, points = (read_records(connection, "gate", kind) for kind in (FrameObject, TrackPoint))
    assert expected_masks.any() and expected_points
    np.testing.assert_array_equal(read_masks(tmp_path / "gate/masks"), expected_masks)
    assert b"".join(row.tobytes()[-len(expected_objects) // len(objects) :] for row in objects) == expected_objects
    assert points.tobytes() == expected_points


def test_masks_of_an_image_directory_equal_the_detector(traffic_path, tmp_path):
    capture, detector, expected_masks = cv2.VideoCapture(traffic_path), Detector(), []
    (tmp_path / "images").mkdir()
    for index in range(60):
        image = cv2.resize(capture.read()[1], (801, 451))
        cv2.imwrite(tmp_path / f"images/{index}.bmp", image)
        expected_masks.append(detector.process_frame(image, index / 16).mask)
    run_recording(tmp_path / "images", "-o", tmp_path / "out", "--save-masks", "--set", "camera.0.frame_rate=16")
    assert np.any(expected_masks)
    np.testing.assert_array_equal(read_masks(tmp_path / "out/images/masks"), expected_masks)
