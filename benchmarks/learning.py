"""Time and result of `liac learn`, on the paper's input size and on inputs ten times as long and as large.

python -m benchmarks.learning
"""

import tempfile
import time
from pathlib import Path

from tests.support.learning import write_learning_clip
from tests.support.runs import run_liac

INPUTS = ((256, 50), (256, 500), (810, 50))  # Side in pixels, and frame count.


def time_learning(path: Path, size: int, model: str) -> tuple[float, str]:
    """Return the wall time of the whole command, and its last message."""
    area_factor = size**2 // 256**2
    options = "--object-count", 3, "--min-area", 100 * area_factor, "--max-area", 3000 * area_factor
    start = time.perf_counter()
    result = run_liac("learn", path, *options, "--set", f"detector.model={model}", check=False)
    return time.perf_counter() - start, result.stderr.splitlines()[-1]


def main() -> None:
    print("| Input | Model | Seconds | Result |")
    with tempfile.TemporaryDirectory() as directory:
        for size, frame_count in INPUTS:
            path = write_learning_clip(Path(directory, "clip.avi"), size, frame_count)
            for model in ("adaptive", "published"):
                if (size, frame_count) == INPUTS[0]:
                    time_learning(path, size, model)  # Compiles the kernels.
                duration, message = time_learning(path, size, model)
                print(f"| {frame_count} frames of {size}×{size} | {model} | {duration:.1f} | {message} |", flush=True)


if __name__ == "__main__":
    main()
