"""Datagrams from the children to the supervisor, which alone writes to the terminal."""

import logging
import socket
from collections.abc import Iterator
from contextlib import suppress

MAX_NOTICE_BYTES = 16384


class NoticeChannel(logging.Handler):
    """Created before the forks. In a child it is the root logger's handler."""

    def __init__(self) -> None:
        super().__init__()
        self.receiver, self._sender = socket.socketpair(socket.AF_UNIX, socket.SOCK_DGRAM)
        self.receiver.setblocking(False)
        self._sender.setblocking(False)

    def emit(self, record: logging.LogRecord) -> None:
        self._send(self.format(record))

    def wake_supervisor(self) -> None:
        self._send("")

    def _send(self, text: str) -> None:
        with suppress(BlockingIOError):  # A blocked terminal must not stall the pipeline.
            self._sender.send(text.encode(errors="replace")[-MAX_NOTICE_BYTES:])

    def receive_messages(self) -> Iterator[str]:
        with suppress(BlockingIOError):
            while True:
                if data := self.receiver.recv(MAX_NOTICE_BYTES):
                    yield data.decode(errors="replace")
