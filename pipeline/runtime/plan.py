"""What the supervisor tells its children: one `Session` per camera, and one `ChainPlan` per start of its chain."""

import os
import pickle
from dataclasses import dataclass
from pathlib import Path

from pipeline.config.schema import CameraConfig, Config
from pipeline.media.video_planes import get_video_plane_specs
from pipeline.runtime.notices import NoticeChannel
from pipeline.store.database import get_camera_directory
from pipeline.transport.control import CameraControl, ServiceControl
from pipeline.transport.messages import RingReference
from pipeline.transport.ring import PlaneGroup, Ring
from pipeline.transport.shared_memory import create_shared_file
from stages.chain import get_plane_specs, get_stage_class, get_stage_names
from stages.frame import FrameGeometry

MAX_LIVE_IN_FLIGHT = 8  # More slots would add only memory and, under overload, latency.


@dataclass(frozen=True)
class Session:
    """One camera with one config. A reload that changes the camera starts a new session."""

    session_id: int
    camera: CameraConfig
    fingerprint: str
    max_in_flight: int
    save_masks: bool
    save_video: bool
    control_path: str
    credit_path: str
    feedback_path: str

    @property
    def is_resumable(self) -> bool:
        """Whether the source is a finite recording, whose chain replays from a checkpoint and loses nothing."""
        return not (self.camera.is_live or self.camera.loop)

    @property
    def credit_count(self) -> int:
        return min(self.max_in_flight, MAX_LIVE_IN_FLIGHT) if self.camera.is_live else self.max_in_flight

    def get_stage_names(self) -> list[str]:
        return list(get_stage_names(self.camera.get_chain_settings()))

    def get_process_names(self) -> list[str]:
        return ["ingest", *self.get_stage_names(), *["output"] * (self.save_masks or self.save_video)]

    def get_delayed_plane_names(self) -> list[str]:
        settings = self.camera.get_chain_settings()
        stage_classes = (get_stage_class(name, settings) for name in self.get_stage_names())
        return [name for stage_class in stage_classes for name in stage_class.delayed_plane_names]

    def get_plane_groups(self, geometry: FrameGeometry) -> list[PlaneGroup]:
        """Return the ring's layout. The planes that feedback reads outlive their credit by `feedback_delay` frames."""
        specs = get_plane_specs(self.camera.get_chain_settings(), geometry)
        specs |= get_video_plane_specs(geometry) if self.save_video else {}
        delayed_specs = {name: specs.pop(name) for name in self.get_delayed_plane_names()}
        delayed_slot_count = self.credit_count + self.camera.detector.feedback_delay
        return [PlaneGroup(specs, self.credit_count), PlaneGroup(delayed_specs, delayed_slot_count)]

    def attach_ring(self, reference: RingReference) -> Ring:
        return Ring(reference.path, self.get_plane_groups(reference.get_geometry()))


@dataclass(frozen=True)
class ServicePlan:
    config: Config
    sessions: tuple[Session, ...]
    config_error: str | None = None  # Why the last reload was rejected.


class PlanFile:
    """An append-only shared file of pickled plans. Publishing never blocks on the aggregator, which may be hung."""

    def __init__(self, control: ServiceControl) -> None:
        self._control = control
        self._descriptor = create_shared_file(1)

    def publish_plan(self, plan: ServicePlan) -> None:
        offset = os.fstat(self._descriptor).st_size
        os.pwrite(self._descriptor, pickle.dumps(plan), offset)
        self._control.plan_offset = offset

    def read_plan(self, offset: int) -> ServicePlan:
        plan: ServicePlan = pickle.loads(os.pread(self._descriptor, os.fstat(self._descriptor).st_size, offset))
        return plan


@dataclass(frozen=True)
class RunContext:
    """What every child inherits through the fork."""

    output_directory: Path
    runtime_directory: Path
    control: ServiceControl
    notices: NoticeChannel


@dataclass(frozen=True)
class ChainPlan:
    context: RunContext
    session: Session
    control: CameraControl
    generation: int
    first_index: int
    first_track_id: int
    geometry: FrameGeometry | None  # None for a network camera or device, whose first frame gives it.
    background_descriptors: dict[str, int]  # By stage name; empty for a resumable session.

    @property
    def camera_directory(self) -> Path:
        return get_camera_directory(self.context.output_directory, self.session.camera.name)

    @property
    def is_restored(self) -> bool:
        """Whether the stages start from the checkpoint of a recording at `first_index`."""
        return self.session.is_resumable and self.first_index > 0

    def get_socket_path(self, process_name: str) -> Path:
        return self.context.runtime_directory / f"{self.generation}-{process_name}"

    def get_next_process_name(self, process_name: str) -> str | None:
        """Return the receiver of `process_name`'s batches, or None for the aggregator."""
        names = [*self.session.get_process_names(), None]
        return names[names.index(process_name) + 1]
