"""The optional last process of a chain, which writes masks and the annotated video."""

import logging
import math
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import override

from av import FFmpegError

from pipeline.errors import UserError
from pipeline.runtime.plan import ChainPlan
from pipeline.store.layout import MASK_DIRECTORY_NAME, VIDEO_FILE_NAME, VIDEO_FILE_PATTERN
from stages.chain import StageSequence
from stages.frame import Frame, FrameGeometry, Stage
lazy from pipeline.media.masks import MaskWriter
lazy from pipeline.media.video import VideoWriter

RETRY_INTERVAL_S = 10.0
LIVE_FILE_DURATION_S = 3600.0  # Retention deletes whole files, so a live camera's video must not be a single one.

logger = logging.getLogger(__name__)


class WriterStage(Stage):
    """If writing fails, a recording stops and can be resumed; a live camera keeps counting, and retries later."""

    def __init__(self, plan: ChainPlan, create_writer: Callable[[], MaskWriter | VideoWriter]) -> None:
        self._plan, self._create_writer = plan, create_writer
        self._writer: MaskWriter | VideoWriter | None = None
        self._reopen_timestamp = -math.inf
        self._has_failed = False

    @override
    def process_frame(self, frame: Frame) -> None:
        try:
            if frame.timestamp >= self._reopen_timestamp:
                self._close_writer()
                self._writer = self._create_writer()
                is_live = self._plan.session.camera.is_live
                self._reopen_timestamp = frame.timestamp + LIVE_FILE_DURATION_S if is_live else math.inf
            if self._writer:
                self._writer.write_frame(frame)
        except (OSError, FFmpegError) as error:
            self._handle_failure(error.strerror)
            self._reopen_timestamp = frame.timestamp + RETRY_INTERVAL_S

    @override
    def flush(self, frame: Frame) -> None:
        try:
            self._close_writer()
        except (OSError, FFmpegError) as error:
            self._handle_failure(error.strerror)

    def _close_writer(self) -> None:
        writer, self._writer = self._writer, None
        if writer:
            writer.close()

    def _handle_failure(self, cause: str | None) -> None:
        directory = self._plan.camera_directory
        message = f"cannot write to {directory}: {cause}"
        if self._plan.session.is_resumable:
            raise UserError(message)
        if not self._has_failed:
            logger.error("%s; retrying every %.0f s", message, RETRY_INTERVAL_S)
        self._has_failed = True
        self._plan.control.media_error_count += 1
        with suppress(OSError, FFmpegError, RuntimeError):  # PyAV raises RuntimeError if the header was not written.
            self._close_writer()
        with suppress(OSError):
            for path in directory.glob(VIDEO_FILE_PATTERN):
                if not path.stat().st_size:
                    path.unlink()


def create_output_stage(plan: ChainPlan, geometry: FrameGeometry) -> Stage:
    session, directory = plan.session, plan.camera_directory
    stages = []
    if session.save_masks:
        stages.append(WriterStage(plan, partial(MaskWriter, directory / MASK_DIRECTORY_NAME, geometry)))
    if session.save_video:
        settings = session.camera.get_chain_settings()
        stages.append(WriterStage(plan, partial(VideoWriter, directory / VIDEO_FILE_NAME, geometry, settings)))
    return StageSequence(*stages)
