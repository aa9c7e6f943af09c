"""Conversion between source images and analysis planes."""

from typing import NamedTuple

import cv2
import numpy as np

from stages.frame import Array, FrameGeometry
from stages.jit import inline_kernel, internal_kernel, kernel


class ValueRange(NamedTuple):
    """Full-range value = gain · value + offset."""

    gain: float
    offset: float


FULL_RANGE = ValueRange(1.0, 0.0)
LUMA_RANGE = ValueRange(255 / 219, -16 * 255 / 219)  # BT.601 limited range: 16 to 235.
CHROMA_RANGE = ValueRange(255 / 224, 128 - 128 * 255 / 224)  # 16 to 240.
CHROMA_OFFSET = 257 << 15  # 128.5 with 16 fractional bits.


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


@internal_kernel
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
def _reduce_bgr_row(sums: Array, count: int, scale: int, row_count: int, row: Array) -> None:
    gain = np.float32(1 / (row_count * scale))
    for x in range(count):
        for channel in range(3):
            total = np.int32(0)
            for column in range(scale):
                total = np.int32(total + sums[3 * (x * scale + column) + channel])
            row[3 * x + channel] = np.uint8(np.int32(np.float32(total) * gain + np.float32(0.5)))


@kernel
def _reduce_bgr(rows: Array, scale: int, sums: Array, reduced_rows: Array) -> None:
    """Write the mean of each `scale` × `scale` block of interleaved BGR `rows`."""
    count, remainder = rows.shape[1] // 3 // scale, rows.shape[1] // 3 % scale
    for y in range(reduced_rows.shape[0]):
        row, row_count = reduced_rows[y], min(scale, rows.shape[0] - y * scale)
        _sum_rows(rows, y * scale, row_count, rows.shape[1], sums)
        if scale == 2:
            _reduce_bgr_row(sums, count, 2, row_count, row)
        elif scale == 3:
            _reduce_bgr_row(sums, count, 3, row_count, row)
        elif scale == 4:
            _reduce_bgr_row(sums, count, 4, row_count, row)
        elif scale == 6:
            _reduce_bgr_row(sums, count, 6, row_count, row)
        else:
            _reduce_bgr_row(sums, count, scale, row_count, row)
        if remainder:
            _reduce_bgr_row(sums[3 * count * scale :], 1, remainder, row_count, row[3 * count :])


@internal_kernel
def _convert_luma_row(row: Array, blue: Array, green: Array, red: Array, luma: Array) -> None:
    """Split a BGR `row` into channels of even length, and write its luma with the weights of OpenCV's BGR2GRAY."""
    for x in range(luma.size):  # On its own, this loop compiles to byte shuffles.
        blue[x], green[x], red[x] = row[3 * x], row[3 * x + 1], row[3 * x + 2]
    blue[-1], green[-1], red[-1] = row[-3], row[-2], row[-1]
    for x in range(luma.size):
        total = np.int32(blue[x] * 3735) + np.int32(green[x] * 19235) + np.int32(red[x] * 9798)
        luma[x] = np.uint8(np.int32(total + 2**14) >> 15)


@inline_kernel
def _sum_block(pairs: Array, channel: int, x: int) -> np.int16:
    upper, lower = pairs[channel, x], pairs[channel + 3, x]
    return np.int16((upper & 255) + (upper >> 8) + (lower & 255) + (lower >> 8))


@internal_kernel
def _convert_chroma_row(pairs: Array, u_row: Array, v_row: Array) -> None:
    """Write the BT.601 chroma of each 2 × 2 block, in fixed point with 16 fractional bits."""
    for x in range(u_row.size):
        green = _sum_block(pairs, 1, x)
        blue_excess, red_excess = np.int16(_sum_block(pairs, 0, x) - green), np.int16(_sum_block(pairs, 2, x) - green)
        u = np.int32(np.int32(blue_excess * 8192) - np.int32(red_excess * 2765) + CHROMA_OFFSET)
        v = np.int32(np.int32(red_excess * 8192) - np.int32(blue_excess * 1332) + CHROMA_OFFSET)
        u_row[x], v_row[x] = np.uint8(min(u >> 16, 255)), np.uint8(min(v >> 16, 255))


@kernel
def _convert_bgr(rows: Array, channels: Array, pairs: Array, luma: Array, chroma_u: Array, chroma_v: Array) -> None:
    """`channels` is scratch space for the B, G and R of two rows, and `pairs` is its uint16 view."""
    for y in range(2 * chroma_u.shape[0]):
        source_y, first = min(y, rows.shape[0] - 1), 3 * (y % 2)
        _convert_luma_row(rows[source_y], channels[first], channels[first + 1], channels[first + 2], luma[source_y])
        if y % 2:
            _convert_chroma_row(pairs, chroma_u[y // 2], chroma_v[y // 2])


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
    rows = _get_read_only_view(image).reshape(height, -1)
    if geometry.scale > 1:
        reduced_rows = np.empty((geometry.shape[0], 3 * geometry.shape[1]), np.uint8)
        _reduce_bgr(rows, geometry.scale, np.empty(3 * width, np.uint16), reduced_rows)
        rows = _get_read_only_view(reduced_rows)
    pairs = np.empty((6, geometry.chroma_shape[1]), np.uint16)
    _convert_bgr(rows, pairs.view(np.uint8), pairs, planes["luma"], planes["chroma_u"], planes["chroma_v"])


def upscale_mask(mask: Array, geometry: FrameGeometry) -> Array:
    """Return a copy of a uint8 analysis plane at the source size."""
    scale = geometry.scale
    if scale == 1:
        return mask.copy()
    # Interleaving and copying rows are both SIMD, unlike nearest-neighbor resizing.
    rows = cv2.merge([mask] * scale).reshape(len(mask), -1) if scale <= 4 else np.repeat(mask, scale, axis=1)
    return np.repeat(rows[:, : geometry.source_width], scale, axis=0)[: geometry.source_height]
