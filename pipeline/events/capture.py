"""Keeps recent frames of a camera, and has a worker thread save thumbnails and snapshots from them."""

from collections import deque
from collections.abc import Callable
from functools import partial
from pathlib import Path

from pipeline.events.worker import Worker
from stages.counting.records import Crossing
from stages.counting.settings import Line, Zone
from stages.frame import Array, Frame, FrameGeometry
lazy from pipeline.events.pictures import Box, annotate_image, crop_thumbnail, write_image
lazy from pipeline.media.layers import render_layer

# Crossings and zone entries are reported a few seconds after their frame, when its ring slot has been reused.
HISTORY_PERIOD_S = 0.2
HISTORY_LENGTH = 50
IMAGE_PLANE_NAMES = ("luma", "chroma_u", "chroma_v")


def _copy_frame(frame: Frame) -> Frame:
    planes = {name: frame.planes[name].copy() for name in IMAGE_PLANE_NAMES}
    records = {name: array for name, array in frame.records.items() if name in ("Track", "DetectedObject")}
    return Frame(frame.index, frame.timestamp, planes, records)


def _get_boxes(frame: Frame, track_id: int = 0) -> list[Box]:
    """Return the box of the track `track_id`, or all boxes if it is 0."""
    records = frame.records.get("Track", None if track_id else frame.records.get("DetectedObject"))
    if records is None:
        return []
    records = records[records["track_id"] == track_id] if track_id else records
    boxes: list[Box] = records[["x", "y", "width", "height"]].tolist()
    return boxes


def _render_thumbnail(frame: Frame, geometry: FrameGeometry, crossing: Crossing, line: Line) -> Array:
    [box] = _get_boxes(frame, crossing.track_id) or [(crossing.x, crossing.y, crossing.width, crossing.height)]
    image = render_layer("image", frame, geometry)
    annotate_image(image, geometry, [box], line)
    return crop_thumbnail(image, geometry, box)


def _render_snapshot(frame: Frame, geometry: FrameGeometry, zone: Zone | None) -> Array:
    image = render_layer("image", frame, geometry)
    annotate_image(image, geometry, _get_boxes(frame), zone)
    return image


class ImageCapture:
    """A live camera drops an image when the worker is behind; a recording waits for the worker."""

    def __init__(self, directory: Path, worker: Worker, is_live: bool) -> None:
        self._directory, self._worker, self._is_live = directory, worker, is_live
        self._history: deque[Frame] = deque(maxlen=HISTORY_LENGTH)
        self._next_history_timestamp = 0.0

    def update_history(self, frame: Frame) -> None:
        if frame.timestamp >= self._next_history_timestamp and len(frame.records.get("DetectedObject", ())):
            self._history.append(_copy_frame(frame))
            self._next_history_timestamp = frame.timestamp + 0.95 * HISTORY_PERIOD_S  # Tolerates timestamp jitter.

    def save_thumbnail(self, name: str, geometry: FrameGeometry, crossing: Crossing, line: Line) -> None:
        if frame := self._find_frame(crossing.timestamp):
            self._save_image(name, partial(_render_thumbnail, frame, geometry, crossing, line))

    def save_snapshot(
        self, name: str, frame: Frame, geometry: FrameGeometry, timestamp: float, zone: Zone | None
    ) -> bool:
        """Save `frame`, or the frame of the history that is nearest to an earlier `timestamp`."""
        source = self._find_frame(timestamp) if timestamp < frame.timestamp or not frame.planes else None
        source = source or (_copy_frame(frame) if frame.planes else None)
        return source is not None and self._save_image(name, partial(_render_snapshot, source, geometry, zone))

    def _find_frame(self, timestamp: float) -> Frame | None:
        return min(self._history, key=lambda frame: abs(frame.timestamp - timestamp), default=None)

    def _save_image(self, name: str, render_image: Callable[[], Array]) -> bool:
        job = partial(write_image, self._directory / name, render_image)
        return self._worker.submit_job(job, block=not self._is_live)
