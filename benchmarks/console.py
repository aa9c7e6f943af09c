"""Response times of the API on three days and on a month of data, and what viewers cost eight live cameras."""

import argparse
import statistics
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import httpx2

from benchmarks.live_cameras import FRAME_RATE, compute_latency_ms, read_totals
from benchmarks.process_usage import read_cpu_times
from benchmarks.survey import write_survey
from benchmarks.videos import BUSY_CLIP_NAME, COUNTING_LINE, Video
from pipeline.store.database import open_for_writing
from tests.support.runs import Run, wait_until

TRACKS_PER_DAY = 5000
REPEAT_COUNT = 3
CAMERA_COUNT = 8
CAMERA_URL = "/api/cameras/intersection"
FIRST_HOUR = "start=2026-06-02T06:00&end=2026-06-02T07:00"
STORED_URLS = {
    "cameras": "/api/cameras",
    "crossings, first page": "/api/crossings?camera=intersection",
    "crossings, oldest page": f"/api/crossings?camera=intersection&{FIRST_HOUR}",
    "crossings, rare movement": "/api/crossings?camera=intersection&movement=NBU",
    "crossings, no match": "/api/crossings?camera=intersection&line=other",
    "events, first page": "/api/events",
    "events, no match": "/api/events?kind=scene_change",
    "trajectories": f"{CAMERA_URL}/trajectories",
    "counts, last hour": f"{CAMERA_URL}/counts?interval=1m&last_s=3600",
    "counts, last day": f"{CAMERA_URL}/counts?last_s=86400",
    "counts, everything": f"{CAMERA_URL}/counts?interval=1d",
}
RECOUNTED_LABELS = ("crossings, first page", "counts, last day", "counts, everything")


def write_history(directory: Path, day_count: int) -> None:
    """Store TRACKS_PER_DAY vehicles, with a motion event for every fifth."""
    write_survey(directory, day_count * 86_400, day_count * TRACKS_PER_DAY)
    with closing(open_for_writing(directory)) as connection, connection:
        connection.execute(
            "INSERT INTO events (camera, kind, track_id, frame_index, timestamp, utc_time, end_timestamp, end_utc_time)"
            " SELECT camera, 'motion', track_id, frame_index, timestamp, utc_time, timestamp + 5, utc_time + 5"
            " FROM tracks WHERE track_id % 5 = 0"
        )


def time_request_ms(run: Run, url: str) -> float:
    start_time = time.perf_counter()
    run.client.get(url, timeout=600).raise_for_status()
    return 1000 * (time.perf_counter() - start_time)


def print_response_time(run: Run, label: str, url: str) -> None:
    first_ms, *repeated_ms = (time_request_ms(run, url) for _ in range(1 + REPEAT_COUNT))
    print(f"  {label}: {statistics.median(repeated_ms):.0f} ms (first request {first_ms:.0f} ms)", flush=True)


def measure_api(day_count: int) -> None:
    with tempfile.TemporaryDirectory() as directory:
        write_history(Path(directory), day_count)
        print(f"{day_count} days, {day_count * TRACKS_PER_DAY} vehicles:")
        with Run(directory, command="serve") as run:
            run.wait_for_response("/healthz")
            for label, url in STORED_URLS.items():
                print_response_time(run, label, url)
            drawing = run.client.get("/api/cameras").json()["cameras"][0]["drawing"]
            drawing["lines"][0]["points"][0][0] += 0.01
            run.client.put(f"{CAMERA_URL}/drawing", json=drawing).raise_for_status()
            for label in RECOUNTED_LABELS:
                print_response_time(run, f"{label}, recounted", STORED_URLS[label])


def list_polls(viewer_index: int, names: list[str]) -> list[tuple[str, float]]:
    """Return the URLs and periods in seconds that a browser polls: on the overview, or on one camera's page."""
    polls = [("/api/status", 1.0), ("/api/cameras", 10.0)]
    if viewer_index % 2 == 0:
        frames = [(f"/api/cameras/{name}/frame?width=400", 0.5) for name in names]
        return [*polls, *frames, ("/api/events?limit=10", 2.0)]
    name = names[viewer_index // 2 % len(names)]
    return [
        *polls,
        (f"/api/cameras/{name}/frame", 0.1),
        (f"/api/cameras/{name}/counts?interval=1m&last_s=3600", 3.0),
        (f"/api/crossings?camera={name}&limit=10", 2.0),
    ]


def poll_url(url: str, period_s: float, stop: threading.Event) -> int:
    """Return the number of responses."""
    response_count, due_time = 0, time.monotonic()
    with httpx2.Client(timeout=30, trust_env=False, verify=False) as client:
        while not stop.wait(max(due_time - time.monotonic(), 0)):
            due_time = time.monotonic() + period_s
            client.get(url).raise_for_status()
            response_count += 1
    return response_count


def measure_viewers(run: Run, viewer_count: int, duration_s: float) -> None:
    names, stop = [camera["name"] for camera in run.get_status()["cameras"]], threading.Event()
    polls = [poll for index in range(viewer_count) for poll in list_polls(index, names)]
    with ThreadPoolExecutor(len(polls) + 1) as executor:
        start_totals, start_cpu_times = read_totals(run), read_cpu_times(run)
        futures = [executor.submit(poll_url, run.url + path, period_s, stop) for path, period_s in polls]
        time.sleep(duration_s)
        stop.set()
        cpu_times, totals = read_cpu_times(run) - start_cpu_times, read_totals(run)
    totals.subtract(start_totals)
    counts = [future.result() for future in futures]
    rates = [count / duration_s for (path, _), count in zip(polls, counts, strict=True) if path.endswith("frame")]
    print(
        f"  {viewer_count} viewers: web {cpu_times['web'] / duration_s:.1%} of a core,"
        f" aggregator {cpu_times['aggregator'] / duration_s:.1%}, all processes {cpu_times.total() / duration_s:.1%},"
        f" {totals['liac_frames_dropped_total', '']:.0f} frames dropped,"
        f" latency p99 {compute_latency_ms(totals, 0.99):.0f} ms"
        + (f", slowest camera page {min(rates):.1f} images per second" if rates else ""),
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared_directory", type=Path)
    parser.add_argument("--days", type=int, nargs="*", default=[3, 30])
    parser.add_argument("--viewers", type=int, nargs="*", default=[0, 2, 20])
    parser.add_argument("--duration", type=float, default=10, help="Seconds per number of viewers.")
    arguments = parser.parse_args()
    for day_count in arguments.days:
        measure_api(day_count)
    if not arguments.viewers:
        return
    sources = [
        Video(arguments.shared_directory, 640, 360, FRAME_RATE, 160, BUSY_CLIP_NAME).create_file()
    ] * CAMERA_COUNT
    with (
        tempfile.TemporaryDirectory() as directory,
        Run(*sources, "-o", directory, "--line", COUNTING_LINE, "--realtime", "--loop") as run,
    ):
        wait_until(lambda: all(camera["frame_count"] > 45 for camera in run.get_status()["cameras"]), interval_s=0.5)
        run.wait_for_response("/api/cameras")
        print(f"{CAMERA_COUNT} live cameras; half of the viewers watch the overview, and the others one camera each:")
        for viewer_count in arguments.viewers:
            measure_viewers(run, viewer_count, arguments.duration)


if __name__ == "__main__":
    main()
