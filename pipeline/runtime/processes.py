"""Child processes: forked from the supervisor, so that they share its imports and compiled kernels."""

import ctypes
import gc
import logging
import os
import signal
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn

from setproctitle import setproctitle

from pipeline.errors import UserError
from pipeline.runtime.notices import NoticeChannel

PR_SET_PDEATHSIG = 1
EXIT_CRASH = 1
EXIT_USER_ERROR = 2
STOPPED_TIMEOUT_S = 2.0
HEARTBEAT_TIMEOUT_S = 10.0
MAX_RESTART_DELAY_S = 30.0
SUPERVISOR_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)

_prctl = ctypes.CDLL(None).prctl
logger = logging.getLogger(__name__)


class RestartRequired(Exception):
    """Ends a child as a crash does, with a message in place of the traceback."""


def fork_process(title: str, run: Callable[[], int]) -> int:
    """Return the ID of a child that exits with the result of `run`.

    The child ignores the signals that a terminal or service manager sends to the whole group: the supervisor handles
    them, and stops each chain in order.
    """
    gc.freeze()  # Otherwise the child's collector would write to, and so copy, the page of every inherited object.
    previous_mask = signal.pthread_sigmask(signal.SIG_BLOCK, SUPERVISOR_SIGNALS)
    try:
        if (process_id := os.fork()) == 0:
            _run_child(title, run)
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, previous_mask)
    return process_id


def _run_child(title: str, run: Callable[[], int]) -> NoReturn:
    exit_code = EXIT_CRASH
    try:
        signal.set_wakeup_fd(-1)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        for signal_number in SUPERVISOR_SIGNALS:
            signal.signal(signal_number, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, SUPERVISOR_SIGNALS)
        setproctitle(title)
        gc.enable()
        exit_code = run()
    finally:
        os._exit(exit_code)


class ChildProcess:
    """A supervised child. The kernel kills it when the supervisor dies."""

    def __init__(
        self,
        title: str,
        run: Callable[[], None],
        notices: NoticeChannel,
        get_heartbeat: Callable[[], int] | None = None,
        niceness: int = 0,
    ) -> None:
        supervisor_id = os.getpid()

        def run_supervised() -> int:
            _prctl(PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
            if os.getppid() != supervisor_id:
                return EXIT_CRASH
            logging.root.handlers = [notices]
            if niceness:
                os.nice(niceness)
            try:
                run()
            except UserError as error:
                logger.error("Error: %s", error)
                return EXIT_USER_ERROR
            except RestartRequired as error:
                logger.warning("%s", error)
                return EXIT_CRASH
            except Exception:
                logger.exception("%s raised an exception", title)
                return EXIT_CRASH
            return 0

        self.process_id = fork_process(title, run_supervised)
        self.exit_code: int | None = None  # The negative signal number after a signal.
        self.failure = ""
        self._get_heartbeat = get_heartbeat
        self._heartbeat = -1
        self._silent_s = 0.0
        self._stopped_s: float | None = None

    def check_exit(self, elapsed_s: float) -> bool:
        """Return whether the process has exited, killing it first if it hangs.

        Timeouts accumulate `elapsed_s`, which the supervisor caps, so that its own pauses never count as a hang.
        """
        self._collect_status(os.WNOHANG | os.WUNTRACED | os.WCONTINUED)
        if self.exit_code is not None:
            return True
        if self._stopped_s is not None:
            self._stopped_s += elapsed_s
        if self._get_heartbeat:
            heartbeat = self._get_heartbeat()
            self._silent_s = self._silent_s + elapsed_s if heartbeat == self._heartbeat else 0.0
            self._heartbeat = heartbeat
        if self._silent_s > HEARTBEAT_TIMEOUT_S or (self._stopped_s or 0) > STOPPED_TIMEOUT_S:
            self.send_signal(signal.SIGKILL)
            self.failure = "stopped responding"
        return False

    def _collect_status(self, options: int) -> None:
        if self.exit_code is not None:
            return
        process_id, status = os.waitpid(self.process_id, options)
        if not process_id:
            return
        if os.WIFSTOPPED(status) or os.WIFCONTINUED(status):
            self._stopped_s = 0.0 if os.WIFSTOPPED(status) else None
            return
        self.exit_code = code = os.waitstatus_to_exitcode(status)
        cause = f"exited with code {code}" if code >= 0 else f"received signal {-code} ({signal.strsignal(-code)})"
        self.failure = self.failure or cause

    def send_signal(self, signal_number: int) -> None:
        if self.exit_code is None:
            with suppress(ProcessLookupError):
                os.kill(self.process_id, signal_number)

    def wait_for_exit(self) -> None:
        self._collect_status(0)


def kill_processes(processes: list[ChildProcess]) -> None:
    for process in processes:
        process.send_signal(signal.SIGKILL)
    for process in processes:
        process.wait_for_exit()


class RestartBackoff:
    """Delays the restart of a process that keeps crashing. After SIGKILL, or a long uptime, there is no delay."""

    def __init__(self) -> None:
        self._next_delay_s = self._remaining_s = self._uptime_s = 0.0

    def add_uptime(self, elapsed_s: float) -> None:
        self._uptime_s += elapsed_s

    def add_failure(self, exit_code: int | None) -> None:
        if self._uptime_s > MAX_RESTART_DELAY_S:
            self._next_delay_s = 0.0
        self._uptime_s = 0.0
        if exit_code != -signal.SIGKILL:
            self._remaining_s = self._next_delay_s
            self._next_delay_s = min(2 * self._next_delay_s + 0.5, MAX_RESTART_DELAY_S)

    def check_due(self, elapsed_s: float) -> bool:
        self._remaining_s -= elapsed_s
        return self._remaining_s <= 0


class ServiceProcess:
    """A single child that is restarted whenever it exits, unless the cause is a UserError."""

    def __init__(self, name: str, create_process: Callable[[], ChildProcess]) -> None:
        self._name, self._create_process = name, create_process
        self._backoff = RestartBackoff()
        self._is_waiting = False
        self.process = create_process()

    def check_process(self, elapsed_s: float) -> None:
        if not self._is_waiting:
            self._backoff.add_uptime(elapsed_s)
            if not self.process.check_exit(elapsed_s) or self.process.exit_code == EXIT_USER_ERROR:
                return
            logger.warning("The %s process %s; restarting it", self._name, self.process.failure)
            self._backoff.add_failure(self.process.exit_code)
        self._is_waiting = not self._backoff.check_due(elapsed_s)
        if not self._is_waiting:
            self.process = self._create_process()
