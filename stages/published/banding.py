"""Layer 0: segmentation into gray-level bands (§3.1)."""

import numpy as np

from stages.detector_settings import DetectorSettings
from stages.frame import Array, Frame, FrameGeometry, PlaneSpec, Stage
from stages.jit import kernel


@kernel
def quantize_bands(gray: Array, band_count: int, bands: Array) -> None:
    source, destination, factor = gray.ravel(), bands.ravel(), np.uint16(band_count)
    for index in range(source.size):
        destination[index] = np.uint8(np.uint16(source[index] * factor) >> 8)


class BandingStage(Stage):
    def __init__(self, settings: DetectorSettings, geometry: FrameGeometry) -> None:
        self._band_count = settings.layers.band_count

    @classmethod
    def get_output_planes(cls, geometry: FrameGeometry) -> dict[str, PlaneSpec]:
        return {"band": PlaneSpec(geometry.shape, np.uint8)}

    def process_frame(self, frame: Frame) -> None:
        quantize_bands(frame.planes["luma"], self._band_count, frame.planes["band"])
