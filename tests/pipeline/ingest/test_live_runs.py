"""Live cameras through `liac run`, against real MediaMTX servers."""

import sqlite3
import subprocess
from contextlib import closing
from itertools import pairwise
from pathlib import Path

import pytest

from pipeline.store.database import DATABASE_NAME
from tests.support.cameras import ENCODED_PASSWORD, PASSWORD, USERNAME, RtspCamera, serve_mjpeg
from tests.support.recordings import CENTER_LINE, find_program, run_ffmpeg
from tests.support.runs import PROJECT_DIRECTORY, Run, export_rows, run_liac, wait_until

# A sitecustomize module that adds the seconds in the file `offset` to the wall clock of every process.
STEPPED_CLOCK = """
import pathlib, time
offset_path, get_real_time = pathlib.Path(__file__).with_name("offset"), time.time
time.time = lambda: get_real_time() + float(offset_path.read_text())
"""
CALIBRATION = "{image_points=[[0,0],[1,0],[1,1],[0,1]], ground_points=[[0,0],[32,0],[32,18],[0,18]]}"


def read_intervals(output_directory, camera_name):
    """Return the UTC start and end of each analyzed interval, in stream order."""
    with closing(sqlite3.connect(output_directory / DATABASE_NAME)) as connection:
        query = "SELECT utc_time, utc_time + duration_s FROM intervals WHERE camera = ? ORDER BY timestamp"
        return connection.execute(query, [camera_name]).fetchall()


def list_gaps(intervals):
    """Return the steps in UTC time between intervals that exceed the frames that a loaded machine may drop."""
    return [start - end for (_, end), (start, _) in pairwise(intervals) if abs(start - end) > 0.9]


def wait_for_state(run, camera_name, is_up):
    wait_until(lambda: run.get_metric("liac_camera_up", camera=camera_name) == is_up)
    if is_up:
        run.wait_for_frames(3, camera=camera_name)


def test_a_failing_camera_recovers_and_never_disturbs_another(dense_path, tmp_path):
    failing, output_directory = RtspCamera(tmp_path, dense_path), tmp_path / "output"
    keys = ["camera.0.name=failing", "camera.1.name=stable", "camera.0.timeout_s=1.5"]
    with (
        RtspCamera(tmp_path, dense_path) as stable,
        Run(
            failing.url_with_password,
            stable.url_with_password,
            *(f"--set={key}" for key in keys),
            "-o",
            output_directory,
        ) as run,
    ):
        wait_for_state(run, "stable", True)
        wait_until(lambda: run.get_metric("liac_reconnects_total", camera="failing"))
        assert run.client.get("/healthz").status_code == 200
        with failing:
            wait_for_state(run, "failing", True)
            failing.pause()
            wait_for_state(run, "failing", False)
            failing.resume()
            wait_for_state(run, "failing", True)
        wait_for_state(run, "failing", False)
        assert run.client.get("/healthz").status_code == 200
        failing.video_path = run_ffmpeg("-s 640x480 -preset ultrafast -g 2", tmp_path / "larger.mp4", dense_path)
        with failing:
            wait_for_state(run, "failing", True)
            assert {camera["name"]: camera["width"] for camera in run.get_status()["cameras"]} == {
                "failing": 640,
                "stable": 320,
            }
            for name in ("liac_frames_dropped_total", "liac_reconnects_total", "liac_stage_restarts_total"):
                assert run.get_metric(name, camera="stable") == 0, name
            assert run.stop() == 0
    assert len(list_gaps(read_intervals(output_directory, "failing"))) >= 2
    assert list_gaps(read_intervals(output_directory, "stable")) == []


def test_passwords_appear_in_no_output(rtsp_camera, tmp_path):
    output_directory, config_path = tmp_path / "output", tmp_path / "liac.toml"
    with serve_mjpeg() as server:
        credentials = f"username = '{USERNAME}'\npassword = '{PASSWORD}'"
        config_path.write_text(
            f"[[camera]]\nname = 'url'\nsource = '{rtsp_camera.url_with_password}'\n"
            f"[[camera]]\nname = 'key'\nsource = '{rtsp_camera.url}'\n{credentials}\n"
            f"[[camera]]\nname = 'query'\nsource = '{server.url}/video?pwd={ENCODED_PASSWORD}'\n{credentials}\n"
            f"[[camera]]\nname = 'failing'\nsource = '{rtsp_camera.url_with_password}/missing'\n"
        )
        check = run_liac("check", "--config", config_path, check=False)
        assert (check.returncode, check.stdout.count("320x180 at"), check.stderr.count("failed")) == (1, 3, 1)
        with Run("--config", config_path, "--set=events.clips=true", "-o", output_directory) as run:
            for name in ("url", "key", "query"):
                wait_for_state(run, name, True)
            wait_until(lambda: "no stream at this path" in run.read_output())
            replies = [run.wait_for_response(path) for path in ("/metrics", "/api/status", "/api/cameras")]
            assert all("failing" in reply.text for reply in replies)
            texts = [check.stdout, check.stderr, *run.get_children(), *(reply.text for reply in replies)]
            assert run.stop() == 0
            texts.append(run.read_output())
    contents = [text.encode() for text in texts] + [
        path.read_bytes() for path in output_directory.rglob("*") if path.is_file()
    ]
    assert not [content for content in contents if PASSWORD.encode() in content or ENCODED_PASSWORD.encode() in content]


def test_a_password_on_the_command_line_leaves_the_process_table(rtsp_camera, tmp_path):
    with Run(rtsp_camera.url_with_password, "-o", tmp_path) as run:
        run.wait_for_frames()
        for process_id in [run.process.pid, *run.get_children().values()]:
            assert ENCODED_PASSWORD not in Path(f"/proc/{process_id}/cmdline").read_text()


def test_steps_of_the_wall_clock_change_no_count_or_speed(baseline_path, tmp_path):
    """The box crosses every 4 s at 12 m/s, and the clock steps when it enters."""
    options = "-vf trim=3:11,setpts=(PTS-STARTPTS)/2 -r 20 -preset ultrafast -g 2"
    clip_path, offset_path = run_ffmpeg(options, tmp_path / "fast.mp4", baseline_path), tmp_path / "offset"
    offset_path.write_text("+0")
    (tmp_path / "sitecustomize.py").write_text(STEPPED_CLOCK)
    environment = {"PYTHONPATH": f"{PROJECT_DIRECTORY}:{tmp_path}"}
    options = ["--line", CENTER_LINE, f"--set=camera.0.calibration={CALIBRATION}", "-o", tmp_path / "output"]
    with (
        RtspCamera(tmp_path, clip_path) as camera,
        Run(camera.url_with_password, *options, environment=environment) as run,
    ):
        for offset in ("-10", "+3590"):
            wait_until(lambda: run.get_metric("liac_active_tracks") == 0)
            wait_until(lambda: run.get_metric("liac_active_tracks") == 1)
            (tmp_path / "next_offset").write_text(offset)
            (tmp_path / "next_offset").replace(offset_path)
        wait_until(lambda: run.get_metric("liac_crossings_total") >= 3)
        assert run.get_metric("liac_stage_restarts_total") == run.get_metric("liac_reconnects_total") == 0
        assert 0 < run.get_metric("liac_latency_seconds_sum") / run.get_metric("liac_latency_seconds_count") < 2
        assert run.stop() == 0
    crossings = sorted(export_rows("crossings", tmp_path / "output"), key=lambda crossing: crossing["timestamp"])
    steps = [later["timestamp"] - earlier["timestamp"] for earlier, later in pairwise(crossings)]
    assert steps == pytest.approx([4] * len(steps), abs=0.2)
    assert [crossing["speed"] for crossing in crossings[:2]] == pytest.approx([12 * 3.6] * 2, rel=0.1)
    gaps = [gap for gap in list_gaps(read_intervals(tmp_path / "output", "127.0.0.1")) if abs(gap) > 5]
    assert gaps == pytest.approx([-10, 3600], abs=2)


def test_an_emulated_v4l2_device_is_configured_and_survives_being_unplugged(tmp_path):
    library_path, source_path = tmp_path / "device.so", PROJECT_DIRECTORY / "tests/support/v4l2_device.c"
    subprocess.run([find_program("cc"), "-shared", "-fPIC", "-o", library_path, source_path, "-ldl"], check=True)
    environment = {"LD_PRELOAD": str(library_path)}
    arguments = ["/dev/video250", "--set=camera.0.capture_size=320x180", "--set=camera.0.frame_rate=25"]
    assert run_liac("check", *arguments, environment=environment).stdout == "video250: rawvideo 320x180 at 25 fps\n"
    result = run_liac("check", *arguments, "--set=camera.0.capture_format=mjpeg", environment=environment, check=False)
    assert "does not support this capture_format" in result.stderr
    with Run(*arguments, "-o", tmp_path / "output", environment=environment) as run:
        wait_until(lambda: "the device was disconnected" in run.read_output())
        wait_for_state(run, "video250", True)
        assert run.get_metric("liac_stage_restarts_total") == 0
