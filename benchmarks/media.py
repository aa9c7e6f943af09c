"""CPU time per frame of the mask writer, the annotated video and the layer views, at three source sizes.

python -m benchmarks.media SHARED_DIRECTORY
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from functools import partial
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

from benchmarks.footage import Clip
from pipeline.ingest.pictures import ImagePicture
from pipeline.media.layers import LAYER_NAMES, render_layer
from pipeline.media.masks import MaskWriter
from pipeline.media.video import VideoWriter
from pipeline.media.video_planes import get_video_plane_specs, write_video_planes
from stages.chain import Chain, ChainSettings
from stages.flow.settings import FlowSettings
from stages.frame import Frame

SIZES = ((640, 360), (1280, 720), (1920, 1080))
WARM_UP_FRAME_COUNT, FRAME_COUNT = 40, 140


def measure_outputs(clip: Clip, size: tuple[int, int], directory: Path) -> dict[str, float]:
    """Return the mean CPU time of each output in milliseconds."""
    settings = ChainSettings(flow=FlowSettings(enabled=True))
    geometry = settings.get_geometry(*size)
    chain, video_writer = Chain(settings, geometry), VideoWriter(directory / "annotated.mp4", geometry, settings)
    video_planes = {name: np.empty(*spec) for name, spec in get_video_plane_specs(geometry).items()}
    outputs: dict[str, Callable[[Frame], object]] = {
        "mask": MaskWriter(directory, geometry).write_frame,
        "video": video_writer.write_frame,
        **{name: partial(render_layer, name, geometry=geometry) for name in LAYER_NAMES},
    }
    durations: dict[str, list[float]] = {name: [] for name in outputs}
    for source_image, timestamp in islice(clip.read_frames(), FRAME_COUNT):
        image = cv2.resize(source_image, size)
        write_video_planes(ImagePicture(image, size), geometry, video_planes)
        frame = chain.process_image(image, timestamp)
        frame.planes = frame.planes | video_planes
        for name, write_output in outputs.items():
            start = time.process_time()
            write_output(frame)
            durations[name].append(time.process_time() - start)
    video_writer.close()
    return {name: 1000 * float(np.mean(values[WARM_UP_FRAME_COUNT:])) for name, values in durations.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared_directory", type=Path)
    clip = Clip(parser.parse_args().shared_directory / "footage/motorway_720p")
    cv2.setNumThreads(1)
    print("| Source | Mask ms | Video ms |", " | ".join(LAYER_NAMES), "|")
    for width, height in SIZES:
        with tempfile.TemporaryDirectory() as directory:
            durations = measure_outputs(clip, (width, height), Path(directory))
        print(f"| {width}×{height} |", " | ".join(f"{duration:.2f}" for duration in durations.values()), "|")


if __name__ == "__main__":
    main()
