"""Publishes sensor states and events to an MQTT broker. All network I/O happens in the client's own thread."""

import json
import logging
import threading
from collections.abc import Sequence
from typing import Any

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from pipeline.config.schema import CameraConfig
from pipeline.errors import UserError
from pipeline.events.records import compute_digest
from pipeline.events.settings import MqttSettings
from pipeline.events.topics import Topics, list_sensors

KEEPALIVE_S = 15
MAX_RECONNECT_DELAY_S = 10
MAX_QUEUED_EVENT_COUNT = 1000
CLOSE_TIMEOUT_S = 1.0

logger = logging.getLogger(__name__)


def create_client(settings: MqttSettings, client_id: str = "") -> Client:
    """Return an unconnected client. Raises UserError if the password or the CA certificate cannot be read."""
    client = Client(CallbackAPIVersion.VERSION2, client_id)
    if settings.username:
        client.username_pw_set(settings.username, settings.read_password() or None)
    if settings.tls or settings.ca_file:
        try:
            client.tls_set(settings.ca_file or None)
        except OSError as error:
            raise UserError(f"cannot load mqtt.ca_file {settings.ca_file}: {error.strerror}") from None
    client.reconnect_delay_set(1, MAX_RECONNECT_DELAY_S)
    client.max_queued_messages_set(MAX_QUEUED_EVENT_COUNT)
    return client


class MqttPublisher:
    """Holds the current value of every retained topic, and publishes all of them on each connection.

    States use QoS 0: with QoS 1 the client would resend outdated states after the current ones on reconnecting.
    """

    def __init__(self, settings: MqttSettings, cameras: Sequence[CameraConfig], instance_name: str) -> None:
        self._settings = settings
        self._topics = Topics(settings, instance_name)
        self._lock = threading.RLock()
        self._states: dict[str, str] = {}
        self._discovery: dict[str, str] = {}
        self._availability: dict[str, str] = {}
        self._discovery_filters: list[str] = []
        self._is_online = self._is_failing = self._is_closing = False
        # With a stable ID the broker ends a half-open earlier connection, and sends its will, before this one starts.
        client_id = f"liac-{compute_digest(self._topics.status, sorted(camera.name for camera in cameras))}"
        self._client = client = create_client(settings, client_id)
        client.will_set(self._topics.status, "offline", qos=1, retain=True)
        client.on_connect = lambda _client, _data, _flags, reason, _properties: self._handle_connect(reason)
        client.on_connect_fail = lambda *_: self._handle_failure("cannot connect")
        client.on_disconnect = lambda *_: self._handle_failure("the connection was lost")
        client.on_message = lambda _client, _data, message: self._handle_message(message)
        self.set_cameras(cameras)
        client.connect_async(settings.host, settings.port, KEEPALIVE_S)
        client.loop_start()

    def set_cameras(self, cameras: Sequence[CameraConfig]) -> None:
        """Add the sensors of `cameras`, keeping known states, and remove all other sensors from the broker."""
        states, discovery, availability = (dict[str, str]() for _ in range(3))
        with self._lock:
            for camera in cameras:
                for sensor in list_sensors(camera):
                    topic = self._topics.get_camera_topic(camera.name, sensor.subtopic)
                    if (state := self._states.get(topic, sensor.initial_state)) is not None:
                        states[topic] = state
                discovery |= self._topics.create_discovery_messages(camera)
                topic = self._topics.get_camera_topic(camera.name, "availability")
                availability[topic] = self._availability.get(topic, "offline")
            old_topics = {*self._states, *self._discovery, *self._availability}
            self._states, self._discovery, self._availability = states, discovery, availability
            self._discovery_filters = [self._topics.get_discovery_topic(camera.name) for camera in cameras]
            for topic in old_topics - {*states, *discovery, *availability}:
                self._publish_retained(topic, "")
            self._publish_all()

    def set_state(self, camera_name: str, subtopic: str, state: str) -> None:
        self._update_topic(self._states, self._topics.get_camera_topic(camera_name, subtopic), state)

    def set_camera_up(self, camera_name: str, is_up: bool) -> None:
        topic = self._topics.get_camera_topic(camera_name, "availability")
        self._update_topic(self._availability, topic, "online" if is_up else "offline")

    def send_message(self, message: dict[str, Any]) -> None:
        """Publish an event. During an outage up to MAX_QUEUED_EVENT_COUNT events wait for the broker."""
        self._client.publish(self._topics.get_camera_topic(message["camera"], "events"), json.dumps(message), qos=1)

    def close(self) -> None:
        with self._lock:
            self._is_closing = True
            for topic in self._availability:
                self._publish_retained(topic, "offline")
            self._publish_retained(self._topics.status, "offline")
        self._client.disconnect()
        # `loop_stop` has no timeout, and the client's thread may be waiting for an unreachable broker.
        stopper = threading.Thread(target=self._client.loop_stop, daemon=True)
        stopper.start()
        stopper.join(CLOSE_TIMEOUT_S if self._is_online else 0)

    def _update_topic(self, values: dict[str, str], topic: str, value: str) -> None:
        with self._lock:
            if values.get(topic) != value:
                values[topic] = value
                self._publish_retained(topic, value)

    def _publish_retained(self, topic: str, payload: str) -> None:
        if self._is_online:
            self._client.publish(topic, payload, retain=True)

    def _publish_all(self) -> None:
        """Publish states before availability, so that a state left by a killed process is never shown as valid."""
        with self._lock:
            topics = self._states | self._discovery | self._availability | {self._topics.status: "online"}
            for topic, payload in () if self._is_closing else topics.items():
                self._publish_retained(topic, payload)

    def _handle_connect(self, reason: ReasonCode) -> None:
        if reason.is_failure:
            self._handle_failure(f"the broker refused the connection: {reason}")
            return
        with self._lock:
            self._is_online, self._is_failing = True, False
            self._publish_all()
        filters = [self._topics.home_assistant_status, *self._discovery_filters]
        for topic in [self._topics.status, *(filters if self._settings.discovery_prefix else ())]:
            self._client.subscribe(topic)

    def _handle_failure(self, problem: str) -> None:
        if not (self._is_failing or self._is_closing):
            logger.warning("MQTT %s:%s: %s; retrying", self._settings.host, self._settings.port, problem)
        self._is_online, self._is_failing = False, True

    def _handle_message(self, message: MQTTMessage) -> None:
        if message.topic == self._topics.home_assistant_status:
            if message.payload == b"online" and not message.retain:
                self._publish_all()
        elif message.topic == self._topics.status:
            if message.payload == b"offline":  # The late will of an earlier connection.
                self._publish_all()
        elif message.retain and message.topic not in self._discovery:  # A sensor that an earlier config had.
            self._publish_retained(message.topic, "")
