"""Loads or compiles the kernels in the supervisor, so that every forked stage inherits them."""

import gc
import logging
import math
import os
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numba.core import event

from pipeline.config.schema import CameraConfig
from pipeline.ingest.source import warm_up_source
from pipeline.runtime.notices import NoticeChannel
from pipeline.runtime.processes import ChildProcess, kill_processes
from stages.chain import LAYER_NAMES, ChainSettings, create_stage, get_plane_specs, get_stage_names, warm_up
from stages.flow.settings import FlowSettings
from stages.frame import Frame, FrameGeometry
from stages.records import DetectedObject, Scene, get_record_dtype, pack_records
from stages.tracking.settings import TrackingSettings
lazy from stages.counting.stage import warm_up_counting

SAMPLE_GEOMETRY = FrameGeometry(64, 64, 1)
SAMPLE_OBJECT = DetectedObject(16, 16, 32, 32, 1024, 255, math.nan, math.nan, 0)
COMPILER_POLL_INTERVAL_S = 0.05

logger = logging.getLogger(__name__)


class _CacheMiss(Exception):
    pass


class _CompileListener(event.Listener):  # type: ignore[misc]
    def __init__(self, callback: Callable[[], None]) -> None:
        self._callback = callback

    def on_start(self, _: Any) -> None:
        self._callback()

    def on_end(self, _: Any) -> None:
        pass


def _raise_cache_miss() -> None:
    raise _CacheMiss


def _list_settings(cameras: Iterable[CameraConfig]) -> list[ChainSettings]:
    return list(dict.fromkeys(camera.get_chain_settings() for camera in cameras))


def import_stages(cameras: Iterable[CameraConfig]) -> None:
    """Import the stages' modules, so that the aggregator, which is forked before `load_kernels`, shares them."""
    for settings in _list_settings(cameras):
        get_plane_specs(settings, SAMPLE_GEOMETRY)


def _warm_up_cameras(cameras: Sequence[CameraConfig], before_compilation: Callable[[], None]) -> None:
    with event.install_listener("numba:compile", _CompileListener(before_compilation)):
        for camera in cameras:
            warm_up_source(camera)
        for settings in _list_settings(cameras):
            warm_up(settings)


def _load_from_cache(cameras: Sequence[CameraConfig]) -> bool:
    """Return whether every kernel was in the cache."""
    try:
        _warm_up_cameras(cameras, _raise_cache_miss)
    except _CacheMiss:
        return False
    return True


def _process_sample(stage_name: str, settings: ChainSettings) -> None:
    planes = {name: np.zeros(*spec) for name, spec in get_plane_specs(settings, SAMPLE_GEOMETRY).items()}
    for name, value in {"charge": 255, "mask": 255, "object_labels": 1}.items():
        planes[name][16:48, 16:48] = value
    stage = create_stage(stage_name, settings, SAMPLE_GEOMETRY)
    for index in range(2):
        frame = Frame(index, index / 10, planes)
        frame.set_records(DetectedObject, pack_records(DetectedObject, [SAMPLE_OBJECT]))
        frame.set_records(Scene, np.zeros(1, get_record_dtype(Scene)))
        stage.process_frame(frame)


def compile_later_stages(cameras: Sequence[CameraConfig]) -> None:
    """Fill the cache with the kernels of the stages from fusion on, which take about half of the time."""
    for settings in _list_settings(cameras):
        for name in get_stage_names(settings)[LAYER_NAMES.index("fusion") :]:
            _process_sample(name, settings)
        if settings.tracking.enabled:
            warm_up_counting(settings.counting)


def _compile_on_two_cores(
    cameras: Sequence[CameraConfig], notices: NoticeChannel, on_progress: Callable[[], None]
) -> None:
    """Compile the first layers here, while a child compiles the later stages."""
    with ExitStack() as cleanup:
        child = ChildProcess("liac compiler", partial(compile_later_stages, cameras), notices)
        cleanup.callback(kill_processes, [child])
        disabled: dict[str, Any] = {"flow": FlowSettings(enabled=False), "tracking": TrackingSettings(enabled=False)}
        _warm_up_cameras([replace(camera, **disabled) for camera in cameras], on_progress)
        while not child.check_exit(COMPILER_POLL_INTERVAL_S):
            on_progress()
            time.sleep(COMPILER_POLL_INTERVAL_S)


def load_kernels(cameras: Sequence[CameraConfig], notices: NoticeChannel, on_progress: Callable[[], None]) -> None:
    """Call `on_progress` regularly while compiling; it may raise to abort."""
    if not _load_from_cache(cameras):
        logger.warning("Compiling the kernels for this CPU. Later runs load them from the cache.")
        gc.enable()
        if (os.process_cpu_count() or 1) > 1:
            _compile_on_two_cores(cameras, notices, on_progress)
        _warm_up_cameras(cameras, on_progress)
        gc.collect()
    gc.freeze()  # Also spares the collector the imported objects at exit.
    gc.enable()
