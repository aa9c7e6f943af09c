"""Clips of the footage directory, and altered copies of them that reveal overfitting."""

import io
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import av
import cv2

from stages.frame import Array

VARIANTS = ("original", "flipped", "rescaled", "recompressed", "frame_skipped")
RESCALE_FACTOR = 0.75
RECOMPRESSION_CRF = 30
FRAME_SKIP_STEP = 2


def _recompress_video(path: Path) -> io.BytesIO:
    buffer = io.BytesIO()
    with av.open(path) as source, av.open(buffer, "w", format="matroska") as destination:
        options = {"crf": str(RECOMPRESSION_CRF), "preset": "veryfast", "threads": "1"}
        original = source.streams.video[0]
        stream = destination.add_stream("libx264", rate=original.average_rate, options=options)
        stream.cctx.width, stream.cctx.height = original.cctx.width, original.cctx.height
        for frame in source.decode(original):
            destination.mux(stream.encode(av.VideoFrame.from_ndarray(frame.to_ndarray(format="yuv420p"), "yuv420p")))
        destination.mux(stream.encode())
    buffer.seek(0)
    return buffer


@dataclass(frozen=True)
class Clip:
    directory: Path
    variant: str = "original"

    @property
    def name(self) -> str:
        return self.directory.name

    @property
    def frame_step(self) -> int:
        """Frames of the original per frame of this variant."""
        return FRAME_SKIP_STEP if self.variant == "frame_skipped" else 1

    def read_frames(self) -> Iterator[tuple[Array, float]]:
        """Yield each BGR frame with its time in seconds."""
        path = self.directory / "video.mp4"
        with av.open(path) as container:
            interval = self.frame_step / float(container.streams.video[0].average_rate)
        source = _recompress_video(path) if self.variant == "recompressed" else path
        for index, image in enumerate(self._read_images(source, "bgr24", cv2.INTER_AREA)):
            yield image, index * interval

    def read_truth_masks(self) -> Iterator[Array]:
        return self._read_images(self.directory / "truth.mkv", "gray", cv2.INTER_NEAREST_EXACT)

    def _read_images(self, source: Path | io.BytesIO, pixel_format: str, interpolation: int) -> Iterator[Array]:
        with av.open(source) as container:
            for frame in islice(container.decode(video=0), 0, None, self.frame_step):
                image = frame.to_ndarray(format=pixel_format)
                if self.variant == "flipped":
                    image = cv2.flip(image, 1)
                elif self.variant == "rescaled":
                    image = cv2.resize(image, None, fx=RESCALE_FACTOR, fy=RESCALE_FACTOR, interpolation=interpolation)
                yield image


def find_clips(shared_directory: Path, label_file: str, variant: str = "original") -> list[Clip]:
    """Return the clips that have `label_file`, such as truth.mkv or crossings.json."""
    return [Clip(path.parent, variant) for path in sorted(shared_directory.glob(f"footage/*/{label_file}"))]
