"""Accuracy and speed of both flow methods, and the cost of the live stage.

python -m benchmarks.flow SHARED_DIRECTORY [fast] [paper] [live]
"""

import argparse
import math
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from benchmarks.footage import find_clips
from stages.chain import Chain, ChainSettings
from stages.flow.estimate import estimate_flow
from stages.flow.paper import estimate_paper_flow
from stages.flow.settings import FlowSettings, PaperFlowSettings
from stages.flow.stage import FlowStage
from stages.frame import Array
from stages.records import DetectedObject
from stages.scaling import write_image_planes
from stages.tracking.settings import TrackingSettings
from tests.support.motion import create_eight_squares, create_layered_pair, read_flow_pair

REPETITION_COUNT = 15
LIVE_FRAME_COUNT = 400


class PaperCase(NamedTuple):
    """Our thresholds for one of the paper's examples, and the figures that the paper reports."""

    thresholds: tuple[float, float, float]
    complete_count: int
    unit_count: int
    duration_s: float


PAPER_CASES = {
    "eight squares": PaperCase((15, 0, 2.2), 256, 1328, 0.85),
    "Yosemite": PaperCase((15, 0, 2.2), 6304, 20033, 320),
    "sphere": PaperCase((1, 1, 7), 4658, 11580, 134),
    "hamburg_taxi": PaperCase((8, 5, 4), 957, 2221, 4.9),
}


def measure_durations(*functions: Callable[[], object]) -> Array:
    """Return each function's median CPU time in milliseconds, from interleaved calls."""
    durations = np.empty((REPETITION_COUNT, len(functions)))
    for repetition, index in np.ndindex(durations.shape):
        start = time.process_time()
        functions[index]()
        durations[repetition, index] = time.process_time() - start
    return 1000 * np.median(durations, axis=0)


def compute_endpoint_error(flow: Array, truth: Array, is_scored: Array) -> float:
    return float(np.linalg.norm(flow - truth, axis=2)[is_scored].mean())


def generate_pairs(shared_directory: Path) -> Iterator[tuple[str, Array, Array, Array]]:
    """Yield the pairs with true flow, and then generated ones: moving layers textured with frames of the footage."""
    for path in sorted(shared_directory.glob("flow/*/flow10.flo")):
        yield path.parent.name, *read_flow_pair(path.parent)
    for seed, clip in enumerate(find_clips(shared_directory, "crossings.json")):
        texture = cv2.cvtColor(next(islice(clip.read_frames(), 50, None))[0], cv2.COLOR_BGR2GRAY)
        yield f"layers of {clip.name}", *create_layered_pair(texture, seed)


def compare_fast_method(shared_directory: Path) -> None:
    print("| Pair | Size | Coverage | Error | DIS error | Error ratio | ms | DIS ms | Speed ratio |")
    dis = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    for name, previous, current, truth in generate_pairs(shared_directory):
        methods = partial(estimate_flow, previous, current), partial(dis.calc, previous, current, None)
        flows = [method() for method in methods]
        is_scored = ~np.isnan(truth[..., 0] + flows[0][..., 0])
        coverage = is_scored.sum() / np.isfinite(truth[..., 0]).sum()
        error, dis_error = (compute_endpoint_error(flow, truth, is_scored) for flow in flows)
        duration, dis_duration = measure_durations(*methods)
        print(
            f"| {name} | {truth.shape[1]}×{truth.shape[0]} | {coverage:.0%} | {error:.3f} | {dis_error:.3f} "
            f"| {error / dis_error:.2f} | {duration:.2f} | {dis_duration:.2f} | {dis_duration / duration:.1f} |"
        )


def compare_paper_method(shared_directory: Path) -> None:
    print("| Pair | H_c (paper) | W (paper) | Error untrained | Trained | Gaussian initialization | ms (paper) |")
    for name, case in PAPER_CASES.items():
        previous, current, truth = (
            create_eight_squares()[:3] if name == "eight squares" else read_flow_pair(shared_directory / "flow" / name)
        )
        min_gradient, min_change, max_condition = case.thresholds
        settings = PaperFlowSettings(
            min_gradient=min_gradient, min_temporal_difference=min_change, max_condition_number=max_condition
        )
        estimate = partial(estimate_paper_flow, previous, current)
        variants = replace(settings, epoch_count=0), settings, replace(settings, initialization="gaussian")
        results = [estimate(variant) for variant in variants]
        is_scored = ~np.isnan(truth[..., 0] + results[0].flow[..., 0])
        errors = [
            f"{compute_endpoint_error(result.flow, truth, is_scored):.3f}" if is_scored.any() else "no truth"
            for result in results
        ]
        (duration,) = measure_durations(partial(estimate, settings))
        print(
            f"| {name} | {results[0].complete_count} ({case.complete_count}) | {results[0].unit_count} "
            f"({case.unit_count}) | {' | '.join(errors)} | {duration:.1f} ({1000 * case.duration_s:.0f}) |"
        )


def measure_live_stage(shared_directory: Path) -> None:
    print("| Clip | Detector ms | Flow ms | Ratio | Objects with a velocity, by area |")
    settings = ChainSettings(tracking=TrackingSettings(enabled=False))
    for clip in find_clips(shared_directory, "crossings.json"):
        height, width = next(clip.read_frames())[0].shape[:2]
        geometry = settings.get_geometry(width, height)
        chain, stage = Chain(settings, geometry), FlowStage(FlowSettings(), geometry)
        flow_planes = {name: np.empty(*spec) for name, spec in stage.get_output_planes(geometry).items()}
        durations, objects = [], []
        for image, timestamp in islice(clip.read_frames(), LIVE_FRAME_COUNT):
            write_image_planes(image, geometry, chain.get_next_planes())  # The detector's time excludes this.
            start = time.process_time()
            frame = chain.process_planes(timestamp)
            middle = time.process_time()
            stage.process_frame(replace(frame, planes=frame.planes | flow_planes))
            durations.append((middle - start, time.process_time() - middle))
            objects.append(frame.get_records(DetectedObject))
        detector_ms, flow_ms = 1000 * np.mean(durations[LIVE_FRAME_COUNT // 20 :], axis=0)  # Without kernel loading.
        records = np.concatenate(objects)
        fraction = np.average(np.isfinite(records["velocity_x"]), weights=records["area"]) if len(records) else math.nan
        print(f"| {clip.name} | {detector_ms:.2f} | {flow_ms:.2f} | {flow_ms / detector_ms:.2f} | {fraction:.1%} |")


def main() -> None:
    parts = {"fast": compare_fast_method, "paper": compare_paper_method, "live": measure_live_stage}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared_directory", type=Path)
    parser.add_argument("parts", nargs="*", choices=parts)
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    for name in arguments.parts or parts:
        parts[name](arguments.shared_directory)
        print()


if __name__ == "__main__":
    main()
