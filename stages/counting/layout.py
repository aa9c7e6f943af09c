"""Lines and zones in source pixels, and the geometric predicates that kernels apply to them."""

import math

import numpy as np

from stages.counting.settings import CountingSettings, Line
from stages.frame import Array, FrameGeometry
from stages.jit import inline_kernel

# A box center has cleared a line or left a zone when it is this fraction of the box's extent beyond the boundary.
HYSTERESIS = 0.3

LINE_DTYPE = np.dtype(
    [
        ("x", float),  # The start point.
        ("y", float),
        ("normal_x", float),  # Unit vector of forward motion.
        ("normal_y", float),
        ("length", float),
        ("inbound_side", int),  # The side (+1 forward, -1 backward) of the intersection's center, or 0 without legs.
        ("is_in_movements", bool),
    ],
    align=True,
)


def _compute_intersection_center(lines: tuple[Line, ...], size: Array) -> Array | None:
    """Return the mean of the legs' midpoints, or None with fewer than two legs."""
    legs = sorted({line.leg for line in lines if line.leg})
    if len(legs) < 2:
        return None
    midpoints = [np.mean([line.points for line in lines if line.leg == leg], axis=(0, 1)) for leg in legs]
    center: Array = np.mean(midpoints, axis=0) * size
    return center


def create_line_array(settings: CountingSettings, geometry: FrameGeometry) -> Array:
    size = np.array([geometry.source_width, geometry.source_height])
    center = _compute_intersection_center(settings.lines, size)
    rows = []
    for line in settings.lines:
        start, end = np.array(line.points) * size
        length = math.dist(start, end)
        normal = np.array([start[1] - end[1], end[0] - start[0]]) / length
        inbound_side = 0 if center is None else 1 if normal @ (center - start) >= 0 else -1
        rows.append((*start, *normal, length, inbound_side, center is None or line.leg is not None))
    return np.array(rows, LINE_DTYPE)


def create_zone_arrays(settings: CountingSettings, geometry: FrameGeometry) -> tuple[Array, Array]:
    """Return all zones' edges as rows (x, y, dx, dy), and the offsets that delimit each zone's rows."""
    edges = [np.empty((0, 4))]
    for zone in settings.zones:
        corners = np.array(zone.points) * (geometry.source_width, geometry.source_height)
        edges.append(np.hstack([corners, np.roll(corners, -1, axis=0) - corners]))
    return np.vstack(edges), np.cumsum([len(rows) for rows in edges])


@inline_kernel
def compute_line_distance(line: Array, box: Array) -> float:
    """Return the distance of the box center from the line, positive on its forward side."""
    offset_x, offset_y = box["x"] + box["width"] / 2 - line["x"], box["y"] + box["height"] / 2 - line["y"]
    return float(offset_x * line["normal_x"] + offset_y * line["normal_y"])


@inline_kernel
def compute_line_margin(line: Array, box: Array) -> float:
    return float(HYSTERESIS * (box["width"] * abs(line["normal_x"]) + box["height"] * abs(line["normal_y"])))


@inline_kernel
def is_in_zone(edges: Array, start: int, stop: int, box: Array, was_in_zone: bool) -> bool:
    """Test the box center against the polygon `edges[start:stop]`, enlarged by the hysteresis if `was_in_zone`."""
    x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    is_inside = False
    for index in range(start, stop):
        offset_x, offset_y, dx, dy = x - edges[index, 0], y - edges[index, 1], edges[index, 2], edges[index, 3]
        next_index = index + 1 if index + 1 < stop else start
        if (offset_y < 0) != (y < edges[next_index, 1]) and offset_x < dx * offset_y / dy:
            is_inside = not is_inside
        if was_in_zone:
            fraction = min(max((offset_x * dx + offset_y * dy) / (dx * dx + dy * dy), 0.0), 1.0)
            if (
                abs(offset_x - fraction * dx) <= HYSTERESIS * box["width"]
                and abs(offset_y - fraction * dy) <= HYSTERESIS * box["height"]
            ):
                return True
    return is_inside
