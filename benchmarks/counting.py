"""Accuracy and cost of tracking and counting, beside MOG2's masks with the same tracker.

python -m benchmarks.counting SHARED_DIRECTORY [--only SECTION ...] [--variants] [--no-peer] [--verbose]
"""

import argparse
import time
from collections.abc import Sequence
from pathlib import Path
from statistics import mean, median

import cv2
import numpy as np

from benchmarks.counting_runs import DETECTOR_NAMES, CountingRun, run_video
from benchmarks.counting_scores import CrossingScore, Passage, compute_idf1, read_crossing_labels, score_crossings
from benchmarks.footage import RESCALE_FACTOR, VARIANTS, Clip, find_clips
from benchmarks.peers import OpenCvDetector
from benchmarks.segmentation import print_row, score_clip
from pipeline.simulator.scoring import score_counts
from pipeline.simulator.simulation import Simulation
from stages.chain import ChainSettings, warm_up
from stages.counting.settings import CountingSettings, Line
from stages.detector_settings import DetectorSettings
from stages.frame import Array

SECTIONS = ("crossings", "identities", "masks", "intersections", "cost")
HELD_OUT_SEEDS = range(1000, 1004)
SIMULATION_DURATION_S = 240.0
PEER_WIDTH = 640  # MOG2's cost is measured on frames reduced to this width.


def score_clip_crossings(clip: Clip, settings: ChainSettings, names: Sequence[str]) -> list[CrossingScore]:
    lines, labels = read_crossing_labels(clip)
    settings = ChainSettings(detector=settings.detector, counting=CountingSettings(lines=tuple(lines)))
    scores = []
    for run in run_video(clip.read_frames(), names, settings):
        counts = [Passage(row.line_index, row.is_forward, row.frame_index * clip.frame_step) for row in run.crossings]
        scores.append(score_crossings(counts, labels))
    return scores


def score_clip_identities(clip: Clip, settings: ChainSettings, names: Sequence[str]) -> list[float]:
    """Return the IDF1 of the live tracks."""
    true_boxes = np.loadtxt(clip.directory / "tracks.txt", delimiter=",")
    true_boxes = true_boxes[(true_boxes[:, 6] > 0) & ((true_boxes[:, 0] - 1) % clip.frame_step == 0)]
    if clip.variant == "flipped":
        true_boxes[:, 2] = next(clip.read_frames())[0].shape[1] - true_boxes[:, 2] - true_boxes[:, 4]
    elif clip.variant == "rescaled":
        true_boxes[:, 2:6] *= RESCALE_FACTOR
    scores = []
    for run in run_video(clip.read_frames(), names, settings):
        rows = [(index * clip.frame_step + 1, *track[:5]) for index, tracks in run.tracks.items() for track in tracks]
        scores.append(compute_idf1(np.array(rows), true_boxes))
    return scores


def print_crossings(clips: list[Clip], settings: ChainSettings, names: Sequence[str], is_verbose: bool) -> None:
    print_row(f"F1, {clips[0].variant}", [*names])
    rows = []
    for clip in clips:
        rows.append(scores := score_clip_crossings(clip, settings, names))
        print_row(clip.name, [f"+{len(s.false_counts)} -{len(s.missed_labels)}  {s.f1:.3f}" for s in scores])
        for sign, passages in (("+", scores[0].false_counts), ("-", scores[0].missed_labels)) if is_verbose else ():
            for passage in passages:
                print(f"  {sign} line {passage.line_index}, frame {passage.frame_index}")
    print_row("mean crossing F1", [f"{mean(score.f1 for score in column):.3f}" for column in zip(*rows, strict=True)])


def print_masks(clips: list[Clip], names: Sequence[str]) -> None:
    segmenter_names = ["liac, tracking", *names[1:]]
    rows = [score_clip(clip, segmenter_names) for clip in clips]
    print_row("mean mask F-measure", [f"{mean(row[name].f_measure for row in rows):.3f}" for name in segmenter_names])


def print_intersections(settings: ChainSettings, names: Sequence[str]) -> None:
    print_row("movement error", [*names])
    rows = []
    for seed in HELD_OUT_SEEDS:
        simulation = Simulation(seed)
        counting, truth = simulation.counting_settings, simulation.compute_truth(SIMULATION_DURATION_S)
        frames = ((frame.image, frame.timestamp) for frame in simulation.render_frames(SIMULATION_DURATION_S))
        runs = run_video(frames, names, ChainSettings(detector=settings.detector, counting=counting))
        rows.append(scores := [score_counts(truth, run.crossings, run.movements, counting) for run in runs])
        print_row(f"seed {seed}, {scores[0].true_counts.total()} vehicles", [f"{s.movement_error:.1%}" for s in scores])
    weights, columns = [row[0].true_counts.total() for row in rows], list(zip(*rows, strict=True))
    errors = [np.average([score.movement_error for score in column], weights=weights) for column in columns]
    print_row("all seeds", [f"{error:.1%}" for error in errors])
    speed_errors = [median(abs(error) for score in column for error in score.speed_errors) for column in columns]
    print_row("median speed error", [f"{error:.1%}" for error in speed_errors])


def measure_cost(frames: list[tuple[Array, float]], settings: ChainSettings, lines: list[Line]) -> list[str]:
    """Return table cells: tracks per frame, liac's and MOG2's CPU milliseconds per frame, and their ratio."""
    settings = ChainSettings(detector=settings.detector, counting=CountingSettings(lines=tuple(lines)))
    run, peer, peer_time_s = CountingRun("liac", settings, frames[0][0]), OpenCvDetector("MOG2"), 0.0
    for image, timestamp in frames:
        run.process_image(image, timestamp)
    for image, _ in frames:
        factor = min(PEER_WIDTH / image.shape[1], 1)
        reduced, start = cv2.resize(image, None, fx=factor, fy=factor, interpolation=cv2.INTER_AREA), time.thread_time()
        peer.process_frame(reduced)
        peer_time_s += time.thread_time() - start
    times = [f"{1e3 * total_s / len(frames):.2f}" for total_s in (run.cpu_time_s, peer_time_s)]
    return [f"{mean(map(len, run.tracks.values())):.1f}", *times, f"{run.cpu_time_s / peer_time_s:.2f}"]


def draw_crowd(frame_index: int) -> Array:
    """Return a 480×480 frame in which, once they have entered, 500 squares move to the right."""
    image = np.full((480, 480, 3), 100, np.uint8)
    for row in range(25):
        for x in range(frame_index * 2 - 24 + row % 3 * 8, -10, -24):
            image[19 * row + 5 : 19 * row + 14, max(x, 0) : max(x + 10, 0)] = 220
    return image


def print_costs(clips: list[Clip], settings: ChainSettings) -> None:
    print_row("CPU per frame", ["tracks", "liac, ms", "MOG2 alone, ms", "ratio"])
    for clip in clips:
        print_row(clip.name, measure_cost(list(clip.read_frames()), settings, read_crossing_labels(clip)[0]))
    line = Line(name="center", points=((0.5, 0), (0.5, 1)))
    print_row("up to 500 squares", measure_cost([(draw_crowd(i), i / 15) for i in range(600)], settings, [line]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared_directory", type=Path)
    parser.add_argument("--only", nargs="+", choices=SECTIONS, default=SECTIONS, help="the sections to run")
    parser.add_argument("--variants", action="store_true", help="also score altered copies of the clips")
    parser.add_argument("--no-peer", action="store_true", help="leave out MOG2's accuracy")
    parser.add_argument("--verbose", action="store_true", help="list each false and each missed crossing")
    parser.add_argument("--max-analysis-size", type=int, help="override the detector's setting")
    arguments = parser.parse_args()
    directory, names = arguments.shared_directory, DETECTOR_NAMES[: 1 if arguments.no_peer else None]
    if not find_clips(directory, "crossings.json"):
        parser.error(f"no footage/*/crossings.json in {directory}")
    cv2.setNumThreads(1)
    settings = ChainSettings(detector=DetectorSettings(max_analysis_size=arguments.max_analysis_size))
    warm_up(settings)
    for variant in VARIANTS if arguments.variants else VARIANTS[:1]:
        if "crossings" in arguments.only:
            print_crossings(find_clips(directory, "crossings.json", variant), settings, names, arguments.verbose)
        for clip in find_clips(directory, "tracks.txt", variant) if "identities" in arguments.only else ():
            print_row(f"IDF1, {clip.name}", [f"{score:.3f}" for score in score_clip_identities(clip, settings, names)])
    if "masks" in arguments.only:
        print_masks(find_clips(directory, "truth.mkv"), names)
    if "intersections" in arguments.only:
        print_intersections(settings, names)
    if "cost" in arguments.only:
        print_costs(find_clips(directory, "crossings.json"), settings)


if __name__ == "__main__":
    main()
