"""Loads or compiles the kernels in the supervisor, so that every forked stage inherits them."""

import gc
import logging
from collections.abc import Callable, Iterable
from typing import Any

from numba.core import event

from pipeline.config.schema import CameraConfig
from stages.chain import warm_up

logger = logging.getLogger(__name__)


class _CompileListener(event.Listener):  # type: ignore[misc]
    def __init__(self, on_progress: Callable[[], None]) -> None:
        self._on_progress = on_progress
        self._has_announced = False

    def on_start(self, _: Any) -> None:
        if not self._has_announced:
            logger.warning("Compiling the kernels for this CPU. Later runs load them from the cache.")
            self._has_announced = True
        self._on_progress()

    def on_end(self, _: Any) -> None:
        pass


def load_kernels(cameras: Iterable[CameraConfig], on_progress: Callable[[], None]) -> None:
    """Call `on_progress` before each compilation; it may raise to abort."""
    with event.install_listener("numba:compile", _CompileListener(on_progress)):
        for settings in dict.fromkeys(camera.get_chain_settings() for camera in cameras):
            warm_up(settings)
    gc.freeze()  # Otherwise a child's collector would write to, and so copy, every inherited object's page.
