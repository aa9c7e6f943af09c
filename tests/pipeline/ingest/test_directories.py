import time
from datetime import datetime
from itertools import islice, pairwise
from zoneinfo import ZoneInfo

import cv2
import numpy as np
import pytest

from pipeline.errors import UserError
from pipeline.ingest.pacing import MAX_LAG_S
from pipeline.ingest.playlist import get_fingerprint
from pipeline.ingest.probe import probe_source
from pipeline.ingest.source import read_source
from pipeline.ingest.start_times import parse_name_time
from stages.frame import FrameGeometry
from tests.support.recordings import X264, create_camera, get_planes, read_recording, run_ffmpeg


def parse_time(text):
    return datetime.fromisoformat(text).timestamp()


def copy_baseline(baseline_path, directory, *names):
    for name in names:
        baseline_path.copy(directory / name)


def get_file_starts(frames):
    """Return the stream time of each file's first frame, and whether a gap precedes it."""
    return [(later.timestamp, later.follows_gap) for earlier, later in pairwise(frames) if later.file != earlier.file]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("20260504_070809", "2026-05-04T07:08:09+02:00"),
        ("ch01_20260504070809_20260504080000", "2026-05-04T07:08:09+02:00"),
        ("gate 2026-05-04 07.08.09", "2026-05-04T07:08:09+02:00"),
        ("2026_0504_070809_001", "2026-05-04T07:08:09+02:00"),
        ("2026-05-04_07-08-09-0001", "2026-05-04T07:08:09+02:00"),
        ("2026-05-04_0708", "2026-05-04T07:08:00+02:00"),
        ("Recording 2026-05-04 at 07.08.09 PM", "2026-05-04T19:08:09+02:00"),
        ("2026-05-04T07:08:09.250Z", "2026-05-04T07:08:09.250Z"),
        ("20260504T070809-0500", "2026-05-04T07:08:09-05:00"),
        ("cam-1777878489", "2026-05-04T07:08:09Z"),
        ("04-05-2026_070809", None),
        ("20261399_070809", None),
        ("2026-05-04_001", None),
        ("GH010123", None),
    ],
)
def test_name_times(name, expected):
    assert parse_name_time(name, ZoneInfo("Europe/Berlin")) == (expected and parse_time(expected))


def test_start_time_precedes_name_which_precedes_metadata(baseline_path, tmp_path):
    path = run_ffmpeg("-c copy -metadata creation_time=2026-01-01T10:00:00Z", tmp_path / "a.mp4", baseline_path)
    named_path = path.copy(tmp_path / "20260504_070000.mp4")
    for source, keys, expected in [
        (baseline_path, {}, "1970-01-01T00:00:00Z"),
        (path, {}, "2026-01-01T10:00:00Z"),
        (named_path, {}, "2026-05-04T07:00:00-04:00"),
        (named_path, {"start_time": "2026-07-01 12:00"}, "2026-07-01T12:00:00-04:00"),
        (named_path, {"start_time": "2026-07-01T12:00:00Z"}, "2026-07-01T12:00:00Z"),
    ]:
        frames, _ = read_recording(source, timezone="America/New_York", **keys)
        assert frames[70].utc_time == parse_time(expected) + 7
        info = probe_source(create_camera(source, timezone="America/New_York", **keys))
        assert (info.start_time or 0) == parse_time(expected)


@pytest.mark.parametrize("start_time", ["2026-10-25T01:30", "2026-03-29T01:30"])
def test_a_start_time_in_a_daylight_saving_change_needs_an_offset(baseline_path, start_time):
    with pytest.raises(UserError, match=r"daylight saving.*\+0[01]:00 or"):
        probe_source(create_camera(baseline_path, timezone="Europe/London", start_time=start_time))


@pytest.mark.parametrize(
    ("names", "expected_starts", "frame_count"),
    [
        (["a2", "A10", "a10 (2)"], [(12, False), (24, False)], 360),
        (["20260504_070000", "20260504_070013", "20260504_070100"], [(12, False), (59, True)], 360),
        (["20260504_070000_1", "20260504_070000_2", "20260504_070024"], [(12, False), (24, False)], 360),
        (["20260504_070000", "20260504_070009"], [(12, False)], 210),
    ],
    ids=["natural order", "gap", "parts of one recording", "overlap"],
)
def test_files_are_placed_by_their_names(baseline_path, tmp_path, names, expected_starts, frame_count):
    copy_baseline(baseline_path, tmp_path, *(f"{name}.mp4" for name in names), "._a2.mp4", "thumbnail.jpg")
    frames, failures = read_recording(tmp_path)
    assert list(dict.fromkeys(frame.file for frame in frames)) == [f"{tmp_path}/{name}.mp4" for name in names]
    assert (get_file_starts(frames), len(frames), failures) == (expected_starts, frame_count, [])
    if names[0].startswith("2026"):
        last_start = parse_name_time(names[-1], ZoneInfo("UTC"))
        assert frames[-1].utc_time == pytest.approx(last_start + 11.9, abs=1e-3)


def test_start_time_shifts_all_files_and_keeps_gaps(baseline_path, tmp_path):
    copy_baseline(baseline_path, tmp_path, "20260504_070000.mp4", "20260504_070100.mp4")
    frames, _ = read_recording(tmp_path, start_time="2026-06-01T00:00:00Z")
    assert frames[120].utc_time == parse_time("2026-06-01T00:01:00Z")


def test_names_continue_through_the_end_of_daylight_saving(baseline_path, tmp_path):
    copy_baseline(baseline_path, tmp_path, "1_20261025_015948.mp4", "2_20261025_010000.mp4")
    frames, _ = read_recording(tmp_path, timezone="Europe/London")
    assert get_file_starts(frames) == [(12, False)]
    assert frames[120].utc_time == parse_time("2026-10-25T01:00:00Z")


def test_metadata_and_continuous_timestamps_reveal_gaps(baseline_path, tmp_path):
    for index, second in enumerate((0, 12, 40)):
        options = f"-c copy -metadata creation_time=2026-01-01T10:00:{second:02}Z"
        run_ffmpeg(options, tmp_path / f"{index}.mp4", baseline_path)
    assert get_file_starts(read_recording(tmp_path)[0]) == [(12, False), (40, True)]
    (tmp_path / "segments").mkdir()
    run_ffmpeg("-c copy -f segment -segment_time 3", tmp_path / "segments" / "%d.ts", baseline_path)
    (tmp_path / "segments" / "2.ts").unlink()
    assert get_file_starts(read_recording(tmp_path / "segments")[0]) == [(3, False), (9, True)]


@pytest.mark.parametrize("damaged_index", [0, 1])
def test_an_unreadable_file_is_named_and_leaves_a_gap(baseline_path, tmp_path, damaged_index):
    copy_baseline(baseline_path, tmp_path, "0.mp4", "1.mp4", "2.mp4")
    (tmp_path / f"{damaged_index}.mp4").write_bytes(baseline_path.read_bytes()[:2000])
    frames, (failure,) = read_recording(tmp_path)
    assert f"{damaged_index}.mp4" in failure
    assert [frame.timestamp for frame in frames if frame.follows_gap] == [12 * (damaged_index + 1)]
    assert (frames[-1].index, frames[-1].timestamp) == (239, 35.9)
    resumed = list(read_source(create_camera(tmp_path), resume=frames[50].get_resume_point()))
    assert (resumed[-1].index, resumed[-1].timestamp) == (239, 35.9)


@pytest.mark.parametrize(("suffix", "options"), [("mp4", "-movflags faststart"), ("mkv", ""), ("avi", "")])
def test_a_truncated_file_gives_its_frames_and_then_a_gap(baseline_path, tmp_path, suffix, options):
    codec = "-c:v mpeg4" if suffix == "avi" else "-c copy"
    content = run_ffmpeg(f"{codec} {options}", tmp_path / f"b.{suffix}", baseline_path).read_bytes()
    (tmp_path / f"a.{suffix}").write_bytes(content[: len(content) * 2 // 3])
    frames, (failure,) = read_recording(tmp_path)
    assert f"a.{suffix} is damaged: it ends after" in failure
    assert 150 < len(frames) < 230
    assert get_file_starts(frames) == [(12, True)]


def test_undecodable_packets_are_reported_and_decoding_continues(baseline_path, tmp_path):
    content = bytearray(baseline_path.read_bytes())
    content[3000:3600] = b"\xff" * 600
    (tmp_path / "a.mp4").write_bytes(content)
    frames, (failure,) = read_recording(tmp_path / "a.mp4")
    assert "packets cannot be decoded" in failure
    assert frames[-1].timestamp == 11.9


def test_loop_continues_the_clocks_and_reports_damage_once(baseline_path, tmp_path):
    copy_baseline(baseline_path, tmp_path, "20260504_070000.mp4", "20260504_070024.mp4")
    (tmp_path / "20260504_070012.mp4").touch()
    items = list(islice(read_source(create_camera(tmp_path, loop=True)), 1 + 3 * 240))
    assert items.pop(120).is_damage
    assert [frame.index for frame in items] == list(range(720))
    assert [frame.timestamp for frame in items[::240]] == [0, 36, 72]
    assert items[480].utc_time == parse_time("2026-05-04T07:01:12Z")


def test_realtime_never_delivers_a_frame_early_and_uses_the_wall_clock(baseline_path, tmp_path):
    path = run_ffmpeg("-t 0.3 -c copy", tmp_path / "short.mp4", baseline_path)
    start_time, frames = time.monotonic(), []
    for frame in islice(read_source(create_camera(path, realtime=True, loop=True)), 7):
        assert start_time + frame.timestamp <= frame.arrival_time <= time.monotonic()
        assert frame.utc_time == pytest.approx(time.time(), abs=10)
        frames.append(frame)
    assert [frame.timestamp for frame in frames] == pytest.approx([frame.index / 10 for frame in frames])


def test_packets_reach_the_callback_with_stream_times(variant_paths):
    timestamps = []
    list(
        read_source(create_camera(variant_paths["split"]), on_packet=lambda _, timestamp: timestamps.append(timestamp))
    )
    assert timestamps == pytest.approx(np.arange(120) / 10)


def test_images_are_read_in_natural_order_whatever_their_format(tmp_path):
    cv2.imwrite(tmp_path / "in1.PNG", np.full((48, 64), 10, np.uint8))
    cv2.imwrite(tmp_path / "in2.png", np.full((48, 64, 4), 20, np.uint8))
    cv2.imwrite(tmp_path / "in3.tif", np.full((48, 64), 30 * 257, np.uint16))
    (tmp_path / "in9.jpg").write_bytes(b"\xff\xd8\xff")
    cv2.imwrite(tmp_path / "in10.jpg", np.full((48, 64, 3), 40, np.uint8))
    (tmp_path / "Thumbs.db").touch()
    frames, (failure,) = read_recording(tmp_path, frame_rate=10)
    assert [get_planes(frame)["luma"].mean() for frame in frames] == [10, 20, 30, 40]
    assert [(frame.timestamp, frame.follows_gap) for frame in frames[2:]] == [(0.2, False), (0.4, True)]
    assert "in9.jpg" in failure
    looped = read_source(create_camera(tmp_path, frame_rate=10, loop=True), resume=frames[3].get_resume_point())
    assert [(frame.index, frame.timestamp) for frame in islice(looped, 2)] == [(3, 0.4), (4, 0.5)]


def test_times_in_image_names_time_a_time_lapse(tmp_path):
    for second in (0, 2, 4, 6, 50):
        cv2.imwrite(tmp_path / f"20260504_0700{second:02}.png", np.zeros((48, 64), np.uint8))
    frames, _ = read_recording(tmp_path)
    assert [(frame.timestamp, frame.follows_gap) for frame in frames[3:]] == [(6, False), (50, True)]
    assert frames[0].utc_time == parse_time("2026-05-04T07:00:00Z")


def test_the_fingerprint_follows_content_and_not_location(baseline_path, tmp_path):
    fingerprint = get_fingerprint(create_camera(baseline_path))
    path = baseline_path.copy_into(tmp_path)
    assert get_fingerprint(create_camera(path)) == fingerprint
    path.write_bytes(path.read_bytes()[::-1])
    assert get_fingerprint(create_camera(path)) != fingerprint


@pytest.mark.parametrize("size", [(1280, 720), (2559, 1441)])
def test_large_jpeg_files_give_the_planes_of_their_lossless_copies(tmp_path, size):
    image = cv2.resize(np.random.default_rng(0).integers(60, 200, (6, 8, 3), np.uint8), size)
    cv2.imwrite(tmp_path / "1.jpg", image)
    cv2.imwrite(tmp_path / "2.bmp", image)
    cv2.imwrite(tmp_path / "3.jpg", cv2.resize(image, (800, 600)))
    frames, _ = read_recording(tmp_path)
    assert [(frame.width, frame.height) for frame in frames] == [size, size, (800, 600)]
    for scale in (2, 3, 4):
        reduced, expected, resized = (get_planes(frame, FrameGeometry(*size, scale)) for frame in frames)
        for name, plane in expected.items():
            assert max(cv2.absdiff(plane, planes[name]).mean() for planes in (reduced, resized)) < 1.5


def test_realtime_counts_the_frames_that_it_skips(baseline_path):
    frames = read_source(create_camera(baseline_path, realtime=True))
    next(frames)
    time.sleep(MAX_LAG_S + 0.3)
    frame = next(frames)
    assert frame.skipped_count == frame.index - 1 > 0


@pytest.mark.parametrize("suffix", ["ts", "mkv", "flv"])
def test_a_zeroed_stretch_is_damage_and_a_gap(tmp_path, suffix):
    path = run_ffmpeg(f"-f lavfi -i testsrc=s=160x120:r=10:d=12,noise=alls=20:allf=t {X264}", tmp_path / f"a.{suffix}")
    content = path.read_bytes()
    start, end = len(content) * 4 // 10, len(content) * 6 // 10
    path.write_bytes(content[:start] + bytes(end - start) + content[end:])
    frames, (failure,) = read_recording(path)
    assert f"a.{suffix} is damaged" in failure
    assert [frame.timestamp for frame in frames if frame.follows_gap] == [pytest.approx(7.7, abs=0.7)]
    assert frames[-1].timestamp == 11.9


def test_a_transport_stream_that_is_split_within_a_frame_is_not_damaged(variant_paths, tmp_path):
    content = variant_paths["remuxed.ts"].read_bytes()
    for index, part in enumerate((content[: 188 * 50], content[188 * 50 :])):
        (tmp_path / f"{index}.ts").write_bytes(part)
    frames, failures = read_recording(tmp_path)
    assert (frames[-1].timestamp, failures) == (pytest.approx(11.9, abs=1), [])
