"""BGR images of a frame and of each layer's output."""

from collections.abc import Callable

import cv2
import numpy as np

from pipeline.media.drawing import PALETTE
from pipeline.media.flow_colors import render_flow
from stages.flow.records import CELL_SIZE
from stages.frame import Array, Frame, FrameGeometry

type Size = tuple[int, int]  # Width and height.

# OpenCV rebuilds a named color map in every call, which takes longer than applying it.
_BAND_COLORS, _CHARGE_COLORS = (
    cv2.applyColorMap(np.arange(256, dtype=np.uint8)[:, None], name)
    for name in (cv2.COLORMAP_TURBO, cv2.COLORMAP_INFERNO)
)


def _resize_plane(plane: Array, shape: tuple[int, ...], interpolation: int = cv2.INTER_NEAREST) -> Array:
    return plane if plane.shape[:2] == shape else cv2.resize(plane, shape[::-1], interpolation=interpolation)


def _render_image(frame: Frame) -> Array:
    luma = frame.planes["luma"]
    chroma = [_resize_plane(frame.planes[name], luma.shape, cv2.INTER_LINEAR) for name in ("chroma_v", "chroma_u")]
    return cv2.cvtColor(cv2.merge([luma, *chroma]), cv2.COLOR_YCrCb2BGR)


def _render_bands(frame: Frame) -> Array:
    bands = frame.planes["band"]
    # The frame does not carry the band count; the ratio of the means recovers the width of a band.
    band_width = cv2.mean(frame.planes["luma"])[0] / (cv2.mean(bands)[0] + 0.5)
    return cv2.applyColorMap(cv2.convertScaleAbs(bands, alpha=band_width, beta=band_width / 2), _BAND_COLORS)


def _render_charge(plane: Array) -> Array:
    return cv2.applyColorMap(cv2.convertScaleAbs(plane), _CHARGE_COLORS)


def _render_silhouettes(frame: Frame) -> Array:
    colors = np.take(PALETTE, frame.planes["object_labels"], axis=0, mode="wrap")
    return cv2.copyTo(colors, frame.planes["mask"])


def _render_flow(frame: Frame) -> Array:
    luma = frame.planes["luma"]
    image = cv2.cvtColor(luma // 3, cv2.COLOR_GRAY2BGR)
    if "flow" in frame.planes:
        colors = cv2.resize(
            render_flow(frame.planes["flow"]), None, fx=CELL_SIZE, fy=CELL_SIZE, interpolation=cv2.INTER_NEAREST
        )
        cv2.copyTo(colors[: luma.shape[0], : luma.shape[1]], frame.planes["mask"], image)
    return image


_RENDERERS: dict[str, Callable[[Frame], Array]] = {
    "image": _render_image,
    "bands": _render_bands,
    "permanence": lambda frame: _render_charge(frame.planes["permanence"]),
    "redistribution": lambda frame: _render_charge(frame.planes["charge"]),
    "silhouettes": _render_silhouettes,
    "flow": _render_flow,
}
LAYER_NAMES = tuple(_RENDERERS)


def render_layer(name: str, frame: Frame, geometry: FrameGeometry, size: Size | None = None) -> Array:
    """Return a new BGR image of the layer `name`, at `size` (width, height) or else at the analysis size."""
    interpolation = cv2.INTER_LINEAR if name == "image" else cv2.INTER_NEAREST
    return _resize_plane(_RENDERERS[name](frame), size[::-1] if size else geometry.shape, interpolation)
