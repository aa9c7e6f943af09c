"""ZeroMQ PUSH and PULL sockets on ipc paths in the private runtime directory. Create them only after the fork."""

from collections import deque
from pathlib import Path

import zmq

from pipeline.transport.control import CameraControl, ServiceControl
from pipeline.transport.messages import Batch, decode_batch, encode_batch

RECONNECT_INTERVAL_MS = 5
MAX_UNACKNOWLEDGED_BATCH_COUNT = 4096  # Reached only while the store cannot be written.


def get_aggregator_path(runtime_directory: Path, aggregator_generation: int) -> Path:
    return runtime_directory / f"aggregator-{aggregator_generation}"


def _create_socket(socket_type: int) -> zmq.Socket[bytes]:
    socket: zmq.Socket[bytes] = zmq.Context.instance().socket(socket_type)
    socket.linger = 0
    socket.hwm = 0  # Credits bound the queues.
    return socket


class BatchReceiver:
    def __init__(self, path: Path, timeout_s: float) -> None:
        self._socket = _create_socket(zmq.PULL)
        self.set_timeout(timeout_s)
        self._socket.bind(f"ipc://{path}")

    def set_timeout(self, timeout_s: float) -> None:
        self._socket.rcvtimeo = round(timeout_s * 1000)

    def receive_batch(self) -> Batch | None:
        """Return the next batch, or None after `timeout_s`."""
        try:
            return decode_batch(self._socket.recv())
        except zmq.Again:
            return None


class BatchSender:
    def __init__(self, path: Path) -> None:
        self._socket = _create_socket(zmq.PUSH)
        self._socket.reconnect_ivl = RECONNECT_INTERVAL_MS
        self._socket.reconnect_ivl_max = 20 * RECONNECT_INTERVAL_MS
        self._socket.connect(f"ipc://{path}")

    def send_batch(self, batch: Batch) -> None:
        self._socket.send(encode_batch(batch))

    def maintain_connection(self) -> None:
        """Do nothing: a chain restarts as a whole, so its links need no recovery."""

    def close(self) -> None:
        self._socket.close()


class AggregatorSender:
    """Keeps each batch until it is committed, and resends the uncommitted ones in order to a new aggregator."""

    def __init__(self, runtime_directory: Path, service: ServiceControl, camera: CameraControl) -> None:
        self._runtime_directory, self._service, self._camera = runtime_directory, service, camera
        self._unacknowledged: deque[Batch] = deque(maxlen=MAX_UNACKNOWLEDGED_BATCH_COUNT)
        self._aggregator_generation = 0
        self._sender: BatchSender | None = None

    def send_batch(self, batch: Batch) -> None:
        self.maintain_connection()
        committed_index = self._camera.committed_index
        while self._unacknowledged and self._unacknowledged[0].next_index <= committed_index:
            self._unacknowledged.popleft()
        # The latest batch stays even if committed: its credit may be outstanding, and credits are cumulative.
        self._unacknowledged.append(batch)
        if self._sender:
            self._sender.send_batch(batch)

    def maintain_connection(self) -> None:
        generation = self._service.aggregator_generation
        if generation == self._aggregator_generation:
            return
        if self._sender:
            self._sender.close()
        self._aggregator_generation = generation
        self._sender = BatchSender(get_aggregator_path(self._runtime_directory, generation))
        for batch in self._unacknowledged:
            self._sender.send_batch(batch)
