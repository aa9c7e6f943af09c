"""CPU time of `Detector.process_frame` on one thread, interleaved with MOG2, and the detector's memory.

python -m benchmarks.detector_speed SHARED_DIRECTORY
NUMBA_CPU_NAME=x86-64-v3 NUMBA_CPU_FEATURES= python -m benchmarks.detector_speed SHARED_DIRECTORY    # AVX2 only
"""

import argparse
import time
import tracemalloc
from collections.abc import Callable
from itertools import islice
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from benchmarks.footage import Clip
from benchmarks.peers import OpenCvDetector
from liac import Detector
from stages.frame import Array

type Frames = list[tuple[Array, float]]

BUSY_CLIPS = ("motorway_720p", "detrac_intersection", "congested_street")
SIZES = ((320, 240), (640, 360), (1280, 720), (1920, 1080))
FRAME_COUNT = 250


def read_resized_frames(clip_directory: Path, size: tuple[int, int] = (640, 360)) -> Frames:
    frames = islice(Clip(clip_directory).read_frames(), FRAME_COUNT)
    return [(cv2.resize(image, size, interpolation=cv2.INTER_AREA), timestamp) for image, timestamp in frames]


def measure_times(frames: Frames, *functions: Callable[[Array, float], Any]) -> list[float]:
    """Return each function's mean CPU milliseconds per frame, taking turns on every frame."""
    totals = [0.0] * len(functions)
    for image, timestamp in frames:
        for index, function in enumerate(functions):
            start = time.thread_time()
            function(image, timestamp)
            totals[index] += time.thread_time() - start
    return [1e3 * total / len(frames) for total in totals]


def print_comparison(title: str, frames: Frames, **keys: Any) -> None:
    measure_times(frames[:30], Detector(tracking=False, **keys).process_frame)  # Compile.
    peer, detector = OpenCvDetector(), Detector(tracking=False, **keys)
    own_time, peer_time = measure_times(frames, detector.process_frame, lambda image, _: peer.process_frame(image))
    pixel_time = 1e6 * own_time / np.prod(frames[0][0].shape[:2])
    print(f"{title:44}{own_time:8.2f}{pixel_time:10.2f}{peer_time:10.2f}{peer_time / own_time:8.1f}x", flush=True)


def measure_state_size(frames: Frames) -> float:
    """Return the MiB that a detector with tracking has allocated after `frames`."""
    measure_times(frames, Detector().process_frame)  # Loading the kernels allocates too.
    tracemalloc.start()
    detector = Detector()
    measure_times(frames, detector.process_frame)
    size = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    return size / 2**20


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared_directory", type=Path)
    footage = parser.parse_args().shared_directory / "footage"
    cv2.setNumThreads(1)
    print(f"{'':44}{'ms':>8}{'ns/pixel':>10}{'MOG2 ms':>10}{'speed':>9}")
    for name in BUSY_CLIPS:
        print_comparison(f"{name}, 640x360 BGR", read_resized_frames(footage / name))
    frames, generator = read_resized_frames(footage / BUSY_CLIPS[0]), np.random.default_rng(0)
    print_comparison("gray", [(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), timestamp) for image, timestamp in frames])
    noise = [(generator.integers(0, 256, image.shape, np.uint8), timestamp) for image, timestamp in frames]
    print_comparison("noise", noise)
    print_comparison(
        "traffic and noise, alternating by second", [(frames, noise)[int(t) % 2][i] for i, (_, t) in enumerate(frames)]
    )
    for iteration_count in (8, 64):
        print_comparison(
            f"published, {iteration_count} iterations", frames, model="published", inner_iterations=iteration_count
        )
    for width, height in SIZES:
        resized = read_resized_frames(footage / BUSY_CLIPS[0], (width, height))[:100]
        print_comparison(f"{width}x{height}", resized)
        if width > 640:
            print_comparison(f"{width}x{height}, analyzed at full size", resized, max_analysis_size=width)
    print(f"state at 640x360, with tracking: {measure_state_size(frames):.0f} MiB")


if __name__ == "__main__":
    main()
