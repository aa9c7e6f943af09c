import socket
import subprocess
import threading
import time
from contextlib import closing
from itertools import islice, pairwise
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest

from pipeline.errors import UserError
from pipeline.ingest import live
from pipeline.ingest.items import ResumePoint, SourceFailure, SourceFrame
from pipeline.ingest.probe import probe_source
from pipeline.ingest.source import read_source
from stages.frame import FrameGeometry
from tests.support.cameras import ENCODED_PASSWORD, PASSWORD, USERNAME, RtspCamera, serve_mjpeg
from tests.support.recordings import create_camera, find_program, get_planes, run_ffmpeg
from tests.support.runs import find_free_port

CREDENTIALS = {"username": USERNAME, "password": PASSWORD}


def read_next(items, item_type):
    return next(item for item in islice(items, 600) if isinstance(item, item_type))


def read_first_frame(camera):
    with closing(read_source(camera)) as items:
        item = next(items)
    assert isinstance(item, SourceFrame), item
    return item


def get_probe_error(source, **keys):
    with pytest.raises(UserError) as error:
        probe_source(create_camera(source, **keys))
    assert PASSWORD not in str(error.value)
    assert ENCODED_PASSWORD not in str(error.value)
    return str(error.value)


@pytest.mark.parametrize("transport", ["tcp", "udp"])
@pytest.mark.parametrize("codec", ["h264", "hevc"])
def test_rtsp_codecs_and_transports(dense_path, variant_paths, tmp_path, codec, transport):
    video_path = dense_path if codec == "h264" else variant_paths["hevc_10_bit.mp4"]
    with RtspCamera(tmp_path, video_path, [transport]) as server:
        info = probe_source(create_camera(server.url_with_password))
        other_transport = {"tcp": "udp", "udp": "tcp"}[transport]
        assert "does not support transport" in get_probe_error(server.url_with_password, transport=other_transport)
    assert info[:4] == (codec, 320, 180, pytest.approx(10, rel=0.05))


def test_each_way_to_give_a_password_connects(rtsp_camera, tmp_path, monkeypatch):
    monkeypatch.setenv("GATE_PASSWORD", PASSWORD)
    (tmp_path / "password").write_bytes(f"\ufeff{PASSWORD}\r\n".encode())
    for camera in (
        create_camera(rtsp_camera.url_with_password),
        create_camera(rtsp_camera.url.replace("://", f"://{USERNAME}:{PASSWORD}@")),
        create_camera(rtsp_camera.url, **CREDENTIALS),
        create_camera(rtsp_camera.url.replace("://", f"://{USERNAME}@"), password_env="GATE_PASSWORD"),
        create_camera(rtsp_camera.url, username=USERNAME, password_file=tmp_path / "password"),
    ):
        assert np.median(get_planes(read_first_frame(camera))["luma"]) == 128


def test_failures_are_explained(rtsp_camera, monkeypatch):
    assert "rejected the user name or password" in get_probe_error(rtsp_camera.url)
    assert "no stream at this path" in get_probe_error(rtsp_camera.url_with_password + "2")
    assert "GATE_PASSWORD, which is not set" in get_probe_error(rtsp_camera.url, password_env="GATE_PASSWORD")
    assert "refused" in get_probe_error(f"rtsp://127.0.0.1:{find_free_port()}/", **CREDENTIALS)
    with socket.create_server(("127.0.0.1", 0)) as silent_server:
        for scheme in ("rtsp", "http"):
            url = f"{scheme}://127.0.0.1:{silent_server.getsockname()[1]}/"
            assert "no data arrived for 0.2 s" in get_probe_error(url, timeout_s=0.2, **CREDENTIALS)
    with serve_mjpeg() as server:
        assert "rejected the user name or password" in get_probe_error(f"{server.url}/video")
        assert "no stream at this path" in get_probe_error(f"{server.url}/other?pwd={ENCODED_PASSWORD}", **CREDENTIALS)
        assert "not a video stream" in get_probe_error(f"{server.url}/", **CREDENTIALS)
        monkeypatch.setattr(socket, "getaddrinfo", Mock(side_effect=socket.gaierror))
        assert "host name 127.0.0.1 is unknown" in get_probe_error(f"{server.url}/", **CREDENTIALS)
    assert not Path("/dev/video250").exists()
    assert "the device does not exist" in get_probe_error("/dev/video250", capture_size="640x360", frame_rate=15)


def test_rtsps_needs_a_trusted_certificate(dense_path, tmp_path):
    key_path, certificate_path, port = tmp_path / "key.pem", tmp_path / "certificate.pem", find_free_port()
    options = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost"
    outputs = ["-addext", "subjectAltName=IP:127.0.0.1,DNS:localhost", "-keyout", key_path, "-out", certificate_path]
    subprocess.run([find_program("openssl"), *options.split(), *outputs], check=True, capture_output=True)
    tls = {"rtspServerKey": str(key_path), "rtspServerCert": str(certificate_path), "rtspsAddress": f"127.0.0.1:{port}"}
    with RtspCamera(tmp_path, dense_path, ["tcp"], rtspEncryption="optional", **tls):
        url = f"rtsps://127.0.0.1:{port}/stream"
        assert "certificate is not trusted" in get_probe_error(url, **CREDENTIALS)
        assert read_first_frame(create_camera(url, ca_file=certificate_path, **CREDENTIALS)).width == 320
        assert read_first_frame(create_camera(url, tls_verify=False, **CREDENTIALS)).width == 320


def test_a_camera_that_is_down_at_start_and_returns_at_another_size(dense_path, tmp_path):
    server = RtspCamera(tmp_path, dense_path)
    with closing(read_source(create_camera(server.url_with_password), resume=ResumePoint(500, 50.0))) as items:
        assert "refused" in next(items).message
        with server:
            first = read_next(items, SourceFrame)
        read_next(items, SourceFailure)
        server.video_path = run_ffmpeg("-s 640x480 -preset ultrafast -g 2", tmp_path / "larger.mp4", dense_path)
        with server:
            second = read_next(items, SourceFrame)
    assert (first.index, first.timestamp, second.width, second.follows_gap) == (500, 50, 640, True)
    assert second.timestamp - first.timestamp == pytest.approx(second.arrival_time - first.arrival_time, abs=2)
    assert second.utc_time == pytest.approx(time.time(), abs=10)
    assert np.median(get_planes(second, FrameGeometry(320, 180, 1))["luma"]) == 128


def test_mjpeg_is_timed_by_arrival_and_may_change_size():
    with serve_mjpeg() as server, closing(read_source(create_camera(f"{server.url}/video", **CREDENTIALS))) as items:
        frames = list(islice(items, 8))
        server.frame_size = (640, 480)
        resized = next(frame for frame in islice(items, 100) if frame.width == 640)
    assert frames[-1].timestamp == pytest.approx(frames[-1].arrival_time - frames[0].arrival_time, abs=0.01)
    assert get_planes(resized, FrameGeometry(320, 180, 1))["luma"] == pytest.approx(100, abs=1)


def test_a_decoder_that_is_behind_skips_to_a_recent_key_frame(rtsp_camera):
    packets = []
    camera = create_camera(rtsp_camera.url_with_password)
    with closing(read_source(camera, on_packet=lambda packet, _: packets.append(packet.pts))) as items:
        frames = [next(items)]
        first_packet_count = len(packets)
        time.sleep(live.MAX_DECODE_LAG_S + 1)
        resume_time = time.monotonic()
        frames += islice(items, 2)
    assert frames[1].arrival_time >= resume_time - live.MAX_DECODE_LAG_S
    assert sum(frame.skipped_count for frame in frames[1:]) == len(packets) - first_packet_count - 2 > 0


def test_retries_back_off_until_stopped():
    class RecordingEvent(threading.Event):
        def wait(self, timeout):
            delays.append(timeout)
            if len(delays) == 8:
                self.set()

    delays = []
    failures = list(read_source(create_camera(f"rtsp://127.0.0.1:{find_free_port()}/"), stop=RecordingEvent()))
    assert len(failures) == 8
    assert all(later >= 1.5 * earlier for earlier, later in pairwise(delays[:5]))
    assert delays[0] <= live.MIN_BACKOFF_S
    assert max(delays) <= live.MAX_BACKOFF_S
