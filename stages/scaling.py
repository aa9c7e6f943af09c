"""Conversion between source images and analysis planes."""

from typing import NamedTuple

import cv2
import numpy as np

from stages.frame import Array, FrameGeometry
from stages.jit import inline_kernel, kernel


class ValueRange(NamedTuple):
    """Full-range value = gain · value + offset."""

    gain: float
    offset: float


FULL_RANGE = ValueRange(1.0, 0.0)
LUMA_RANGE = ValueRange(255 / 219, -16 * 255 / 219)  # BT.601 limited range: 16 to 235.
CHROMA_RANGE = ValueRange(255 / 224, 128 - 128 * 255 / 224)  # 16 to 240.


@inline_kernel
def _round_to_byte(value: np.float32) -> np.uint8:
    return np.uint8(min(max(np.int32(value + np.float32(0.5)), np.int32(0)), np.int32(255)))


@inline_kernel
def _reduce_row(sums: Array, count: int, scale: int, gain: np.float32, offset: np.float32, row: Array) -> None:
    for x in range(count):
        total = np.int32(0)
        for column in range(scale):
            total = np.int32(total + sums[x * scale + column])
        row[x] = _round_to_byte(np.float32(total) * gain + offset)


@kernel
def _sum_rows(rows: Array, top: int, row_count: int, width: int, sums: Array) -> None:
    """Sum columns over `row_count` rows, of which 257 fit in uint16."""
    first, last = rows[top], rows[top + row_count - 1]
    if row_count == 1:
        for x in range(width):
            sums[x] = first[x]
        return
    for x in range(width):
        sums[x] = np.uint16(np.uint16(first[x]) + last[x])
    for y in range(top + 1, top + row_count - 1):
        row = rows[y]
        for x in range(width):
            sums[x] = np.uint16(sums[x] + row[x])


@kernel
def _reduce_plane(rows: Array, width: int, scale: int, gain: float, offset: float, sums: Array, plane: Array) -> None:
    count, remainder = width // scale, width % scale
    offset32 = np.float32(offset)
    for y in range(plane.shape[0]):
        row, row_count = plane[y], min(scale, rows.shape[0] - y * scale)
        gain32 = np.float32(gain / (row_count * scale))
        if scale == 1:
            _reduce_row(rows[y], count, 1, gain32, offset32, row)
            continue
        _sum_rows(rows, y * scale, row_count, width, sums)
        # A constant scale lets LLVM vectorize the row: these reduce 720p, 1080p, 1440p and 4K to 640 pixels.
        if scale == 2:
            _reduce_row(sums, count, 2, gain32, offset32, row)
        elif scale == 3:
            _reduce_row(sums, count, 3, gain32, offset32, row)
        elif scale == 4:
            _reduce_row(sums, count, 4, gain32, offset32, row)
        elif scale == 6:
            _reduce_row(sums, count, 6, gain32, offset32, row)
        else:
            _reduce_row(sums, count, scale, gain32, offset32, row)
        if remainder:
            total = 0
            for x in range(count * scale, width):
                total += sums[x]
            row[count] = _round_to_byte(np.float32(total * gain / (row_count * remainder) + offset))


def _get_read_only_view(array: Array) -> Array:
    """Return a view of the one array type for which the kernels are compiled."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view


def reduce_plane(rows: Array, width: int, scale: int, value_range: ValueRange, plane: Array) -> None:
    """Write into `plane` the full-range mean of each `scale` × `scale` block of the first `width` columns of `rows`."""
    if plane.shape != (-(-rows.shape[0] // scale), -(-width // scale)) or width > rows.shape[1]:
        raise ValueError(f"plane has the shape {plane.shape}, for {width}x{rows.shape[0]} pixels at scale {scale}")
    if scale == 1 and value_range == FULL_RANGE:
        np.copyto(plane, rows[:, :width])
    else:
        _reduce_plane(_get_read_only_view(rows), width, scale, *value_range, np.empty(width, np.uint16), plane)


@inline_kernel
def _convert_chroma_row(sums: Array, count: int, size: int, gain: np.float32, u_row: Array, v_row: Array) -> None:
    for x in range(count):
        blue = green = red = np.int32(0)
        for column in range(size):
            index = 3 * (x * size + column)
            blue = np.int32(blue + sums[index])
            green = np.int32(green + sums[index + 1])
            red = np.int32(red + sums[index + 2])
        blue_excess, red_excess = np.float32(np.int32(blue - green)) * gain, np.float32(np.int32(red - green)) * gain
        u_row[x] = _round_to_byte(np.float32(128) + np.float32(0.5) * blue_excess - np.float32(0.168736) * red_excess)
        v_row[x] = _round_to_byte(np.float32(128) + np.float32(0.5) * red_excess - np.float32(0.081312) * blue_excess)


@kernel
def _reduce_chroma(rows: Array, size: int, sums: Array, chroma_u: Array, chroma_v: Array) -> None:
    """Write the BT.601 chroma of the mean of each `size` × `size` block of interleaved BGR `rows`."""
    width = rows.shape[1] // 3
    count, remainder = width // size, width % size
    for y in range(chroma_u.shape[0]):
        row_count = min(size, rows.shape[0] - y * size, 257)
        _sum_rows(rows, y * size, row_count, 3 * width, sums)
        gain = np.float32(1 / (row_count * size))
        u_row, v_row = chroma_u[y], chroma_v[y]
        if size == 2:
            _convert_chroma_row(sums, count, 2, gain, u_row, v_row)
        else:
            _convert_chroma_row(sums, count, size, gain, u_row, v_row)
        if remainder:
            gain = np.float32(1 / (row_count * remainder))
            _convert_chroma_row(sums[3 * count * size :], 1, remainder, gain, u_row[count:], v_row[count:])


def write_image_planes(image: Array, geometry: FrameGeometry, planes: dict[str, Array]) -> None:
    """Write the input planes from a uint8 gray or BGR image of the source size."""
    height, width = image.shape[:2]
    if image.ndim == 2:
        reduce_plane(image, width, geometry.scale, FULL_RANGE, planes["luma"])
        planes["chroma_u"].fill(128)
        planes["chroma_v"].fill(128)
        return
    if (width, height, image.shape[2]) != (geometry.source_width, geometry.source_height, 3):
        raise ValueError(f"image has the shape {image.shape}, for {geometry}")
    if geometry.scale == 1:
        cv2.cvtColor(image, cv2.COLOR_BGR2GRAY, dst=planes["luma"])
    else:
        reduce_plane(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), width, geometry.scale, FULL_RANGE, planes["luma"])
    rows = _get_read_only_view(image).reshape(height, 3 * width)
    _reduce_chroma(rows, 2 * geometry.scale, np.empty(3 * width, np.uint16), planes["chroma_u"], planes["chroma_v"])


def upscale_mask(mask: Array, geometry: FrameGeometry) -> Array:
    """Return a copy of an analysis plane at the source size."""
    if geometry.scale == 1:
        return mask.copy()
    scaled = cv2.resize(mask, None, fx=geometry.scale, fy=geometry.scale, interpolation=cv2.INTER_NEAREST)
    return np.ascontiguousarray(scaled[: geometry.source_height, : geometry.source_width])


def warm_up_scaling(include_bgr: bool = False) -> None:
    """Compile or load the kernel for video frames, and optionally the one for color images."""
    geometry = FrameGeometry(4, 4, 2)
    planes = {name: np.empty(*spec) for name, spec in geometry.get_input_planes().items()}
    write_image_planes(np.zeros((4, 4, 3) if include_bgr else (4, 4), np.uint8), geometry, planes)
