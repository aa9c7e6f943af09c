from contextlib import closing

import av
import numpy as np
import pytest

from pipeline.events.clip_requests import ClipRequester, get_clip_socket_path
from pipeline.events.clips import ClipRecorder
from pipeline.events.packets import BufferedPacket, PacketRing
from pipeline.events.settings import EventSettings
from pipeline.ingest.source import read_source
from tests.support.recordings import X264, create_camera, run_ffmpeg

TEST_PATTERN = "-f lavfi -i testsrc2=s=160x90:r=10:d=12"
B_FRAMES = "-c:v libx264 -preset veryfast -bf 2 -g 10 -sc_threshold 0 -pix_fmt yuv420p"


def decode_images(path):
    with av.open(path) as container:
        return [(frame.time, frame.to_ndarray(format="gray")) for frame in container.decode(video=0)]


def record_clip(source, directory, start_s, stop_s, **settings):
    settings = EventSettings(clips=True, **settings)
    requester = ClipRequester(get_clip_socket_path(directory, "gate"), directory)
    with closing(ClipRecorder(settings, "gate", directory)) as recorder:
        for frame in read_source(create_camera(source), on_packet=recorder.add_packet):
            if frame.timestamp == pytest.approx(start_s):
                name = requester.start_clip(start_s, 0, 0, settings.max_clip_s)
            elif frame.timestamp == pytest.approx(stop_s):
                requester.stop_clip()
    return directory / name


@pytest.mark.parametrize(
    ("encoder", "name"), [(X264, "a.mp4"), (B_FRAMES, "a.mkv"), (B_FRAMES, "a.ts"), (X264, "a.h264"), ("", "a.avi")]
)
def test_clip_holds_the_pre_roll_without_reencoding(tmp_path, encoder, name):
    source = run_ffmpeg(f"{TEST_PATTERN} {encoder or '-c:v mjpeg'}", tmp_path / name)
    times, images = zip(*decode_images(record_clip(source, tmp_path, 6, 9, pre_roll_s=2)), strict=True)
    source_images = [image for _, image in decode_images(source)]
    first_index = next(index for index, image in enumerate(source_images) if np.array_equal(image, images[0]))
    assert 30 <= first_index <= 40
    assert 90 <= first_index + len(images) <= 97
    assert np.array_equal(images[:45], source_images[first_index : first_index + 45])
    assert np.diff(times[:45]) == pytest.approx(0.1, abs=0.01)


def test_clip_continues_across_files(tmp_path):
    (tmp_path / "parts").mkdir()
    run_ffmpeg(f"{TEST_PATTERN} {X264} -f segment -segment_times 7 -reset_timestamps 1", tmp_path / "parts/%d.mp4")
    times = [time for time, _ in decode_images(record_clip(tmp_path / "parts", tmp_path, 6, 9, pre_roll_s=1))]
    assert len(times) >= 40
    assert np.diff(times) == pytest.approx(0.1, abs=0.01)


def test_clip_ends_at_max_clip_s(tmp_path):
    source = run_ffmpeg(f"{TEST_PATTERN} {X264}", tmp_path / "a.mp4")
    assert len(decode_images(record_clip(source, tmp_path, 2, 11, pre_roll_s=0, max_clip_s=3))) == 31


@pytest.mark.parametrize("group_length", [1, 7, 1000])
def test_ring_is_bounded_in_bytes_and_starts_at_a_keyframe(group_length):
    ring = PacketRing(max_bytes=2000, max_age_s=1e9)
    for index in range(300):
        ring.add_packet(BufferedPacket(bytes(100), index, index, index % group_length == 0, index))
        packets = ring.get_packets(0)
        assert sum(len(packet.data) for packet in packets) <= 2000
        assert not packets or packets[0].is_keyframe
    assert len(packets) >= 14 if group_length < 1000 else not packets
