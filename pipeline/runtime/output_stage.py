"""The optional last process of a chain, which writes masks and the annotated video."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import override

from av import FFmpegError

from pipeline.errors import UserError
from pipeline.runtime.plan import ChainPlan
from pipeline.store.layout import MASK_DIRECTORY_NAME, VIDEO_FILE_NAME
from stages.frame import Frame, FrameGeometry, Stage
lazy from pipeline.media.masks import MaskWriter
lazy from pipeline.media.video import VideoWriter

logger = logging.getLogger(__name__)


class OutputStage(Stage):
    def __init__(self, plan: ChainPlan, geometry: FrameGeometry) -> None:
        self._plan = plan
        self._has_failed = False
        self._writers: list[MaskWriter | VideoWriter] = []
        with self._handle_errors():
            if plan.session.save_masks:
                self._writers.append(MaskWriter(plan.camera_directory / MASK_DIRECTORY_NAME, geometry))
            if plan.session.save_video:
                settings = plan.session.camera.get_chain_settings()
                self._writers.append(VideoWriter(plan.camera_directory / VIDEO_FILE_NAME, geometry, settings))

    @contextmanager
    def _handle_errors(self) -> Iterator[None]:
        """A recording stops and can be resumed; a live camera keeps counting without its media."""
        try:
            yield
        except (OSError, FFmpegError) as error:
            message = f"cannot write to {self._plan.camera_directory}: {error.strerror}"
            if self._plan.session.is_resumable:
                raise UserError(message) from None
            if not self._has_failed:
                logger.error("%s", message)
            self._has_failed = True
            self._plan.control.media_error_count += 1

    @override
    def process_frame(self, frame: Frame) -> None:
        for writer in self._writers:
            with self._handle_errors():
                writer.write_frame(frame)

    @override
    def flush(self, frame: Frame) -> None:
        for writer in self._writers:
            with self._handle_errors():
                writer.close()
