"""The web process's access to the pipeline: one MessagePack request and reply per Unix socket connection."""

import socket
import threading
from collections import defaultdict, deque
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

AGGREGATOR_SOCKET_NAME = "bridge"
FRAME_TIMEOUT_S = 1.5
REPLY_TIMEOUT_S = 5.0
READ_BUFFER_BYTES = 1 << 20
RECENT_FRAME_COUNT = 16


class BridgeRequest(msgspec.Struct):
    method: Literal["metrics", "status", "health", "frame"]
    camera: str = ""
    plane_names: tuple[str, ...] = ()  # From the aggregator.
    frame_index: int | None = None  # From the aggregator: the records of this frame, which may have passed.
    max_size: int = 0  # From ingest: the longer side of the image.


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

    @classmethod
    def from_frame(cls, frame: Frame, geometry: FrameGeometry, utc_time: float, plane_names: tuple[str, ...]) -> Self:
        planes = {name: PackedArray.from_array(frame.planes[name]) for name in plane_names if name in frame.planes}
        records = {name: PackedArray.from_array(array) for name, array in frame.records.items()}
        return cls(frame.index, frame.timestamp, utc_time, geometry, planes, records)

    def to_frame(self) -> Frame:
        planes = {name: plane.to_array() for name, plane in self.planes.items()}
        records = {name: array.to_array() for name, array in self.records.items()}
        return Frame(self.index, self.timestamp, planes, records)


class ReplyServer:
    """Answers each request on the socket `path` from a thread of its own."""

    def __init__(self, path: Path, create_reply: Callable[[BridgeRequest], Any]) -> None:
        class RequestHandler(StreamRequestHandler):
            timeout = REPLY_TIMEOUT_S

            def handle(self) -> None:
                with suppress(OSError, msgspec.DecodeError):  # The web process was killed during its request.
                    request = msgspec.msgpack.decode(self.rfile.read(), type=BridgeRequest)
                    self.wfile.write(msgspec.msgpack.encode(create_reply(request)))

        class Server(ThreadingUnixStreamServer):
            daemon_threads = True
            request_queue_size = 128

        path.unlink(missing_ok=True)  # Left by a killed process.
        self._server = Server(str(path), RequestHandler)
        threading.Thread(target=self._server.serve_forever, args=(60,), name="bridge", daemon=True).start()

    def close(self) -> None:
        # Shutting the socket down ends `serve_forever`'s poll at once, so that exit is not delayed.
        self._server.socket.shutdown(socket.SHUT_RDWR)
        self._server.shutdown()
        self._server.server_close()


class FrameRequests:
    """The requests that wait for one camera's frames. A frame is copied only while `pending` is not empty."""

    def __init__(self) -> None:
        self.pending: dict[Future[PackedFrame], BridgeRequest] = {}

    def wait_for_frame(self, request: BridgeRequest) -> PackedFrame | None:
        future: Future[PackedFrame] = Future()
        self.pending[future] = request
        try:
            return future.result(FRAME_TIMEOUT_S)
        except TimeoutError:
            return None
        finally:
            self.pending.pop(future, None)

    def answer_requests(self, frame_index: int, pack_frame: Callable[[BridgeRequest], PackedFrame]) -> None:
        for future, request in self.pending.copy().items():
            if frame_index >= (request.frame_index or 0) and self.pending.pop(future, None) is not None:
                future.set_result(pack_frame(request))


class BridgeServer(ReplyServer):
    """The aggregator's side."""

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
        self._requests: dict[str, FrameRequests] = defaultdict(FrameRequests)
        self._recent: dict[str, deque[tuple[Frame, FrameGeometry, float]]] = defaultdict(
            lambda: deque(maxlen=RECENT_FRAME_COUNT)
        )
        super().__init__(runtime_directory / AGGREGATOR_SOCKET_NAME, self._create_reply)

    def _create_reply(self, request: BridgeRequest) -> Any:
        if request.method != "frame":
            return self._getters[request.method]()
        if request.camera not in self._recent:
            return None
        for frame, geometry, utc_time in self._recent[request.camera].copy():
            if frame.index == request.frame_index:
                return PackedFrame.from_frame(frame, geometry, utc_time, ())
        return self._requests[request.camera].wait_for_frame(request)

    def observe_frame(self, camera_name: str, frame: Frame, geometry: FrameGeometry, utc_time: float) -> None:
        """Copy `frame` for each request that waits for it. Its planes are not used after the call."""
        self._recent[camera_name].append((Frame(frame.index, frame.timestamp, {}, frame.records), geometry, utc_time))
        if (requests := self._requests[camera_name]).pending and frame.planes:
            requests.answer_requests(
                frame.index, lambda request: PackedFrame.from_frame(frame, geometry, utc_time, request.plane_names)
            )


async def send_request(socket_path: Path, request: BridgeRequest, reply_type: Any) -> Any:
    """Return the reply. Raises ConnectionError while the process is down or does not answer."""
    try:
        async with asyncio.timeout(REPLY_TIMEOUT_S):
            reader, writer = await asyncio.open_unix_connection(socket_path, limit=READ_BUFFER_BYTES)
            with closing(writer):
                writer.write(msgspec.msgpack.encode(request))
                writer.write_eof()
                return msgspec.msgpack.decode(await reader.read(), type=reply_type)
    except (OSError, msgspec.DecodeError) as error:
        raise ConnectionError("the pipeline is starting or restarting") from error
