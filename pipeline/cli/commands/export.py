"""`liac export`."""

import signal
import sys
from contextlib import closing
from pathlib import Path
from typing import Annotated, Literal
lazy import sqlite3

import typer

from pipeline.errors import UserError
lazy from pipeline.store.cameras import StoredCamera, read_cameras
lazy from pipeline.store.database import open_for_reading
lazy from pipeline.store.export import read_table
lazy from pipeline.store.export_formats import WRITERS


def _select_cameras(cameras: dict[str, StoredCamera], name: str | None, needs_one: bool) -> list[StoredCamera]:
    if name is not None and name not in cameras:
        raise UserError(f"there is no camera {name!r}; the cameras are {', '.join(cameras)}")
    if name is None and needs_one and len(cameras) > 1:
        raise UserError(f"the format mot holds one camera; choose one with --camera: {', '.join(cameras)}")
    return list(cameras.values()) if name is None else [cameras[name]]


def run_command(
    kind: Annotated[
        Literal["objects", "tracks", "crossings", "movements", "zone_visits", "events", "intervals"],
        typer.Argument(help="What to export."),
    ],
    directory: Annotated[Path, typer.Argument(metavar="DIR", help="The output directory of `liac run`.")],
    output_format: Annotated[
        Literal["csv", "jsonl", "mot"], typer.Option("--format", help="`mot` is for objects and tracks.")
    ] = "csv",
    camera: Annotated[str | None, typer.Option(metavar="NAME", help="Export only this camera.")] = None,
) -> None:
    """Write stored results to standard output."""
    if output_format == "mot" and kind not in ("objects", "tracks"):
        raise UserError(f"the format mot holds boxes, so it is for objects and tracks; got {kind}")
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # End silently under `| head`.
    with closing(open_for_reading(directory)) as connection:
        try:
            connection.execute("BEGIN")  # One snapshot, while a run writes.
            cameras = _select_cameras(read_cameras(connection), camera, needs_one=output_format == "mot")
            if kind == "objects" and not all(stored.fingerprint for stored in cameras):
                print(
                    "Per-frame objects are stored for recordings only, not for live or looped sources.", file=sys.stderr
                )
            with open(sys.stdout.fileno(), "w", encoding="utf-8", newline="", closefd=False) as file:
                WRITERS[output_format](read_table(connection, cameras, kind), file)
        except sqlite3.Error as error:
            raise UserError(f"cannot read the results in {directory}: {error}") from None
        except OSError as error:
            raise UserError(f"cannot write to standard output: {error.strerror}") from None
