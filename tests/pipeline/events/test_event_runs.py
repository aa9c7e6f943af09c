"""Events of `liac run`, as the store, MQTT and the webhook receive them."""

import json
import signal
import socket

import av
import pytest

from tests.support.brokers import Broker, Subscriber, serve_webhook
from tests.support.recordings import CENTER_LINE, X264, run_ffmpeg, write_baseline
from tests.support.runs import Run, export_rows, run_recording, wait_until

CONFIG = """
[events]
clips = true
pre_roll_s = 2
dwell_s = 1
off_delay_s = 1

[[camera]]
source = "base.mp4"
zones = [{ name = "porch", points = [[0.25, 0], [0.75, 0], [0.75, 1], [0.25, 1]] }]
"""


@pytest.fixture(scope="module")
def baseline_path(tmp_path_factory):
    return write_baseline(tmp_path_factory.mktemp("events") / "base.mp4")


def get_mqtt_options(port):
    return "--set", "mqtt.host=127.0.0.1", "--set", f"mqtt.port={port}"


def test_events_reach_the_store_mqtt_and_the_webhook(baseline_path, tmp_path):
    config_path = baseline_path.with_name("site.toml")
    config_path.write_text(CONFIG)
    with Broker(tmp_path) as broker, Subscriber(broker) as subscriber, serve_webhook() as webhook:
        options = *get_mqtt_options(broker.port), "--set", f"webhook.url={webhook.url}"
        run_recording("--config", config_path, "-o", tmp_path / "results", *options)
        subscriber.wait_for_state("liac/status", "offline")
    events = {event["kind"]: event for event in export_rows("events", tmp_path / "results")}
    assert events.keys() == {"motion", "zone_entry", "zone_dwell"}
    assert events["zone_entry"]["timestamp"] == pytest.approx(7 - 80 / 60, abs=0.3)
    assert events["zone_entry"]["end_timestamp"] == pytest.approx(7 + 80 / 60, abs=1)
    messages = [message for _, message in webhook.requests]
    assert sorted((message["kind"], message["state"]) for message in messages) == [
        (kind, state) for kind in sorted(events) for state in ("ended", "started")
    ]
    assert list(map(json.loads, subscriber.get_payloads("liac/base/events"))) == messages
    assert subscriber.get_payloads("liac/base/zones/porch/count")[-2:] == ["1", "0"]
    assert subscriber.get_payloads("liac/base/zones/porch/occupancy")[-2:] == ["ON", "OFF"]
    for message in messages:
        assert (tmp_path / "results/base" / message["snapshot"]).read_bytes().startswith(b"\xff\xd8")
    with av.open(tmp_path / "results/base" / messages[0]["clip"]) as clip:
        has_box = [frame.to_ndarray(format="gray").max() > 200 for frame in clip.decode(video=0)]
    assert 15 <= has_box.index(True) <= 30
    assert sum(has_box) >= 55


def test_scene_change_is_an_event_and_not_motion(tmp_path):
    scenes = "-f lavfi -i smptebars=s=320x180:r=10:d=8"
    video_path = run_ffmpeg(f"{scenes} -vf \"negate=enable='gte(t,4)'\" {X264}", tmp_path / "change.mp4")
    run_recording(video_path, "-o", tmp_path / "results")
    [event] = export_rows("events", tmp_path / "results")
    assert (event["kind"], event["timestamp"]) == ("scene_change", pytest.approx(4.5, abs=0.6))


def test_killed_during_motion(baseline_path, tmp_path):
    moving_path = run_ffmpeg(
        f"-vf trim=3:10,setpts=(PTS-STARTPTS)/2 -r 20 {X264}", tmp_path / "moving.mp4", baseline_path
    )
    static_path = run_ffmpeg(f"-t 3 {X264}", tmp_path / "static.mp4", baseline_path)
    with Broker(tmp_path) as broker, Subscriber(broker) as subscriber:
        options = "--realtime", "--loop", "--line", CENTER_LINE, "--set", "camera.0.name=gate", "-o", tmp_path / "out"
        with Run(moving_path, *options, *get_mqtt_options(broker.port)) as run:
            subscriber.wait_for_state("liac/gate/lines/center/backward", "1")
            run.stop(signal.SIGKILL)
            subscriber.wait_for_state("liac/status", "offline")
        assert subscriber.get_payloads("liac/gate/motion")[-1] == "ON"
        subscriber.messages.clear()
        with Run(static_path, *options, *get_mqtt_options(broker.port)) as run:
            subscriber.wait_for_state("liac/status", "online")
            subscriber.wait_for_state("liac/gate/availability", "online")
            wait_until(lambda: subscriber.get_payloads("liac/gate/lines/center/backward"))
            assert run.stop() == 0
        subscriber.wait_for_state("liac/status", "offline")
    messages = subscriber.messages
    assert messages.index(("liac/gate/motion", "OFF")) < messages.index(("liac/status", "online"))
    assert "ON" not in subscriber.get_payloads("liac/gate/motion")
    assert "0" not in subscriber.get_payloads("liac/gate/lines/center/backward")
    [event] = export_rows("events", tmp_path / "out")
    assert event["end_timestamp"] > event["timestamp"]


def test_silent_broker_and_webhook_do_not_stall_the_pipeline(baseline_path, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as silent_server:  # Connections succeed, and get no answer.
        port = silent_server.getsockname()[1]
        webhook_options = "--set", f"webhook.url=http://127.0.0.1:{port}/", "--set", "webhook.timeout_s=60"
        with Run(baseline_path, "--loop", "-o", tmp_path, *get_mqtt_options(port), *webhook_options) as run:
            run.wait_for_frames(1000)
            assert "restart" not in run.read_output()
            assert run.stop() == 0
    assert len(export_rows("events", tmp_path)) >= 8
