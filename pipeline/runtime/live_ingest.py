"""Feeds a chain from a live source: frames go in batches under load, and the oldest are dropped under overload."""

import logging
import math
import threading
import time
from collections import deque
from collections.abc import Iterable
from concurrent.futures import Future

from pipeline.ingest.items import SourceFailure, SourceFrame, SourceItem
from pipeline.runtime.feeder import HEARTBEAT_INDEX, Feeder
from pipeline.runtime.links import POLL_INTERVAL_S
from pipeline.runtime.plan import ChainPlan
from pipeline.transport.messages import BatchKind

MAX_BACKLOG_S = 0.75
MAX_BACKLOG_PIXELS = 64_000_000
MAX_COVERED_DROP_S = 1.0  # Tracks bridge shorter runs of dropped frames; a longer one is a gap in coverage.
MAX_BATCH_S = 0.3
BATCH_TRANSIT_FACTOR = 2  # A batch spans this many times the time that the last one took through the chain.

logger = logging.getLogger(__name__)


def choose_batch_size(transit_s: float, frame_duration_s: float, max_batch_size: int) -> int:
    """Return 1 while the chain keeps up with ease. A larger batch adds latency, but costs less CPU per frame.

    Each process then wakes once per batch, and finds its code and state in the CPU's caches after the first frame.
    """
    if frame_duration_s <= 0:
        return 1
    batch_size = math.ceil(BATCH_TRANSIT_FACTOR * transit_s / frame_duration_s)
    return max(min(batch_size, max_batch_size, int(MAX_BATCH_S / frame_duration_s)), 1)


class LiveIngest:
    """Decodes in a thread, which sends each batch itself if it has the credits. The main thread sends the rest."""

    def __init__(self, plan: ChainPlan, source: Iterable[SourceItem], feeder: Feeder | None) -> None:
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
        camera, size, remaining_count = self._plan.session.camera, None, 1
        for item in self._source:
            if isinstance(item, SourceFailure):
                continue
            size = size or (item.width, item.height)
            if size != (item.width, item.height) and not camera.is_recording:
                logger.warning("%s: the frame size changed to %d×%d", camera.name, item.width, item.height)
                return BatchKind.INTERRUPT  # The supervisor starts a chain for the new size.
            remaining_count -= 1
            with self._lock:
                if self._is_closed:
                    return BatchKind.INTERRUPT
                self._backlog.append(item)
                if not remaining_count:
                    self._send_backlog()
                    if self._backlog:
                        self._has_work.set()
                self._drop_oldest(item)
            remaining_count = remaining_count or self._wait_for_batch(item)
        return BatchKind.END

    def _wait_for_batch(self, last_frame: SourceFrame) -> int:
        """Return the size of the next batch once its packets are due, so that they are decoded in one go."""
        assert self._feeder
        batch_size = choose_batch_size(
            self._feeder.get_transit_time(), last_frame.duration, self._feeder.max_batch_size
        )
        if batch_size > 1:
            time.sleep(max(last_frame.arrival_time + batch_size * last_frame.duration - time.monotonic(), 0))
        return batch_size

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
