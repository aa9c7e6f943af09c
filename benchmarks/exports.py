"""Wall time of `liac export` on stores of three sizes, start-up included."""

import math
import tempfile
from itertools import batched
from pathlib import Path

from benchmarks.recordings import Timing, time_command
from stages.records import DetectedObject, TrackPoint
from tests.support.runs import create_command
from tests.support.writers import CameraStore, create_crossing, create_header

FRAME_RATE = 25
OBJECT_COUNT = 10
FRAMES_PER_COMMIT = 500
EXPORTS = (("objects", "csv"), ("objects", "jsonl"), ("tracks", "mot"), ("crossings", "csv"))


def create_records(index: int) -> list[tuple]:
    """Return the objects and track points of a busy frame, and a crossing every second."""
    timestamp = index / FRAME_RATE
    boxes = [((index * 7 + number * 97) % 1280, 60 * number, 80, 45) for number in range(OBJECT_COUNT)]
    objects = [DetectedObject(*box, 2800, 100 + index % 997 / 7, math.nan, math.nan, 0) for box in boxes]
    points = [
        TrackPoint(number, index, timestamp, *(value / 1.01 for value in box)) for number, box in enumerate(boxes)
    ]
    return [*objects, *points, *[create_crossing(index, index, timestamp, 12.3)] * (index % FRAME_RATE == 0)]


def time_export(directory: str, kind: str, format_name: str) -> Timing:
    return time_command(*create_command(["export", kind, directory, "--format", format_name]))


def main() -> None:
    for duration_s in (18, 180, 1800):
        frame_count = duration_s * FRAME_RATE
        with tempfile.TemporaryDirectory() as directory, CameraStore(Path(directory)) as store:
            for indices in batched(range(frame_count), FRAMES_PER_COMMIT, strict=False):
                store.commit_frames(create_header(i, i / FRAME_RATE, create_records(i)) for i in indices)
            timings = (f"{kind} {name} {time_export(directory, kind, name)}" for kind, name in EXPORTS)
            print(f"{frame_count * OBJECT_COUNT} objects, {duration_s} crossings: {', '.join(timings)}", flush=True)


if __name__ == "__main__":
    main()
