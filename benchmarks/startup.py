"""The time of `liac --help`, and from the start of `liac run` to its first processed frame."""

import argparse
import statistics
import tempfile
import time
from pathlib import Path

from benchmarks.recordings import time_command
from benchmarks.videos import COUNTING_LINE, Video
from tests.support.runs import Run, create_command

REPEAT_COUNT = 5


def time_first_frame(path: Path, environment: dict[str, str]) -> float:
    with tempfile.TemporaryDirectory() as directory:
        start_time = time.perf_counter()
        with Run(path, "-o", directory, "--line", COUNTING_LINE, "--realtime", environment=environment) as run:
            while not run.get_status()["cameras"][0]["frame_count"]:
                time.sleep(0.02)
            elapsed_s = time.perf_counter() - start_time
            run.stop()
    return elapsed_s


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared_directory", type=Path)
    path = Video(parser.parse_args().shared_directory, 1280, 720, 25, 180).create_file()
    help_s = statistics.median(time_command(*create_command(["--help"])).wall_s for _ in range(REPEAT_COUNT))
    print(f"liac --help: {help_s:.2f} s")
    with tempfile.TemporaryDirectory() as cache_directory:
        environment = {"NUMBA_CACHE_DIR": cache_directory}
        print(f"first frame, cold cache: {time_first_frame(path, environment):.1f} s")
        warm_s = statistics.median(time_first_frame(path, environment) for _ in range(REPEAT_COUNT))
        print(f"first frame, warm cache: {warm_s:.2f} s")


if __name__ == "__main__":
    main()
