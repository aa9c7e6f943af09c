import os
from itertools import islice

import cv2
import numpy as np
import pytest

from pipeline.config.loader import parse_config
from pipeline.errors import UserError
from pipeline.ingest.probe import probe_source
from pipeline.ingest.source import read_source
from stages.frame import FrameGeometry
from tests.support.recordings import X264, create_camera, get_planes, read_recording, run_ffmpeg


def test_every_variant_has_the_times_and_pixels_of_the_baseline(variant_paths, subtests):
    for name, path in variant_paths.items():
        with subtests.test(name):
            frames, failures = read_recording(path)
            tenths = [index for index in range(120) if name != "variable_rate.mp4" or index >= 50 or index % 5 == 0]
            assert failures == []
            assert [frame.index for frame in frames] == list(range(len(tenths)))
            assert [frame.timestamp for frame in frames] == pytest.approx(np.array(tenths) / 10, abs=1e-3)
            assert not any(frame.follows_gap for frame in frames)
            geometry = FrameGeometry.from_source_size(frames[0].width, frames[0].height, 640)
            luma = get_planes(frames[tenths.index(80)], geometry)["luma"]
            rows, columns = np.nonzero(luma > 200)
            assert columns.mean() / luma.shape[1] == pytest.approx(220 / 320, abs=0.01)
            assert rows.mean() / luma.shape[0] == pytest.approx(0.5, abs=0.01)
            assert luma.mean() == pytest.approx(128 + 127 * 800 / (320 * 180), abs=3)
            assert np.median(luma[rows, columns]) >= 250


def test_resume_yields_the_remaining_frames_exactly(variant_paths, subtests):
    def describe_frame(frame):
        return frame.index, frame.timestamp, frame.utc_time, frame.file, frame.file_offset, frame.get_resume_point()

    for name, path in variant_paths.items():
        with subtests.test(name):
            frames, _ = read_recording(path)
            for expected in (frames[:3], frames[1:4], frames[70:]):
                resumed = read_source(create_camera(path), resume=expected[0].get_resume_point())
                assert list(map(describe_frame, islice(resumed, len(expected)))) == list(map(describe_frame, expected))


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "ts"])
def test_resume_seeks_instead_of_decoding_from_the_start(tmp_path, suffix):
    options = "-f lavfi -i testsrc=s=64x48:r=30000/1001:d=60 -c:v libx264 -preset veryfast -g 50 -pix_fmt yuv420p"
    camera = create_camera(run_ffmpeg(options, tmp_path / f"long.{suffix}"))
    expected = list(read_source(camera))[1675]
    packets = []
    resumed = next(
        read_source(camera, resume=expected.get_resume_point(), on_packet=lambda *item: packets.append(item))
    )
    assert (resumed.index, resumed.timestamp) == (1675, expected.timestamp)
    assert np.array_equal(get_planes(resumed)["luma"], get_planes(expected)["luma"])
    assert len(packets) < 400


@pytest.mark.parametrize("pixel_format", ["yuv420p", "yuvj420p", "yuv422p", "yuv422p10le", "nv12", "bgr24"])
def test_colors_match_the_planes_of_the_same_image(tmp_path, pixel_format):
    image = np.full((72, 128, 3), (40, 90, 200), np.uint8)
    cv2.imwrite(tmp_path / "frame.png", image)
    codec = "mjpeg -q:v 1" if pixel_format == "yuvj420p" else "ffv1" if "10" in pixel_format else "rawvideo"
    path = run_ffmpeg(f"-c:v {codec} -pix_fmt {pixel_format}", tmp_path / "video.nut", tmp_path / "frame.png")
    planes, expected = (get_planes(read_recording(source)[0][0]) for source in (path, tmp_path / "frame.png"))
    for name, plane in planes.items():
        assert plane.astype(int) == pytest.approx(expected[name], abs=2)


def test_4k_is_reduced_to_the_analysis_size(baseline_path, tmp_path):
    path = run_ffmpeg(f"-ss 7 -frames:v 2 -vf scale=3840:2160 {X264}", tmp_path / "4k.mp4", baseline_path)
    luma = get_planes(read_recording(path)[0][0])["luma"]
    assert luma.shape == (360, 640)
    assert (luma[180, 320], luma[0, 0]) == (255, 128)


def test_frame_rate_times_video_without_timestamps(variant_paths):
    assert read_recording(variant_paths["raw.h264"], frame_rate=20)[0][-1].timestamp == pytest.approx(119 / 20)
    assert read_recording(variant_paths["remuxed.mkv"], frame_rate=20)[0][-1].timestamp == pytest.approx(11.9)


def test_a_long_step_between_frames_is_a_gap(baseline_path, tmp_path):
    options = f"""-vf "setpts='PTS+gte(T,3)*60/TB'" -fps_mode passthrough {X264}"""
    frames, failures = read_recording(run_ffmpeg(options, tmp_path / "gap.mkv", baseline_path))
    assert [(frame.index, frame.timestamp) for frame in frames if frame.follows_gap] == [(30, 63.0)]
    assert failures == []


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("missing.mp4", None, "does not exist"),
        ("empty.mp4", b"", "is empty"),
        ("noise.mp4", bytes(range(256)) * 20, "not a video"),
        ("notes.txt", b"Some notes on the site.\n" * 200, "not (a )?video"),
        ("empty.png", b"", "not an image"),
    ],
    ids=["missing", "empty", "noise", "text", "image"],
)
def test_a_bad_file_is_named_with_its_cause(tmp_path, name, content, cause):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(UserError, match=f"{name}: .*{cause}"):
        probe_source(create_camera(tmp_path / name))
    with pytest.raises(UserError, match=f"{name}: .*{cause}"):
        read_recording(tmp_path / name)


def test_other_unusable_sources_are_refused(tmp_path):
    with pytest.raises(UserError, match=r"camera\.gate\.source is missing"):
        probe_source(parse_config("[[camera]]\nname = 'gate'").cameras[0])
    with pytest.raises(UserError, match="no video or image files"):
        probe_source(create_camera(tmp_path))
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(UserError, match="not a regular file"):
        probe_source(create_camera(tmp_path / "pipe"))
    with pytest.raises(UserError, match="no video stream"):
        probe_source(create_camera(run_ffmpeg("-f lavfi -i sine=d=1", tmp_path / "audio.mp4")))
    wide_path = run_ffmpeg("-f lavfi -i color=s=8200x16:d=0.1 -c:v ffv1", tmp_path / "wide.mkv")
    with pytest.raises(UserError, match="8200x16 exceeds the limit of 8192"):
        probe_source(create_camera(wide_path))
