"""The supervisor's signal handling: handlers only set flags, and any signal ends its wait."""

import os
import select
import signal
import socket
from contextlib import suppress
from types import FrameType
from typing import Self

from pipeline.runtime.processes import SUPERVISOR_SIGNALS
from pipeline.transport.wakeup import PIPE_CAPACITY_BYTES


class SignalFlags:
    def __init__(self) -> None:
        self.is_stop_requested = False
        self.is_reload_requested = False
        self.interrupt_count = 0  # A second Ctrl-C stops without flushing.

    def __enter__(self) -> Self:
        self._read_descriptor, self._write_descriptor = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        signal.set_wakeup_fd(self._write_descriptor, warn_on_full_buffer=False)
        self._previous_handlers = {
            number: signal.signal(number, self._handle_signal) for number in (*SUPERVISOR_SIGNALS, signal.SIGCHLD)
        }
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._previous_handlers.items():
            # A repeated request to stop must not turn a clean exit into a failure.
            signal.signal(number, signal.SIG_IGN if self.is_stop_requested and number != signal.SIGCHLD else handler)
        signal.set_wakeup_fd(-1)
        os.close(self._read_descriptor)
        os.close(self._write_descriptor)

    def _handle_signal(self, number: int, _: FrameType | None) -> None:
        self.is_reload_requested |= number == signal.SIGHUP
        self.is_stop_requested |= number in (signal.SIGINT, signal.SIGTERM)
        self.interrupt_count += number == signal.SIGINT

    def wait_for_activity(self, receiver: socket.socket, timeout_s: float) -> None:
        """Return after a signal, a datagram on `receiver` or `timeout_s`."""
        select.select([self._read_descriptor, receiver.fileno()], [], [], timeout_s)
        with suppress(BlockingIOError):
            os.read(self._read_descriptor, PIPE_CAPACITY_BYTES)
