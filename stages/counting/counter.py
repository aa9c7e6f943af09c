"""Counts along simplified trajectories: the one implementation behind live counting and recounting."""

import numpy as np

from stages.counting.camera import create_camera
from stages.counting.ground import measure_on_ground
from stages.counting.layout import create_line_array, create_zone_arrays
from stages.counting.lines import LINE_STATE_DTYPE, TRACK_STATE_DTYPE, count_crossings
from stages.counting.measurement import MEASUREMENT_DTYPE, MEASUREMENT_STATE_DTYPE, measure_in_image
from stages.counting.records import Crossing, Movement, TrackSummary, ZoneEntry, ZoneVisit
from stages.counting.settings import CountingSettings
from stages.counting.speed_trap import TRAP_STATE_DTYPE, measure_between_lines
from stages.counting.zones import ZONE_STATE_DTYPE, count_visits
from stages.frame import Array, FrameGeometry
from stages.records import RecordArray, get_record_dtype

RECORD_TYPES: tuple[type, ...] = (Crossing, Movement, TrackSummary, ZoneEntry, ZoneVisit)
BORDER_FRACTION = 0.005  # Of the frame's longer side. A box this close to the border may be cut by it.
RECOUNT_BATCH_SIZE = 8192  # Vertices per call, which bounds the output buffers.


def append_zero_rows(array: Array, row_count: int) -> Array:
    return np.concatenate([array, np.zeros((row_count, *array.shape[1:]), array.dtype)], dtype=array.dtype)


class TrajectoryCounter:
    """Holds each open track's state in a slot, which the track's last vertex frees for reuse."""

    def __init__(self, settings: CountingSettings, geometry: FrameGeometry) -> None:
        self.lines = create_line_array(settings, geometry)
        self.zone_edges, self.zone_offsets = create_zone_arrays(settings, geometry)
        self._class_lengths = np.array([settings.medium_length_m, settings.large_length_m], float)
        border = BORDER_FRACTION * max(geometry.source_width, geometry.source_height)
        self._bounds = np.array([border, border, geometry.source_width - border, geometry.source_height - border])
        calibration = settings.calibration
        self._camera = create_camera(calibration, geometry) if calibration and calibration.image_points else None
        self._trap_lines = self.lines[[bool(calibration and line.name in calibration.lines) for line in settings.lines]]
        self._trap_distance_m = float(calibration.distance_m or 0) if calibration else 0.0
        self._trap_states = np.zeros(0, TRAP_STATE_DTYPE)
        self._measurement_states = np.zeros(0, MEASUREMENT_STATE_DTYPE)
        self._track_states = np.zeros(0, TRACK_STATE_DTYPE)
        self._line_states = np.zeros((0, len(settings.lines)), LINE_STATE_DTYPE)
        self._zone_states = np.zeros((0, len(settings.zones)), ZONE_STATE_DTYPE)

    def add_slots(self, slot_count: int) -> None:
        self._measurement_states = append_zero_rows(self._measurement_states, slot_count)
        self._trap_states = append_zero_rows(self._trap_states, slot_count)
        self._track_states = append_zero_rows(self._track_states, slot_count)
        self._line_states = append_zero_rows(self._line_states, slot_count)
        self._zone_states = append_zero_rows(self._zone_states, slot_count)

    def get_zone_occupancies(self) -> Array:
        occupancies: Array = self._zone_states["is_inside"].sum(axis=0)
        return occupancies

    def _measure_vertices(self, vertices: RecordArray, slots: Array) -> Array:
        measurements = np.empty(len(vertices), MEASUREMENT_DTYPE)
        if self._camera is None:
            measure_in_image(vertices, slots, self._measurement_states, self._bounds, measurements)
        else:
            measure_on_ground(vertices, slots, self._measurement_states, self._bounds, *self._camera, measurements)
        if self._trap_distance_m:
            trap = self._trap_states, self._trap_lines, self._trap_distance_m
            measure_between_lines(vertices, slots, *trap, measurements)
        return measurements

    def count_vertices(self, vertices: RecordArray, slots: Array) -> dict[type, RecordArray]:
        """Advance the track in `slots[i]` to `vertices[i]`, and return the resulting records of each non-empty type."""
        vertex_count, zone_count = len(vertices), self._zone_states.shape[1]
        measurements = self._measure_vertices(vertices, slots)
        # At each line, a vertex can release a pending crossing, add another and complete a movement.
        crossings = np.empty(2 * vertex_count * len(self.lines), get_record_dtype(Crossing))
        movements = np.empty(vertex_count * (len(self.lines) + 1), get_record_dtype(Movement))
        summaries = np.empty(vertex_count, get_record_dtype(TrackSummary))
        size_classes = np.empty(vertex_count, np.int64)
        states, outputs = (self._track_states, self._line_states), (crossings, movements, summaries, size_classes)
        counts = count_crossings(
            vertices, slots, measurements, states, self.lines, self._class_lengths, outputs
        ).tolist()
        arrays = [crossings, movements, summaries]
        if zone_count:
            entries = np.empty(vertex_count * zone_count, get_record_dtype(ZoneEntry))
            visits = np.empty(vertex_count * zone_count, get_record_dtype(ZoneVisit))
            zones = (self._zone_states, self.zone_edges, self.zone_offsets)
            counts += count_visits(vertices, slots, size_classes, *zones, (entries, visits))
            arrays += [entries, visits]
        results = zip(RECORD_TYPES, arrays, counts, strict=False)
        return {record_type: array[:count].copy() for record_type, array, count in results if count}


def recount_trajectories(
    vertices: RecordArray, settings: CountingSettings, geometry: FrameGeometry
) -> dict[type, RecordArray]:
    """Return the records of `RECORD_TYPES` for `TrajectoryPoint` records that are in time order within each track.

    A track without a last vertex, such as one still in view, yields the records that it has yielded live.
    """
    order = np.argsort(vertices["track_id"], kind="stable")
    track_ids = vertices["track_id"][order]
    # Finished tracks share a slot, one after another. An unfinished track keeps its slot, so the next takes a new one.
    slots = np.zeros(len(order), np.int64)
    np.cumsum((track_ids[1:] != track_ids[:-1]) & ~vertices["is_last"][order[:-1]], out=slots[1:])
    counter = TrajectoryCounter(settings, geometry)
    counter.add_slots(int(slots.max(initial=0)) + 1)
    batches = {record_type: [np.empty(0, get_record_dtype(record_type))] for record_type in RECORD_TYPES}
    for start in range(0, len(order), RECOUNT_BATCH_SIZE):
        batch = slice(start, start + RECOUNT_BATCH_SIZE)
        for record_type, records in counter.count_vertices(vertices.take(order[batch]), slots[batch]).items():
            batches[record_type].append(records)
    return {record_type: np.concatenate(arrays) for record_type, arrays in batches.items()}
