"""Runs the tracker and the counter on a video, behind liac's detector or behind MOG2."""

import time
from collections import defaultdict
from collections.abc import Iterable

import cv2
import numpy as np

from benchmarks.peers import OpenCvDetector
from stages.chain import Chain, ChainSettings, StageSequence, create_stage
from stages.components import find_components
from stages.counting.records import Crossing, Movement
from stages.frame import FOREGROUND, Array, Frame, FrameGeometry
from stages.records import Track, unpack_records
from stages.scaling import upscale_mask, write_image_planes
from stages.silhouettes import SilhouetteStage

DETECTOR_NAMES = ("liac", "MOG2")


class PeerSilhouetteStage(SilhouetteStage):
    """Describes the components of a mask that another detector has made."""

    def process_frame(self, frame: Frame) -> None:
        runs, components = find_components(frame.planes["mask"], frame.planes["luma"], self._run_buffer)
        labels = np.full(len(components), FOREGROUND, np.uint8)
        self._write_silhouettes(frame, runs, components, labels, np.zeros(2, np.int64))


class PeerChain:
    """MOG2 at the analysis size, followed by the same tracking and counting stages."""

    def __init__(self, settings: ChainSettings, geometry: FrameGeometry) -> None:
        self.geometry, self._peer = geometry, OpenCvDetector("MOG2")
        silhouettes = PeerSilhouetteStage(settings.detector, geometry)
        self._stages = StageSequence(silhouettes, create_stage("tracking", settings, geometry))
        specs = geometry.get_input_planes() | silhouettes.get_output_planes(geometry)
        self._frame = Frame(-1, 0.0, {name: np.zeros(*spec) for name, spec in specs.items()})

    def process_image(self, image: Array, timestamp: float) -> Frame:
        frame = self._frame = Frame(self._frame.index + 1, timestamp, self._frame.planes)
        write_image_planes(image, self.geometry, frame.planes)
        reduced = cv2.resize(image, self.geometry.shape[::-1], interpolation=cv2.INTER_AREA)
        frame.planes["mask"][:] = self._peer.process_frame(reduced)[0]
        self._stages.process_frame(frame)
        return frame

    def flush(self) -> Frame:
        frame = Frame(self._frame.index + 1, self._frame.timestamp, {})
        self._stages.flush(frame)
        return frame


class CountingRun:
    """Collects the records of one chain."""

    def __init__(self, detector_name: str, settings: ChainSettings, image: Array) -> None:
        chain_class = Chain if detector_name == "liac" else PeerChain
        self._chain = chain_class(settings, settings.get_geometry(image.shape[1], image.shape[0]))
        self.crossings: list[Crossing] = []
        self.movements: list[Movement] = []
        self.tracks: dict[int, list[Track]] = defaultdict(list)  # By frame index.
        self.cpu_time_s = 0.0

    def process_image(self, image: Array, timestamp: float) -> Array:
        """Return the mask at the source size."""
        start = time.thread_time()
        frame = self._chain.process_image(image, timestamp)
        self.cpu_time_s += time.thread_time() - start
        self._collect_records(frame)
        return upscale_mask(frame.planes["mask"], self._chain.geometry)

    def flush(self) -> None:
        self._collect_records(self._chain.flush())

    def _collect_records(self, frame: Frame) -> None:
        self.crossings += unpack_records(Crossing, frame.get_records(Crossing))
        self.movements += unpack_records(Movement, frame.get_records(Movement))
        self.tracks[frame.index] += unpack_records(Track, frame.get_records(Track))


def run_video(
    frames: Iterable[tuple[Array, float]], names: Iterable[str], settings: ChainSettings
) -> list[CountingRun]:
    """Return one finished run for each detector name."""
    runs: list[CountingRun] = []
    for image, timestamp in frames:
        runs = runs or [CountingRun(name, settings, image) for name in names]
        for run in runs:
            run.process_image(image, timestamp)
    for run in runs:
        run.flush()
    return runs
