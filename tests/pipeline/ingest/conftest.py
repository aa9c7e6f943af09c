import av
import pytest

from tests.support.cameras import RtspCamera
from tests.support.recordings import X264, run_ffmpeg, write_baseline

FAST_X265 = "-c:v libx265 -preset ultrafast -x265-params log-level=none:keyint=10"
# File name: ffmpeg options that convert the baseline without changing what it shows.
CONVERSIONS = {
    "remuxed.mkv": "-c copy",
    "remuxed.mov": "-c copy",
    "remuxed.flv": "-c copy",
    "remuxed.ts": "-c copy",
    "fragmented.mp4": "-c copy -movflags frag_keyframe+empty_moov",
    "wrapped.ts": "-c copy -output_ts_offset 95436",
    "offset.mkv": "-c copy -output_ts_offset 5000",
    "raw.h264": "-c:v libx264 -preset veryfast -bf 2",
    "raw.hevc": FAST_X265,
    "remuxed.avi": "-c copy",
    "b_frames.avi": "-c:v libx264 -preset veryfast -bf 2 -g 10",
    "b_frames.mp4": "-c:v libx264 -preset veryfast -bf 2 -g 10",
    "hevc_10_bit.mp4": f"{FAST_X265} -pix_fmt yuv420p10le",
    "vp9.webm": "-c:v libvpx-vp9 -deadline realtime -cpu-used 8",
    "av1.mkv": "-c:v libaom-av1 -usage realtime -cpu-used 8",
    "mpeg4.avi": "-c:v mpeg4 -q:v 2 -bf 2",
    "mpeg2.mpg": "-c:v mpeg2video -q:v 2",
    "longer_audio.wmv": "-f lavfi -i sine=d=15 -c:v wmv2 -q:v 2",
    "mjpeg_422.avi": "-c:v mjpeg -q:v 2 -pix_fmt yuvj422p",
    "full_range.mp4": "-c:v libx264 -preset ultrafast -pix_fmt yuvj420p",
    "gray.mkv": "-c:v ffv1 -pix_fmt gray",
    "rgb.mkv": "-c:v libx264rgb -preset ultrafast",
    "palette.gif": "",
    "odd_size.mkv": "-vf scale=643:361 -c:v ffv1",
    "odd_size_444.mp4": "-vf scale=321:181 -c:v libx264 -preset ultrafast -pix_fmt yuv444p -colorspace ycgco",
    "variable_rate.mp4": f"""-vf "select='gte(t,5)+not(mod(n,5))'" -fps_mode vfr {X264}""",
    "extra_streams.mkv": (
        "-f lavfi -i sine=d=15 -f lavfi -i color=red:s=64x36:d=12 -map 1 -map 2 -map 0 -c:a mp2 -disposition:v 0 "
        + X264
    ),
}
UNUSUAL_NAMES = ("cam:1.mp4", "-é 50%d #1?'[x].MP4", "no_extension")


def write_oriented(source_path, path, inverse_filter, degrees, is_mirrored=False):
    """Write a video that shows the source upright only after its display matrix is applied."""
    coded_path = run_ffmpeg(f"-vf {inverse_filter} {X264} -f mp4", path.with_suffix(".coded"), source_path)
    with av.open(coded_path) as source, av.open(path, "w") as target:
        stream = target.add_stream_from_template(source.streams.video[0])
        stream.set_display_rotation(degrees, hflip=is_mirrored)
        for packet in source.demux(video=0):
            if packet.size:
                packet.stream = stream
                target.mux(packet)
    coded_path.unlink()


def write_joined(source_path, path, second_options):
    """Write the source as MPEG-TS, with `second_options` from 7 s on."""
    first = run_ffmpeg(f"-t 7 {X264}", path, source_path).read_bytes()
    path.write_bytes(first + run_ffmpeg(f"-ss 7 {second_options} {X264}", path, source_path).read_bytes())


@pytest.fixture(scope="package")
def baseline_path(tmp_path_factory):
    return write_baseline(tmp_path_factory.mktemp("baseline") / "base.mp4")


@pytest.fixture(scope="package")
def variant_paths(baseline_path, tmp_path_factory):
    """The baseline as users bring it: files and directories that must all give its result."""
    directory = tmp_path_factory.mktemp("variants")
    for name, options in CONVERSIONS.items():
        run_ffmpeg(options, directory / name, baseline_path)
    for name in UNUSUAL_NAMES:
        baseline_path.copy(directory / name)
    write_oriented(baseline_path, directory / "rotated_90.mp4", "transpose=clock", 90)
    write_oriented(baseline_path, directory / "rotated_180.mp4", "hflip,vflip", 180)
    write_oriented(baseline_path, directory / "rotated_270.mp4", "transpose=cclock", -90)
    write_oriented(baseline_path, directory / "mirrored.mp4", "hflip", 0, is_mirrored=True)
    write_joined(baseline_path, directory / "resized.ts", "-vf scale=640:360 -output_ts_offset 7")
    write_joined(baseline_path, directory / "clock_reset.ts", "")
    write_joined(baseline_path, directory / "clock_jump.ts", "-output_ts_offset 3600")
    (directory / "split").mkdir()
    split_options = "-c copy -f segment -segment_times 3,7 -segment_start_number 9 -reset_timestamps 1"
    run_ffmpeg(split_options, directory / "split" / "part%d.mp4", baseline_path)
    return {path.name: path for path in sorted(directory.iterdir())}


@pytest.fixture(scope="package")
def dense_path(baseline_path, tmp_path_factory):
    """The baseline with frequent key frames, so that a connection starts quickly."""
    options = "-c:v libx264 -preset ultrafast -g 2"
    return run_ffmpeg(options, tmp_path_factory.mktemp("dense") / "dense.mp4", baseline_path)


@pytest.fixture(scope="module")
def rtsp_camera(dense_path):
    with RtspCamera(dense_path.parent, dense_path) as camera:
        yield camera
