"""The sd_notify protocol: readiness, reloads, status and the watchdog."""

import os
import socket
import time
from contextlib import suppress


class SystemdNotifier:
    """Does nothing unless the service manager has set NOTIFY_SOCKET."""

    def __init__(self) -> None:
        address = os.environ.get("NOTIFY_SOCKET", "")
        self._address = "\0" + address[1:] if address.startswith("@") else address
        is_watched = os.environ.get("WATCHDOG_PID", str(os.getpid())) == str(os.getpid())
        timeout_s = int(os.environ.get("WATCHDOG_USEC") or 0) / 1e6 if is_watched else 0
        self._watchdog_interval_s = timeout_s / 4
        self._watchdog_time = 0.0

    def send_state(self, *assignments: str) -> None:
        if self._address:
            with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as connection:
                connection.sendto("\n".join(assignments).encode(), socket.MSG_DONTWAIT, self._address)

    def send_reloading(self) -> None:
        self.send_state("RELOADING=1", f"MONOTONIC_USEC={time.monotonic_ns() // 1000}")

    def extend_timeout(self, timeout_s: int) -> None:
        self.send_state(f"EXTEND_TIMEOUT_USEC={timeout_s * 10**6}")

    def ping_watchdog(self) -> None:
        now = time.monotonic()
        if self._watchdog_interval_s and now - self._watchdog_time >= self._watchdog_interval_s:
            self._watchdog_time = now
            self.send_state("WATCHDOG=1")
