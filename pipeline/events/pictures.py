"""Renders thumbnails and snapshots as JPEG."""

from collections.abc import Callable, Iterable
from pathlib import Path

import cv2
import numpy as np

from pipeline.media.drawing import Canvas, Color
from stages.counting.settings import Line, Zone
from stages.frame import Array, FrameGeometry

type Box = tuple[float, float, float, float]  # x, y, width and height in source pixels.

JPEG_QUALITY = 80
THUMBNAIL_WIDTH, THUMBNAIL_HEIGHT = 240, 160
THUMBNAIL_MARGIN = 2.2  # Size of the cropped window relative to the box.
BOX_COLOR: Color = (80, 255, 120)
SHAPE_COLOR: Color = (40, 200, 255)


def encode_jpeg(image: Array) -> bytes:
    return cv2.imencode(".jpg", image, (cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY))[1].tobytes()


def write_image(path: Path, render_image: Callable[[], Array]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = path.with_suffix(".tmp")  # The console may read `path` at any time.
    temporary_path.write_bytes(encode_jpeg(render_image()))
    temporary_path.replace(path)


def annotate_image(image: Array, geometry: FrameGeometry, boxes: Iterable[Box], shape: Line | Zone | None) -> Canvas:
    """Draw `boxes` and `shape` into `image`, which covers the whole frame."""
    canvas = Canvas(image, geometry)
    if shape is not None:
        points = np.multiply(shape.points, (geometry.source_width, geometry.source_height))
        canvas.draw_polyline(points, SHAPE_COLOR, is_closed=isinstance(shape, Zone))
    for box in boxes:
        canvas.draw_box(*box, BOX_COLOR)
    return canvas


def crop_thumbnail(image: Array, geometry: FrameGeometry, box: Box) -> Array:
    """Return the surroundings of `box`, at most THUMBNAIL_WIDTH by THUMBNAIL_HEIGHT pixels."""
    image_height, image_width = image.shape[:2]
    x, y, width, height = np.multiply(box, image_width / geometry.source_width)
    zoom = max(THUMBNAIL_MARGIN * max(width / THUMBNAIL_WIDTH, height / THUMBNAIL_HEIGHT), 0.6)
    crop_width = min(round(THUMBNAIL_WIDTH * zoom), image_width)
    crop_height = min(round(THUMBNAIL_HEIGHT * zoom), image_height)
    left = round(min(max(x + (width - crop_width) / 2, 0), image_width - crop_width))
    top = round(min(max(y + (height - crop_height) / 2, 0), image_height - crop_height))
    crop = image[top : top + crop_height, left : left + crop_width]
    scale = min(THUMBNAIL_WIDTH / crop_width, THUMBNAIL_HEIGHT / crop_height)
    return crop if scale >= 1 else cv2.resize(crop, None, fx=scale, fy=scale)
