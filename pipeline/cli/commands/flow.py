"""`liac flow`: optical flow between two images."""

import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
lazy import numpy as np

from pipeline.errors import UserError
lazy from pipeline.config.overrides import apply_override
lazy from pipeline.config.tables import build_table
lazy from pipeline.media.flow_files import read_gray_image, write_flow
lazy from stages.flow.estimate import estimate_flow
lazy from stages.flow.settings import PaperFlowSettings


def _parse_settings(overrides: list[str], method: str) -> dict[str, Any]:
    if not overrides:
        return {}
    if method != "paper":
        raise UserError("--set needs --method paper; the fast method has no parameters")
    table: dict[str, Any] = {}
    for override in overrides:
        apply_override(table, override)
    return asdict(build_table(PaperFlowSettings, table))


def run_command(
    previous_path: Annotated[Path, typer.Argument(metavar="FRAME", help="The earlier image.")],
    current_path: Annotated[Path, typer.Argument(metavar="FRAME", help="The later image, of the same size.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="A Middlebury .flo file or a color-wheel .png.")
    ],
    method: Annotated[
        Literal["fast", "paper"], typer.Option(help="The published Neural Gas, or its faster extension.")
    ] = "fast",
    overrides: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Set a parameter of the paper method.")
    ] = None,
) -> None:
    """Estimate the optical flow between two images."""
    if output.suffix.lower() not in (".flo", ".png"):
        raise UserError(f"--output must end in .flo or .png; got {output}")
    if output.resolve() in (previous_path.resolve(), current_path.resolve()):
        raise UserError(f"--output must not be one of the frames; got {output}")
    settings = _parse_settings(overrides or [], method)
    try:
        flow = estimate_flow(read_gray_image(previous_path), read_gray_image(current_path), method, **settings)
    except ValueError as error:
        raise UserError(f"{previous_path} and {current_path}: {error}") from None
    action = "Replaced" if output.is_file() else "Wrote"
    write_flow(output, flow)
    print(f"{action} {output}: {np.isfinite(flow[..., 0]).mean():.0%} of the pixels have a vector", file=sys.stderr)
