"""CPU time per frame from a file to analysis planes, beside decoding alone and beside OpenCV."""

import argparse
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import av
import cv2
import numpy as np

from benchmarks.videos import Video
from pipeline.config.loader import load_config
from pipeline.ingest.items import SourceFrame
from pipeline.ingest.source import read_source
from stages.frame import FrameGeometry

SIZES = {"240p": (320, 240), "360p": (640, 360), "720p": (1280, 720), "1080p": (1920, 1080), "4k": (3840, 2160)}
FRAME_RATE = 25
DURATION_S = 4
IMAGE_COUNT = 25
REPEAT_COUNT = 3


def read_planes(path: Path, geometry: FrameGeometry) -> None:
    planes = {name: np.empty(*spec) for name, spec in geometry.get_input_planes().items()}
    for frame in read_source(load_config(None, sources=[str(path)]).cameras[0]):
        assert isinstance(frame, SourceFrame), frame
        frame.write_planes(geometry, planes)


def decode_video(path: Path) -> None:
    with av.open(path) as container:
        container.streams.video[0].cctx.thread_count = 1
        for _ in container.decode(video=0):
            pass


def read_opencv_video(path: Path, geometry: FrameGeometry) -> None:
    capture = cv2.VideoCapture(path)
    while (image := capture.read()[1]) is not None:
        cv2.resize(image, geometry.shape[::-1])


def read_opencv_images(directory: Path, geometry: FrameGeometry) -> None:
    for path in directory.iterdir():
        cv2.resize(cv2.imread(path), geometry.shape[::-1])


def write_images(video_path: Path, directory: Path, suffix: str) -> None:
    capture = cv2.VideoCapture(video_path)
    for index in range(IMAGE_COUNT):
        cv2.imwrite(directory / f"{index}.{suffix}", capture.read()[1])


def print_times(title: str, frame_count: int, readers: dict[str, Callable[[], None]]) -> None:
    """Print each reader's least CPU time over interleaved repetitions, which include those of its threads."""
    times = dict.fromkeys(readers, float("inf"))
    for _ in range(REPEAT_COUNT):
        for name, read_frames in readers.items():
            start_time = time.process_time()
            read_frames()
            times[name] = min(times[name], time.process_time() - start_time)
    print(f"{title:16}", ", ".join(f"{name} {1000 * times[name] / frame_count:.2f} ms" for name in times), flush=True)


def measure_video(video: Video) -> None:
    path, size = video.create_file(), f"{video.width}×{video.height}"
    camera = load_config(None, sources=[str(path)]).cameras[0]
    geometry = camera.get_chain_settings().get_geometry(video.width, video.height)
    readers = {"liac": partial(read_planes, path, geometry), "OpenCV": partial(read_opencv_video, path, geometry)}
    print_times(f"{size} H.264", video.frame_count, readers | {"decoding alone": partial(decode_video, path)})
    for suffix in ("jpg", "png"):
        with tempfile.TemporaryDirectory() as name:
            write_images(path, directory := Path(name), suffix)
            functions = {"liac": read_planes, "OpenCV": read_opencv_images}
            readers = {reader: partial(function, directory, geometry) for reader, function in functions.items()}
            print_times(f"{size} {suffix}", IMAGE_COUNT, readers)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared_directory", type=Path)
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=SIZES)
    arguments = parser.parse_args()
    for size in arguments.sizes:
        measure_video(Video(arguments.shared_directory, *SIZES[size], FRAME_RATE, DURATION_S))


if __name__ == "__main__":
    main()
