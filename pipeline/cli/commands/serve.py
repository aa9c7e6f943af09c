"""`liac serve`: the console on stored results."""

import signal
import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

lazy from pipeline.config.loader import load_config
lazy from pipeline.errors import UserError
lazy from pipeline.store.database import open_for_reading
lazy from pipeline.web.listener import WebContext, create_access, get_default_config_path, open_listener
lazy from pipeline.web.server import run_server


def run_command(
    output_directory: Annotated[Path, typer.Argument(metavar="DIR", help="Output directory of `liac run`.")],
    config_path: Annotated[
        Path | None,
        typer.Option("--config", metavar="FILE", help="Config that the editor changes. By default DIR/config.toml."),
    ] = None,
    listen: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="Address of the console. By default 127.0.0.1:8420.")
    ] = None,
) -> None:
    """Open the console on a finished run, to draw lines, recount and download reports."""
    open_for_reading(output_directory).close()
    default_path = get_default_config_path(output_directory)
    settings = load_config(config_path or (default_path if default_path.exists() else None)).web
    listener = open_listener(listen or settings.listen)
    if listener is None:
        raise UserError("listen is off; give an address with --listen HOST:PORT")
    access = create_access(listener, settings, output_directory)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with listener, suppress(KeyboardInterrupt):
        print(f"{access.get_description()} (Ctrl-C to stop)", file=sys.stderr)
        run_server(listener, WebContext(output_directory, config_path, access))
