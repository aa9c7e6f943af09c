"""F-measure per clip and CPU time per frame, beside OpenCV's MOG2 and KNN, from one run.

python -m benchmarks.segmentation SHARED_DIRECTORY [--variants]
"""

import argparse
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import mean

import cv2
import numpy as np

from benchmarks.footage import VARIANTS, Clip, find_clips
from benchmarks.peers import PEER_NAMES, OpenCvDetector
from liac import Detector
from stages.frame import Array

MAX_BACKGROUND_LABEL = 50  # Shadows; labels between this and 255 are not scored.
DETECTOR_KEYS = {"liac": {"tracking": False}, "liac, tracking": {"tracking": True}}


@dataclass
class MaskScore:
    true_positives: int = 0
    errors: int = 0
    cpu_time_s: float = 0.0
    frame_count: int = 0

    def add_frame(self, mask: Array, truth: Array) -> None:
        is_detected, is_object = mask > 0, truth == 255
        self.true_positives += np.count_nonzero(is_detected & is_object)
        self.errors += np.count_nonzero(is_object & ~is_detected | is_detected & (truth <= MAX_BACKGROUND_LABEL))
        self.frame_count += 1

    @property
    def f_measure(self) -> float:
        return 2 * self.true_positives / (2 * self.true_positives + self.errors)


def create_segmenter(name: str) -> Callable[[Array, float], Array]:
    if name in PEER_NAMES:
        peer = OpenCvDetector(name)
        return lambda image, _: peer.process_frame(image)[0]
    detector = Detector(**DETECTOR_KEYS[name])
    return lambda image, timestamp: detector.process_frame(image, timestamp).mask


def score_clip(clip: Clip, names: list[str]) -> dict[str, MaskScore]:
    """Run the named segmenters in turn on each frame."""
    segmenters, scores = {name: create_segmenter(name) for name in names}, {name: MaskScore() for name in names}
    for (image, timestamp), truth in zip(clip.read_frames(), clip.read_truth_masks(), strict=True):
        for name, segment in segmenters.items():
            start = time.thread_time()
            mask = segment(image, timestamp)
            scores[name].cpu_time_s += time.thread_time() - start
            scores[name].add_frame(mask, truth)
    return scores


def print_row(title: str, cells: list[str]) -> None:
    print(f"{title:22}" + "".join(f"{cell:>16}" for cell in cells), flush=True)


def print_variant(clips: list[Clip], names: list[str]) -> None:
    print_row(clips[0].variant, names)
    rows = []
    for clip in clips:
        rows.append(score_clip(clip, names))
        print_row(clip.name, [f"{score.f_measure:.3f}" for score in rows[-1].values()])
    print_row("mean F-measure", [f"{mean(row[name].f_measure for row in rows):.3f}" for name in names])
    times = {name: mean(1e3 * row[name].cpu_time_s / row[name].frame_count for row in rows) for name in names}
    print_row("CPU ms per frame", [f"{value:.2f}" for value in times.values()])
    if "MOG2" in times:
        print_row("speed against MOG2", [f"{times['MOG2'] / value:.1f}x" for value in times.values()])
    print()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared_directory", type=Path)
    parser.add_argument("--variants", action="store_true", help="also score altered copies of the clips")
    arguments = parser.parse_args()
    clips = find_clips(arguments.shared_directory, "truth.mkv")
    if not clips:
        parser.error(f"no footage/*/truth.mkv in {arguments.shared_directory}")
    cv2.setNumThreads(1)
    score_clip(min(clips, key=lambda clip: (clip.directory / "video.mp4").stat().st_size), [*DETECTOR_KEYS])  # Compile.
    print_variant(clips, [*DETECTOR_KEYS, *PEER_NAMES])
    for variant in VARIANTS[1:] if arguments.variants else ():
        print_variant(find_clips(arguments.shared_directory, "truth.mkv", variant), [*DETECTOR_KEYS])


if __name__ == "__main__":
    main()
