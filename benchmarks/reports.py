"""Times `liac report`, process start included, on 12 hours with 50,000 tracks and on ten times as much."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.survey import write_survey
from pipeline.reports.formats import FORMATS

DURATION_S, TRACK_COUNT = 12 * 3600, 50_000
SCALE = 10
MAX_DURATION_S, MAX_RATIO = 5, 12


def time_report(directory: Path, *options: str | Path) -> float:
    start_time = time.perf_counter()
    subprocess.run(
        [sys.executable, "-m", "pipeline", "report", directory, *options], stdout=subprocess.DEVNULL, check=True
    )
    return time.perf_counter() - start_time


def main() -> int:
    is_passed = True
    with tempfile.TemporaryDirectory() as directory:
        configs = [
            write_survey(Path(directory, str(scale)), scale * DURATION_S, scale * TRACK_COUNT) for scale in (1, SCALE)
        ]
        print(f"| Format | Counts | {TRACK_COUNT:,} tracks | {SCALE * TRACK_COUNT:,} tracks | Ratio |\n{'|---' * 5}|")
        for format_name, counts in [("csv", "stored"), *((name, "recounted") for name in FORMATS)]:
            small_s, large_s = (
                time_report(path.parent, "--format", format_name, *["--config", path] * (counts == "recounted"))
                for path in configs
            )
            is_passed &= small_s < MAX_DURATION_S and large_s <= MAX_RATIO * small_s
            print(f"| {format_name} | {counts} | {small_s:.2f} s | {large_s:.2f} s | {large_s / small_s:.1f} |")
    print(f"Targets (under {MAX_DURATION_S} s, ratio at most {MAX_RATIO}): {'met' if is_passed else 'missed'}")
    return 0 if is_passed else 1


if __name__ == "__main__":
    sys.exit(main())
