import av
import cv2
import numpy as np
import pytest

from pipeline.media.masks import MaskWriter
from pipeline.media.video import VideoWriter
from pipeline.media.video_planes import get_video_plane_specs
from stages.chain import ChainSettings
from stages.frame import FrameGeometry
from stages.scaling import upscale_mask, write_image_planes
from tests.support.media import create_frame

GEOMETRY = FrameGeometry(96, 64, 1)


def write_video(path, frames, geometry=GEOMETRY):
    writer = VideoWriter(path, geometry, ChainSettings())
    for frame in frames:
        writer.write_frame(frame)
    writer.close()
    return writer.path


def decode_video(path):
    with av.open(path) as container:
        return list(container.decode(video=0))


@pytest.mark.parametrize("geometry", [FrameGeometry(1, 1, 1), GEOMETRY, FrameGeometry(1281, 721, 3)], ids=str)
def test_a_mask_is_a_gray_png_at_the_source_size(tmp_path, geometry):
    mask = np.random.default_rng(0).choice(np.uint8([0, 255]), geometry.shape)
    MaskWriter(tmp_path / "masks", geometry).write_frame(create_frame(geometry, 42, mask=mask))
    image = cv2.imread(tmp_path / "masks/000042.png", cv2.IMREAD_UNCHANGED)
    assert image.shape == (geometry.source_height, geometry.source_width)
    np.testing.assert_array_equal(image, upscale_mask(mask, geometry), strict=True)


def test_the_video_keeps_a_variable_frame_rate_and_repeated_timestamps(tmp_path):
    timestamps = np.array([0, 0.04, 0.5, 0.5, 0.6, 3])
    path = write_video(tmp_path / "a:b/annotated.mp4", [create_frame(GEOMETRY, 0, 100 + time) for time in timestamps])
    assert [frame.time for frame in decode_video(path)] == pytest.approx(timestamps, abs=1e-3)


@pytest.mark.parametrize(
    ("geometry", "expected"),
    [
        (FrameGeometry(1, 1, 1), (2, 2)),
        (FrameGeometry(641, 361, 2), (642, 362)),
        (FrameGeometry(3840, 2160, 8), (1920, 1080)),
    ],
    ids=str,
)
def test_the_video_has_even_sides_up_to_the_limit(tmp_path, geometry, expected):
    (frame,) = decode_video(write_video(tmp_path / "annotated.mp4", [create_frame(geometry)], geometry))
    assert (frame.width, frame.height) == expected


@pytest.mark.parametrize("color", [(0, 0, 0), (255, 255, 255), (200, 60, 30), (40, 70, 220)])
def test_the_video_keeps_colors(tmp_path, color):
    frame = create_frame(GEOMETRY)
    write_image_planes(np.full((64, 96, 3), color, np.uint8), GEOMETRY, frame.planes)
    (decoded,) = decode_video(write_video(tmp_path / "annotated.mp4", [frame]))
    assert decoded.to_ndarray(format="bgr24").mean(axis=(0, 1)) == pytest.approx(color, abs=6)


def test_the_video_shows_detail_that_the_analysis_planes_lack(tmp_path):
    geometry = FrameGeometry(96, 64, 2)
    planes = {name: np.full(spec.shape, 128, np.uint8) for name, spec in get_video_plane_specs(geometry).items()}
    planes["video_luma"][:] = [0, 255] * 48
    (decoded,) = decode_video(write_video(tmp_path / "annotated.mp4", [create_frame(geometry, **planes)], geometry))
    assert np.abs(decoded.to_ndarray(format="gray") - planes["video_luma"].astype(int)).mean() < 10
    assert not get_video_plane_specs(GEOMETRY)


def test_an_existing_video_is_kept(tmp_path):
    paths = [write_video(tmp_path / "annotated.mp4", [create_frame(GEOMETRY)] * count) for count in (1, 2)]
    assert [(path.name, len(decode_video(path))) for path in paths] == [("annotated.mp4", 1), ("annotated-2.mp4", 2)]


def test_a_video_is_playable_before_it_is_closed(tmp_path):
    writer = VideoWriter(tmp_path / "annotated.mp4", GEOMETRY, ChainSettings())
    for index in range(120):
        writer.write_frame(create_frame(GEOMETRY, index, index / 25))
    assert len(decode_video(writer.path)) >= 100
    writer.close()
    assert len(decode_video(writer.path)) == 120
