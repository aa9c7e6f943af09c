"""Turns one camera's frames into events with their snapshots and clips, and into crossing thumbnails."""

from collections.abc import Callable
from pathlib import Path

from pipeline.config.schema import CameraConfig
from pipeline.events.capture import ImageCapture
from pipeline.events.clip_requests import ClipRequester, get_clip_socket_path
from pipeline.events.detection import EventDetector, EventKey, Transition
from pipeline.events.paths import get_snapshot_name, get_thumbnail_name
from pipeline.events.records import Event
from pipeline.events.worker import Worker
from stages.counting.records import Crossing
from stages.frame import Frame, FrameGeometry
from stages.records import unpack_records

# At its start a motion event often shows only the edge of an object, so its snapshot is taken again.
SNAPSHOT_RETAKE_DELAY_S = 1.0


class CameraEvents:
    def __init__(
        self,
        camera: CameraConfig,
        camera_directory: Path,
        runtime_directory: Path,
        image_worker: Worker,
        emit_event: Callable[[Event], None],
    ) -> None:
        self.camera = camera
        self.detector = EventDetector(camera.events, camera.tracking.enabled)
        self._emit_event = emit_event
        self._capture = ImageCapture(camera_directory, image_worker, camera.is_live)
        self._clips = ClipRequester(get_clip_socket_path(runtime_directory, camera.name), camera_directory)
        self._keeps_history = camera.events.snapshots and bool(camera.counting.lines or camera.counting.zones)
        self._open_events: dict[EventKey, Event] = {}
        self._retake: tuple[float, str] | None = None  # The stream time and the name of the snapshot.

    def observe_frame(self, frame: Frame, geometry: FrameGeometry, utc_time: float) -> None:
        utc_offset = utc_time - frame.timestamp
        if frame.planes:
            if self._keeps_history:
                self._capture.update_history(frame)
            if self._retake and frame.timestamp >= self._retake[0]:
                if len(frame.records.get("DetectedObject", ())):
                    self._capture.save_snapshot(self._retake[1], frame, geometry, frame.timestamp, None)
                self._retake = None
        if self._keeps_history and len(crossings := frame.records.get("Crossing", ())):
            for crossing in unpack_records(Crossing, crossings):  # type: ignore[arg-type]
                name = get_thumbnail_name(crossing.timestamp + utc_offset, crossing.track_id, crossing.frame_index)
                self._capture.save_thumbnail(name, geometry, crossing, self.camera.counting.lines[crossing.line_index])
        for transition in self.detector.process_frame(frame) if self.camera.events.enabled else ():
            if transition.end_timestamp is None:
                self._start_event(transition, frame, geometry, utc_offset)
            else:
                self._end_event(transition.key, transition.end_timestamp)

    def end_all_events(self) -> None:
        self._retake = None
        for key, _, end_timestamp in self.detector.end_all_events():
            self._end_event(key, end_timestamp or 0.0)

    def _start_event(self, transition: Transition, frame: Frame, geometry: FrameGeometry, utc_offset: float) -> None:
        (kind, zone_index), cause = transition.key, transition.cause
        zone = None if zone_index is None else self.camera.counting.zones[zone_index]
        settings, utc_time = self.camera.events, cause.timestamp + utc_offset
        snapshot = clip = None
        if settings.snapshots:
            name = get_snapshot_name(utc_time, cause.frame_index, kind, zone_index)
            timestamp = cause.timestamp if zone else frame.timestamp
            snapshot = name if self._capture.save_snapshot(name, frame, geometry, timestamp, zone) else None
            if kind == "motion":
                self._retake = frame.timestamp + SNAPSHOT_RETAKE_DELAY_S, name
        if settings.clips:
            clip = self._clips.start_clip(cause.timestamp, utc_time, cause.frame_index, settings.max_clip_s)
        event = self._open_events[transition.key] = Event(
            self.camera.name,
            kind,
            zone.name if zone else "",
            cause.track_id,
            cause.frame_index,
            cause.timestamp,
            utc_time,
            snapshot=snapshot,
            clip=clip,
        )
        self._emit_event(event)

    def _end_event(self, key: EventKey, end_timestamp: float) -> None:
        self._emit_event(self._open_events.pop(key).end_at(end_timestamp))
        if not self._open_events:
            self._clips.stop_clip()
