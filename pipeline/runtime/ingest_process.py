"""The ingest process: a recording waits for credits, and a live source drops its oldest frame without one."""

import logging
import threading
import time
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any

import msgspec

from pipeline.ingest.items import ResumePoint, SourceFailure, SourceFrame, SourceItem
from pipeline.ingest.source import read_source
from pipeline.runtime.checkpoints import CheckpointDirectory
from pipeline.runtime.feeder import HEARTBEAT_INDEX, Feeder
from pipeline.runtime.links import POLL_INTERVAL_S
from pipeline.runtime.plan import ChainPlan
from pipeline.transport.messages import BatchKind
from pipeline.transport.wakeup import Wakeup
lazy from pipeline.events.clips import ClipRecorder

CHECKPOINT_INTERVAL_S = 10.0  # Wall time, and so the most work that a restart repeats.
MAX_BACKLOG_S = 0.5
MAX_BACKLOG_PIXELS = 64_000_000
MAX_COVERED_DROP_S = 1.0  # Tracks bridge shorter runs of dropped frames; a longer one is a gap in coverage.

logger = logging.getLogger(__name__)


@dataclass
class Source:
    """A camera's items after a resume point, with its state mirrored into the control block."""

    plan: ChainPlan
    resume_point: ResumePoint | None
    recorder: ClipRecorder | None

    def __iter__(self) -> Iterator[SourceItem]:
        camera, control, resume_point = self.plan.session.camera, self.plan.control, self.resume_point
        for item in read_source(camera, resume=resume_point, on_packet=self._record_packet if self.recorder else None):
            if isinstance(item, SourceFailure):
                self._report_failure(item)
            elif resume_point and item.timestamp <= resume_point.timestamp:
                continue
            elif not control.is_up:
                if control.error and not camera.is_recording:
                    logger.warning("%s: connected", camera.name)
                control.is_up, control.error = True, b""
            yield item

    def _record_packet(self, packet: Any, timestamp: float) -> None:
        assert self.recorder
        self.recorder.add_packet(packet, timestamp + self.plan.control.timestamp_offset)

    def _report_failure(self, failure: SourceFailure) -> None:
        control, previous_error = self.plan.control, self.plan.control.error
        control.set_error(failure.message)
        if control.error != previous_error:
            logger.warning("%s: %s", self.plan.session.camera.name, failure.message)
        if not failure.is_damage:
            control.is_up = False
            control.reconnect_count += 1


def _feed_recording(plan: ChainPlan, source: Source, feeder: Feeder) -> None:
    session = plan.session
    # An annotated video cannot be continued, so its recording always replays from the first frame.
    has_checkpoints = session.is_resumable and not session.save_video
    checkpoints = CheckpointDirectory(plan.camera_directory)

    def save_checkpoint() -> None:
        feeder.send_frames()
        if has_checkpoints and feeder.resume_point:
            usable_index = checkpoints.find_latest_index(session.get_process_names(), plan.control.committed_index)
            checkpoints.delete_others(usable_index)
            checkpoints.save_state(feeder.next_index, "ingest", feeder.resume_point)
            feeder.send_marker(BatchKind.CHECKPOINT)

    checkpoint_time = time.monotonic() + CHECKPOINT_INTERVAL_S
    for item in source:
        if isinstance(item, SourceFailure):
            feeder.source_errors.append(item.message.encode(errors="backslashreplace").decode())
            continue
        if not feeder.wait_for_credit():
            save_checkpoint()
            feeder.send_marker(BatchKind.INTERRUPT)
            return
        feeder.add_frame(item)
        if item.arrival_time > checkpoint_time:
            save_checkpoint()
            checkpoint_time = time.monotonic() + CHECKPOINT_INTERVAL_S
    feeder.send_marker(BatchKind.END)


class LiveIngest:
    """Decodes in a thread, which sends each frame itself if it has a credit. The main thread sends the backlog."""

    def __init__(self, plan: ChainPlan, source: Source, feeder: Feeder | None) -> None:
        self._plan, self._source, self._feeder = plan, source, feeder
        self._backlog: deque[SourceFrame] = deque()
        self._lock = threading.Lock()
        self._has_work = threading.Event()
        self._outcome: Future[BatchKind] = Future()
        self._is_closed = False
        self._is_gap_pending = True
        self._sent_timestamp = 0.0

    def run(self) -> None:
        control = self._plan.control
        if self._feeder:
            self._feeder.wait_for_credit()  # A paced file starts its clock once the chain is ready.
        threading.Thread(target=self._decode_source, name="decoder", daemon=True).start()
        while not (control.is_stop_requested or (self._outcome.done() and not self._backlog)):
            control.heartbeats[HEARTBEAT_INDEX] += 1
            if self._feeder and self._backlog:
                self._feeder.wait_for_wakeup()
            else:
                self._has_work.wait(POLL_INTERVAL_S)
            with self._lock:
                self._has_work.clear()
                self._send_backlog()
        with self._lock:
            self._is_closed = True
            kind = self._outcome.result() if self._outcome.done() else BatchKind.INTERRUPT
            if self._feeder:
                self._feeder.send_marker(kind)

    def _decode_source(self) -> None:
        try:
            self._outcome.set_result(self._receive_frames())
        except Exception as error:
            self._outcome.set_exception(error)
        self._has_work.set()

    def _receive_frames(self) -> BatchKind:
        camera, size = self._plan.session.camera, None
        for item in self._source:
            if isinstance(item, SourceFailure):
                continue
            size = size or (item.width, item.height)
            if size != (item.width, item.height) and not camera.is_recording:
                logger.warning("%s: the frame size changed to %d×%d", camera.name, item.width, item.height)
                return BatchKind.INTERRUPT  # The supervisor starts a chain for the new size.
            with self._lock:
                if self._is_closed:
                    return BatchKind.INTERRUPT
                self._backlog.append(item)
                self._send_backlog()
                self._drop_oldest(item)
        return BatchKind.END

    def _send_backlog(self) -> None:
        if not self._backlog:
            return
        if self._feeder is None:
            first = self._backlog[0]
            geometry = self._plan.session.camera.get_chain_settings().get_geometry(first.width, first.height)
            self._feeder = Feeder(self._plan, geometry)
        while self._backlog and self._feeder.has_credit():
            frame = self._backlog.popleft()
            uncovered_s = frame.timestamp - self._sent_timestamp
            frame.follows_gap |= self._is_gap_pending or uncovered_s > MAX_COVERED_DROP_S + frame.duration
            self._is_gap_pending, self._sent_timestamp = False, frame.timestamp
            self._feeder.add_frame(frame)
        self._feeder.send_frames()

    def _drop_oldest(self, newest: SourceFrame) -> None:
        backlog, dropped_count = self._backlog, newest.skipped_count
        while len(backlog) > 1 and (
            newest.arrival_time - backlog[0].arrival_time > MAX_BACKLOG_S
            or len(backlog) * newest.width * newest.height > MAX_BACKLOG_PIXELS
        ):
            self._is_gap_pending |= backlog.popleft().follows_gap
            dropped_count += 1
        self._plan.control.dropped_frame_count += dropped_count
        if backlog:
            self._has_work.set()


def _load_resume_point(plan: ChainPlan) -> ResumePoint | None:
    if plan.is_restored:
        point: ResumePoint = CheckpointDirectory(plan.camera_directory).load_state(plan.first_index, "ingest")
        return point
    if not plan.session.is_resumable and (text := plan.control.get_resume_point()):
        return msgspec.json.decode(text, type=ResumePoint)
    return None


def run_ingest(plan: ChainPlan) -> None:
    """Feed the chain, and return once the end of its stream is committed."""
    camera = plan.session.camera
    feeder = Feeder(plan, plan.geometry) if plan.geometry else None
    recorder = ClipRecorder(camera.events, camera.name, plan.context.runtime_directory) if camera.events.clips else None
    source = Source(plan, _load_resume_point(plan), recorder)
    if feeder and not camera.is_live:
        _feed_recording(plan, source, feeder)
    else:
        LiveIngest(plan, source, feeder).run()
    control, wakeup = plan.control, Wakeup(plan.session.credit_path)
    while control.started_generation == plan.generation > control.ended_generation:
        control.heartbeats[HEARTBEAT_INDEX] += 1
        wakeup.wait(POLL_INTERVAL_S)
    if recorder:
        recorder.close()
