"""Converts decoded video frames and images to analysis planes."""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
from av import VideoFrame
from av.video.reformatter import ColorRange, Colorspace, Interpolation, VideoReformatter
lazy import cv2

from pipeline.ingest.items import SourceError
from stages.frame import Array, FrameGeometry
lazy from stages.scaling import CHROMA_RANGE, FULL_RANGE, LUMA_RANGE, reduce_plane, write_image_planes

MAX_FRAME_SIDE = 8192
_DIRECT_FORMATS = ("yuv420p", "yuvj420p", "yuv422p", "yuvj422p")  # Others go through swscale.
_PLANE_NAMES = ("luma", "chroma_u", "chroma_v")


def check_frame_size(width: int, height: int) -> None:
    if max(width, height) > MAX_FRAME_SIDE:
        raise SourceError(f"the frame size {width}x{height} exceeds the limit of {MAX_FRAME_SIDE} pixels a side")


class Orientation(NamedTuple):
    """Maps a coded frame to the displayed one: transpose, then step through rows and columns by ±1."""

    is_transposed: bool = False
    row_step: int = 1
    column_step: int = 1

    @classmethod
    def from_frame(cls, frame: VideoFrame) -> Self:
        side_data = frame.side_data.get("DISPLAYMATRIX")
        if side_data is None:
            return cls()
        # The display matrix maps (x, y) to (a·x + c·y, b·x + d·y).
        a, b, _, c, d = np.frombuffer(bytes(side_data), np.int32, 5).tolist()
        is_transposed = abs(b) > abs(a)
        row_factor, column_factor = (b, c) if is_transposed else (d, a)
        return cls(is_transposed, -1 if row_factor < 0 else 1, -1 if column_factor < 0 else 1)

    def get_coded_view(self, plane: Array) -> Array:
        """Return a view of the displayed `plane` in the orientation of the coded frame."""
        view = plane[:: self.row_step, :: self.column_step]
        return view.T if self.is_transposed else view


class VideoPicture:
    __slots__ = ("_frame", "_orientation", "_reformatter", "height", "width")

    def __init__(self, frame: VideoFrame, orientation: Orientation, reformatter: VideoReformatter) -> None:
        self._frame, self._orientation, self._reformatter = frame, orientation, reformatter
        size = frame.width, frame.height
        check_frame_size(*size)
        self.width, self.height = size[::-1] if orientation.is_transposed else size

    def write_planes(self, geometry: FrameGeometry, planes: dict[str, Array]) -> None:
        frame, scale = self._frame, geometry.scale
        format_name = frame.format.name
        has_source_size = (self.width, self.height) == (geometry.source_width, geometry.source_height)
        if has_source_size and format_name in _DIRECT_FORMATS and (frame.height % 2 == 0 or "420" in format_name):
            is_full_range = format_name.startswith("yuvj") or frame.color_range == ColorRange.JPEG
        else:
            frame, scale, is_full_range = self._convert_frame(planes["luma"]), 1, True
        ranges = (FULL_RANGE,) * 3 if is_full_range else (LUMA_RANGE, CHROMA_RANGE, CHROMA_RANGE)
        chroma_height = (frame.height + 1) // 2
        for name, plane, value_range in zip(_PLANE_NAMES, frame.planes, ranges, strict=True):
            view = self._orientation.get_coded_view(planes[name])
            target = view if view.flags.c_contiguous else np.empty(view.shape, np.uint8)
            # For 4:2:2, rows of twice the length skip every other chroma row.
            rows = np.frombuffer(plane, np.uint8).reshape(frame.height if name == "luma" else chroma_height, -1)
            reduce_plane(rows, plane.width, scale, value_range, target)
            if target is not view:
                np.copyto(view, target)

    def _convert_frame(self, luma: Array) -> VideoFrame:
        """Return the frame as full-range 8-bit 4:2:0 at the size of `luma`."""
        height, width = self._orientation.get_coded_view(luma).shape
        return self._reformatter.reformat(
            self._frame,
            width,
            height,
            "yuv420p",
            src_colorspace=Colorspace.ITU601,  # YUV keeps its matrix, as in the direct formats; swscale lacks some.
            dst_colorspace=Colorspace.ITU601,
            interpolation=Interpolation.AREA,
            dst_color_range=ColorRange.JPEG,
            threads=1,
        )


class ImagePicture:
    """An image that was decoded at 1/`reduction` of its `size`, which is its width and height."""

    __slots__ = ("_image", "_reduction", "height", "width")

    def __init__(self, image: Array, size: tuple[int, int], reduction: int = 1) -> None:
        self._image, self._reduction = image, reduction
        self.width, self.height = size
        check_frame_size(*size)

    def write_planes(self, geometry: FrameGeometry, planes: dict[str, Array]) -> None:
        # If no integer factor remains, as for 1/2 and a scale of 3, resizing does the rest.
        image, reduction = self._image, geometry.scale if geometry.scale % self._reduction else self._reduction
        height, width = replace(geometry, scale=reduction).shape
        if image.shape[:2] != (height, width):
            image = cv2.resize(image, (width, height))
        write_image_planes(image, FrameGeometry(width, height, geometry.scale // reduction), planes)
