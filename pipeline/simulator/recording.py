"""Writes a simulation as video, config and ground truth."""

import json
from collections import Counter
from collections.abc import Iterable
from datetime import UTC, datetime
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import cv2
import tomlkit
from av.container import OutputContainer

from pipeline.simulator.simulation import SimulatedFrame, Simulation
from stages.frame import Array

CAMERA_NAME = "intersection"
VIDEO_NAME, CONFIG_NAME, TRUTH_NAME, TRACKS_NAME = "video.mp4", "config.toml", "truth.json", "tracks.txt"
START_TIME = datetime(2026, 6, 2, 8, tzinfo=UTC)
ENCODER_OPTIONS = {"preset": "ultrafast", "tune": "zerolatency", "crf": "25", "g": "60", "threads": "1"}


def format_config(simulation: Simulation, **camera_keys: Any) -> str:
    """Return the TOML config of the simulated camera, with `camera_keys` (such as `source`) in its table."""
    settings = simulation.counting_settings
    assert settings.calibration is not None
    camera = {
        "name": CAMERA_NAME,
        **camera_keys,
        "lines": [{"name": line.name, "leg": line.leg, "points": line.points} for line in settings.lines],
        "calibration": {key: getattr(settings.calibration, key) for key in ("image_points", "ground_points")},
    }
    return f"# A simulated intersection, seed {simulation.seed}.\n\n{tomlkit.dumps({'camera': [camera]})}"


def encode_frames(container: OutputContainer, simulation: Simulation, frames: Iterable[SimulatedFrame]) -> None:
    frame_rate = Fraction(simulation.frame_rate).limit_denominator(1001)
    stream = container.add_stream("libx264", frame_rate, ENCODER_OPTIONS)
    stream.cctx.width, stream.cctx.height = simulation.size
    stream.cctx.pix_fmt = "yuv420p"
    for frame in frames:
        planes: Array = cv2.cvtColor(frame.image, cv2.COLOR_BGR2YUV_I420)
        video_frame = av.VideoFrame.from_numpy_buffer(planes, "yuv420p")
        video_frame.pts = frame.frame_index
        container.mux(stream.encode(video_frame))
    container.mux(stream.encode(None))


def _write_truth(path: Path, simulation: Simulation, duration_s: float) -> None:
    vehicles = simulation.compute_truth(duration_s)
    counts = Counter(vehicle.movement for vehicle in vehicles if vehicle.is_complete)
    document = {
        "seed": simulation.seed,
        "duration_s": duration_s,
        "frame_rate": simulation.frame_rate,
        "movements": dict(sorted(counts.items())),
        "vehicles": [vehicle._asdict() for vehicle in vehicles],
    }
    path.write_text(json.dumps(document, indent=1) + "\n")


def write_recording(
    directory: Path, simulation: Simulation, duration_s: float, frames: Iterable[SimulatedFrame]
) -> None:
    """Write the `frames` of the simulation's first `duration_s` seconds; only a finished recording has a config."""
    directory.mkdir(parents=True, exist_ok=True)
    (directory / CONFIG_NAME).unlink(missing_ok=True)
    _write_truth(directory / TRUTH_NAME, simulation, duration_s)
    with (directory / TRACKS_NAME).open("w") as tracks, av.open(directory.absolute() / VIDEO_NAME, "w") as container:

        def write_boxes(frame: SimulatedFrame) -> SimulatedFrame:
            for agent_id, _, *box in frame.boxes:
                box_text = ",".join(f"{value:.1f}" for value in box)
                tracks.write(f"{frame.frame_index + 1},{agent_id},{box_text},1,-1,-1,-1\n")
            return frame

        encode_frames(container, simulation, map(write_boxes, frames))
    (directory / CONFIG_NAME).write_text(format_config(simulation, source=VIDEO_NAME, start_time=START_TIME))
