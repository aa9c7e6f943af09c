"""The tracking stage."""

import numpy as np

from stages.frame import Array, Frame, FrameGeometry, Stage
from stages.records import DetectedObject, Scene, Track, TrackEnd, TrackPoint, get_record_dtype, unpack_records
from stages.tracking.appearance import update_appearances
from stages.tracking.association import assign_parts
from stages.tracking.boxes import Row
from stages.tracking.corners import detect_corners
from stages.tracking.correction import correct_tracks
from stages.tracking.feedback import write_feedback
from stages.tracking.grouping import update_evidence
from stages.tracking.identities import assign_identity, check_identity
from stages.tracking.lifecycle import update_lifecycles
from stages.tracking.motion import predict_tracks
from stages.tracking.output import write_points, write_tracks
from stages.tracking.parts import PartFinder
from stages.tracking.pyramids import PyramidRing
from stages.tracking.regrouping import merge_tracks, split_track
from stages.tracking.settings import TrackingSettings
from stages.tracking.sizes import BIN_COUNT, SAMPLE_COUNT, update_size_model
from stages.tracking.state import CELL_SIZE, HISTORY_LENGTH, PART_DTYPE, SAMPLE_DTYPE, STEP_DTYPE
from stages.tracking.table import TrackTable

MIN_DURATION_S = 1e-3
PARTS_PER_TRACK = 2


class TrackingStage(Stage):
    def __init__(self, settings: TrackingSettings, geometry: FrameGeometry, first_track_id: int) -> None:
        self._scale, self._table = geometry.scale, TrackTable(settings.max_track_count, first_track_id)
        self._part_finder = PartFinder(geometry.shape)
        self._parts = np.zeros(PARTS_PER_TRACK * settings.max_track_count, PART_DTYPE)
        self._samples = np.zeros(SAMPLE_COUNT, SAMPLE_DTYPE)
        self._pyramids = PyramidRing(geometry.shape)
        self._full_texture_change = np.full(geometry.chroma_shape, 255, np.uint8)
        self._frames = np.zeros((HISTORY_LENGTH, 2))
        self._shift = (0.0, 0.0)
        self._step = np.zeros(1, STEP_DTYPE)
        self._step["height"], self._step["width"] = geometry.shape
        self._step["source_width"], self._step["source_height"] = geometry.source_width, geometry.source_height
        self._step["occlusion_timeout_s"] = settings.occlusion_timeout_s
        self._step["stationary_timeout_s"] = settings.stationary_timeout_s

    def process_frame(self, frame: Frame) -> None:
        is_scene_changed = self._advance_step(frame)
        slots = self._table.find_slots("is_active")
        if is_scene_changed:
            self._end_tracks(frame)
        elif len(slots) or len(frame.get_records(DetectedObject)):
            self._update_tracks(frame, slots, self._step[0])

    def flush(self, frame: Frame) -> None:
        self._advance_step(frame)
        self._end_tracks(frame)

    def _advance_step(self, frame: Frame) -> bool:
        """Describe `frame` in the step record, and return whether the scene has changed."""
        step, shift, is_changed = self._step[0], self._shift, False
        for scene in unpack_records(Scene, frame.get_records(Scene)):
            shift, is_changed = (scene.shift_x / self._scale, scene.shift_y / self._scale), scene.is_changed
        step["shift_x"], step["shift_y"] = shift[0] - self._shift[0], shift[1] - self._shift[1]
        step["duration"] = max(frame.timestamp - step["timestamp"], MIN_DURATION_S)
        step["timestamp"] = frame.timestamp
        step["sequence"] += 1
        self._shift = shift
        self._frames[step["sequence"] % HISTORY_LENGTH] = frame.index, frame.timestamp
        return is_changed

    def _update_tracks(self, frame: Frame, slots: Array, step: Row) -> None:
        table, planes, pyramids, labels = self._table, frame.planes, self._pyramids, self._part_finder.labels
        half_luma = pyramids.add_frame(planes["luma"], int(step["sequence"]), frame.timestamp, self._shift)
        colors = half_luma, planes["chroma_u"], planes["chroma_v"]
        model = planes.get("background", planes["luma"]), self._get_texture_change(frame)
        parts = self._part_finder.find_parts(planes["mask"], colors, model, self._parts)
        tracks, corners, pyramid = table.tracks, table.corners, pyramids.current.image.ravel()
        predict_tracks(tracks, corners, slots, pyramid, labels, step)
        assign_parts(tracks, corners, slots, parts, labels, np.zeros(len(parts)))
        correct_tracks(tracks, slots, parts, step)
        update_lifecycles(tracks, table.blank[0], slots, parts, step)
        has_requests = update_appearances(tracks, slots, labels, colors, step)
        if update_evidence(tracks, slots, parts, step) or has_requests:
            self._apply_requests(parts, step)
        slots = table.find_slots("is_active")
        update_size_model(tracks, slots, self._samples, np.empty(BIN_COUNT), step)
        detect_corners(tracks, corners, slots, parts, labels, pyramid, pyramids.get_reference().ravel(), step)
        write_feedback(tracks, slots, planes["feedback"])
        self._write_records(frame, slots)

    def _apply_requests(self, parts: Array, step: Row) -> None:
        table, sequence = self._table, int(step["sequence"])
        for slot in table.find_slots("needs_merge"):
            merge_tracks(table, slot, sequence)
        for slot in table.find_slots("needs_split"):
            split_track(table, slot, parts, self._part_finder.labels, step)
        for slot in table.find_slots("needs_check"):
            check_identity(table, slot, sequence)
        for slot in table.find_slots("needs_id"):
            assign_identity(table, slot, self._pyramids, step)

    def _get_texture_change(self, frame: Frame) -> Array:
        """Return, by cell, how much the gradients differ from the background; the maximum for a model without one."""
        if "texture_change" not in frame.planes:
            return self._full_texture_change
        x, y = (round(offset / CELL_SIZE) for offset in self._shift)
        return np.roll(frame.planes["texture_change"], (y, x), (0, 1)) if x or y else frame.planes["texture_change"]

    def _end_tracks(self, frame: Frame) -> None:
        slots = self._table.find_slots("is_active")
        self._table.tracks["is_ended"][slots] = True
        self._write_records(frame, slots)

    def _write_records(self, frame: Frame, slots: Array) -> None:
        table, step = self._table, self._step[0]
        tracks = np.empty(len(slots), get_record_dtype(Track))
        points = np.empty(len(slots) * HISTORY_LENGTH, get_record_dtype(TrackPoint))
        ends = np.empty(len(slots), get_record_dtype(TrackEnd))
        track_count = write_tracks(table.tracks, table.history, slots, self._scale, step, tracks)
        counts = write_points(table.tracks, table.history, slots, self._frames, self._scale, step, points, ends)
        frame.set_records(Track, tracks[:track_count])
        frame.set_records(TrackPoint, points[: counts[0]].copy())
        frame.set_records(TrackEnd, ends[: counts[1]])
