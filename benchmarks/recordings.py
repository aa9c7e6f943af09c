"""Wall time of `liac run` on recordings, start-up included, beside an OpenCV script and beside decoding alone."""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from benchmarks.videos import BUSY_CLIP_NAME, COUNTING_LINE, Video
from tests.support.runs import create_command, create_environment

FRAME_RATE = 25
SIZES = {"240p": (320, 240), "720p": (1280, 720), "1080p": (1920, 1080), "4k": (3840, 2160)}
DECODE_SCRIPT = """
import av, sys
with av.open(sys.argv[1]) as container:
    context = container.streams.video[0].cctx
    context.thread_type, context.thread_count = "AUTO", int(sys.argv[2])
    for _ in container.decode(video=0):
        pass
"""


class Timing(NamedTuple):
    wall_s: float
    cpu_s: float

    def __str__(self) -> str:
        return f"{self.wall_s:.2f} s ({self.cpu_s:.2f} s of CPU)"


def time_command(*command: object) -> Timing:
    start_usage, start_time = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    streams = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    subprocess.run(list(map(str, command)), env=create_environment(), check=True, **streams)
    wall_s, usage = time.perf_counter() - start_time, resource.getrusage(resource.RUSAGE_CHILDREN)
    return Timing(wall_s, usage.ru_utime + usage.ru_stime - start_usage.ru_utime - start_usage.ru_stime)


def time_liac(path: Path, *options: str) -> Timing:
    with tempfile.TemporaryDirectory() as directory:
        arguments = "run", path, "-o", directory, "--line", COUNTING_LINE, "--listen", "127.0.0.1:0", *options
        return time_command(*create_command(arguments))


def time_decoding(path: Path, thread_count: int) -> Timing:
    return time_command(sys.executable, "-c", DECODE_SCRIPT, path, thread_count)


def compare_with_script(video: Video) -> None:
    path = video.create_file()
    ours, decoding = time_liac(path), time_decoding(path, thread_count=0)
    script = time_command(sys.executable, "-m", "benchmarks.mog2_script", path)
    print(
        f"{video.width}×{video.height}, {video.duration_s} s: liac {ours}, script {script}, decoding alone {decoding};"
        f" {ours.wall_s / script.wall_s:.2f} of the script, {ours.wall_s / decoding.wall_s:.2f} times decoding",
        flush=True,
    )


def compare_idle_scene(video: Video) -> None:
    """Compare CPU times per frame. Subtracting those of a one-second video leaves out the start-up of both."""
    paths = video.create_file(), replace(video, duration_s=1).create_file()
    ours, decoding = ([measure(path).cpu_s for path in paths] for measure in (time_liac, lambda p: time_decoding(p, 1)))
    ours_ms, decoding_ms = (1000 * (a - b) / (video.frame_count - FRAME_RATE) for a, b in (ours, decoding))
    print(
        f"idle {video.width}×{video.height}: liac {ours_ms:.2f} ms of CPU per frame, decoding {decoding_ms:.2f} ms;"
        f" {ours_ms / decoding_ms:.2f} times decoding",
        flush=True,
    )


def compare_outputs(video: Video) -> None:
    for duration_s in (video.duration_s // 10, video.duration_s):
        path = replace(video, duration_s=duration_s).create_file()
        timings = [f"{option} {time_liac(path, option)}" for option in ("--save-masks", "--save-video")]
        print(f"{video.width}×{video.height}, {duration_s} s: plain {time_liac(path)},", ", ".join(timings), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared_directory", type=Path)
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=["720p"])
    parser.add_argument("--duration", type=int, default=180, help="Seconds of video.")
    parser.add_argument("--cases", nargs="+", choices=("script", "idle", "outputs"), default=["script"])
    parser.add_argument("--clip", default=BUSY_CLIP_NAME)
    arguments = parser.parse_args()
    for size in arguments.sizes:
        video = Video(arguments.shared_directory, *SIZES[size], FRAME_RATE, arguments.duration, arguments.clip)
        time_liac(replace(video, duration_s=1).create_file())  # Fills the caches of kernels and bytecode.
        if "script" in arguments.cases:
            compare_with_script(video)
        if "idle" in arguments.cases:
            compare_idle_scene(replace(video, is_idle=True))
        if "outputs" in arguments.cases:
            compare_outputs(video)


if __name__ == "__main__":
    main()
