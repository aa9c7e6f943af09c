"""Drawing primitives that take source pixels and draw on an image of any size."""

import math
from functools import lru_cache

import cv2
import numpy as np
from numpy.typing import ArrayLike

from stages.frame import Array, FrameGeometry

type Color = tuple[int, int, int]  # Blue, green, red.
type Point = tuple[float, float]

WHITE: Color = (255, 255, 255)
_COLORS: tuple[Color, ...] = (
    (255, 190, 70),
    (70, 170, 255),
    (120, 230, 110),
    (220, 130, 255),
    (230, 230, 80),
    (130, 130, 255),
    (255, 160, 180),
    (90, 235, 200),
)
PALETTE = np.array(_COLORS, np.uint8)
_FONT = cv2.FontFace("sans")
_REFERENCE_SIZE = 640  # The longer image side at which strokes are 1 pixel wide and text is `_FONT_SIZE` high.
_FONT_SIZE = 11


def get_color(index: int) -> Color:
    return _COLORS[index % len(_COLORS)]


@lru_cache(maxsize=1024)
def _render_label(text: str, color: Color, font_size: int) -> Array:
    """Return black `text` on a rectangle of `color`. Most labels repeat in every frame, hence the cache."""
    padding = font_size // 4
    text_width = cv2.getTextSize((0, 0), text, (0, 0), _FONT, font_size)[2]
    label = np.full((font_size + padding, text_width + 2 * padding, 3), color, np.uint8)
    cv2.putText(label, text, (padding, font_size - 1), (0, 0, 0), _FONT, font_size)
    return label


class Canvas:
    """A BGR image that covers the whole source frame."""

    def __init__(self, image: Array, geometry: FrameGeometry) -> None:
        self._image = image
        height, width = image.shape[:2]
        self._scale_x, self._scale_y = width / geometry.source_width, height / geometry.source_height
        magnification = max(max(width, height) / _REFERENCE_SIZE, 1)
        self._thickness, self._font_size = round(magnification), round(_FONT_SIZE * magnification)

    def _to_pixel(self, point: Point) -> tuple[int, int]:
        return round(point[0] * self._scale_x), round(point[1] * self._scale_y)

    def draw_silhouettes(self, mask: Array, color: Color) -> None:
        contours, _ = cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
        scale = np.divide(self._image.shape[1::-1], mask.shape[::-1])
        outlines = [((contour + 0.5) * scale).astype(np.int32) for contour in contours]
        cv2.polylines(self._image, outlines, True, color)

    def draw_box(self, x: float, y: float, width: float, height: float, color: Color) -> None:
        corners = self._to_pixel((x, y)), self._to_pixel((x + width, y + height))
        cv2.rectangle(self._image, *corners, color, self._thickness)

    def draw_polyline(self, points: ArrayLike, color: Color, *, is_closed: bool = False) -> None:
        pixels: Array = np.multiply(points, (self._scale_x, self._scale_y)).round().astype(np.int32)
        pixels = cv2.approxPolyDP(pixels, self._thickness, is_closed)  # Anti-aliasing costs time per segment.
        cv2.polylines(self._image, [pixels], is_closed, color, self._thickness, cv2.LINE_AA)

    def draw_arrow(self, start: Point, end: Point, color: Color) -> None:
        pixels = self._to_pixel(start), self._to_pixel(end)
        tip_fraction = min(0.7 * self._font_size / max(math.dist(*pixels), 1), 0.4)
        cv2.arrowedLine(self._image, *pixels, color, self._thickness, cv2.LINE_AA, tipLength=tip_fraction)

    def draw_label(self, text: str, bottom_left: Point, color: Color) -> None:
        """Draw a label, moved into the image if it would cross an edge."""
        image_height, image_width = self._image.shape[:2]
        label = _render_label(text, color, self._font_size)[:image_height, :image_width]
        height, width = label.shape[:2]
        x, y = self._to_pixel(bottom_left)
        left, top = min(max(x, 0), image_width - width), min(max(y - height, 0), image_height - height)
        self._image[top : top + height, left : left + width] = label
