"""`liac demo`: a simulated intersection as a live camera of `liac run`."""

import signal
import sys
from pathlib import Path
from typing import Annotated
lazy import tempfile

import typer

from pipeline.cli.commands import run
lazy from pipeline.simulator.recording import format_config
lazy from pipeline.simulator.simulation import Simulation
lazy from pipeline.simulator.stream import serve_simulation

DEFAULT_SEED = 5  # Vehicles cross from the first second on.
CONNECT_TIMEOUT_S = 120  # The first start compiles the renderer before it sends a frame.


def run_command(
    seed: Annotated[
        int, typer.Option(min=0, metavar="N", help="Sets the traffic, viewpoint and light.")
    ] = DEFAULT_SEED,
    output: Annotated[
        str | None,
        typer.Option("--output", "-o", metavar="DIR", help="Keep the results here. By default they are deleted."),
    ] = None,
    listen: Annotated[
        str | None, typer.Option(metavar="HOST:PORT|off", help="Console, API and metrics [default: 127.0.0.1:8420].")
    ] = None,
    overrides: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Override a config key; repeatable.")
    ] = None,
) -> None:
    """Run a simulated intersection, live, through the whole pipeline."""
    for number in (signal.SIGINT, signal.SIGTERM):  # Unwinds the `with` block until the supervisor takes over.
        signal.signal(number, lambda *_: sys.exit(0))
    simulation = Simulation(seed)
    with serve_simulation(simulation) as url, tempfile.TemporaryDirectory(prefix="liac-demo-") as directory:
        config_path = Path(directory, "config.toml")
        config_path.write_text(format_config(simulation, source=url, timeout_s=CONNECT_TIMEOUT_S))
        try:
            run.run_command(config_path=config_path, overrides=overrides, output=output or directory, listen=listen)
        except typer.Exit:
            if not output:
                typer.echo("That directory was temporary. To keep the results: liac demo --output DIR")
            raise
