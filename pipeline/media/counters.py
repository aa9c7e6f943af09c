"""The overlay's counting lines and zones, with their running counts."""

import math

import numpy as np

from pipeline.media.drawing import Canvas, Color
from stages.counting.records import Crossing, ZoneOccupancy
from stages.counting.settings import CountingSettings
from stages.frame import Frame, FrameGeometry
from stages.records import unpack_records

_LINE_COLOR: Color = (60, 230, 255)
_ZONE_COLOR: Color = (255, 220, 190)
_ARROW_FRACTION = 0.035  # Of the longer side of the frame.


class CounterOverlay:
    """A line's arrow points in its `forward` direction, and its label reads `name +forward −backward`."""

    def __init__(self, geometry: FrameGeometry, settings: CountingSettings) -> None:
        size = np.array([geometry.source_width, geometry.source_height])
        self._lines = [(line.name, np.multiply(line.points, size)) for line in settings.lines]
        self._zones = [(zone.name, np.multiply(zone.points, size)) for zone in settings.zones]
        self._arrow_length = _ARROW_FRACTION * size.max()
        self._crossing_counts = [[0, 0] for _ in settings.lines]  # Indexed by `is_forward`.
        self._occupancies = [0] * len(settings.zones)

    def update_state(self, frame: Frame) -> None:
        for crossing in unpack_records(Crossing, frame.get_records(Crossing)):
            self._crossing_counts[crossing.line_index][crossing.is_forward] += 1
        for occupancy in unpack_records(ZoneOccupancy, frame.get_records(ZoneOccupancy)):
            self._occupancies[occupancy.zone_index] = occupancy.track_count

    def draw_counters(self, canvas: Canvas) -> None:
        for (name, points), occupancy in zip(self._zones, self._occupancies, strict=True):
            canvas.draw_polyline(points, _ZONE_COLOR, is_closed=True)
            canvas.draw_label(f"{name} {occupancy}", points[0], _ZONE_COLOR)
        for (name, points), (backward_count, forward_count) in zip(self._lines, self._crossing_counts, strict=True):
            center, (delta_x, delta_y) = points.mean(axis=0), points[1] - points[0]
            forward = np.array([-delta_y, delta_x]) / math.hypot(delta_x, delta_y)
            canvas.draw_polyline(points, _LINE_COLOR)
            canvas.draw_arrow(center, center + self._arrow_length * forward, _LINE_COLOR)
            canvas.draw_label(f"{name} +{forward_count} −{backward_count}", points[0], _LINE_COLOR)
