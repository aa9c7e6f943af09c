"""Finds the best picture of a crossing: its saved thumbnail, its frame in the recording, or the camera's still."""

import threading
from contextlib import closing
from pathlib import Path
from typing import Annotated, Literal

import av
import cv2
import numpy as np
from fastapi import HTTPException
from pydantic import BaseModel, Field

from pipeline.events.paths import STILL_NAME, get_thumbnail_name
from pipeline.events.pictures import annotate_image, crop_thumbnail, encode_jpeg
from pipeline.ingest.items import SourceError
from pipeline.ingest.pictures import VideoPicture
from pipeline.ingest.video_file import VideoFile
from pipeline.media.drawing import WHITE, Canvas
from pipeline.media.layers import render_layer
from pipeline.store.cameras import StoredCamera
from pipeline.store.timeline import find_interval
from pipeline.web.api.results import Results
from pipeline.web.source_pictures import convert_picture
from stages.frame import Array, FrameGeometry

SEEK_MARGINS_S = (0.0, 10.0)  # A format without an index may land after the target.
MAX_OFFSET_ERROR_S = 0.5
MAX_DECODED_FRAME_COUNT = 1500

_decoding_slots = threading.Semaphore(2)

Coordinate = Annotated[float, Field(ge=-1e5, le=1e5)]


class PictureQuery(BaseModel):
    track_id: int = Field(ge=0, lt=2**63)
    frame_index: int = Field(ge=0, lt=2**63)
    timestamp: float = Field(ge=0, le=1e10)
    line: str
    x: Coordinate
    y: Coordinate
    width: Coordinate
    height: Coordinate
    size: Literal["thumbnail", "full"] = "thumbnail"


def _seek_picture(video: VideoFile, offset_s: float, margin_s: float) -> VideoPicture | None:
    stream, target_time = video.decoder.stream, video.start_time + offset_s
    video.container.seek(int(max(target_time - margin_s, video.start_time) / float(stream.time_base)), stream=stream)
    has_keyframe = False
    for _, frame in zip(range(MAX_DECODED_FRAME_COUNT), video.container.decode(stream), strict=False):
        has_keyframe |= frame.key_frame
        if frame.time is None or frame.time > target_time + MAX_OFFSET_ERROR_S:
            break
        if frame.time >= target_time - 0.5 / video.frame_rate:
            return video.decoder.create_picture(frame) if has_keyframe else None
    return None


def decode_image(path: Path, offset_s: float) -> Array | None:
    """Return the BGR frame at `offset_s` in the video `path`, or None if it is missing or cannot be sought."""
    try:
        with _decoding_slots, closing(VideoFile(path)) as video:
            picture = next(filter(None, (_seek_picture(video, offset_s, margin) for margin in SEEK_MARGINS_S)), None)
    except SourceError, av.FFmpegError:
        return None
    return None if picture is None else render_layer("image", *convert_picture(picture))


def _find_video(source_file: str, output_directory: Path) -> Path | None:
    """A relative `source_file` starts at the run's working directory, which is usually above its output."""
    paths = (directory / source_file for directory in (Path(), *output_directory.resolve().parents))
    return next(filter(Path.is_file, paths), None)


def create_picture(results: Results, camera: StoredCamera, query: PictureQuery) -> bytes:
    interval, geometry = find_interval(results.connection, camera.name, query.timestamp), camera.geometry
    if interval is None or geometry is None:
        raise HTTPException(404, f"camera {camera.name!r} has no analyzed video")
    name = get_thumbnail_name(interval.get_utc_time(query.timestamp), query.track_id, query.frame_index)
    saved_path, is_thumbnail = results.get_media_path(camera, name), query.size == "thumbnail"
    if is_thumbnail and saved_path.is_file() and not results.get_recount_settings(camera):
        return saved_path.read_bytes()
    image = None
    if interval.source_file and (path := _find_video(interval.source_file, results.context.output_directory)):
        image = decode_image(path, interval.get_source_offset(query.timestamp) or 0)
    if image is None and saved_path.is_file():
        return saved_path.read_bytes()
    has_video = image is not None
    if image is None:
        image = _read_dimmed_still(results.get_media_path(camera, STILL_NAME), geometry)
    box = query.x, query.y, query.width, query.height
    line = next((line for line in results.get_counting_settings(camera).lines if line.name == query.line), None)
    annotate_image(image, geometry, [box], line)
    image = crop_thumbnail(image, geometry, box).copy() if is_thumbnail else image
    if not has_video:
        Canvas(image, geometry).draw_label("position only: no video", (0, 0), WHITE)
    return encode_jpeg(image)


def _read_dimmed_still(path: Path, geometry: FrameGeometry) -> Array:
    image = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_COLOR) if path.is_file() else None
    return np.zeros((*geometry.shape, 3), np.uint8) if image is None else image // 3
