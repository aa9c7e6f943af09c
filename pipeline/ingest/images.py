"""Reads a directory of images as one stream."""

import time
from collections import deque
from collections.abc import Generator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from statistics import median

import numpy as np
lazy import cv2

from pipeline.config.schema import CameraConfig
from pipeline.ingest.decoder import DEFAULT_FRAME_RATE
from pipeline.ingest.items import FilePlacement, ResumePoint, SourceError, SourceFailure, SourceFrame, SourceItem
from pipeline.ingest.pictures import ImagePicture
from pipeline.ingest.start_times import get_configured_start, parse_name_time
from pipeline.ingest.video_file import MIN_GAP_S
from stages.frame import Array, FrameGeometry

PREFETCH_COUNT = 3
JPEG_REDUCTIONS = (2, 4, 8)


def _decode_image(path: Path, flags: int) -> Array:
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
    try:
        image = cv2.imdecode(np.frombuffer(path.read_bytes(), np.uint8), flags)
    except OSError as error:
        raise SourceError(error.strerror) from None
    except cv2.error:
        image = None
    if image is None:
        raise SourceError("it is not an image, or it is empty, truncated or damaged")
    return image


def read_image(path: Path, usual_geometry: FrameGeometry | None = None) -> ImagePicture:
    """Decode an image. A JPEG file with the source size of `usual_geometry` is reduced while it is decoded."""
    if usual_geometry and usual_geometry.scale > 1 and path.suffix.lower() in (".jpg", ".jpeg"):
        reduction = max(factor for factor in JPEG_REDUCTIONS if factor <= usual_geometry.scale)
        image = _decode_image(path, getattr(cv2, f"IMREAD_REDUCED_COLOR_{reduction}"))
        if image.shape[:2] == replace(usual_geometry, scale=reduction).shape:
            return ImagePicture(image, (usual_geometry.source_width, usual_geometry.source_height), reduction)
    image = _decode_image(path, cv2.IMREAD_ANYCOLOR)
    return ImagePicture(image, (image.shape[1], image.shape[0]))


def _find_usual_geometry(camera: CameraConfig, paths: list[Path]) -> FrameGeometry | None:
    """Return the geometry of the first readable image."""
    for path in paths:
        with suppress(SourceError):
            picture = read_image(path)
            return FrameGeometry.from_source_size(picture.width, picture.height, camera.detector.max_analysis_size)
    return None


class ImageSchedule:
    """The times of images: at `frame_rate` if that is set, or else from their names if these hold increasing times."""

    def __init__(self, camera: CameraConfig, paths: list[Path]) -> None:
        times: list[float] = []
        for path in paths:
            name_time = parse_name_time(path.stem, camera.get_zone(), times[-1] if times else None)
            if name_time is None or (times and name_time <= times[-1]):
                break
            times.append(name_time)
        if len(times) == len(paths) > 1 and not camera.frame_rate:
            self.offsets = [name_time - times[0] for name_time in times]
            self.period = median(later - earlier for earlier, later in pairwise(times))
        else:
            self.period = 1 / (camera.frame_rate or DEFAULT_FRAME_RATE)
            self.offsets = [index * self.period for index in range(len(paths))]
        self.duration = self.offsets[-1] + self.period
        self.stated_start = times[0] if times else None


class ImageReader:
    """Each call of `read_pass` yields all images once, and continues the clocks of the previous call."""

    def __init__(self, camera: CameraConfig, paths: list[Path], resume: ResumePoint | None) -> None:
        self._paths, self._usual_geometry = paths, _find_usual_geometry(camera, paths)
        self._schedule = ImageSchedule(camera, paths)
        configured_start = get_configured_start(camera)
        utc_offset = (self._schedule.stated_start or 0.0) if configured_start is None else configured_start
        self._placement = resume.placement if resume else FilePlacement(utc_offset=utc_offset)
        self._next_index, self._first_file_index = (resume.index, resume.file_frame_index) if resume else (0, 0)

    def _prefetch_images(self) -> Generator[tuple[int, Future[ImagePicture]]]:
        with ThreadPoolExecutor(PREFETCH_COUNT - 1) as executor:
            pending: deque[tuple[int, Future[ImagePicture]]] = deque()
            for file_index in range(self._first_file_index, len(self._paths)):
                pending.append((file_index, executor.submit(read_image, self._paths[file_index], self._usual_geometry)))
                if len(pending) > PREFETCH_COUNT:
                    yield pending.popleft()
            yield from pending

    def read_pass(self) -> Generator[SourceItem]:
        schedule, placement = self._schedule, self._placement
        follows_damage = False
        for file_index, future in self._prefetch_images():
            try:
                picture = future.result()
            except SourceError as error:
                follows_damage = True
                yield SourceFailure(f"skipped {self._paths[file_index]}: {error}", is_damage=True)
                continue
            timestamp = round(placement.start + schedule.offsets[file_index], 6)
            step = schedule.offsets[file_index] - schedule.offsets[max(file_index - 1, 0)]
            yield SourceFrame(
                picture,
                self._next_index,
                timestamp,
                utc_time=placement.utc_offset + timestamp,
                arrival_time=time.monotonic(),
                duration=schedule.period,
                follows_gap=follows_damage or step > MIN_GAP_S + 2 * schedule.period,
                file=str(self._paths[0].parent if len(self._paths) > 1 else self._paths[0]),
                file_offset=round(schedule.offsets[file_index], 6),
                placement=placement,
                file_frame_index=file_index,
            )
            self._next_index += 1
            follows_damage = False
        self._placement, self._first_file_index = placement._replace(start=placement.start + schedule.duration), 0
