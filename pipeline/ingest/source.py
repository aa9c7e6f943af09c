"""The one entry point for reading any source."""

import threading
from collections.abc import Generator

import numpy as np

from pipeline.config.schema import CameraConfig
from pipeline.errors import UserError
from pipeline.ingest.decoder import PacketCallback
from pipeline.ingest.images import ImageReader
from pipeline.ingest.items import ResumePoint, SourceFrame, SourceItem
from pipeline.ingest.live import LiveReader
from pipeline.ingest.pacing import pace_items
from pipeline.ingest.playlist import list_recording
from pipeline.ingest.recording import RecordingReader
from stages.frame import FrameGeometry
lazy from stages.scaling import write_image_planes


def _read_recording(
    camera: CameraConfig, resume: ResumePoint | None, stop: threading.Event, on_packet: PacketCallback | None
) -> Generator[SourceItem]:
    paths, has_images = list_recording(camera)
    reader = ImageReader(camera, paths, resume) if has_images else RecordingReader(camera, paths, resume, on_packet)
    is_first_pass = True
    while is_first_pass or camera.loop:
        has_frames = is_first_pass and resume is not None
        first_failure = None
        for item in reader.read_pass():
            if stop.is_set():
                return
            if isinstance(item, SourceFrame):
                has_frames = True
                yield item
            else:
                first_failure = first_failure or item.message
                if is_first_pass:
                    yield item
        if not has_frames:
            raise UserError(f"{camera.source} has no readable frame: {first_failure}")
        is_first_pass = False


def warm_up_source(camera: CameraConfig) -> None:
    """Compile or load the kernels that convert the frames of `camera`, by converting a blank one."""
    geometry = FrameGeometry(4, 4, 2)
    planes = {name: np.empty(*spec) for name, spec in geometry.get_input_planes().items()}
    write_image_planes(np.zeros((4, 4), np.uint8), geometry, planes)
    if camera.is_recording and list_recording(camera).has_images:
        write_image_planes(np.zeros((4, 4, 3), np.uint8), geometry, planes)


def read_source(
    camera: CameraConfig,
    *,
    resume: ResumePoint | None = None,
    stop: threading.Event | None = None,
    on_packet: PacketCallback | None = None,
) -> Generator[SourceItem]:
    """Yield the frames and failures of a camera until its recording ends or `stop` is set.

    A recording continues with the frame that `resume` identifies; a live source continues its index and stream time.
    `on_packet` receives each video packet, with the stream time, before it is decoded.
    """
    stop = stop or threading.Event()
    if not camera.is_recording:
        return LiveReader(camera, stop, resume, on_packet).read_items()
    items = _read_recording(camera, resume, stop, on_packet)
    return pace_items(items, stop, use_wall_clock=camera.start_time is None) if camera.realtime else items
