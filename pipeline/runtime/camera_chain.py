"""Supervises the chain of one camera, which starts, restarts and stops as a whole."""

import itertools
import logging
import math
import signal
from contextlib import suppress
from functools import partial

from pipeline.config.schema import Config
from pipeline.runtime.camera_resources import CameraResources
from pipeline.runtime.checkpoints import CheckpointDirectory
from pipeline.runtime.ingest_process import run_ingest
from pipeline.runtime.options import RunOptions
from pipeline.runtime.plan import ChainPlan, RunContext, Session
from pipeline.runtime.preflight import CameraJob
from pipeline.runtime.processes import EXIT_CRASH, EXIT_USER_ERROR, ChildProcess, RestartBackoff, kill_processes
from pipeline.runtime.stage_process import run_stage
from pipeline.store.database import get_camera_directory
from pipeline.store.layout import VIDEO_FILE_NAME
from pipeline.transport.control import STAGE_NAMES
from pipeline.transport.shared_memory import get_descriptor_path

FLUSH_TIMEOUT_S = 1.0  # For the last stage to flush its open tracks after another process has failed.
STOP_TIMEOUT_S = 10.0  # Without progress.
MAX_CRASH_COUNT = 3  # Of a recording's chain, without progress in between.
MAX_KILL_COUNT = 100  # Likewise, for SIGKILL, which usually comes from outside.
MAX_FULL_PRIORITY_CHAIN_COUNT = 4
WEIGHT_PER_NICENESS = 1.25  # Linux divides a thread's share of the CPU by this for each step.

_session_ids = itertools.count(1)
_generations = itertools.count(1)  # Unique across cameras: a generation names its chain's sockets.
logger = logging.getLogger(__name__)


def compute_niceness(live_camera_count: int) -> int:
    """Keep the chains' total weight constant, so that overload cannot starve the one aggregator that they all need."""
    return round(math.log(max(live_camera_count / MAX_FULL_PRIORITY_CHAIN_COUNT, 1), WEIGHT_PER_NICENESS))


class CameraChain:
    def __init__(
        self, context: RunContext, job: CameraJob, resources: CameraResources, config: Config, options: RunOptions
    ) -> None:
        self.job, self.resources, self.control = job, resources, resources.control
        descriptors = resources.control_descriptor, resources.credit_descriptor, resources.feedback_descriptor
        self.session = Session(
            next(_session_ids),
            job.camera,
            job.fingerprint,
            config.max_in_flight,
            options.save_masks,
            options.save_video,
            *map(get_descriptor_path, descriptors),
        )
        self.has_started = False
        self._context = context
        self._niceness = compute_niceness(sum(camera.is_live for camera in config.cameras))
        self._directory = get_camera_directory(context.output_directory, job.camera.name)
        self._checkpoints = CheckpointDirectory(self._directory)
        self._processes: dict[str, ChildProcess] = {}
        self._generation = 0
        self._backoff = RestartBackoff()
        self._remaining_s: float | None = None  # Until a flushing or stopping chain is killed.
        self._failure_weight = 0.0
        self._observed_index = self.control.observed_index

    @property
    def is_running(self) -> bool:
        return self.has_started and not self.control.is_finished

    def start_chain(self) -> None:
        plan = self._create_plan()
        self.has_started, self._generation, self._remaining_s = True, plan.generation, None
        self.control.is_flush_requested = False
        for name in self.session.get_process_names():
            run = partial(run_ingest, plan) if name == "ingest" else partial(run_stage, plan, name)
            # A recording's ingest may block in a read for long, and a new process would do no better.
            has_heartbeat = name != "ingest" or self.job.camera.is_live
            get_heartbeat = partial(self.control.heartbeats.__getitem__, STAGE_NAMES.index(name))
            title = f"liac {name} {self.job.camera.name}"
            self._processes[name] = ChildProcess(
                title, run, self._context.notices, get_heartbeat if has_heartbeat else None, self._niceness
            )

    def _create_plan(self) -> ChainPlan:
        session, control, info = self.session, self.control, self.job.source_info
        if session.is_resumable:
            first_index = self._checkpoints.find_latest_index(session.get_process_names(), control.committed_index)
            first_index, first_track_id = 0 if session.save_video else first_index, 1
            if session.save_video and (self.has_started or not self.resources.was_complete):
                with suppress(OSError):  # The replay writes the interrupted video again, from its first frame.
                    (self._directory / VIDEO_FILE_NAME).unlink()
        else:
            # The previous chain's flush took the index `sent_index` at most.
            first_index = control.sent_index = control.sent_index + (control.started_generation > 0)
            first_track_id = control.next_track_id
        geometry = info and session.camera.get_chain_settings().get_geometry(info.width, info.height)
        backgrounds = {} if session.is_resumable else self.resources.get_background_descriptors(session)
        generation = next(_generations)
        return ChainPlan(
            self._context, session, control, generation, first_index, first_track_id, geometry, backgrounds
        )

    def request_stop(self) -> None:
        self.control.is_stop_requested = True
        if self.control.started_generation != self._generation or not self._processes:
            self._finish_session()  # No frame has entered this chain.
        elif self._remaining_s is None:
            self._remaining_s = STOP_TIMEOUT_S

    def check_processes(self, elapsed_s: float) -> None:
        """Advance the chain's state by one tick of the supervisor."""
        if not self.is_running:
            return
        if not self._processes:
            if self._backoff.check_due(elapsed_s):
                self.start_chain()
            return
        self._backoff.add_uptime(elapsed_s)
        if self.control.observed_index > self._observed_index:
            self._observed_index, self._failure_weight = self.control.observed_index, 0.0
            if self._remaining_s is not None and not self.control.is_flush_requested:
                self._remaining_s = STOP_TIMEOUT_S
        exited_names = [name for name, process in self._processes.items() if process.check_exit(elapsed_s)]
        if self.control.ended_generation == self._generation:
            self._handle_end(elapsed_s)
        elif exited_names and not self.control.is_flush_requested:
            self._handle_failure(exited_names)
        elif self._remaining_s is not None:
            self._remaining_s -= elapsed_s
            if self._remaining_s <= 0:
                self._restart_or_finish()

    def _handle_end(self, elapsed_s: float) -> None:
        self._remaining_s = (STOP_TIMEOUT_S if self._remaining_s is None else self._remaining_s) - elapsed_s
        if self.job.camera.events.clips and self._processes["ingest"].exit_code is None and self._remaining_s > 0:
            return  # Ingest is still writing a clip.
        if not self.control.is_source_ended:
            self._restart_or_finish()
            return
        self._finish_session()
        self._checkpoints.delete_all()
        with suppress(OSError):  # Not empty.
            self._directory.rmdir()

    def _handle_failure(self, exited_names: list[str]) -> None:
        # A process that cannot open the ring of a killed ingest exits too; the first in the chain is the cause.
        name, control = exited_names[0], self.control
        process = self._processes[name]
        control.restart_counts[STAGE_NAMES.index(name)] += 1
        control.is_flush_requested = True
        self._backoff.add_failure(process.exit_code)
        self._failure_weight += 1 / (MAX_KILL_COUNT if process.exit_code == -signal.SIGKILL else MAX_CRASH_COUNT)
        is_user_error = process.exit_code == EXIT_USER_ERROR
        if self.job.camera.is_recording and (is_user_error or self._failure_weight >= 1):
            if not is_user_error:
                logger.error("Error: camera %s: %s %s repeatedly", self.job.camera.name, name, process.failure)
            control.has_failed = True
            control.set_error(f"{name} {process.failure}")
            self._finish_session()
            return
        logger.warning("%s: %s %s; restarting the chain", self.job.camera.name, name, process.failure)
        if process.exit_code == EXIT_CRASH:
            self._checkpoints.delete_all()  # An unreadable checkpoint is one possible cause.
        self._start_flush(exited_names)

    def _start_flush(self, exited_names: list[str]) -> None:
        """Let a live camera's surviving last stage count its open tracks. A recording's replay counts them."""
        names = self.session.get_process_names()
        upstream_names = names[: len(self.session.get_stage_names())]
        has_tracks = not self.session.is_resumable and self.control.started_generation == self._generation
        if has_tracks and set(exited_names) <= set(upstream_names):
            kill_processes([self._processes[name] for name in upstream_names])
            self._remaining_s = FLUSH_TIMEOUT_S
        else:
            self._restart_or_finish()

    def _restart_or_finish(self) -> None:
        if self.control.is_stop_requested:
            self._finish_session()
            return
        self.kill_chain()
        if self._backoff.check_due(0):
            self.start_chain()

    def _finish_session(self) -> None:
        self.kill_chain()
        self.control.is_finished = True

    def kill_chain(self) -> None:
        kill_processes(list(self._processes.values()))
        self._processes = {}
        self.control.is_up = False
        for path in self._context.runtime_directory.glob(f"{self._generation}-*"):
            path.unlink()
