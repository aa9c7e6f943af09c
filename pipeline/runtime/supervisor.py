"""The supervisor: prepares a run, keeps its processes alive, reloads its config and stops it in order."""

import logging
import os
import resource
import time
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from setproctitle import setproctitle

from pipeline.config.schema import CameraConfig, Config
from pipeline.errors import UserError
from pipeline.events.service import validate_delivery
from pipeline.runtime.compilation import import_stages, load_kernels
from pipeline.runtime.display import Display, print_summary
from pipeline.runtime.fleet import Fleet
from pipeline.runtime.notices import NoticeChannel
from pipeline.runtime.options import RunOptions
from pipeline.runtime.plan import RunContext
from pipeline.runtime.preflight import inspect_cameras
from pipeline.runtime.processes import EXIT_USER_ERROR, ServiceProcess, kill_processes
from pipeline.runtime.services import start_aggregator, start_web_server
from pipeline.runtime.signals import SignalFlags
from pipeline.runtime.systemd import SystemdNotifier
from pipeline.runtime.workspace import create_runtime_directory, lock_output_directory
from pipeline.store.database import open_for_writing
from pipeline.transport.control import ServiceControl
from pipeline.web.listener import WebContext, create_access, open_listener

TICK_S = 0.25
MAX_TICK_S = 0.5  # A longer tick means that the supervisor itself was paused.
AGGREGATOR_STOP_TIMEOUT_S = 15.0
COMPILATION_STEP_TIMEOUT_S = 120  # All kernels together can exceed systemd's start timeout on a slow CPU.

logger = logging.getLogger(__name__)


class StopRequested(Exception):
    """Aborts the compilation of kernels."""


def _select_shard(config: Config, options: RunOptions) -> Config:
    if not config.cameras:
        raise UserError("no source: name a file, directory or URL, or add a [[camera]] table to the config")
    if shard := options.shard:
        return replace(config, cameras=tuple(camera for camera in config.cameras if shard.contains_camera(camera.name)))
    return config


class Supervisor:
    def __init__(
        self, context: RunContext, fleet: Fleet, options: RunOptions, signals: SignalFlags, display: Display
    ) -> None:
        self.web_server: ServiceProcess | None = None
        self._context, self._fleet, self._options = context, fleet, options
        self._signals, self._display = signals, display
        self._systemd = SystemdNotifier()
        self._tick_time = time.monotonic()
        instance_name = str(options.shard.shard_index) if options.shard else ""
        self._aggregator = start_aggregator(context, fleet.plan_file, instance_name, fleet.config.web.listen != "off")

    def run(self) -> bool:
        """Run until every chain has finished, and return whether all results were stored."""
        try:
            chains = self._fleet.chains.values()
            self._load_kernels([chain.job.camera for chain in chains if not chain.control.is_finished])
            self._supervise_chains()
        except StopRequested:
            self._fleet.request_stop()
            self._supervise_chains()
        return self._stop_aggregator()

    def _load_kernels(self, cameras: list[CameraConfig]) -> None:
        load_kernels(cameras, self._context.notices, self._continue_compilation)

    def _continue_compilation(self) -> None:
        self._systemd.extend_timeout(COMPILATION_STEP_TIMEOUT_S)
        self._systemd.ping_watchdog()
        if self._signals.is_stop_requested:
            raise StopRequested

    def _wait_for_tick(self) -> float:
        """Return the time since the last tick, capped at MAX_TICK_S."""
        self._signals.wait_for_activity(self._context.notices.receiver, TICK_S)
        self._print_notices()
        self._systemd.ping_watchdog()
        previous_time, self._tick_time = self._tick_time, time.monotonic()
        return min(self._tick_time - previous_time, MAX_TICK_S)

    def _print_notices(self) -> None:
        for message in self._context.notices.receive_messages():
            self._display.print_line(message)

    def _supervise_chains(self) -> None:
        fleet, signals, elapsed_s, is_ready = self._fleet, self._signals, 0.0, False
        while signals.interrupt_count < 2 and self._aggregator.process.exit_code != EXIT_USER_ERROR:
            if signals.is_stop_requested:
                fleet.request_stop()
            elif signals.is_reload_requested and is_ready:
                self._reload_config()
            fleet.check_chains(elapsed_s)
            self._aggregator.check_process(elapsed_s)
            if self.web_server and not signals.is_stop_requested:
                self.web_server.check_process(elapsed_s)
            if not is_ready and self._context.control.aggregator_generation:
                is_ready = True
                self._send_ready()
            if fleet.is_finished:
                break
            self._display.show_chains(fleet.chains.values())
            elapsed_s = self._wait_for_tick()

    def _send_ready(self) -> None:
        self._systemd.send_state("READY=1", f"STATUS=Cameras: {len(self._fleet.config.cameras)}")

    def _reload_config(self) -> None:
        self._signals.is_reload_requested = False
        if not self._options.reload_config:
            return
        self._systemd.send_reloading()
        try:
            config = _select_shard(self._options.reload_config(), self._options)
            validate_delivery(config)
            jobs = self._fleet.inspect_changes(config)
            self._load_kernels([job.camera for job in jobs])
        except UserError as error:
            logger.error("Error: the config was not reloaded, and the previous one stays in use: %s", error)
            self._fleet.reject_changes(str(error))
        else:
            previous = self._fleet.config
            if (config.output, config.web) != (previous.output, previous.web):
                logger.warning("Changes to `output` and [web] take effect at the next start")
            self._fleet.apply_changes(config, jobs)
            logger.warning("Config reloaded; new or changed: %s", ", ".join(job.camera.name for job in jobs) or "none")
        self._send_ready()

    def _stop_aggregator(self) -> bool:
        self._systemd.send_state("STOPPING=1")
        self._fleet.kill_chains()
        self._context.control.is_stopping = True
        process, remaining_s, elapsed_s = self._aggregator.process, AGGREGATOR_STOP_TIMEOUT_S, 0.0
        while not process.check_exit(elapsed_s) and remaining_s > 0:
            elapsed_s = self._wait_for_tick()
            remaining_s -= elapsed_s
        self._print_notices()
        return process.exit_code != EXIT_USER_ERROR

    def kill_children(self) -> None:
        self._fleet.kill_chains()
        kill_processes([service.process for service in (self._aggregator, self.web_server) if service])


def _raise_descriptor_limit() -> None:
    _, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard_limit, hard_limit))


def _install_display(cleanup: ExitStack) -> Display:
    display = Display()
    logging.root.addHandler(display)
    cleanup.callback(logging.root.removeHandler, display)
    cleanup.callback(display.remove_bars)
    return display


def run_pipeline(config: Config, options: RunOptions) -> int:
    """Run the cameras of `config` and return the exit code. This forks, so the caller must have no other thread."""
    setproctitle("liac supervisor")
    start_time, output_directory = time.monotonic(), Path(config.output)
    config = _select_shard(config, options)
    validate_delivery(config)
    _raise_descriptor_limit()
    with ExitStack() as cleanup:
        signals, display = cleanup.enter_context(SignalFlags()), _install_display(cleanup)
        jobs = inspect_cameras(config.cameras)
        runtime_directory = cleanup.enter_context(create_runtime_directory())
        if listener := open_listener(config.web.listen):
            cleanup.enter_context(listener)
        cleanup.enter_context(lock_output_directory(output_directory))
        open_for_writing(output_directory).close()
        control, _ = ServiceControl.create()
        control.start_time = start_time
        context = RunContext(output_directory, runtime_directory, control, NoticeChannel())
        fleet = Fleet(context, options, config, jobs)
        import_stages(config.cameras)
        supervisor = Supervisor(context, fleet, options, signals, display)
        cleanup.callback(supervisor.kill_children)
        if listener:
            access = create_access(listener, config.web, output_directory)
            web_context = WebContext(output_directory, config.path, access, runtime_directory, os.getpid())
            supervisor.web_server = start_web_server(context, listener, web_context)
            display.print_line(access.get_description())
        is_stored = supervisor.run()
        supervisor.kill_children()
        display.remove_bars()
        damage_count = print_summary(fleet.chains.values(), output_directory, time.monotonic() - start_time)
    has_failure = len(jobs) < len(config.cameras) or any(chain.control.has_failed for chain in fleet.chains.values())
    return int(not is_stored or has_failure or (damage_count > 0 and not signals.is_stop_requested))
