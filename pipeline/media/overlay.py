"""Draws a frame's results on its image."""

import math
from collections import deque

from pipeline.media.counters import CounterOverlay
from pipeline.media.drawing import WHITE, Canvas, Color, get_color
from stages.chain import ChainSettings
from stages.counting.records import Crossing
from stages.flow.records import MotionClass
from stages.frame import Array, Frame, FrameGeometry
from stages.records import DetectedObject, Track, unpack_records

_TRAIL_DURATION_S = 3.0
_ARROW_DURATION_S = 0.5  # An arrow ends where its motion class will be after this time.
_SILHOUETTE_COLOR: Color = (80, 255, 80)


class Overlay:
    """Silhouettes, boxes, track IDs, trails, flow arrows, counters, and each track's speed at its last crossing."""

    def __init__(self, geometry: FrameGeometry, settings: ChainSettings) -> None:
        self._geometry = geometry
        self._settings = settings
        self._counters = CounterOverlay(geometry, settings.counting)
        self._speeds: dict[int, float] = {}  # Meters per second by track ID.
        self._trails: dict[int, deque[tuple[float, float, float]]] = {}  # Timestamp, x and y by track ID.

    def update_state(self, frame: Frame) -> None:
        """Accumulate trails and counts from the records of `frame`; its planes are not read."""
        trails = {}
        for track in unpack_records(Track, frame.get_records(Track)):
            trail = trails[track.track_id] = self._trails.get(track.track_id, deque())
            trail.append((frame.timestamp, track.x + track.width / 2, track.y + track.height / 2))
            while trail[0][0] < frame.timestamp - _TRAIL_DURATION_S:
                trail.popleft()
        self._trails = trails
        for crossing in unpack_records(Crossing, frame.get_records(Crossing)):
            if math.isfinite(crossing.speed_mps):
                self._speeds[crossing.track_id] = crossing.speed_mps
        self._speeds = {track_id: speed for track_id, speed in self._speeds.items() if track_id in trails}
        self._counters.update_state(frame)

    def draw_results(self, image: Array, frame: Frame) -> None:
        """Annotate a BGR image, of any size, of the frame last passed to `update_state`."""
        canvas = Canvas(image, self._geometry)
        canvas.draw_silhouettes(frame.planes["mask"], _SILHOUETTE_COLOR)
        if self._settings.tracking.enabled:
            self._draw_tracks(canvas, frame)
        else:
            for box in unpack_records(DetectedObject, frame.get_records(DetectedObject)):
                canvas.draw_box(box.x, box.y, box.width, box.height, get_color(0))
        for motion in unpack_records(MotionClass, frame.get_records(MotionClass)):
            end = motion.x + motion.velocity_x * _ARROW_DURATION_S, motion.y + motion.velocity_y * _ARROW_DURATION_S
            canvas.draw_arrow((motion.x, motion.y), end, WHITE)
        self._counters.draw_counters(canvas)

    def _draw_tracks(self, canvas: Canvas, frame: Frame) -> None:
        for track in unpack_records(Track, frame.get_records(Track)):
            color = get_color(track.track_id)
            canvas.draw_polyline([point[1:] for point in self._trails[track.track_id]], color)
            canvas.draw_box(track.x, track.y, track.width, track.height, color)
            canvas.draw_label(self._format_label(track.track_id), (track.x, track.y), color)

    def _format_label(self, track_id: int) -> str:
        if track_id not in self._speeds:
            return str(track_id)
        counting = self._settings.counting
        return f"{track_id} · {self._speeds[track_id] * counting.speed_factor:.0f} {counting.speed_unit}"
