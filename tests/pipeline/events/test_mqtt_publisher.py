import json
import re
import subprocess
from contextlib import closing

import pytest

from pipeline.config.credentials import Secret
from pipeline.config.loader import parse_config
from pipeline.events.mqtt import MqttPublisher
from pipeline.events.settings import MqttSettings
from stages.settings import SettingError
from tests.support.brokers import Broker, Subscriber
from tests.support.recordings import find_program
from tests.support.runs import find_free_port, wait_until

LINE = "lines = [{ name = 'center', points = [[0.5, 0], [0.5, 1]] }]\n"
ZONE = "zones = [{ name = 'porch', points = [[0, 0], [1, 0], [1, 1]] }]\n"
MOTION_DISCOVERY = "homeassistant/binary_sensor/liac_gate/motion/config"


def create_cameras(*names, shapes=LINE + ZONE):
    return parse_config("".join(f"[[camera]]\nname = '{name}'\nsource = 'a.mp4'\n{shapes}" for name in names)).cameras


def open_publisher(broker, cameras, **settings):
    return closing(MqttPublisher(MqttSettings(**{"host": "127.0.0.1", "port": broker.port} | settings), cameras, ""))


def get_discovery(subscriber):
    messages = dict(subscriber.messages).items()
    return {topic: json.loads(payload) for topic, payload in messages if topic.endswith("/config") and payload}


@pytest.fixture
def broker(tmp_path):
    with Broker(tmp_path) as broker:
        yield broker


def test_discovery_gives_valid_distinct_topics_for_any_name(broker):
    names = ["gate", "Tür #1", "Tür +1"]
    with Subscriber(broker) as subscriber, open_publisher(broker, create_cameras(*names)):
        subscriber.wait_for_state("liac/status", "online")
        discovery, states = get_discovery(subscriber), dict(subscriber.messages)
    assert len({sensor["unique_id"] for sensor in discovery.values()}) == len(discovery) == 3 * 7
    assert {sensor["device"]["name"] for sensor in discovery.values()} == set(names)
    for topic, sensor in discovery.items():
        assert re.fullmatch(r"homeassistant/(binary_)?sensor/[\w-]+/[\w-]+/config", topic, re.ASCII)
        assert [states[entry["topic"]] for entry in sensor["availability"]] == ["online", "offline"]
        assert (sensor["state_topic"] in states) == (sensor.get("state_class") != "total_increasing")
    assert discovery[MOTION_DISCOVERY]["device_class"] == "motion"


def test_everything_is_published_again_after_the_broker_restarts(broker):
    with open_publisher(broker, create_cameras("gate")) as publisher:
        publisher.set_camera_up("gate", True)
        with Subscriber(broker) as subscriber:
            subscriber.wait_for_state("liac/status", "online")
        broker.kill()
        publisher.set_state("gate", "motion", "ON")
        broker.start()
        with Subscriber(broker) as subscriber:
            for topic, state in (("status", "online"), ("gate/availability", "online"), ("gate/motion", "ON")):
                subscriber.wait_for_state(f"liac/{topic}", state)
            wait_until(lambda: len(get_discovery(subscriber)) == 7)


def test_everything_is_published_again_when_home_assistant_restarts(broker):
    with Subscriber(broker) as subscriber, open_publisher(broker, create_cameras("gate")):
        subscriber.wait_for_state("liac/status", "online")
        subscriber.messages.clear()
        subscriber.client.publish("homeassistant/status", "online")
        subscriber.wait_for_state("liac/status", "online")
        assert {MOTION_DISCOVERY, "liac/gate/motion", "liac/gate/availability"} <= dict(subscriber.messages).keys()


def test_sensors_of_removed_shapes_are_removed(broker):
    with Subscriber(broker) as subscriber:
        with open_publisher(broker, create_cameras("gate")) as publisher:
            wait_until(lambda: len(get_discovery(subscriber)) == 7)
            publisher.set_cameras(create_cameras("gate", shapes=LINE))
            wait_until(lambda: len(get_discovery(subscriber)) == 4)
        subscriber.wait_for_state("liac/status", "offline")
        with open_publisher(broker, create_cameras("gate", shapes="")):
            wait_until(lambda: len(get_discovery(subscriber)) == 2)


def test_password_is_sent_and_never_logged(tmp_path, caplog):
    password_path = tmp_path / "passwords"
    subprocess.run([find_program("mosquitto_passwd"), "-c", "-b", password_path, "liac", "a#b@c"], check=True)
    with Broker(tmp_path, f"password_file {password_path}") as broker:
        with open_publisher(broker, (), username="liac", password=Secret("wrong#password")):
            wait_until(lambda: "refused the connection" in caplog.text)
        assert "wrong#password" not in caplog.text
        with (
            Subscriber(broker, ("liac", "a#b@c")) as subscriber,
            open_publisher(broker, (), username="liac", password=Secret("a#b@c")),
        ):
            subscriber.wait_for_state("liac/status", "online")


def test_tls_verifies_the_broker(tmp_path, caplog):
    certificate, key, tls_port = tmp_path / "broker.crt", tmp_path / "broker.key", find_free_port()
    options = "req -x509 -newkey rsa:2048 -nodes -subj /CN=a -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([find_program("openssl"), *options.split(), "-out", certificate, "-keyout", key], check=True)
    lines = "allow_anonymous true", f"listener {tls_port} 127.0.0.1", f"certfile {certificate}", f"keyfile {key}"
    with Broker(tmp_path, *lines) as broker, Subscriber(broker) as subscriber:
        with open_publisher(broker, (), port=tls_port, tls=True):
            wait_until(lambda: "cannot connect" in caplog.text)
        assert subscriber.messages == []
        with open_publisher(broker, (), port=tls_port, ca_file=str(certificate)):
            subscriber.wait_for_state("liac/status", "online")


@pytest.mark.parametrize("settings", [{"host": "mqtt://broker"}, {"host": "broker:1883"}, {"topic_prefix": "a/#"}])
def test_invalid_settings_name_the_key(settings):
    with pytest.raises(SettingError, match=next(iter(settings))):
        MqttSettings(**settings)
