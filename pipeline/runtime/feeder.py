"""The head of a chain: creates the ring, and writes a frame into it for each credit."""

import os
import time

import msgspec

from pipeline.errors import UserError
from pipeline.ingest.items import ResumePoint, SourceFrame
from pipeline.media.video_planes import write_video_planes
from pipeline.runtime.links import POLL_INTERVAL_S, create_sender
from pipeline.runtime.plan import ChainPlan
from pipeline.transport.control import STAGE_NAMES
from pipeline.transport.messages import Batch, BatchKind, FrameHeader, RingReference
from pipeline.transport.ring import get_ring_size
from pipeline.transport.shared_memory import create_shared_file, get_descriptor_path
from pipeline.transport.wakeup import Wakeup
from pipeline.web.source_pictures import SourcePictures
from stages.frame import FrameGeometry

HEARTBEAT_INDEX = STAGE_NAMES.index("ingest")


class Feeder:
    def __init__(self, plan: ChainPlan, geometry: FrameGeometry) -> None:
        """Create the ring and announce it. There is no credit until every stage is ready."""
        self.geometry, self.next_index = geometry, plan.first_index
        self.resume_point: ResumePoint | None = None  # Of the last frame sent.
        self.source_errors: list[str] = []
        self._plan, self._control, session = plan, plan.control, plan.session
        self._credit_count = session.credit_count
        self._timestamp_offset = plan.control.timestamp_offset
        # Layer 1 waits for the feedback of the frame `feedback_delay` earlier, which must be in an earlier batch.
        # With half of that, and half of the credits, two batches can be processed at once.
        self.max_batch_size = -(-min(session.camera.detector.feedback_delay, session.credit_count) // 2)
        self._reference = self._create_ring()
        self._ring = session.attach_ring(self._reference)
        self._ring.counters.labelled_index = plan.first_index
        self._ring.counters.completed_index = plan.first_index - self._credit_count
        self._credits = Wakeup(session.credit_path)
        self._sender = create_sender(plan, "ingest")
        self._pictures = SourcePictures(session.camera, plan.camera_directory, plan.context.runtime_directory)
        self._headers: list[FrameHeader] = []
        self._last_frame: SourceFrame | None = None
        self._control.started_generation = plan.generation
        self.send_marker(BatchKind.START)

    def _create_ring(self) -> RingReference:
        session, geometry = self._plan.session, self.geometry
        try:
            descriptor = create_shared_file(get_ring_size(session.get_plane_groups(geometry)))
        except OSError as error:
            raise UserError(f"camera {session.camera.name}: cannot allocate shared memory: {error.strerror}") from None
        path = get_descriptor_path(descriptor)
        return RingReference(path, geometry.source_width, geometry.source_height, geometry.scale)

    def get_transit_time(self) -> float:
        return float(self._ring.counters.transit_s)

    def has_credit(self) -> bool:
        return bool(self.next_index - self._ring.counters.completed_index < self._credit_count)

    def wait_for_wakeup(self) -> None:
        self._control.heartbeats[HEARTBEAT_INDEX] += 1
        self._credits.wait(POLL_INTERVAL_S)

    def wait_for_credit(self) -> bool:
        """Return True once there is a credit, or False if a stop is requested."""
        while not (self._control.is_stop_requested or self.has_credit()):
            self.send_frames()
            self.wait_for_wakeup()
        return not self._control.is_stop_requested

    def add_frame(self, frame: SourceFrame) -> None:
        """Write `frame` into the next slot, which takes a credit. It is sent with the batch that it joins."""
        start_time = time.perf_counter()
        planes = self._ring.get_planes(self.next_index)
        frame.write_planes(self.geometry, planes)
        if self._plan.session.save_video:
            write_video_planes(frame.picture, self.geometry, planes)
        self._pictures.observe_frame(self.next_index, frame)
        source_file, source_offset_s = (os.fsencode(frame.file), frame.file_offset) if frame.file else (None, None)
        self._headers.append(
            FrameHeader(
                self.next_index,
                frame.timestamp + self._timestamp_offset,
                frame.utc_time,
                frame.arrival_time,
                frame.duration,
                frame.follows_gap,
                source_file,
                source_offset_s,
                [time.perf_counter() - start_time],
            )
        )
        self.next_index += 1
        self._last_frame = frame
        if len(self._headers) == self.max_batch_size:
            self.send_frames()

    def send_frames(self) -> None:
        if self._last_frame is None:
            return
        self.resume_point = self._last_frame.get_resume_point()
        self._control.set_resume_point(msgspec.json.encode(self.resume_point))
        self._control.sent_index, self._control.sent_timestamp = self.next_index, self._headers[-1].timestamp
        self._send_batch(BatchKind.FRAMES, self._headers)
        self._headers, self._last_frame = [], None

    def send_marker(self, kind: BatchKind) -> None:
        self.send_frames()
        self._send_batch(kind, [])

    def _send_batch(self, kind: BatchKind, headers: list[FrameHeader]) -> None:
        origin = self._plan.session.session_id, self._plan.generation
        batch = Batch(*origin, kind, self.next_index, self._reference, headers, self.source_errors, time.monotonic())
        self._sender.send_batch(batch)
        self.source_errors = []
