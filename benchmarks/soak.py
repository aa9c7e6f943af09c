"""Loops a 12-second clip with one crossing for 24 hours of stream time, and samples what could leak."""

import argparse
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from benchmarks.process_usage import count_descriptors, read_memory_mib
from tests.support.faults import query_store
from tests.support.recordings import CENTER_LINE, write_baseline
from tests.support.runs import Run, wait_until

FRAME_RATE = 10
CLIP_S = 12
SAMPLE_COUNT = 12
MAX_GROWTH_MIB = 5  # After the first sample. SQLite's page cache alone fills 2 MiB.


class Sample(NamedTuple):
    memory_mib: float
    descriptor_count: int
    series_count: int


def take_samples(run: Run, hours: float) -> list[Sample]:
    samples = []
    for index in range(1, SAMPLE_COUNT + 1):
        stream_hours = hours * index / SAMPLE_COUNT
        frame_count = stream_hours * 3600 * FRAME_RATE
        wait_until(lambda n=frame_count: run.get_metric("liac_frames_total") >= n, timeout_s=3600, interval_s=1)
        # The minimum leaves out a file that is open for a moment.
        descriptor_count = min(count_descriptors(run) for _ in range(5))
        samples.append(Sample(round(read_memory_mib(run, "Pss_Anon"), 1), descriptor_count, len(run.get_samples())))
        print(f"{stream_hours:5.1f} h: {samples[-1]}", flush=True)
    return samples


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hours", type=float, default=24, help="Stream time.")
    hours = parser.parse_args().hours
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        with Run(write_baseline(directory / "base.mp4"), "-o", directory, "--line", CENTER_LINE, "--loop") as run:
            samples = take_samples(run, hours)
            restart_count = run.get_metric("liac_stage_restarts_total")
            run.stop()
        [(loop_count,)] = query_store(directory, f"SELECT next_frame_index / {FRAME_RATE * CLIP_S} FROM cameras")
        statement = f"SELECT count(*) FROM crossings WHERE timestamp < {loop_count * CLIP_S}"
        [(crossing_count,)] = query_store(directory, statement)
    growth = Sample(*(max(values) - values[0] for values in zip(*samples, strict=True)))
    print(f"{crossing_count} crossings in {loop_count} loops, {restart_count:.0f} restarts")
    print(f"growth: {growth.memory_mib:.1f} MiB, {growth.descriptor_count} descriptors, {growth.series_count} series")
    is_flat = growth.memory_mib <= MAX_GROWTH_MIB and not (growth.descriptor_count or growth.series_count)
    sys.exit(not is_flat or restart_count > 0 or crossing_count != loop_count)


if __name__ == "__main__":
    main()
