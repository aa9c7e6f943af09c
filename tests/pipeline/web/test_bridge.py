import asyncio
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from pipeline.web.bridge import AGGREGATOR_SOCKET_NAME, BridgeRequest, BridgeServer, PackedFrame, send_request
from stages.frame import Frame, FrameGeometry
from stages.records import TrackEnd, pack_records
from tests.support.runs import wait_until


class CountedPlanes(dict):
    read_count = 0

    def __getitem__(self, name):
        self.read_count += 1
        return super().__getitem__(name)


@pytest.fixture
def runtime_directory():
    with tempfile.TemporaryDirectory() as directory:  # `tmp_path` can exceed the length limit of a socket path.
        yield Path(directory)


def request_frame(runtime_directory, **fields):
    request = BridgeRequest("frame", "gate", **fields)
    return asyncio.run(send_request(runtime_directory / AGGREGATOR_SOCKET_NAME, request, PackedFrame | None))


def test_planes_are_read_once_per_request_and_never_without_one(runtime_directory):
    planes = CountedPlanes(luma=np.arange(6, dtype=np.uint8).reshape(2, 3))
    with closing(BridgeServer(runtime_directory, bytes, dict, bool)) as bridge, ThreadPoolExecutor() as executor:

        def observe_frame(index):
            records = {"TrackEnd": pack_records(TrackEnd, [TrackEnd(index)])}
            bridge.observe_frame("gate", Frame(index, 0, planes, records), FrameGeometry(3, 2, 1), 0)

        for index in range(5):
            observe_frame(index)
        assert request_frame(runtime_directory, frame_index=3).to_frame().get_records(TrackEnd).tolist() == [(3,)]
        assert planes.read_count == 0
        future = executor.submit(request_frame, runtime_directory, plane_names=("luma",))
        wait_until(lambda: observe_frame(5) or future.done())
        observe_frame(6)
    assert future.result().to_frame().planes["luma"].tolist() == [[0, 1, 2], [3, 4, 5]]
    assert planes.read_count == 1


def test_missing_aggregator_is_a_connection_error(runtime_directory):
    with pytest.raises(ConnectionError, match="starting or restarting"):
        request_frame(runtime_directory)
