"""The input and output of `liac learn`: reads the clip, shows the progress and formats the config."""

import sys
from contextlib import closing
from dataclasses import fields
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import tomlkit
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from pipeline.config.schema import CameraConfig
from pipeline.errors import UserError
from pipeline.ingest.items import SourceFailure
from pipeline.ingest.source import read_source
from stages.frame import FrameGeometry
from stages.learning.clip import ClipFrame
from stages.learning.evaluation import Evaluation
from stages.learning.search import learn_settings
from stages.settings import Settings

MIN_FRAME_COUNT = 3
MAX_CLIP_BYTES = 2**31


def read_clip(camera: CameraConfig, max_frame_count: int) -> tuple[list[ClipFrame], FrameGeometry]:
    frames: list[ClipFrame] = []
    with closing(read_source(camera)) as items:
        for item in items:
            if isinstance(item, SourceFailure):
                raise UserError(item.message)
            if len(frames) == max_frame_count:
                print(f"Using the first {max_frame_count} frames; --frame-count changes that", file=sys.stderr)
                break
            if not frames:
                geometry = camera.get_chain_settings().get_geometry(item.width, item.height)
            planes = {name: np.empty(*spec) for name, spec in geometry.get_input_planes().items()}
            if (len(frames) + 1) * sum(plane.nbytes for plane in planes.values()) > MAX_CLIP_BYTES:
                raise UserError(
                    f"the clip exceeds {MAX_CLIP_BYTES >> 30} GiB; set --frame-count to {len(frames)} or less"
                )
            item.write_planes(geometry, planes)
            frames.append(ClipFrame(item.timestamp, planes))
    if len(frames) < MIN_FRAME_COUNT:
        raise UserError(f"learning needs at least {MIN_FRAME_COUNT} frames; {camera.source} has {len(frames)}")
    return frames, geometry


def _get_changed_values(settings: Settings) -> dict[str, Any]:
    values = ((setting, getattr(settings, setting.name)) for setting in fields(settings))
    return {setting.name: value for setting, value in values if value != setting.default}


def _describe_result(result: Evaluation) -> str:
    return (
        f"error {result.error:.2f} ({result.mean_count:.2f} objects per frame, {result.object_count:g} expected), "
        f"silhouette quality {result.quality:.2f}"
    )


def format_config(camera: CameraConfig, result: Evaluation) -> str:
    """Return TOML with the learned settings. It names a recording, but no live source, which may need credentials."""
    tables: dict[str, Any] = {
        "detector": {"model": result.settings.model} | _get_changed_values(result.settings),
        "flow": _get_changed_values(camera.flow),
        "tracking": _get_changed_values(camera.tracking),
    }
    if camera.is_recording:
        frame_rate = {"frame_rate": camera.frame_rate} if camera.frame_rate else {}
        tables["camera"] = [{"source": str(Path(camera.source).absolute())} | frame_rate]
    text = tomlkit.dumps({name: table for name, table in tables.items() if table})
    return f"# Learned with {_describe_result(result)}.\n\n{text}"


def learn_config(camera: CameraConfig, object_count: float, max_frame_count: int) -> str:
    cv2.setNumThreads(1)
    frames, geometry = read_clip(camera, max_frame_count)
    columns = "Learning", BarColumn(), TaskProgressColumn(), TimeElapsedColumn(), TextColumn("{task.description}")
    with Progress(*columns, console=Console(stderr=True), redirect_stdout=False) as progress:
        task = progress.add_task("", total=1)
        result = learn_settings(
            frames,
            geometry,
            camera.detector,
            object_count,
            lambda fraction, best: progress.update(task, completed=fraction, description=f"error {best.error:.2f}"),
        )
        progress.update(task, completed=1, description=f"error {result.error:.2f}")
    if not result.is_acceptable:
        cause = (
            f"the error exceeds {result.tolerance:.2f}; check --object-count and the area limits"
            if result.error > result.tolerance
            else "its silhouettes are noise or fragments, and not moving objects"
        )
        raise UserError(f"no setting comes close: the best has {_describe_result(result)}, and {cause}")
    print(f"Learned from {len(frames)} frames with {_describe_result(result)}", file=sys.stderr)
    return format_config(camera, result)
