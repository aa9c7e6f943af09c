"""Drops, latency, memory and CPU time of live 640×360 cameras at 15 fps, and the cameras that MOG2 scripts hold."""

import argparse
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from benchmarks.process_usage import read_cpu_times, read_memory_mib
from benchmarks.videos import BUSY_CLIP_NAME, COUNTING_LINE, Video
from tests.support.cameras import RtspCamera
from tests.support.runs import Run, create_environment, wait_until

FRAME_RATE = 15
WARM_UP_S = 5
MAX_DROPPED_FRACTION = 0.001
SCRAPE_REPEAT_COUNT = 10

type Totals = Counter[tuple[str, str]]  # By sample name, and the label `le` or `stage`.


def read_totals(run: Run) -> Totals:
    totals: Totals = Counter()
    for sample in run.get_samples():
        totals[sample.name, sample.labels.get("le") or sample.labels.get("stage", "")] += sample.value
    return totals


def compute_latency_ms(totals: Totals, quantile: float) -> float:
    """Interpolate within a bucket, as Prometheus's histogram_quantile does."""
    buckets = sorted((float(key[1]), count) for key, count in totals.items() if key[0] == "liac_latency_seconds_bucket")
    bounds, counts = zip((0.0, 0), *buckets, strict=True)
    return 1000 * float(np.interp(quantile * counts[-1], counts, bounds))


def time_scrape_ms(run: Run) -> float:
    start_time = time.perf_counter()
    for _ in range(SCRAPE_REPEAT_COUNT):
        run.wait_for_response("/metrics")
    return 1000 * (time.perf_counter() - start_time) / SCRAPE_REPEAT_COUNT


def measure_liac(label: str, sources: list[object], duration_s: float, *options: str) -> None:
    with (
        tempfile.TemporaryDirectory() as directory,
        Run(*sources, "-o", directory, "--line", COUNTING_LINE, *options) as run,
    ):
        wait_until(lambda: all(camera["frame_count"] for camera in run.get_status()["cameras"]), interval_s=0.5)
        time.sleep(WARM_UP_S)
        start_totals, start_cpu_times, start_time = read_totals(run), read_cpu_times(run), time.monotonic()
        time.sleep(duration_s)
        totals, cpu_times = read_totals(run), read_cpu_times(run) - start_cpu_times
        elapsed_s = time.monotonic() - start_time
        run_dropped_count = totals["liac_frames_dropped_total", ""]
        totals.subtract(start_totals)
        memory_mib, scrape_ms = read_memory_mib(run), time_scrape_ms(run)
        run.stop()
    frame_count, dropped_count = totals["liac_frames_total", ""], totals["liac_frames_dropped_total", ""]
    print(
        f"liac, {len(sources)} {label}: {frame_count:.0f} frames,"
        f" {dropped_count / (frame_count + dropped_count):.2%} dropped ({run_dropped_count:.0f} since the start),"
        f" latency p50 {compute_latency_ms(totals, 0.5):.1f} ms, p99 {compute_latency_ms(totals, 0.99):.1f} ms,"
        f" {memory_mib / len(sources):.0f} MiB each, {cpu_times.total() / elapsed_s:.2f} cores,"
        f" /metrics {scrape_ms:.0f} ms"
    )
    costs = [f"{name} {1000 * cpu_s / frame_count:.2f}" for name, cpu_s in cpu_times.items()]
    print(f"  CPU ms per frame: {1000 * cpu_times.total() / frame_count:.2f} ({', '.join(costs)})", flush=True)


def measure_mog2_drops(path: Path, camera_count: int, duration_s: float) -> float:
    command = [sys.executable, "-m", "benchmarks.mog2_script", str(path), "--live", str(duration_s)]
    options = {"env": create_environment(), "stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with ExitStack() as cleanup:
        scripts = [cleanup.enter_context(subprocess.Popen(command, **options)) for _ in range(camera_count)]
        for script in scripts:
            script.stdout.readline()
        now = time.monotonic()
        for index, script in enumerate(scripts):
            print(now + index / camera_count / FRAME_RATE, file=script.stdin, flush=True)
        return sum(float(script.stdout.readline()) for script in scripts) / camera_count


def find_mog2_capacity(path: Path, max_camera_count: int, duration_s: float) -> int:
    """Return the most scripts that drop at most MAX_DROPPED_FRACTION, by bisection."""
    held_count, failed_count = 0, max_camera_count + 1
    while failed_count - held_count > 1:
        camera_count = (held_count + failed_count) // 2
        dropped_fraction = measure_mog2_drops(path, camera_count, duration_s)
        print(f"MOG2 scripts, {camera_count} files: {dropped_fraction:.2%} dropped", flush=True)
        if dropped_fraction <= MAX_DROPPED_FRACTION:
            held_count = camera_count
        else:
            failed_count = camera_count
    return held_count


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared_directory", type=Path)
    parser.add_argument("--cameras", type=int, nargs="*", default=[1, 8, 24], help="Counts of paced files.")
    parser.add_argument("--rtsp", type=int, default=8, help="Cameras that read from MediaMTX; 0 for none.")
    parser.add_argument("--duration", type=int, default=60, help="Seconds per measurement of liac.")
    parser.add_argument("--peer-duration", type=int, default=30, help="Seconds per trial of MOG2; 0 for none.")
    parser.add_argument("--clip", default=BUSY_CLIP_NAME)
    arguments = parser.parse_args()
    video_duration_s = max(arguments.duration, arguments.peer_duration) // 80 * 80 + 160
    path = Video(arguments.shared_directory, 640, 360, FRAME_RATE, video_duration_s, arguments.clip).create_file()
    for camera_count in arguments.cameras:
        measure_liac("files", [path] * camera_count, arguments.duration, "--realtime")
    if arguments.rtsp:
        with tempfile.TemporaryDirectory() as directory, RtspCamera(Path(directory), path) as camera:
            measure_liac("over RTSP", [camera.url_with_password] * arguments.rtsp, arguments.duration)
    if arguments.peer_duration:
        print(f"MOG2 scripts hold {find_mog2_capacity(path, 31, arguments.peer_duration)} cameras")


if __name__ == "__main__":
    main()
