"""`liac run`."""

import gc
import signal
import sys
from pathlib import Path
from typing import Annotated
lazy from dataclasses import replace

import typer
lazy from setproctitle import setproctitle

lazy from pipeline.config.loader import load_config, read_config_text
lazy from pipeline.config.schema import Config
lazy from pipeline.runtime.options import RunOptions, Shard
lazy from pipeline.runtime.supervisor import run_pipeline
lazy from pipeline.web.listener import get_default_config_path


def _read_if_present(path: Path) -> str | None:
    return read_config_text(path) if path.exists() else None


def run_command(
    sources: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="SOURCE",
            help="A video file, a directory of images or of split videos, rtsp://, http:// or /dev/video*.",
        ),
    ] = None,
    config_path: Annotated[Path | None, typer.Option("--config", metavar="FILE", help="TOML config.")] = None,
    overrides: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Override a config key; repeatable.")
    ] = None,
    output: Annotated[
        str | None, typer.Option("--output", "-o", metavar="DIR", help="Directory for results [default: liac-output].")
    ] = None,
    listen: Annotated[
        str | None, typer.Option(metavar="HOST:PORT|off", help="Console, API and metrics [default: 127.0.0.1:8420].")
    ] = None,
    shard: Annotated[
        str | None, typer.Option(metavar="I/N", help="Run only shard I of N, from 0, by a hash of the camera name.")
    ] = None,
    save_masks: Annotated[bool, typer.Option("--save-masks", help="Write DIR/<camera>/masks/000000.png ...")] = False,
    save_video: Annotated[bool, typer.Option("--save-video", help="Write DIR/<camera>/annotated.mp4.")] = False,
    lines: Annotated[
        list[str] | None,
        typer.Option(
            "--line", metavar="NAME=X0,Y0,X1,Y1", help="Counting line, in fractions of the frame; repeatable."
        ),
    ] = None,
    start_time: Annotated[str | None, typer.Option(metavar="ISO8601", help="When a recording began.")] = None,
    realtime: Annotated[bool, typer.Option("--realtime", help="Treat a file as a live camera.")] = False,
    loop: Annotated[bool, typer.Option("--loop", help="Repeat a file until stopped.")] = False,
) -> None:
    """Detect, track and count in recordings or live cameras."""
    setproctitle("liac run")  # Before the slow imports: the command line may hold a password.
    for number in (signal.SIGINT, signal.SIGTERM):  # Until the supervisor's handlers are in place.
        signal.signal(number, lambda *_: sys.exit(0))
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    gc.disable()  # Until the kernels are loaded: imports make no garbage, and collections would add a tenth to them.

    def load_amended_config(path: Path | None, line_options: list[str] | None) -> Config:
        config = load_config(
            path,
            sources=sources or (),
            overrides=overrides or (),
            lines=line_options or (),
            realtime=realtime,
            loop=loop,
            start_time=start_time,
        )
        return replace(
            config, output=output or config.output, web=replace(config.web, listen=listen or config.web.listen)
        )

    config = load_amended_config(config_path, lines)
    editor_path = config_path or get_default_config_path(Path(config.output))  # The file that the console saves.
    initial_text = _read_if_present(editor_path)
    if initial_text is not None and not config_path and sources and all(camera.is_live for camera in config.cameras):
        print(f"Using the drawings in {editor_path}", file=sys.stderr)
        config_path, config = editor_path, load_amended_config(editor_path, lines)

    def reload_config() -> Config:
        if _read_if_present(editor_path) == initial_text:
            return load_amended_config(config_path, lines)
        return load_amended_config(editor_path, None)  # The console has written the --line options into the file.

    options = RunOptions(save_masks, save_video, Shard.parse(shard) if shard is not None else None, reload_config)
    raise typer.Exit(run_pipeline(config, options))
