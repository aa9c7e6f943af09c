"""MQTT topic names and Home Assistant's discovery messages."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from pipeline.config.schema import CameraConfig
from pipeline.events.records import EventKind, compute_digest
from pipeline.events.settings import MqttSettings
from stages.counting.records import DIRECTION_NAMES

BINARY_SENSORS: dict[EventKind, tuple[str, str]] = {  # The last topic level and the device class.
    "motion": ("motion", "motion"),
    "scene_change": ("scene_change", "tamper"),
    "zone_entry": ("occupancy", "occupancy"),
    "zone_dwell": ("dwell", "presence"),
}


def create_slug(name: str) -> str:
    """Return `name` as one topic level. A digest keeps names distinct whose characters had to be replaced."""
    slug = re.sub(r"[^A-Za-z0-9_-]", "_", name)
    return slug if slug == name else f"{slug}-{compute_digest(name)}"


def get_event_subtopic(kind: EventKind, zone: str) -> str:
    return (f"zones/{create_slug(zone)}/" if zone else "") + BINARY_SENSORS[kind][0]


def get_occupancy_subtopic(zone: str) -> str:
    return f"zones/{create_slug(zone)}/count"


def get_total_subtopic(line: str, direction: str) -> str:
    return f"lines/{create_slug(line)}/{direction}"


@dataclass(frozen=True)
class Sensor:
    subtopic: str
    component: str
    initial_state: str | None  # None for a total, which is published only once it has been read from the store.
    options: dict[str, Any]


def _create_binary_sensor(kind: EventKind, zone: str = "") -> Sensor:
    level, device_class = BINARY_SENSORS[kind]
    label = level.replace("_", " ")
    options = {"name": f"{zone} {label}" if zone else label.capitalize(), "device_class": device_class}
    return Sensor(get_event_subtopic(kind, zone), "binary_sensor", "OFF", options)


def list_sensors(camera: CameraConfig) -> Iterator[Sensor]:
    if camera.events.enabled:
        yield _create_binary_sensor("motion")
        yield _create_binary_sensor("scene_change")
        for zone in camera.counting.zones:
            yield _create_binary_sensor("zone_entry", zone.name)
            yield _create_binary_sensor("zone_dwell", zone.name)
            options = {"name": f"{zone.name} count", "state_class": "measurement", "icon": "mdi:counter"}
            yield Sensor(get_occupancy_subtopic(zone.name), "sensor", "0", options)
    for line in camera.counting.lines:
        for direction in DIRECTION_NAMES:
            options = {"name": f"{line.name} {direction}", "state_class": "total_increasing", "icon": "mdi:counter"}
            yield Sensor(get_total_subtopic(line.name, direction), "sensor", None, options)


class Topics:
    def __init__(self, settings: MqttSettings, instance_name: str) -> None:
        self._settings = settings
        # Each shard has its own last will.
        self.status = f"{settings.topic_prefix}/status" + (f"-{create_slug(instance_name)}" if instance_name else "")
        self.home_assistant_status = f"{settings.discovery_prefix}/status"

    def get_camera_topic(self, camera_name: str, subtopic: str) -> str:
        return f"{self._settings.topic_prefix}/{create_slug(camera_name)}/{subtopic}"

    def _get_node_id(self, camera_name: str) -> str:
        return f"{create_slug(self._settings.topic_prefix)}_{create_slug(camera_name)}"

    def get_discovery_topic(self, camera_name: str, component: str = "+", object_id: str = "+") -> str:
        return f"{self._settings.discovery_prefix}/{component}/{self._get_node_id(camera_name)}/{object_id}/config"

    def create_discovery_messages(self, camera: CameraConfig) -> dict[str, str]:
        """Return the payload of each discovery topic of `camera`, which is one device in Home Assistant."""
        node_id, messages = self._get_node_id(camera.name), {}
        for sensor in list_sensors(camera) if self._settings.discovery_prefix else ():
            object_id = sensor.subtopic.replace("/", "_")
            payload = sensor.options | {
                "unique_id": f"{node_id}_{object_id}",
                "state_topic": self.get_camera_topic(camera.name, sensor.subtopic),
                "availability": [{"topic": self.status}, {"topic": self.get_camera_topic(camera.name, "availability")}],
                "availability_mode": "all",
                "device": {"identifiers": [node_id], "name": camera.name, "manufacturer": "liac", "model": "Camera"},
                "origin": {"name": "liac"},
            }
            messages[self.get_discovery_topic(camera.name, sensor.component, object_id)] = json.dumps(payload)
        return messages
