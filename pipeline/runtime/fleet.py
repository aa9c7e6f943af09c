"""The set of camera chains, and how a new config changes it."""

import logging
import math
import os
from contextlib import closing

from pipeline.config.schema import Config
from pipeline.runtime.camera_chain import CameraChain
from pipeline.runtime.camera_resources import CameraResources
from pipeline.runtime.options import RunOptions
from pipeline.runtime.plan import PlanFile, RunContext, ServicePlan
from pipeline.runtime.preflight import (
    CameraJob,
    check_existing_results,
    discard_outdated_progress,
    has_requested_media,
    inspect_camera,
)
from pipeline.runtime.workspace import create_writable_directory
from pipeline.store.cameras import read_cameras
from pipeline.store.database import get_camera_directory, open_for_reading
from pipeline.store.timeline import find_interval

MAX_CONCURRENT_RECORDINGS = max(2, os.process_cpu_count() or 1)  # More would add memory and no speed.

logger = logging.getLogger(__name__)


class Fleet:
    def __init__(self, context: RunContext, options: RunOptions, config: Config, jobs: list[CameraJob]) -> None:
        self.plan_file = PlanFile(context.control)
        self.chains: dict[str, CameraChain] = {}
        self.config = config
        self._context, self._options = context, options
        self._replacements: dict[str, CameraJob | None] = {}  # For chains that are stopping; None removes the camera.
        self._removed_chains: dict[str, CameraChain] = {}
        self._config_error: str | None = None
        self._is_stopping = False
        self._check_jobs(jobs)
        self._add_chains(jobs)
        self._publish_plan()

    @property
    def is_finished(self) -> bool:
        """Whether every chain has finished. A shard without cameras runs until it is stopped."""
        is_idle = all(chain.control.is_finished for chain in self.chains.values())
        return is_idle and (bool(self.chains) or self._is_stopping)

    def _check_jobs(self, jobs: list[CameraJob]) -> None:
        output_directory = self._context.output_directory
        with closing(open_for_reading(output_directory)) as connection:
            stored = read_cameras(connection)
        for job in jobs:
            check_existing_results(job, stored.get(job.camera.name), output_directory)
        for job in jobs:
            discard_outdated_progress(job, stored.get(job.camera.name), output_directory)
            if self._options.save_masks or self._options.save_video:
                create_writable_directory(get_camera_directory(output_directory, job.camera.name))

    def _add_chains(self, jobs: list[CameraJob]) -> None:
        output_directory = self._context.output_directory
        with closing(open_for_reading(output_directory)) as connection:
            stored_cameras = read_cameras(connection)
            for job in jobs:
                name = job.camera.name
                if name in self._removed_chains:
                    self._replace_chain(self._removed_chains.pop(name), job)
                    continue
                stored = stored_cameras.get(name)
                chain = self._create_chain(job, CameraResources(stored, find_interval(connection, name, math.inf)))
                if stored and stored.is_complete and has_requested_media(stored, output_directory, self._options):
                    chain.control.is_finished = chain.control.is_source_ended = True
                elif stored and stored.next_frame_index and job.fingerprint and not stored.is_complete:
                    logger.warning("%s: resuming after frame %d", name, stored.next_frame_index - 1)

    def _create_chain(self, job: CameraJob, resources: CameraResources) -> CameraChain:
        chain = CameraChain(self._context, job, resources, self.config, self._options)
        self.chains[job.camera.name] = chain
        return chain

    def _replace_chain(self, previous: CameraChain, job: CameraJob) -> None:
        previous.resources.prepare_session(previous.job.camera, job.camera)
        self._create_chain(job, previous.resources)

    def _publish_plan(self) -> None:
        sessions = tuple(chain.session for chain in self.chains.values())
        self.plan_file.publish_plan(ServicePlan(self.config, sessions, self._config_error))

    def inspect_changes(self, config: Config) -> list[CameraJob]:
        """Return the cameras of `config` that need a new chain, or raise UserError. No chain changes yet."""
        jobs = []
        for camera in config.cameras:
            chain = self.chains.get(camera.name)
            if chain and camera.name not in self._replacements:
                if (chain.job.camera, chain.session.max_in_flight) == (camera, config.max_in_flight):
                    continue
                if chain.session.is_resumable:
                    logger.warning("%s: a recording keeps the settings that it started with", camera.name)
                    continue
            jobs.append(inspect_camera(camera))
        self._check_jobs(jobs)
        return jobs

    def apply_changes(self, config: Config, jobs: list[CameraJob]) -> None:
        self.config, self._config_error = config, None
        removed_names = self.chains.keys() - {camera.name for camera in config.cameras}
        self._replacements |= dict.fromkeys(removed_names)
        self._replacements |= {job.camera.name: job for job in jobs if job.camera.name in self.chains}
        for name in self._replacements:
            self.chains[name].request_stop()
        self._add_chains([job for job in jobs if job.camera.name not in self.chains])
        self._publish_plan()

    def reject_changes(self, message: str) -> None:
        self._config_error = message
        self._publish_plan()

    def request_stop(self) -> None:
        if not self._is_stopping:
            self._is_stopping, self._replacements = True, {}
            for chain in self.chains.values():
                chain.request_stop()

    def check_chains(self, elapsed_s: float) -> None:
        for chain in self.chains.values():
            chain.check_processes(elapsed_s)
        self._replace_stopped_chains()
        recording_count = sum(chain.is_running and chain.session.is_resumable for chain in self.chains.values())
        for chain in self.chains.values():
            is_waiting = not (chain.has_started or chain.control.is_finished)
            if is_waiting and (not chain.session.is_resumable or recording_count < MAX_CONCURRENT_RECORDINGS):
                recording_count += chain.session.is_resumable
                chain.start_chain()

    def _replace_stopped_chains(self) -> None:
        stopped_names = [name for name in self._replacements if self.chains[name].control.is_finished]
        for name in stopped_names:
            if job := self._replacements.pop(name):
                self._replace_chain(self.chains[name], job)
            else:
                self._removed_chains[name] = self.chains.pop(name)
                self._removed_chains[name].resources.discard_background()
        if stopped_names:
            self._publish_plan()

    def kill_chains(self) -> None:
        for chain in self.chains.values():
            chain.kill_chain()
