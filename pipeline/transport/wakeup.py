"""Wakes a process that waits for a counter in shared memory. It costs one system call and no context switch."""

import os
import select
from contextlib import suppress

PIPE_CAPACITY_BYTES = 65536


def create_wakeup_pipe() -> int:
    read_descriptor, write_descriptor = os.pipe()
    os.close(write_descriptor)
    return read_descriptor


class Wakeup:
    """One user's handle on a pipe from `create_wakeup_pipe`."""

    def __init__(self, path: str) -> None:
        self.descriptor = os.open(path, os.O_RDWR | os.O_NONBLOCK)
        self._poller = select.poll()
        self._poller.register(self.descriptor, select.POLLIN)

    def notify(self) -> None:
        with suppress(BlockingIOError):  # A full pipe already wakes its reader.
            os.write(self.descriptor, b"\0")

    def wait(self, timeout_s: float) -> None:
        """Return after any `notify` since the last wait, or after `timeout_s`. The caller rechecks its condition."""
        if self._poller.poll(timeout_s * 1000):
            with suppress(BlockingIOError):
                os.read(self.descriptor, PIPE_CAPACITY_BYTES)

    def close(self) -> None:
        os.close(self.descriptor)
