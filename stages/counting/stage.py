"""The counting stage: track points in; simplified trajectories and their counts out."""

import numpy as np

from stages.counting.counter import TrajectoryCounter, append_zero_rows
from stages.counting.records import TrajectoryPoint, ZoneEntry, ZoneOccupancy, ZoneVisit
from stages.counting.settings import CountingSettings
from stages.counting.simplifier import SIMPLIFIER_DTYPE, simplify_points
from stages.frame import Array, Frame, FrameGeometry, Stage
from stages.records import RecordArray, TrackEnd, TrackPoint, get_record_dtype, pack_records

MIN_SLOT_COUNT = 16
_INITIAL_STATE = np.zeros(1, SIMPLIFIER_DTYPE)[0]


class CountingStage(Stage):
    """Counts on the simplified trajectories only, so that a recount of the stored ones gives the same records."""

    def __init__(self, settings: CountingSettings, geometry: FrameGeometry) -> None:
        self._counter = TrajectoryCounter(settings, geometry)
        self._min_tolerance = float(geometry.scale)  # One analysis pixel.
        self._states = np.zeros(0, SIMPLIFIER_DTYPE)
        self._slots: dict[int, int] = {}  # By track ID.
        self._free_slots: list[int] = []
        self._occupancies = np.zeros(len(settings.zones), np.int64)

    def process_frame(self, frame: Frame) -> None:
        self._process_tracks(frame, frame.get_records(TrackEnd)["track_id"].tolist())

    def flush(self, frame: Frame) -> None:
        self._process_tracks(frame, sorted({*self._slots, *frame.get_records(TrackPoint)["track_id"].tolist()}))

    def _process_tracks(self, frame: Frame, ended_track_ids: list[int]) -> None:
        points = frame.get_records(TrackPoint)
        if not len(points) and not ended_track_ids:
            return
        vertices = np.empty(len(points) + len(ended_track_ids), get_record_dtype(TrajectoryPoint))
        counter, slots = self._counter, self._get_slots(points)
        shapes = counter.lines, counter.zone_edges, counter.zone_offsets
        vertex_count = simplify_points(points, slots, self._states, *shapes, self._min_tolerance, vertices)
        ended_track_ids = [track_id for track_id in ended_track_ids if track_id in self._slots]
        for track_id in ended_track_ids:
            slot = self._slots[track_id]
            vertices[vertex_count] = self._states["point"][slot]
            vertices["is_last"][vertex_count] = True
            self._states[slot] = _INITIAL_STATE
            vertex_count += 1
        if vertex_count:
            self._count_vertices(frame, vertices[:vertex_count])
        self._free_slots += [self._slots.pop(track_id) for track_id in ended_track_ids]

    def _get_slots(self, records: RecordArray) -> Array:
        """Return the slot of each record's track, allocating one for each new track."""
        slots = self._slots
        track_ids = records["track_id"].tolist()
        return np.array([slots[key] if key in slots else self._allocate_slot(key) for key in track_ids], np.int64)

    def _allocate_slot(self, track_id: int) -> int:
        if not self._free_slots:
            slot_count, added_count = len(self._states), max(len(self._states), MIN_SLOT_COUNT)
            self._free_slots += range(slot_count, slot_count + added_count)
            self._states = append_zero_rows(self._states, added_count)
            self._counter.add_slots(added_count)
        slot = self._slots[track_id] = self._free_slots.pop()
        return slot

    def _count_vertices(self, frame: Frame, vertices: RecordArray) -> None:
        frame.set_records(TrajectoryPoint, vertices)
        results = self._counter.count_vertices(vertices, self._get_slots(vertices))
        for record_type, records in results.items():
            frame.set_records(record_type, records)
        if ZoneEntry in results or ZoneVisit in results:
            occupancies = self._counter.get_zone_occupancies()
            changes = [
                ZoneOccupancy(int(index), occupancies[index])
                for index in np.flatnonzero(occupancies != self._occupancies)
            ]
            frame.set_records(ZoneOccupancy, pack_records(ZoneOccupancy, changes))
            self._occupancies = occupancies


def warm_up_counting(settings: CountingSettings) -> None:
    """Compile or load the kernels that `settings` needs."""
    frame = Frame(0, 0.0, {})
    frame.set_records(TrackPoint, pack_records(TrackPoint, [TrackPoint(1, 0, 0.0, 0.0, 0.0, 1.0, 1.0)]))
    CountingStage(settings, FrameGeometry(64, 64, 1)).flush(frame)
