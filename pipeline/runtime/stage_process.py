"""The generic runner, which puts any stage in a process of its own."""

import time

from pipeline.runtime.background import BackgroundCheckpoint
from pipeline.runtime.checkpoints import CheckpointDirectory
from pipeline.runtime.links import POLL_INTERVAL_S, create_sender
from pipeline.runtime.plan import ChainPlan
from pipeline.runtime.processes import RestartRequired
from pipeline.transport.control import STAGE_NAMES
from pipeline.transport.messages import Batch, BatchKind, FrameHeader, decode_records, encode_records
from pipeline.transport.sockets import BatchReceiver
from pipeline.transport.wakeup import Wakeup
from stages.chain import create_stage
from stages.frame import Array, Frame, FrameGeometry, Stage
from stages.records import Track, TrackPoint
lazy from pipeline.runtime.output_stage import create_output_stage

# The stage, its last timestamp, and by frame index the planes whose feedback is still to be applied.
type StageState = tuple[Stage, float, dict[int, dict[str, Array]]]


class StageRunner:
    """Processes the batches that follow a START batch."""

    def __init__(self, plan: ChainPlan, name: str, start: Batch) -> None:
        self._plan, self._name, session = plan, name, plan.session
        self.is_last_stage = name == session.get_stage_names()[-1]
        try:
            self._ring = session.attach_ring(start.ring)
        except FileNotFoundError, PermissionError:
            raise RestartRequired(f"{session.camera.name}: ingest exited before {name} opened its ring") from None
        self._feedback = Wakeup(session.feedback_path)
        self._feedback_delay = session.camera.detector.feedback_delay
        self._first_labelled_index = 0 if plan.is_restored else plan.first_index
        self._checkpoints = CheckpointDirectory(plan.camera_directory)
        self._background: BackgroundCheckpoint | None = None
        self._timestamp = 0.0
        self._stage = self._create_stage(start.ring.get_geometry())

    def _create_stage(self, geometry: FrameGeometry) -> Stage:
        plan = self._plan
        if self._name == "output":
            return create_output_stage(plan, geometry)
        if plan.is_restored:
            return self._restore_checkpoint()
        stage = create_stage(self._name, plan.session.camera.get_chain_settings(plan.first_track_id), geometry)
        if self._name in plan.background_descriptors:
            self._background = BackgroundCheckpoint(plan.background_descriptors[self._name], geometry)
            self._background.restore_arrays(stage.get_checkpoint_arrays())
        return stage

    def _restore_checkpoint(self) -> Stage:
        state: StageState = self._checkpoints.load_state(self._plan.first_index, self._name)
        stage, self._timestamp, delayed_slots = state
        for index, planes in delayed_slots.items():
            for name, plane in planes.items():
                self._ring.get_planes(index)[name][...] = plane
        return stage

    def _save_checkpoint(self, next_index: int) -> None:
        delayed_indices = range(max(next_index - self._feedback_delay, 0), next_index) if self.is_last_stage else ()
        names = self._plan.session.get_delayed_plane_names()
        delayed_slots = {i: {name: self._ring.get_planes(i)[name] for name in names} for i in delayed_indices}
        state = None if self._name == "output" else (self._stage, self._timestamp, delayed_slots)
        self._checkpoints.save_state(next_index, self._name, state)

    def process_batch(self, batch: Batch) -> None:
        if batch.kind is BatchKind.FRAMES:
            for header in batch.frames:
                self._process_frame(header)
            if self.is_last_stage:
                self._ring.counters.labelled_index = batch.next_index
                self._feedback.notify()
        elif batch.kind is BatchKind.CHECKPOINT:
            self._save_checkpoint(batch.next_index)
        elif batch.is_final:
            self._flush_stage(batch)

    def _process_frame(self, header: FrameHeader) -> None:
        frame = Frame(header.index, header.timestamp, self._ring.get_planes(header.index))
        if header.records:
            frame.records = decode_records(header.records)
        if self._stage.delayed_plane_names and header.index - self._feedback_delay >= self._first_labelled_index:
            frame.delayed_planes = self._wait_for_feedback(header.index - self._feedback_delay)
        start_time = time.perf_counter()
        self._stage.process_frame(frame)
        header.stage_durations_s.append(time.perf_counter() - start_time)
        self._timestamp = header.timestamp
        if frame.records:
            self._attach_records(header, frame)

    def _wait_for_feedback(self, frame_index: int) -> dict[str, Array]:
        while self._ring.counters.labelled_index <= frame_index:
            self._plan.control.heartbeats[STAGE_NAMES.index(self._name)] += 1
            self._feedback.wait(POLL_INTERVAL_S)
        return self._ring.get_planes(frame_index)

    def _attach_records(self, header: FrameHeader, frame: Frame) -> None:
        header.records = encode_records(frame.records)
        if self.is_last_stage:
            control = self._plan.control
            for type_name in (Track.__name__, TrackPoint.__name__):
                if type_name in header.records:
                    last_track_id = max(frame.records[type_name]["track_id"].tolist())
                    control.next_track_id = max(control.next_track_id, last_track_id + 1)

    def _flush_stage(self, batch: Batch) -> None:
        batch.frames = batch.frames or [FrameHeader(batch.next_index, self._timestamp)]
        header = batch.frames[0]
        frame = Frame(header.index, header.timestamp, {}, decode_records(header.records))
        self._stage.flush(frame)
        self._attach_records(header, frame)

    def save_background(self, is_forced: bool) -> None:
        if self._background and (self._background.check_due(time.monotonic()) or is_forced):
            self._background.save_arrays(self._stage.get_checkpoint_arrays())


def run_stage(plan: ChainPlan, name: str) -> None:
    """Process batches until the supervisor kills this process, which may have to resend them after the last one."""
    receiver = BatchReceiver(plan.get_socket_path(name), POLL_INTERVAL_S)
    sender = create_sender(plan, name)
    control, heartbeat_index = plan.control, STAGE_NAMES.index(name)
    heartbeats = control.heartbeats
    runner: StageRunner | None = None
    previous: Batch | None = None
    while True:
        heartbeats[heartbeat_index] += 1
        batch = receiver.receive_batch()
        if batch is None and previous and runner and runner.is_last_stage and control.is_flush_requested:
            batch = Batch(previous.session_id, plan.generation, BatchKind.INTERRUPT, previous.next_index, previous.ring)
        if batch is None or (previous and previous.is_final):
            sender.maintain_connection()
            continue
        runner = runner or StageRunner(plan, name, batch)
        runner.process_batch(batch)
        if batch.kind is BatchKind.INTERRUPT and previous and previous.frames:
            runner.save_background(is_forced=True)  # For the chain that follows a reload.
        sender.send_batch(batch)
        if batch.kind is BatchKind.FRAMES:
            runner.save_background(is_forced=False)
        previous = batch
