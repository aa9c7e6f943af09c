"""Pictures that are larger than the analysis planes, made in a camera's ingest process: previews and the still."""

from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np

from pipeline.config.schema import CameraConfig
from pipeline.events.paths import STILL_NAME
from pipeline.events.records import compute_digest
from pipeline.events.worker import Worker
from pipeline.ingest.items import Picture, SourceFrame
from pipeline.web.bridge import BridgeRequest, FrameRequests, PackedFrame, ReplyServer
from stages.frame import Frame, FrameGeometry
lazy from pipeline.events.pictures import write_image
lazy from pipeline.media.layers import render_layer

MAX_PICTURE_SIZE = 1280
FIRST_STILL_PERIOD_S = 2.0  # It grows, so that a dark first frame is soon replaced.
MAX_STILL_PERIOD_S = 120.0


def get_picture_socket_path(runtime_directory: Path, camera_name: str) -> Path:
    return runtime_directory / f"pictures-{compute_digest(camera_name)}"


def convert_picture(picture: Picture, max_size: int = MAX_PICTURE_SIZE) -> tuple[Frame, FrameGeometry]:
    """Return a frame with the input planes of `picture`, whose longer side is at most `max_size`."""
    geometry = FrameGeometry.from_source_size(picture.width, picture.height, max_size)
    planes = {name: np.empty(*spec) for name, spec in geometry.get_input_planes().items()}
    picture.write_planes(geometry, planes)
    return Frame(0, 0.0, planes), geometry


def _pack_picture(index: int, source_frame: SourceFrame, request: BridgeRequest) -> PackedFrame:
    frame, geometry = convert_picture(source_frame.picture, request.max_size)
    frame.index = index
    return PackedFrame.from_frame(frame, geometry, source_frame.utc_time, tuple(frame.planes))


class SourcePictures:
    """It lives as long as its process."""

    def __init__(self, camera: CameraConfig, camera_directory: Path, runtime_directory: Path) -> None:
        self._still_path = camera_directory / STILL_NAME
        self._worker = Worker(f"still of {camera.name}", 1) if camera.is_live else None
        self._next_still_timestamp, self._still_period_s, self._still_contrast = 0.0, FIRST_STILL_PERIOD_S, -1.0
        self._requests = FrameRequests()
        ReplyServer(get_picture_socket_path(runtime_directory, camera.name), self._requests.wait_for_frame)

    def observe_frame(self, index: int, frame: SourceFrame) -> None:
        """`index` is the frame's index in the chain."""
        if self._requests.pending:
            self._requests.answer_requests(index, partial(_pack_picture, index, frame))
        if frame.timestamp >= self._next_still_timestamp:
            self._next_still_timestamp = frame.timestamp + self._still_period_s
            self._still_period_s = min(4 * self._still_period_s, MAX_STILL_PERIOD_S)
            self._update_still(*convert_picture(frame.picture))

    def _update_still(self, frame: Frame, geometry: FrameGeometry) -> None:
        """Save the image that stands for the camera while it is not running: recent if live, else the clearest."""
        write_still = partial(write_image, self._still_path, lambda: render_layer("image", frame, geometry))
        if self._worker:
            self._worker.submit_job(write_still)
        elif (contrast := float(frame.planes["luma"][::8, ::8].std())) > 1.1 * self._still_contrast:
            self._still_contrast = contrast
            with suppress(OSError):  # The aggregator reports storage errors.
                write_still()
