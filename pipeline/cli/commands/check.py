"""`liac check`: validates the config and probes each camera."""

import sys
from pathlib import Path
from typing import Annotated
lazy from concurrent.futures import ThreadPoolExecutor

import typer
lazy from setproctitle import setproctitle

from pipeline.errors import UserError
lazy from pipeline.config.loader import load_config
lazy from pipeline.events.service import validate_delivery
lazy from pipeline.ingest.diagnosis import check_camera

MAX_PARALLEL_PROBES = 16


def run_command(
    sources: Annotated[
        list[str] | None, typer.Argument(metavar="SOURCE", help="Files, directories, URLs or devices.")
    ] = None,
    config: Annotated[Path | None, typer.Option(metavar="FILE", help="The TOML config.")] = None,
    overrides: Annotated[list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Override a key.")] = None,
) -> None:
    """Validate the config, and print each camera's codec, size and rate or why it fails."""
    setproctitle("liac check")  # The command line may hold a password.
    if not sources and not config:
        raise UserError("give a SOURCE or --config FILE")
    settings = load_config(config, sources=sources or (), overrides=overrides or ())
    validate_delivery(settings)
    settings.web.read_token()
    if not (cameras := settings.cameras):
        print(f"{config} is valid and has no [[camera]]")
    has_failure = False
    with ThreadPoolExecutor(MAX_PARALLEL_PROBES) as executor:
        for camera, (description, failures) in zip(cameras, executor.map(check_camera, cameras), strict=True):
            if description:
                print(f"{camera.name}: {description}", flush=True)
            for failure in failures:
                has_failure = True
                print(f"{camera.name}: failed: {failure}", file=sys.stderr)
    raise typer.Exit(int(has_failure))
