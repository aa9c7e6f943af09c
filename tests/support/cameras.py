"""Live cameras on loopback: RTSP through a real MediaMTX server, and HTTP MJPEG."""

import base64
import json
import signal
import socket
import subprocess
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import cv2
import numpy as np

from tests.support.recordings import find_program
from tests.support.runs import find_free_port, wait_until

USERNAME = "viewer"
PASSWORD = "a#b@c"
ENCODED_PASSWORD = "a%23b%40c"


def find_free_udp_pair():
    """Return an even port that is free for RTP, with the next one free for RTCP."""
    while True:
        port = find_free_port() & ~1
        with suppress(OSError), socket.socket(type=socket.SOCK_DGRAM) as rtp, socket.socket(type=rtp.type) as rtcp:
            rtp.bind(("127.0.0.1", port))
            rtcp.bind(("127.0.0.1", port + 1))
            return port


class RtspCamera:
    """A MediaMTX server that requires PASSWORD, with ffmpeg publishing a video file to it in a loop."""

    def __init__(self, directory, video_path, transports=("tcp", "udp"), **options):
        self.video_path = video_path
        self.port = find_free_port()
        self.url = f"rtsp://127.0.0.1:{self.port}/stream"
        self.url_with_password = self.url.replace("://", f"://{USERNAME}:{ENCODED_PASSWORD}@")
        self._log_path, self._config_path = (directory / f"mediamtx-{self.port}.{suffix}" for suffix in ("log", "yml"))
        self._transport, self._processes = transports[0], []
        rtp_port = find_free_udp_pair()
        config = dict.fromkeys(("rtmp", "hls", "webrtc", "srt"), False) | {
            "rtspAddress": f"127.0.0.1:{self.port}",
            "rtpAddress": f"127.0.0.1:{rtp_port}",
            "rtcpAddress": f"127.0.0.1:{rtp_port + 1}",
            "rtspTransports": transports,
            "readTimeout": "60s",
            "authInternalUsers": [
                {"user": USERNAME, "pass": PASSWORD, "permissions": [{"action": "read"}]},
                {"user": "publisher", "pass": "publisher", "permissions": [{"action": "publish"}]},
            ],
            "paths": {"all_others": {}},
        }
        self._config_path.write_text(json.dumps(config | options))

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def _start_process(self, command, ready_text):
        with self._log_path.open("a") as log:
            process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        self._processes.append(process)
        wait_until(lambda: ready_text in self._log_path.read_text() or process.poll() is not None)
        assert process.poll() is None, self._log_path.read_text()

    def start(self):
        self._log_path.write_text("")
        inputs = ["-v", "error", "-re", "-stream_loop", "-1", "-i", self.video_path, "-c", "copy"]
        outputs = ["-f", "rtsp", "-rtsp_transport", self._transport, self.url.replace("://", "://publisher:publisher@")]
        try:
            self._start_process([find_program("mediamtx"), self._config_path], "listener opened")
            self._start_process([find_program("ffmpeg"), *inputs, *outputs], "is publishing")
        except BaseException:
            self.kill()
            raise

    def pause(self):
        self._processes[0].send_signal(signal.SIGSTOP)

    def resume(self):
        self._processes[0].send_signal(signal.SIGCONT)

    def kill(self):
        for process in self._processes:
            process.kill()
            process.wait()
        self._processes.clear()


class _MjpegHandler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        if self.headers["Authorization"] != "Basic " + base64.b64encode(f"{USERNAME}:{PASSWORD}".encode()).decode():
            self.send_response(401)
            self.send_header("WWW-Authenticate", 'Basic realm="camera"')
            self.end_headers()
        elif self.path.startswith("/video"):
            self._send_header("multipart/x-mixed-replace; boundary=frame")
            with suppress(ConnectionError):
                self._send_frames()
        elif self.path == "/":
            self._send_header("text/html")
            self.wfile.write(b"<html><body>Log in</body></html>")
        else:
            self.send_error(404)

    def _send_header(self, content_type):
        self.send_response(200)
        self.send_header("Content-Type", content_type)
        self.end_headers()

    def _send_frames(self):
        while not self.server.is_closed.wait(0.1):
            width, height = self.server.frame_size
            jpeg = cv2.imencode(".jpg", np.full((height, width, 3), 100, np.uint8))[1].tobytes()
            header = f"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {len(jpeg)}\r\n\r\n"
            self.wfile.write(header.encode() + jpeg + b"\r\n")


@contextmanager
def serve_mjpeg():
    """Yield a server whose `url`/video sends 10 gray frames a second of its `frame_size`, given PASSWORD."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _MjpegHandler) as server:
        server.frame_size, server.is_closed = (320, 180), threading.Event()
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield server
        finally:
            server.is_closed.set()
            server.shutdown()
