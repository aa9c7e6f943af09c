"""Writes each frame's mask as a PNG file."""

import struct
from pathlib import Path

import numpy as np
from isal import isal_zlib

from stages.frame import Array, Frame, FrameGeometry
from stages.scaling import upscale_mask

_PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_BIT_DEPTH = 8


def _encode_chunk(chunk_type: bytes, data: bytes) -> bytes:
    return struct.pack(">I", len(data)) + chunk_type + data + struct.pack(">I", isal_zlib.crc32(chunk_type + data))


def encode_mask(mask: Array) -> bytes:
    """Return an 8-bit gray PNG. ISA-L deflates a mask about ten times as fast as the zlib behind `cv2.imencode`."""
    height, width = mask.shape
    scanlines = np.zeros((height, width + 1), np.uint8)  # Each scanline starts with its filter type, 0 for none.
    scanlines[:, 1:] = mask
    chunks = {
        b"IHDR": struct.pack(">IIB4x", width, height, _BIT_DEPTH),
        b"IDAT": isal_zlib.compress(scanlines.data, 1),
        b"IEND": b"",
    }
    return _PNG_SIGNATURE + b"".join(_encode_chunk(*chunk) for chunk in chunks.items())


class MaskWriter:
    """Writes `directory/000000.png` and so on, named by frame index: 0 or 255, at the source size."""

    def __init__(self, directory: Path, geometry: FrameGeometry) -> None:
        directory.mkdir(parents=True, exist_ok=True)
        self._directory, self._geometry = directory, geometry

    def write_frame(self, frame: Frame) -> None:
        mask = upscale_mask(frame.planes["mask"], self._geometry)
        (self._directory / f"{frame.index:06d}.png").write_bytes(encode_mask(mask))

    def close(self) -> None:
        """Do nothing: each file is closed as it is written."""
