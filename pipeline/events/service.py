"""The aggregator's entry point to events: routes each camera's events to the store, MQTT and the webhook."""

import logging
import sqlite3
import threading
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from pipeline.config.schema import CameraConfig, Config
from pipeline.errors import UserError
from pipeline.events.camera import CameraEvents
from pipeline.events.records import Event, create_event_message
from pipeline.events.topics import get_event_subtopic, get_occupancy_subtopic, get_total_subtopic
from pipeline.events.worker import Worker
from pipeline.store.cameras import read_crossing_totals
from pipeline.store.database import get_camera_directory, open_for_reading
from pipeline.store.timeline import find_interval
from stages.counting.records import DIRECTION_NAMES
from stages.frame import Frame, FrameGeometry
lazy from pipeline.events.mqtt import MqttPublisher, create_client
lazy from pipeline.events.webhook import WebhookSender

MAX_QUEUED_IMAGE_COUNT = 128
IMAGE_CLOSE_TIMEOUT_S = 5.0
TOTALS_PERIOD_S = 1.0

logger = logging.getLogger(__name__)


def validate_delivery(config: Config) -> None:
    """Raise UserError if a file or variable that the `[mqtt]` table names cannot be read."""
    if config.mqtt.host:
        create_client(config.mqtt)


class EventService:
    """Its methods are called from the aggregator's frame loop, and none waits for the network."""

    def __init__(
        self,
        config: Config,
        output_directory: Path,
        runtime_directory: Path,
        store_event: Callable[[Event], None],
        instance_name: str = "",
    ) -> None:
        self._output_directory, self._runtime_directory = output_directory, runtime_directory
        self._store_event, self._instance_name = store_event, instance_name
        self._config = Config()
        self._cameras: dict[str, CameraEvents] = {}
        self._up_camera_names: set[str] = set()
        self._image_worker = Worker("images", MAX_QUEUED_IMAGE_COUNT)
        self._mqtt: MqttPublisher | None = None
        self._webhook: WebhookSender | None = None
        self._stop_totals = threading.Event()
        self.reconfigure(config)
        self._end_interrupted_events()

    def observe_frame(self, camera_name: str, frame: Frame, geometry: FrameGeometry, utc_time: float) -> None:
        if camera_events := self._cameras.get(camera_name):
            camera_events.observe_frame(frame, geometry, utc_time)
            if self._mqtt and len(frame.records.get("ZoneOccupancy", ())):
                self._publish_occupancy(camera_events)

    def set_camera_up(self, camera_name: str, is_up: bool) -> None:
        if is_up:
            self._up_camera_names.add(camera_name)
        else:
            self._up_camera_names.discard(camera_name)
            self.end_stream(camera_name)  # Stream time stands still, so no off delay would pass.
        if self._mqtt and camera_name in self._cameras:
            self._mqtt.set_camera_up(camera_name, is_up)

    def end_stream(self, camera_name: str) -> None:
        if camera_events := self._cameras.get(camera_name):
            camera_events.end_all_events()
            self._publish_occupancy(camera_events)

    def reconfigure(self, config: Config) -> None:
        """Apply `config`. The events of an unchanged camera continue."""
        cameras = {camera.name: camera for camera in config.cameras}
        for name, camera_events in list(self._cameras.items()):
            if camera_events.camera != cameras.get(name):
                self.end_stream(name)
                del self._cameras[name]
        for name in cameras.keys() - self._cameras.keys():
            self._cameras[name] = self._create_camera_events(cameras[name])
        previous, self._config = self._config, config
        if config.webhook != previous.webhook:
            if self._webhook:
                self._webhook.close()
            self._webhook = WebhookSender(config.webhook) if config.webhook.url.value else None
        if config.mqtt != previous.mqtt:
            self._restart_mqtt()
        elif self._mqtt:
            self._mqtt.set_cameras(config.cameras)

    def close(self) -> None:
        for name in self._cameras:
            self.end_stream(name)
        self._image_worker.close(IMAGE_CLOSE_TIMEOUT_S)
        self._stop_totals.set()
        if self._mqtt:
            self._publish_totals(self._mqtt)
            self._mqtt.close()
        if self._webhook:
            self._webhook.close()

    def _create_camera_events(self, camera: CameraConfig) -> CameraEvents:
        directory = get_camera_directory(self._output_directory, camera.name).absolute()
        return CameraEvents(camera, directory, self._runtime_directory, self._image_worker, self._emit_event)

    def _emit_event(self, event: Event) -> None:
        self._store_event(event)
        if self._mqtt:
            state = "ON" if event.end_timestamp is None else "OFF"
            self._mqtt.set_state(event.camera, get_event_subtopic(event.kind, event.zone), state)
        for sender in (self._mqtt, self._webhook):
            if sender:
                sender.send_message(create_event_message(event))

    def _end_interrupted_events(self) -> None:
        """End the events that a killed process left open, at the end of the video that it had analyzed."""
        with closing(open_for_reading(self._output_directory)) as connection:
            rows = connection.execute(f"SELECT {', '.join(Event._fields)} FROM events WHERE end_utc_time IS NULL")
            for event in [Event(*row) for row in rows]:
                interval = find_interval(connection, event.camera, event.timestamp)
                end_timestamp = interval.timestamp + interval.duration_s if interval else 0.0
                self._emit_event(event.end_at(max(end_timestamp, event.timestamp)))

    def _restart_mqtt(self) -> None:
        self._stop_totals.set()
        if self._mqtt:
            self._mqtt.close()
        self._mqtt = None
        if self._config.mqtt.host:
            self._mqtt = MqttPublisher(self._config.mqtt, self._config.cameras, self._instance_name)
            for name in self._up_camera_names & self._cameras.keys():
                self._mqtt.set_camera_up(name, True)
            self._stop_totals = threading.Event()
            arguments = self._mqtt, self._stop_totals
            threading.Thread(target=self._poll_totals, args=arguments, name="totals", daemon=True).start()

    def _publish_occupancy(self, camera_events: CameraEvents) -> None:
        camera = camera_events.camera
        if self._mqtt and camera.events.enabled:
            for index, zone in enumerate(camera.counting.zones):
                occupancy = camera_events.detector.get_occupancy(index)
                self._mqtt.set_state(camera.name, get_occupancy_subtopic(zone.name), str(occupancy))

    def _poll_totals(self, mqtt: MqttPublisher, stop: threading.Event) -> None:
        self._publish_totals(mqtt)
        while not stop.wait(TOTALS_PERIOD_S):
            self._publish_totals(mqtt)

    def _publish_totals(self, mqtt: MqttPublisher) -> None:
        """Publish committed totals only, because Home Assistant takes a decrease after a kill for a reset."""
        try:
            with closing(open_for_reading(self._output_directory)) as connection:
                for camera in self._config.cameras:
                    totals = read_crossing_totals(connection, camera.name)
                    for line in camera.counting.lines:
                        for direction in DIRECTION_NAMES:
                            total = totals.get((line.name, direction), 0)
                            mqtt.set_state(camera.name, get_total_subtopic(line.name, direction), str(total))
        except (UserError, sqlite3.Error) as error:  # The aggregator reports storage errors; the next poll retries.
            logger.debug("cannot read the crossing totals: %s", error)
