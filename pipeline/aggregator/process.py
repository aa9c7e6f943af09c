"""The aggregator's loop."""

import time
from contextlib import ExitStack, closing
from typing import Any

from pipeline.aggregator.camera import CameraReceiver, FrameObserver
from pipeline.aggregator.status import get_camera_status
from pipeline.errors import UserError
from pipeline.events.service import EventService
from pipeline.runtime.links import POLL_INTERVAL_S
from pipeline.runtime.plan import PlanFile, RunContext
from pipeline.store.camera_writer import CameraWriter
from pipeline.store.retention import RetentionThread
from pipeline.store.writer import StoreWriter
from pipeline.transport.messages import Batch
from pipeline.transport.sockets import BatchReceiver, get_aggregator_path
lazy from pipeline.aggregator.metrics import MetricsCollector
lazy from pipeline.web.bridge import BridgeServer

COMMIT_INTERVAL_S = 1.0
EXIT_POLL_INTERVAL_S = 0.005  # After the end of a stream, when a request to stop is likely.
MAX_PENDING_BYTES = 64 << 20  # Above this, a store that cannot be written withholds credits.
RECORDING_STORAGE_TIMEOUT_S = 60.0
UNHEALTHY_AFTER_S = 10.0


class Aggregator:
    def __init__(self, context: RunContext, plan_file: PlanFile, instance_name: str) -> None:
        self._context, self._control, self._plan_file = context, context.control, plan_file
        self._store = StoreWriter(context.output_directory)
        self._retention = RetentionThread(context.output_directory, self._store.lock)
        self._cameras: dict[int, CameraReceiver] = {}
        self._retired_writers: list[CameraWriter] = []  # Of ended sessions, until their results are committed.
        self._load_plan()
        directories = context.output_directory, context.runtime_directory
        self._events = EventService(self._plan.config, *directories, self._store.add_event, instance_name)
        self._observers: list[FrameObserver] = [self._events.observe_frame]
        self._tick_time = self._commit_time = self._storage_ok_time = time.monotonic()
        self._previous_error_count = self._control.storage_error_count
        self._is_backlogged = False

    def _load_plan(self) -> None:
        self._plan_offset = self._control.plan_offset
        self._plan = self._plan_file.read_plan(self._plan_offset)
        sessions = {session.session_id: session for session in self._plan.sessions}
        for session_id in self._cameras.keys() - sessions.keys():
            self._cameras[session_id].close()
            self._retired_writers.append(self._cameras[session_id].writer)
        added = [session for session_id, session in sessions.items() if session_id not in self._cameras]
        writers = self._store.create_camera_writers((session.camera, session.fingerprint) for session in added)
        cameras = self._cameras | {
            session.session_id: CameraReceiver(session, writer) for session, writer in zip(added, writers, strict=True)
        }
        self._cameras = {session_id: cameras[session_id] for session_id in sessions}  # Replaced: threads read it.
        self._retention.set_settings(self._plan.config.retention)

    def run(self, generation: int, has_web: bool) -> None:
        receiver = BatchReceiver(get_aggregator_path(self._context.runtime_directory, generation), POLL_INTERVAL_S)
        self._control.aggregator_generation = generation
        self._retention.start()
        with ExitStack() as cleanup:
            cleanup.callback(self._close_store)
            cleanup.callback(self._events.close)
            if has_web:
                getters = self._render_metrics, self._get_status, self._is_healthy
                bridge = cleanup.enter_context(closing(BridgeServer(self._context.runtime_directory, *getters)))
                self._observers.append(bridge.observe_frame)
            self._context.notices.wake_supervisor()
            while not self._control.is_stopping:
                self._run_iteration(receiver)

    def _run_iteration(self, receiver: BatchReceiver) -> None:
        batch = None
        if self._is_backlogged:
            time.sleep(POLL_INTERVAL_S)
        else:
            batch = receiver.receive_batch()
        if self._control.plan_offset != self._plan_offset:
            self._load_plan()
            self._events.reconfigure(self._plan.config)
        if batch:
            self._receive_batch(batch)
        now = time.monotonic()
        if batch and batch.is_final:
            receiver.set_timeout(EXIT_POLL_INTERVAL_S)
            self._tick_time = now
        elif now - self._tick_time >= POLL_INTERVAL_S:
            receiver.set_timeout(POLL_INTERVAL_S)
            self._tick_time = now
            self._run_periodic_tasks(now)

    def _receive_batch(self, batch: Batch) -> None:
        camera = self._cameras.get(batch.session_id)
        if camera is None or batch.generation < camera.generation:
            return
        if batch.generation > camera.generation:
            self._events.end_stream(camera.session.camera.name)
            camera.start_generation(batch)
        is_urgent = camera.receive_batch(batch, self._observers)
        if batch.is_final:
            self._events.end_stream(camera.session.camera.name)
        if is_urgent:
            self._commit_results([camera])

    def _commit_results(self, cameras: list[CameraReceiver], *, is_forced: bool = False) -> bool:
        writers = [*self._retired_writers, *(camera.writer for camera in cameras)]
        if not self._store.commit_results(writers, is_forced=is_forced):
            self._control.storage_error_count = self._previous_error_count + self._store.error_count
            return False
        self._retired_writers = []
        for camera in cameras:
            if camera.acknowledge_commit():
                self._context.notices.wake_supervisor()
        return True

    def _run_periodic_tasks(self, now: float) -> None:
        self._control.aggregator_heartbeat += 1
        cameras = list(self._cameras.values())
        for camera in cameras:
            camera.statistics.update_rates(now)
            if camera.control.is_up != camera.was_up:
                camera.was_up = not camera.was_up
                self._events.set_camera_up(camera.session.camera.name, camera.was_up)
        if now - self._commit_time < COMMIT_INTERVAL_S:
            return
        self._commit_time = now
        if self._commit_results(cameras):
            self._storage_ok_time = now
        self._is_backlogged = sum(camera.writer.get_pending_bytes() for camera in cameras) > MAX_PENDING_BYTES
        is_batch_job = all(camera.session.is_resumable for camera in cameras)
        if is_batch_job and now - self._storage_ok_time > RECORDING_STORAGE_TIMEOUT_S:
            self._control.is_stopping = True

    def _close_store(self) -> None:
        if not self._commit_results(list(self._cameras.values()), is_forced=True):
            raise UserError(f"{self._store.error}; the latest results are not stored")
        self._store.lock.acquire()  # Never released: retention must not start a transaction during the exit.
        self._store.connection.close()

    def _render_metrics(self) -> bytes:
        statistics = [camera.statistics for camera in self._cameras.values()]
        return MetricsCollector(statistics, self._control, self._retention.get_storage_bytes()).render_text()

    def _get_status(self) -> dict[str, Any]:
        return {
            "uptime_seconds": time.monotonic() - self._control.start_time,
            "cameras": [get_camera_status(camera.statistics) for camera in self._cameras.values()],
            "storage_bytes": self._retention.get_storage_bytes(),
            "storage_error": self._store.error,
            "config_error": self._plan.config_error,
        }

    def _is_healthy(self) -> bool:
        return time.monotonic() - self._tick_time < UNHEALTHY_AFTER_S
