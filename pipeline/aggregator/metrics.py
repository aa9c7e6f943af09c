"""Builds the Prometheus metrics at each scrape. The config alone determines the series, and all start at 0."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import accumulate, product

from prometheus_client import generate_latest
from prometheus_client.core import Metric
from prometheus_client.utils import floatToGoString

from pipeline.aggregator.statistics import CameraStatistics, Histogram
from pipeline.transport.control import STAGE_NAMES, ServiceControl
from stages.counting.records import DIRECTION_NAMES, NO_LINE, get_movement_name
from stages.flow.records import MotionClass
from stages.records import DetectedObject, Track

MAX_MOVEMENT_LINE_COUNT = 12  # The movement series grow with the square of the line count.

# By name without the prefix `liac_`. A counter's name ends in `_total`.
HELP_TEXTS = {
    "frames_total": "Frames fully processed.",
    "frames_dropped_total": "Frames of a live source that ingest dropped under overload.",
    "frames_per_second": "Frames fully processed per second, over the last 5 seconds.",
    "latency_seconds": "Time from a packet's arrival to its result at the aggregator.",
    "stage_duration_seconds": "Time that a stage spends on one frame.",
    "stage_restarts_total": "Restarts, by the process that failed.",
    "camera_up": "1 while the source delivers frames.",
    "last_frame_timestamp_seconds": "Unix time at which the last frame was processed; 0 before the first.",
    "reconnects_total": "Failed and lost connections to a live source.",
    "active_objects": "Objects in the last frame.",
    "active_tracks": "Confirmed tracks in the last frame.",
    "crossings_total": "Line crossings.",
    "crossing_speed_meters_per_second": "Speeds of vehicles at a line of a calibrated camera.",
    "movements_total": "Turning movements of finished tracks, without pedestrians.",
    "zone_occupancy": "Tracks in a zone.",
    "zone_entries_total": "Entries into a zone.",
    "zone_dwell_seconds_total": "Time that finished visits spent in a zone.",
    "flow_objects": "Objects in the last frame that have a velocity.",
    "flow_motion_classes": "Motion classes in the last frame.",
    "flow_mean_speed_pixels_per_second": "Mean speed of the motion classes in the last frame, in source pixels.",
    "storage_bytes": "Size of the database and of the media of live cameras.",
    "storage_errors_total": "Failed writes of the database, masks or annotated video.",
}

type Sample = tuple[str, dict[str, str], float | Histogram]


def _generate_health_samples(camera: CameraStatistics, service: ServiceControl) -> Iterator[Sample]:
    control = camera.control
    yield "frames_total", {}, control.frame_count
    yield "frames_dropped_total", {}, control.dropped_frame_count
    yield "frames_per_second", {}, control.frames_per_second
    yield "latency_seconds", {}, camera.latency
    for name, histogram in zip(camera.session.get_process_names(), camera.stage_durations, strict=True):
        yield "stage_duration_seconds", {"stage": name}, histogram
        yield "stage_restarts_total", {"stage": name}, control.restart_counts[STAGE_NAMES.index(name)]
    yield "stage_restarts_total", {"stage": "aggregator"}, service.aggregator_restart_count
    yield "camera_up", {}, control.is_up
    yield "last_frame_timestamp_seconds", {}, control.last_frame_utc_time
    yield "reconnects_total", {}, control.reconnect_count


def _generate_scene_samples(camera: CameraStatistics) -> Iterator[Sample]:
    config = camera.session.camera
    yield "active_objects", {}, camera.count_latest(DetectedObject)
    yield "active_tracks", {}, camera.count_latest(Track)
    if config.flow.enabled:
        yield "flow_objects", {}, camera.count_objects_with_velocity()
        yield "flow_motion_classes", {}, camera.count_latest(MotionClass)
        yield "flow_mean_speed_pixels_per_second", {}, camera.get_mean_flow_speed()
    for index, line in enumerate(config.counting.lines):
        for direction, count in zip(DIRECTION_NAMES, camera.control.crossing_counts[index], strict=True):
            yield "crossings_total", {"line": line.name, "direction": direction}, count
        if config.counting.calibration:
            yield "crossing_speed_meters_per_second", {"line": line.name}, camera.speeds[index]
    for index, zone in enumerate(config.counting.zones):
        yield "zone_occupancy", {"zone": zone.name}, camera.zone_occupancies[index]
        yield "zone_entries_total", {"zone": zone.name}, camera.zone_entry_counts[index]
        yield "zone_dwell_seconds_total", {"zone": zone.name}, camera.zone_dwell_s[index]


def _generate_movement_samples(camera: CameraStatistics) -> Iterator[Sample]:
    lines = dict(enumerate(camera.session.camera.counting.lines))
    if not 2 <= len(lines) <= MAX_MOVEMENT_LINE_COUNT:
        return
    counts: Counter[str] = Counter()
    for origin, destination in product([*lines, NO_LINE], repeat=2):
        name = get_movement_name(lines.get(origin), lines.get(destination))
        counts[name] += camera.movement_counts[origin, destination]
    for name, count in counts.items():
        yield "movements_total", {"movement": name}, count


def _add_sample(families: dict[str, Metric], name: str, labels: dict[str, str], value: float | Histogram) -> None:
    full_name = f"liac_{name}"
    if name not in families:
        kind = "histogram" if isinstance(value, Histogram) else "counter" if name.endswith("_total") else "gauge"
        families[name] = Metric(full_name.removesuffix("_total"), HELP_TEXTS[name], kind)
    family = families[name]
    if not isinstance(value, Histogram):
        family.add_sample(full_name, labels, value)
        return
    cumulative_counts = list(accumulate(value.counts))
    for bound, count in zip((*value.bounds, float("inf")), cumulative_counts, strict=True):
        family.add_sample(f"{full_name}_bucket", labels | {"le": floatToGoString(bound)}, count)  # type: ignore[no-untyped-call]
    family.add_sample(f"{full_name}_count", labels, cumulative_counts[-1])
    family.add_sample(f"{full_name}_sum", labels, value.total)


@dataclass(frozen=True)
class MetricsCollector:
    cameras: list[CameraStatistics]
    service: ServiceControl
    storage_bytes: int

    def collect(self) -> Iterable[Metric]:
        families: dict[str, Metric] = {}
        for camera in self.cameras:
            health_samples = _generate_health_samples(camera, self.service)
            for name, labels, value in (
                *health_samples,
                *_generate_scene_samples(camera),
                *_generate_movement_samples(camera),
            ):
                _add_sample(families, name, {"camera": camera.session.camera.name} | labels, value)
        media_error_count = sum(camera.control.media_error_count for camera in self.cameras)
        _add_sample(families, "storage_bytes", {}, self.storage_bytes)
        _add_sample(families, "storage_errors_total", {}, self.service.storage_error_count + media_error_count)
        return families.values()

    def render_text(self) -> bytes:
        return generate_latest(self)
