"""Loads or compiles the kernels in the supervisor, so that every forked stage inherits them."""

import gc
import logging
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from numba.core import event

from pipeline.config.schema import CameraConfig
from pipeline.ingest.source import warm_up_source
from stages.chain import ChainSettings, get_plane_specs, warm_up

logger = logging.getLogger(__name__)


class _CompileListener(event.Listener):  # type: ignore[misc]
    def __init__(self, on_progress: Callable[[], None]) -> None:
        self._on_progress = on_progress
        self.has_compiled = False

    def on_start(self, _: Any) -> None:
        if not self.has_compiled:
            logger.warning("Compiling the kernels for this CPU. Later runs load them from the cache.")
            self.has_compiled = True
            gc.enable()
        self._on_progress()

    def on_end(self, _: Any) -> None:
        pass


def _list_settings(cameras: Iterable[CameraConfig]) -> list[ChainSettings]:
    return list(dict.fromkeys(camera.get_chain_settings() for camera in cameras))


def import_stages(cameras: Iterable[CameraConfig]) -> None:
    """Import the stages' modules, so that the aggregator, which is forked before `load_kernels`, shares them."""
    for settings in _list_settings(cameras):
        get_plane_specs(settings, settings.get_geometry(1, 1))


def load_kernels(cameras: Sequence[CameraConfig], on_progress: Callable[[], None]) -> None:
    """Call `on_progress` before each compilation; it may raise to abort."""
    listener = _CompileListener(on_progress)
    with event.install_listener("numba:compile", listener):
        for settings in _list_settings(cameras):
            warm_up(settings)
        for camera in cameras:
            warm_up_source(camera)
    if listener.has_compiled:
        gc.collect()
    gc.freeze()  # Also spares the collector the imported objects at exit.
    gc.enable()
