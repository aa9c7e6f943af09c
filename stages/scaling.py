"""Conversion between source images and analysis planes."""

import cv2
import numpy as np

from stages.frame import Array, FrameGeometry


def write_image_planes(image: Array, geometry: FrameGeometry, planes: dict[str, Array]) -> None:
    """Write the input planes from a uint8 gray or BGR image of the source size."""
    if geometry.scale > 1:
        image = cv2.resize(image, geometry.shape[::-1], interpolation=cv2.INTER_AREA)
    if image.ndim == 2:
        np.copyto(planes["luma"], image)
        planes["chroma_u"].fill(128)
        planes["chroma_v"].fill(128)
        return
    cv2.cvtColor(image, cv2.COLOR_BGR2GRAY, dst=planes["luma"])
    half = cv2.cvtColor(
        cv2.resize(image, geometry.chroma_shape[::-1], interpolation=cv2.INTER_AREA), cv2.COLOR_BGR2YCrCb
    )
    cv2.extractChannel(half, 2, dst=planes["chroma_u"])
    cv2.extractChannel(half, 1, dst=planes["chroma_v"])


def upscale_mask(mask: Array, geometry: FrameGeometry) -> Array:
    """Return a copy of an analysis plane at the source size."""
    if geometry.scale == 1:
        return mask.copy()
    scaled = cv2.resize(mask, None, fx=geometry.scale, fy=geometry.scale, interpolation=cv2.INTER_NEAREST)
    return np.ascontiguousarray(scaled[: geometry.source_height, : geometry.source_width])
