"""The web process's access to the aggregator: one MessagePack request and reply per Unix socket connection."""

import socket
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import closing, suppress
from pathlib import Path
from socketserver import StreamRequestHandler, ThreadingUnixStreamServer
from typing import Any, Literal, Self
lazy import asyncio

import msgspec
import numpy as np

from stages.frame import Array, Frame, FrameGeometry

SOCKET_NAME = "bridge"
FRAME_TIMEOUT_S = 1.5
REPLY_TIMEOUT_S = 5.0
READ_BUFFER_BYTES = 1 << 20


class BridgeRequest(msgspec.Struct):
    method: Literal["metrics", "status", "health", "frame"]
    camera: str = ""
    plane_names: list[str] = []


class PackedArray(msgspec.Struct):
    shape: tuple[int, ...]
    fields: list[tuple[str, str]]  # `dtype.descr`: one unnamed field for a plane.
    data: bytes

    @classmethod
    def from_array(cls, array: Array) -> Self:
        return cls(array.shape, [field[:2] for field in array.dtype.descr], array.tobytes())

    def to_array(self) -> Array:
        name, type_code = self.fields[0]
        return np.frombuffer(self.data, np.dtype(self.fields if name else type_code)).reshape(self.shape).copy()


class PackedFrame(msgspec.Struct):
    index: int
    timestamp: float
    utc_time: float
    geometry: FrameGeometry
    planes: dict[str, PackedArray]
    records: dict[str, PackedArray]

    def to_frame(self) -> Frame:
        planes = {name: plane.to_array() for name, plane in self.planes.items()}
        records = {name: array.to_array() for name, array in self.records.items()}
        return Frame(self.index, self.timestamp, planes, records)


class BridgeServer:
    """Answers the web process from threads of the aggregator. A frame is copied only while a request waits for it."""

    def __init__(
        self,
        runtime_directory: Path,
        get_metrics: Callable[[], bytes],
        get_status: Callable[[], Any],
        is_healthy: Callable[[], bool],
    ) -> None:
        self._getters: dict[str, Callable[[], Any]] = {
            "metrics": get_metrics,
            "status": get_status,
            "health": is_healthy,
        }
        self._waiting: dict[str, dict[Future[PackedFrame], list[str]]] = {}
        self._lock = threading.Lock()
        create_reply = self._create_reply

        class RequestHandler(StreamRequestHandler):
            timeout = REPLY_TIMEOUT_S

            def handle(self) -> None:
                with suppress(OSError, msgspec.DecodeError):  # The web process was killed during its request.
                    self.wfile.write(create_reply(msgspec.msgpack.decode(self.rfile.read(), type=BridgeRequest)))

        class Server(ThreadingUnixStreamServer):
            daemon_threads = True
            request_queue_size = 128

        path = runtime_directory / SOCKET_NAME
        path.unlink(missing_ok=True)  # Left by a killed aggregator.
        self._server = Server(str(path), RequestHandler)
        threading.Thread(target=self._server.serve_forever, name="bridge", daemon=True).start()

    def _create_reply(self, request: BridgeRequest) -> bytes:
        reply = self._wait_for_frame(request) if request.method == "frame" else self._getters[request.method]()
        return msgspec.msgpack.encode(reply)

    def _wait_for_frame(self, request: BridgeRequest) -> PackedFrame | None:
        future: Future[PackedFrame] = Future()
        with self._lock:
            self._waiting.setdefault(request.camera, {})[future] = request.plane_names
        try:
            return future.result(FRAME_TIMEOUT_S)
        except TimeoutError:
            with self._lock:
                requests = self._waiting.get(request.camera, {})
                if requests.pop(future, None) is not None and not requests:
                    del self._waiting[request.camera]
            return None

    def observe_frame(self, camera_name: str, frame: Frame, geometry: FrameGeometry, utc_time: float) -> None:
        """Copy `frame` for each request that waits for this camera. Its planes are not used after the call."""
        if camera_name not in self._waiting or not frame.planes:
            return
        with self._lock:
            requests = self._waiting.pop(camera_name, {})
        records = {name: PackedArray.from_array(array) for name, array in frame.records.items()}
        for future, names in requests.items():
            planes = {name: PackedArray.from_array(frame.planes[name]) for name in names if name in frame.planes}
            future.set_result(PackedFrame(frame.index, frame.timestamp, utc_time, geometry, planes, records))

    def close(self) -> None:
        # Shutting the socket down ends `serve_forever`'s poll at once, so that exit is not delayed.
        self._server.socket.shutdown(socket.SHUT_RDWR)
        self._server.shutdown()
        self._server.server_close()


async def send_request(runtime_directory: Path, request: BridgeRequest, reply_type: Any) -> Any:
    """Return the aggregator's reply. Raises ConnectionError while the aggregator is down or does not answer."""
    try:
        async with asyncio.timeout(REPLY_TIMEOUT_S):
            reader, writer = await asyncio.open_unix_connection(
                runtime_directory / SOCKET_NAME, limit=READ_BUFFER_BYTES
            )
            with closing(writer):
                writer.write(msgspec.msgpack.encode(request))
                writer.write_eof()
                return msgspec.msgpack.decode(await reader.read(), type=reply_type)
    except (OSError, msgspec.DecodeError) as error:
        raise ConnectionError("the aggregator does not answer") from error
