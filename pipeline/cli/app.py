"""The `liac` entry point: discovers the commands and turns a `UserError` into one line on standard error."""

import importlib
import os
import pkgutil
import sys
lazy from importlib import metadata

import typer

from pipeline.cli import commands
from pipeline.errors import UserError

DESCRIPTION = "A motion and traffic sensor for fixed cameras: silhouettes, tracks, counts and speeds on a CPU."


def print_version(is_requested: bool) -> None:
    if is_requested:
        print(f"liac {metadata.version('liac')}")
        raise typer.Exit


def create_app() -> typer.Typer:
    # Plain help: Rich's formatter would double the time of `liac --help`.
    app = typer.Typer(no_args_is_help=True, add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)

    @app.callback(help=DESCRIPTION)
    def parse_global_options(
        version: bool = typer.Option(False, "--version", callback=print_version, help="Print the version and exit."),
    ) -> None:
        pass

    for module in pkgutil.iter_modules(commands.__path__):
        app.command(module.name)(importlib.import_module(f"{commands.__name__}.{module.name}").run_command)
    return app


def main() -> int:
    # Parallelism comes from processes, and the supervisor must be single-threaded when it forks.
    os.environ.update(OPENBLAS_NUM_THREADS="1", OPENCV_FOR_THREADS_NUM="1")
    try:
        create_app()(prog_name="liac")
    except UserError as error:
        print("Error:", *str(error).splitlines(), file=sys.stderr)
        return 1
    return 0
