"""The aggregator's side of one camera: takes its batches, returns credits and acknowledges commits."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress

from pipeline.aggregator.statistics import CameraStatistics
from pipeline.runtime.plan import Session
from pipeline.store.camera_writer import CameraWriter
from pipeline.transport.control import CameraControl
from pipeline.transport.messages import Batch, BatchKind, FrameHeader, decode_records
from pipeline.transport.ring import Ring
from pipeline.transport.wakeup import Wakeup
from stages.counting.records import Crossing
from stages.frame import Frame, FrameGeometry

# Called once per frame with the camera's name, the frame, its geometry and its UTC time. The planes are valid only
# during the call, and absent at the end of a stream.
type FrameObserver = Callable[[str, Frame, FrameGeometry, float], None]


class CameraReceiver:
    def __init__(self, session: Session, writer: CameraWriter) -> None:
        self.session, self.writer = session, writer
        self.control = CameraControl.attach(session.control_path)
        self.statistics = CameraStatistics(session, self.control)
        self.generation = 0
        self.was_up = False
        self._credits = Wakeup(session.credit_path)
        self._ring: Ring | None = None
        self._geometry = FrameGeometry(0, 0, 1)
        self._ended_generation = 0
        self._is_source_ended = False
        self._utc_offset_s = 0.0

    def start_generation(self, batch: Batch) -> None:
        self.generation, self._geometry, self._ring = batch.generation, batch.ring.get_geometry(), None
        self.statistics.source_size = self._geometry.source_width, self._geometry.source_height
        self.statistics.reset_scene()
        if self.control.started_generation == batch.generation:
            with suppress(OSError):  # Ingest was killed, and its ring is gone.
                self._ring = self.session.attach_ring(batch.ring)

    def receive_batch(self, batch: Batch, observers: Sequence[FrameObserver]) -> bool:
        """Buffer the batch's records and return whether they should be committed at once."""
        if batch.source_errors:
            self.writer.add_source_errors(batch.source_errors)
        is_urgent = batch.kind is not BatchKind.FRAMES
        if batch.is_final:
            self._receive_flush(batch, observers)
        else:
            now = time.monotonic()
            for header in batch.frames:
                self._receive_frame(header, observers, now)
                # A live crossing cannot be computed again, so it is durable before anything else can fail.
                is_urgent |= Crossing.__name__ in header.records and self.session.camera.is_live
            if batch.frames and self._ring:
                self._ring.counters.transit_s = now - batch.sent_time
                self.control.last_frame_utc_time = time.time()
        self.writer.next_track_id = max(self.writer.next_track_id, self.control.next_track_id)
        if self._ring and batch.next_index > self._ring.counters.completed_index:
            self._ring.counters.completed_index = batch.next_index
            self._credits.notify()
        return is_urgent

    def _receive_frame(self, header: FrameHeader, observers: Sequence[FrameObserver], now: float) -> None:
        control = self.control
        self.writer.add_frame(header, self._geometry)
        self._utc_offset_s = header.utc_time - header.timestamp
        if header.index < control.observed_index:
            return
        control.observed_index = header.index + 1
        control.frame_count += 1
        planes = self._ring.get_planes(header.index) if self._ring else {}
        frame = Frame(header.index, header.timestamp, planes, decode_records(header.records))
        self.statistics.observe_frame(header, frame, now)
        for observe_frame in observers:
            observe_frame(self.session.camera.name, frame, self._geometry, header.utc_time)

    def _receive_flush(self, batch: Batch, observers: Sequence[FrameObserver]) -> None:
        header = batch.frames[0]
        self._is_source_ended = batch.kind is BatchKind.END
        self.writer.add_flush(header, self._is_source_ended)
        self._ended_generation, self._ring = batch.generation, None
        self.statistics.reset_scene()
        if header.index >= self.control.observed_index:
            self.control.observed_index = header.index + 1
            frame = Frame(header.index, header.timestamp, {}, decode_records(header.records))
            self.statistics.observe_counts(frame)
            for observe_frame in observers:
                observe_frame(self.session.camera.name, frame, self._geometry, header.timestamp + self._utc_offset_s)

    def acknowledge_commit(self) -> bool:
        """Publish what is now durable, and return whether that includes a new end of stream."""
        self.control.committed_index = self.writer.next_frame_index
        if self._ended_generation <= self.control.ended_generation:
            return False
        self.control.is_source_ended = self._is_source_ended
        self.control.ended_generation = self._ended_generation
        self._credits.notify()
        return True

    def close(self) -> None:
        self._credits.close()
