"""The stages of one camera, in order. The process chain and `Detector` are both built from these functions."""

from dataclasses import dataclass, field
from importlib import import_module

import numpy as np

from stages.counting.settings import CountingSettings
from stages.detector_settings import DetectorSettings
from stages.flow.settings import FlowSettings
from stages.frame import Array, Frame, FrameGeometry, PlaneSpec, Stage
from stages.tracking.settings import TrackingSettings
lazy from stages.counting.stage import CountingStage, warm_up_counting
lazy from stages.flow.stage import FlowStage
lazy from stages.scaling import upscale_mask, write_image_planes
lazy from stages.tracking.stage import TrackingStage

LAYER_NAMES = ("banding", "permanence", "redistribution", "fusion")


@dataclass(frozen=True, kw_only=True)
class ChainSettings:
    detector: DetectorSettings = field(default_factory=DetectorSettings)
    flow: FlowSettings = field(default_factory=FlowSettings)
    tracking: TrackingSettings = field(default_factory=TrackingSettings)
    counting: CountingSettings = field(default_factory=CountingSettings)
    first_track_id: int = 1

    def get_geometry(self, source_width: int, source_height: int) -> FrameGeometry:
        return FrameGeometry.from_source_size(source_width, source_height, self.detector.max_analysis_size)


class StageSequence(Stage):
    """Several stages that act as one."""

    def __init__(self, *stages: Stage) -> None:
        self.stages = stages

    def process_frame(self, frame: Frame) -> None:
        for stage in self.stages:
            stage.process_frame(frame)

    def flush(self, frame: Frame) -> None:
        for stage in self.stages:
            stage.flush(frame)


def get_stage_names(settings: ChainSettings) -> list[str]:
    return [*LAYER_NAMES, *["flow"] * settings.flow.enabled, *["tracking"] * settings.tracking.enabled]


def get_stage_class(name: str, settings: ChainSettings) -> type[Stage]:
    """Return a stage's class, importing only the stages in use: each module's kernels cost time to load."""
    if name == "flow":
        return FlowStage
    if name == "tracking":
        return TrackingStage
    stage_class: type[Stage] = getattr(
        import_module(f"stages.{settings.detector.model}.{name}"), f"{name.title()}Stage"
    )
    return stage_class


def create_stage(name: str, settings: ChainSettings, geometry: FrameGeometry) -> Stage:
    if name == "tracking":
        tracking = TrackingStage(settings.tracking, geometry, settings.first_track_id)
        return StageSequence(tracking, CountingStage(settings.counting, geometry))
    stage_settings = settings.flow if name == "flow" else settings.detector
    return get_stage_class(name, settings)(stage_settings, geometry)  # type: ignore[call-arg]


def get_plane_specs(settings: ChainSettings, geometry: FrameGeometry) -> dict[str, PlaneSpec]:
    """Return every plane of a ring slot."""
    specs = geometry.get_input_planes()
    for name in get_stage_names(settings):
        specs |= get_stage_class(name, settings).get_output_planes(geometry)
    return specs


class Chain:
    """All stages in one process, on a ring of ordinary arrays."""

    def __init__(self, settings: ChainSettings, geometry: FrameGeometry) -> None:
        self.geometry = geometry
        self._stages = StageSequence(*(create_stage(name, settings, geometry) for name in get_stage_names(settings)))
        specs = get_plane_specs(settings, geometry)
        # Planes that no later frame reads are shared by all slots, which keeps them in the CPU's cache.
        shared = {name: np.zeros(*spec) for name, spec in specs.items()}
        delayed_names = [name for stage in self._stages.stages for name in stage.delayed_plane_names]
        self._ring = [
            shared | {name: np.zeros(*specs[name]) for name in delayed_names}
            for _ in range(settings.detector.feedback_delay + 1)
        ]
        self._frame_count, self._timestamp = 0, 0.0

    def get_next_planes(self) -> dict[str, Array]:
        """Return the slot whose input planes the caller fills before `process_planes`."""
        return self._ring[self._frame_count % len(self._ring)]

    def process_planes(self, timestamp: float) -> Frame:
        """Process the next slot. The next frame overwrites the planes of the result."""
        frame = Frame(self._frame_count, timestamp, self.get_next_planes())
        self._frame_count, self._timestamp = self._frame_count + 1, timestamp
        if self._frame_count >= len(self._ring):
            frame.delayed_planes = self.get_next_planes()
        self._stages.process_frame(frame)
        return frame

    def process_image(self, image: Array, timestamp: float) -> Frame:
        """Process a uint8 gray or BGR image of the source size."""
        write_image_planes(image, self.geometry, self.get_next_planes())
        return self.process_planes(timestamp)

    def flush(self) -> Frame:
        """End the stream and return a frame without planes that holds the remaining records."""
        frame = Frame(self._frame_count, self._timestamp, {})
        self._stages.flush(frame)
        return frame


def warm_up(settings: ChainSettings) -> None:
    """Compile or load the kernels that `settings` need, by processing a short clip of a moving square."""
    chain = Chain(settings, FrameGeometry(96, 64, 1))
    for index in range(16):
        image = np.full((64, 96), 64, np.uint8)
        image[24:40, 4 * index : 4 * index + 16 * (index > 0)] = 224
        upscale_mask(chain.process_image(image, index / 4).planes["mask"], chain.geometry)
    chain.flush()
    if settings.tracking.enabled:
        warm_up_counting(settings.counting)
