"""`liac simulate`: renders an intersection to video, config and ground truth."""

import math
import re
from pathlib import Path
from typing import Annotated

import typer
lazy import av
lazy import cv2
lazy from rich.console import Console
lazy from rich.progress import track

from pipeline.errors import UserError
lazy from pipeline.simulator import recording
lazy from pipeline.simulator.simulation import Simulation

MAX_DURATION_S = 86_400
MIN_SIDE, MAX_SIDE = 64, 4096


def _parse_size(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d{1,5})[xX×](\d{1,5})", text.strip())
    if not match or not all(MIN_SIDE <= int(side) <= MAX_SIDE and int(side) % 2 == 0 for side in match.groups()):
        raise UserError(f"--size must be WIDTHxHEIGHT, both even and from {MIN_SIDE} to {MAX_SIDE}; got {text!r}")
    return int(match[1]), int(match[2])


def _check_output_directory(directory: Path) -> None:
    """Refuse to overwrite a video or config that an earlier simulation did not write."""
    if not (directory / recording.TRUTH_NAME).exists():
        for name in (recording.VIDEO_NAME, recording.CONFIG_NAME, recording.TRACKS_NAME):
            if (directory / name).exists():
                raise UserError(f"{directory / name} exists and is not from a simulation; choose another --output")


def run_command(
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="Directory to write to.")],
    seed: Annotated[int, typer.Option(min=0, metavar="N", help="Sets the traffic, viewpoint and light.")] = 0,
    duration: Annotated[float, typer.Option(metavar="SECONDS", help="Length of the video.")] = 120,
    size: Annotated[str, typer.Option(metavar="WIDTHxHEIGHT", help="Size of the video.")] = "1280x720",
    frame_rate: Annotated[float, typer.Option(metavar="FPS", help="Frames per second.")] = 15,
) -> None:
    """Render a simulated intersection: video, config and ground truth."""
    if not 0 < duration <= MAX_DURATION_S:
        raise UserError(f"--duration must be above 0 and at most {MAX_DURATION_S} seconds; got {duration:g}")
    if not 1 <= frame_rate <= 120:
        raise UserError(f"--frame-rate must be from 1 to 120; got {frame_rate:g}")
    simulation = Simulation(seed, _parse_size(size), frame_rate)
    cv2.setNumThreads(1)
    console = Console(stderr=True)
    frame_count = math.ceil(duration * frame_rate)
    frames = track(
        simulation.render_frames(duration), "Rendering", frame_count, console=console, disable=not console.is_terminal
    )
    try:
        _check_output_directory(output)
        recording.write_recording(output, simulation, duration, frames)
    except (OSError, av.FFmpegError) as error:
        raise UserError(f"cannot write to {output}: {error.strerror}") from None
    typer.echo(f"Wrote {output}. Count it with: liac run --config {output / recording.CONFIG_NAME}", err=True)
