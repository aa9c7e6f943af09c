"""Serves a simulation as a live camera: H.264 in MPEG-TS over HTTP on loopback, from a child process."""

import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, HTTPServer

import av
import cv2
from setproctitle import setproctitle

from pipeline.simulator.recording import encode_frames
from pipeline.simulator.simulation import SimulatedFrame, Simulation

MAX_CATCH_UP_S = 0.2  # After a longer stall, the simulation resumes at its frame rate instead of in a burst.


def _pace_frames(frames: Iterator[SimulatedFrame], frame_rate: float) -> Iterator[SimulatedFrame]:
    due_time = time.monotonic()
    for frame in frames:
        due_time = max(due_time + 1 / frame_rate, time.monotonic() - MAX_CATCH_UP_S)
        time.sleep(max(due_time - time.monotonic(), 0))
        yield frame


class _CameraServer(HTTPServer):
    """Serves one client at a time. A client that reconnects continues the same simulation."""

    def __init__(self, simulation: Simulation) -> None:
        super().__init__(("127.0.0.1", 0), _StreamHandler)
        self.simulation = simulation
        self.frames = simulation.render_frames()

    def serve_frames(self) -> None:
        """Render a frame first, so that the renderer compiles while the pipeline does."""
        next(self.frames)
        self.serve_forever()


class _StreamHandler(BaseHTTPRequestHandler):
    server: _CameraServer
    timeout = 10

    def do_GET(self) -> None:
        simulation = self.server.simulation
        self.send_response_only(200)
        self.send_header("Content-Type", "video/mp2t")
        self.end_headers()
        options = {"flush_packets": "1", "omit_video_pes_length": "0"}
        with (
            suppress(OSError, av.FFmpegError),
            av.open(self.wfile, "w", "mpegts", container_options=options) as container,
        ):
            encode_frames(container, simulation, _pace_frames(self.server.frames, simulation.frame_rate))


def _serve_until_parent_exits(server: _CameraServer) -> None:
    setproctitle("liac simulator")
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The pipeline stops first, so it sees no lost camera.
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    cv2.setNumThreads(1)
    threading.Thread(target=server.serve_frames, daemon=True).start()
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(0)


@contextmanager
def serve_simulation(simulation: Simulation) -> Iterator[str]:
    """Yield the stream's URL. It forks, so the caller must have no threads."""
    with _CameraServer(simulation) as server:
        process = multiprocessing.get_context("fork").Process(target=_serve_until_parent_exits, args=(server,))
        process.start()
    try:
        yield f"http://127.0.0.1:{server.server_port}/{simulation.seed}.ts"
    finally:
        process.kill()
        process.join()
