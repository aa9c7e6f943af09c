"""The measurements of one camera that the aggregator keeps in its own memory."""

import math
from bisect import bisect_left
from collections import Counter, deque
from dataclasses import dataclass, field

from pipeline.runtime.plan import Session
from pipeline.transport.control import CameraControl
from pipeline.transport.messages import FrameHeader
from stages.counting.records import PEDESTRIAN, Crossing, Movement, ZoneEntry, ZoneOccupancy, ZoneVisit
from stages.flow.records import MotionClass
from stages.frame import Frame
from stages.records import DetectedObject, RecordArray, Track, unpack_records

LATENCY_BUCKETS_S = (0.001, 0.002, 0.003, 0.005, 0.0075, 0.01, 0.015, 0.025, 0.04, 0.066, 0.1, 0.25, 0.5, 1, 2.5, 10)
STAGE_BUCKETS_S = (0.00005, 0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1)
SPEED_BUCKETS_MPS = (2.5, 5, 7.5, 10, 12.5, 15, 20, 25, 30, 40)
RATE_WINDOW_S = 5.0
COUNTING_KINDS = frozenset(kind.__name__ for kind in (Crossing, Movement, ZoneEntry, ZoneOccupancy, ZoneVisit))


@dataclass(slots=True)
class Histogram:
    """As prometheus-client's, without its lock and linear search: a frame makes up to nine observations."""

    bounds: tuple[float, ...]
    counts: list[int] = field(init=False)
    total: float = 0.0

    def __post_init__(self) -> None:
        self.counts = [0] * (len(self.bounds) + 1)

    def observe_value(self, value: float) -> None:
        self.counts[bisect_left(self.bounds, value)] += 1
        self.total += value


class CameraStatistics:
    """Counters that must survive a restart of the aggregator are in `control`."""

    def __init__(self, session: Session, control: CameraControl) -> None:
        self.session, self.control = session, control
        counting = session.camera.counting
        self.latency = Histogram(LATENCY_BUCKETS_S)
        self.stage_durations = [Histogram(STAGE_BUCKETS_S) for _ in session.get_process_names()]
        self.speeds = [Histogram(SPEED_BUCKETS_MPS) for _ in counting.lines]
        self.movement_counts: Counter[tuple[int, int]] = Counter()  # By origin and destination index.
        self.zone_entry_counts = [0] * len(counting.zones)
        self.zone_occupancies = [0] * len(counting.zones)
        self.zone_dwell_s = [0.0] * len(counting.zones)
        self.source_size: tuple[int, int] | None = None
        self._latest_records: dict[str, RecordArray] = {}
        self._frame_count = 0
        self._arrival_time = 0.0
        self._rate_samples: deque[tuple[float, int, float]] = deque()  # Time, frame count and latency sum.

    def count_latest(self, record_type: type[DetectedObject | Track | MotionClass]) -> int:
        return len(self._latest_records.get(record_type.__name__, ()))

    def count_objects_with_velocity(self) -> int:
        records = self._latest_records.get(DetectedObject.__name__)
        return 0 if records is None else sum(map(math.isfinite, records["velocity_x"].tolist()))

    def get_mean_flow_speed(self) -> float:
        records = self._latest_records.get(MotionClass.__name__)
        motion_classes = [] if records is None else unpack_records(MotionClass, records)
        return sum(math.hypot(part.velocity_x, part.velocity_y) for part in motion_classes) / (len(motion_classes) or 1)

    def observe_frame(self, header: FrameHeader, frame: Frame, now: float) -> None:
        self.latency.observe_value(now - header.arrival_time)
        for histogram, duration_s in zip(self.stage_durations, header.stage_durations_s, strict=True):
            histogram.observe_value(duration_s)
        self._latest_records = frame.records
        self._frame_count += 1
        self._arrival_time = header.arrival_time
        if not self._rate_samples:
            self._rate_samples.append((header.arrival_time, 1, self.latency.total))
        self.observe_counts(frame)

    def observe_counts(self, frame: Frame) -> None:
        if COUNTING_KINDS.isdisjoint(frame.records):
            return
        for crossing in unpack_records(Crossing, frame.get_records(Crossing)):
            self.control.crossing_counts[crossing.line_index][crossing.is_forward] += 1
            if crossing.size_class != PEDESTRIAN and math.isfinite(crossing.speed_mps):
                self.speeds[crossing.line_index].observe_value(crossing.speed_mps)
        for movement in unpack_records(Movement, frame.get_records(Movement)):
            if movement.size_class != PEDESTRIAN:
                self.movement_counts[movement.origin_index, movement.destination_index] += 1
        for entry in unpack_records(ZoneEntry, frame.get_records(ZoneEntry)):
            self.zone_entry_counts[entry.zone_index] += 1
        for visit in unpack_records(ZoneVisit, frame.get_records(ZoneVisit)):
            self.zone_dwell_s[visit.zone_index] += visit.dwell_s
        for occupancy in unpack_records(ZoneOccupancy, frame.get_records(ZoneOccupancy)):
            self.zone_occupancies[occupancy.zone_index] = occupancy.track_count

    def reset_scene(self) -> None:
        """Forget what is in view: the stream has ended, or its chain has restarted."""
        self._latest_records = {}
        self.zone_occupancies = [0] * len(self.zone_occupancies)

    def update_rates(self, now: float) -> None:
        """Publish the frame rate and mean latency of the last RATE_WINDOW_S, measured between arrivals."""
        samples, control = self._rate_samples, self.control
        if not samples:
            return
        if self._frame_count > samples[-1][1]:
            samples.append((self._arrival_time, self._frame_count, self.latency.total))
        while len(samples) > 2 and self._arrival_time - samples[1][0] >= RATE_WINDOW_S:
            samples.popleft()
        start_time, start_count, start_latency_sum_s = samples[0]
        frame_count = self._frame_count - start_count
        if not control.is_up or now - self._arrival_time > RATE_WINDOW_S:
            control.frames_per_second = 0.0
        elif frame_count and self._arrival_time > start_time:
            control.frames_per_second = frame_count / (self._arrival_time - start_time)
            control.latency_s = (self.latency.total - start_latency_sum_s) / frame_count
