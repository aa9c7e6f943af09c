"""The ingest process: reads a camera's source into its chain. A recording waits for credits and loses nothing."""

import logging
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import msgspec

from pipeline.ingest.items import ResumePoint, SourceFailure, SourceItem
from pipeline.ingest.source import read_source
from pipeline.runtime.checkpoints import CheckpointDirectory
from pipeline.runtime.feeder import HEARTBEAT_INDEX, Feeder
from pipeline.runtime.links import POLL_INTERVAL_S
from pipeline.runtime.live_ingest import LiveIngest
from pipeline.runtime.plan import ChainPlan
from pipeline.transport.messages import BatchKind
from pipeline.transport.wakeup import Wakeup
lazy from pipeline.events.clips import ClipRecorder

CHECKPOINT_INTERVAL_S = 10.0  # Wall time, and so the most work that a restart repeats.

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
            # A later checkpoint may still be passing through the chain.
            checkpoints.delete_before(feeder.next_index - session.credit_count, kept_index=usable_index)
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
