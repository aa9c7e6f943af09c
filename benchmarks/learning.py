"""Time and result of `liac learn`, on the paper's input size and on inputs ten times as long and as large.

python -m benchmarks.learning
"""

import os
import tempfile
from pathlib import Path

from tests.support.learning import write_learning_clip
from tests.support.runs import run_liac

INPUTS = ((256, 50), (256, 500), (810, 50))  # Side in pixels, and frame count.


def time_learning(path: Path, size: int, model: str) -> tuple[float, float, str]:
    """Return the wall time and the CPU time of the whole command, and its last message."""
    area_factor = size**2 // 256**2
    options = "--object-count", 3, "--min-area", 100 * area_factor, "--max-area", 3000 * area_factor
    start = os.times()
    result = run_liac("learn", path, *options, "--set", f"detector.model={model}", check=False)
    end = os.times()
    cpu_time = end.children_user + end.children_system - start.children_user - start.children_system
    return end.elapsed - start.elapsed, cpu_time, result.stderr.splitlines()[-1]


def main() -> None:
    print("| Input | Model | Seconds | CPU seconds | Result |")
    with tempfile.TemporaryDirectory() as directory:
        for size, frame_count in INPUTS:
            path = write_learning_clip(Path(directory, "clip.avi"), size, frame_count)
            for model in ("adaptive", "published"):
                if (size, frame_count) == INPUTS[0]:
                    time_learning(path, size, model)  # Compiles the kernels.
                wall_time, cpu_time, message = time_learning(path, size, model)
                name = f"{frame_count} frames of {size}×{size}"
                print(f"| {name} | {model} | {wall_time:.1f} | {cpu_time:.1f} | {message} |", flush=True)


if __name__ == "__main__":
    main()
