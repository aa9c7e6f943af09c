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


@inline_kernel
def _sum_rows(rows: Array, width: int, sums: Array) -> None:
    """Sum the columns of `rows`. Up to 257 rows fit in uint16."""
    first, last = rows[0], rows[-1]
    last_mask = np.uint8(255 if len(rows) > 1 else 0)
    for x in range(width):
        sums[x] = np.uint16(np.uint16(first[x]) + (last[x] & last_mask))
    for y in range(1, len(rows) - 1):
        row = rows[y]
        for x in range(width):
            sums[x] = np.uint16(sums[x] + row[x])


@internal_kernel
def _reduce_blocks(rows: Array, width: int, scale: int, gain: float, offset: float, sums: Array, row: Array) -> None:
    """Write into `row` the scaled mean of each block that is `scale` wide and as high as `rows`."""
    count, remainder = width // scale, width % scale
    gain32, offset32 = np.float32(gain / (len(rows) * scale)), np.float32(offset)
    if scale == 1:
        _reduce_row(rows[0], count, 1, gain32, offset32, row)
        return
    _sum_rows(rows, width, sums)
    # A constant scale lets LLVM vectorize the row. These are the scales of common sizes from 360p to 4K.
    if scale == 2:
        _reduce_row(sums, count, 2, gain32, offset32, row)
    elif scale == 3:
        _reduce_row(sums, count, 3, gain32, offset32, row)
    elif scale == 4:
        _reduce_row(sums, count, 4, gain32, offset32, row)
    elif scale == 6:
        _reduce_row(sums, count, 6, gain32, offset32, row)
    elif scale == 8:
        _reduce_row(sums, count, 8, gain32, offset32, row)
    else:
        _reduce_row(sums, count, scale, gain32, offset32, row)
    if remainder:
        total = 0
        for x in range(count * scale, width):
            total += sums[x]
        row[count] = _round_to_byte(np.float32(total * gain / (len(rows) * remainder) + offset))


@kernel
def _reduce_plane(rows: Array, width: int, scale: int, gain: float, offset: float, sums: Array, plane: Array) -> None:
    for y in range(len(plane)):
        _reduce_blocks(rows[y * scale : (y + 1) * scale], width, scale, gain, offset, sums, plane[y])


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


@internal_kernel
def _split_row(row: Array, blue: Array, green: Array, red: Array) -> None:
    for x in range(row.size // 3):  # On its own, this loop compiles to byte shuffles.
        blue[x], green[x], red[x] = row[3 * x], row[3 * x + 1], row[3 * x + 2]


@internal_kernel
def _reduce_bgr_blocks(rows: Array, scale: int, split_rows: Array, sums: Array, channels: Array) -> None:
    """Write into the three rows of `channels` the mean B, G and R of each block that is as high as `rows`."""
    if scale == 1:
        _split_row(rows[0], channels[0], channels[1], channels[2])
        return
    for y in range(len(rows)):
        _split_row(rows[y], split_rows[0, y], split_rows[1, y], split_rows[2, y])
    for channel in range(3):
        _reduce_blocks(split_rows[channel][: len(rows)], sums.size, scale, 1.0, 0.0, sums, channels[channel])


@internal_kernel
def _convert_luma_row(blue: Array, green: Array, red: Array, luma: Array) -> None:
    """Write luma with the fixed-point weights of OpenCV's BGR2GRAY."""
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
        u_row[x], v_row[x] = min(u >> 16, np.int32(255)), min(v >> 16, np.int32(255))


@kernel
def _convert_bgr(rows: Array, scale: int, scratch: tuple[Array, ...], planes: tuple[Array, ...]) -> None:
    split_rows, sums, channels, pairs = scratch
    luma, chroma_u, chroma_v = planes
    for y in range(2 * len(chroma_u)):  # An odd height repeats the last row, and an odd width the last column.
        luma_y, first = min(y, len(luma) - 1), 3 * (y % 2)
        block_rows = rows[luma_y * scale : (luma_y + 1) * scale]
        _reduce_bgr_blocks(block_rows, scale, split_rows, sums, channels[first : first + 3])
        _convert_luma_row(channels[first], channels[first + 1], channels[first + 2], luma[luma_y])
        for channel in range(first, first + 3):
            channels[channel, -1] = channels[channel, luma.shape[1] - 1]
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
    pairs = np.empty((6, geometry.chroma_shape[1]), np.uint16)  # B, G and R of two rows, two pixels in each element.
    scratch = np.empty((3, geometry.scale, width), np.uint8), np.empty(width, np.uint16), pairs.view(np.uint8), pairs
    rows = _get_read_only_view(image).reshape(height, -1)
    _convert_bgr(rows, geometry.scale, scratch, (planes["luma"], planes["chroma_u"], planes["chroma_v"]))


def upscale_mask(mask: Array, geometry: FrameGeometry) -> Array:
    """Return a copy of a uint8 analysis plane at the source size."""
    scale = geometry.scale
    if scale == 1:
        return mask.copy()
    # Interleaving and copying rows are both SIMD, unlike nearest-neighbor resizing.
    rows = cv2.merge([mask] * scale).reshape(len(mask), -1) if scale <= 4 else np.repeat(mask, scale, axis=1)
    return np.repeat(rows[:, : geometry.source_width], scale, axis=0)[: geometry.source_height]
