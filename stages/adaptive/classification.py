"""Layer 3's decision on each component: an object, a ghost of the background model, or neither."""

import numpy as np

from stages.adaptive.contours import LOST_EDGES, MOVED_POINTS, NEW_EDGES, POINT_COUNT
from stages.adaptive.stimulus import COLOR_CONTRAST, RESTLESS_BACKGROUND
from stages.components import AREA, BOTTOM, COMPONENT, END, LEFT, RIGHT, ROW, START, TOP
from stages.frame import BACKGROUND, FOREGROUND, GHOST, Array
from stages.jit import kernel

# Columns of an interior table.
PEAK_CHARGE, TEXTURE_CHANGE, MOVED_AREA, KNOWN_AREA, COLORED_AREA, RESTLESS_AREA = range(6)

TEXTURE_DEPTH = 40  # A large plain object changes the texture only near its outline: this many pixels per √area.
# A new component is a fleck of foliage or water if it is small, in minimum areas, and mostly on restless background.
MAX_FLECK_AREA, MIN_FLECK_RESTLESSNESS = 12, 0.55
GHOST_MAX_MOTION = 0.1  # Of the contour.
GHOST_EDGE_RATIO = 0.9  # Lost edges per new edge.
MIN_NEW_EDGES = 0.17  # Of the contour, unless the component stands out by its color.
MIN_MOVED_AREA = 0.7  # Pixels per √area.
BIRTH_WINDOW_S = 0.35
SALIENT_AREA_FRACTIONS = 0.015, 0.25  # A component of this size is an object without having moved.
CELL_SIZE = 8  # Of the grid that remembers when a component last moved in each cell.


@kernel
def measure_interiors(runs: Array, component_count: int, planes: tuple[Array, ...]) -> Array:
    """Return the interior table of the components."""
    charge, texture_change, motion, previous_mask, contrast = planes
    table = np.zeros((component_count, 6), np.int64)
    for index in range(len(runs)):
        row, start, end, number = runs[index, ROW], runs[index, START], runs[index, END], runs[index, COMPONENT]
        peak = texture_total = moved_area = known_area = colored_area = restless_area = 0
        y = np.uint64(row)
        # Runs are too short for vector loops to pay, and every second pixel of every second row is enough.
        for x in range(np.uint64(start + (start & 1)), np.uint64(end if row % 2 == 0 else 0), np.uint64(2)):
            peak = max(peak, charge[y, x] + 0)
            texture_total += texture_change[y >> np.uint64(1), x >> np.uint64(1)]
            known_area += previous_mask[y, x] & 1
            colored_area += contrast[y, x] >= COLOR_CONTRAST
            restless_area += contrast[y, x] & RESTLESS_BACKGROUND
        moved = motion[row, start:end]  # A slow edge is one pixel wide, so motion is not subsampled.
        for column in range(moved.size):
            moved_area += moved[column] & 1
        table[number, PEAK_CHARGE] = max(table[number, PEAK_CHARGE], peak)
        table[number, TEXTURE_CHANGE] += 4 * texture_total
        table[number, MOVED_AREA] += moved_area
        table[number, KNOWN_AREA] += 4 * known_area
        table[number, COLORED_AREA] += 4 * colored_area
        table[number, RESTLESS_AREA] += 4 * restless_area
    return table


@kernel
def label_by_appearance(
    components: Array, interiors: Array, contours: Array, min_area: float, min_peak: int, min_texture_change: int
) -> Array:
    """Return each component's label, judged from this frame alone."""
    labels = np.zeros(len(components), np.uint8)
    for index in range(len(components)):
        area, interior, contour = components[index, AREA], interiors[index], contours[index]
        has_texture = interior[TEXTURE_CHANGE] >= min_texture_change * min(area, TEXTURE_DEPTH * np.sqrt(area))
        if area < min_area or interior[PEAK_CHARGE] < min_peak or not has_texture:
            continue
        is_fleck = area < MAX_FLECK_AREA * min_area and interior[RESTLESS_AREA] > MIN_FLECK_RESTLESSNESS * area
        if is_fleck and not interior[KNOWN_AREA]:
            continue
        is_static = contour[MOVED_POINTS] <= GHOST_MAX_MOTION * contour[POINT_COUNT]
        if is_static and contour[LOST_EDGES] > GHOST_EDGE_RATIO * contour[NEW_EDGES]:
            labels[index] = GHOST
        elif 2 * interior[COLORED_AREA] >= area or contour[NEW_EDGES] >= MIN_NEW_EDGES * contour[POINT_COUNT]:
            labels[index] = FOREGROUND
    return labels


@kernel
def _get_cells(motion_times: Array, component: Array, margin: int) -> Array:
    top, bottom = max(component[TOP] - margin, 0), component[BOTTOM] + margin - 1
    left, right = max(component[LEFT] - margin, 0), component[RIGHT] + margin - 1
    return motion_times[top // CELL_SIZE : bottom // CELL_SIZE + 1, left // CELL_SIZE : right // CELL_SIZE + 1]


@kernel
def reject_unmoved(
    components: Array, interiors: Array, timestamp: float, interval: float, motion_times: Array, labels: Array
) -> None:
    """Relabel as BACKGROUND the new components that have not moved in two frames in quick succession.

    A clock's digit or a switched lamp changes in one frame only.
    """
    is_moving, frame_area = np.zeros(len(components), np.bool_), motion_times.size * CELL_SIZE**2
    earliest_motion = timestamp - max(BIRTH_WINDOW_S, 1.5 * interval)
    for index in range(len(components)):
        area = components[index, AREA]
        if labels[index] != FOREGROUND:
            continue
        is_moving[index] = interiors[index, MOVED_AREA] > MIN_MOVED_AREA * np.sqrt(area)
        is_salient = SALIENT_AREA_FRACTIONS[0] < area / frame_area < SALIENT_AREA_FRACTIONS[1]
        is_object = is_salient or 3 * interiors[index, KNOWN_AREA] > area
        if not is_object and is_moving[index]:
            cells = _get_cells(motion_times, components[index], int(np.sqrt(area)))
            for row in range(cells.shape[0]):
                for column in range(cells.shape[1]):
                    is_object |= cells[row, column] >= earliest_motion
        labels[index] = FOREGROUND if is_object else BACKGROUND
    for index in range(len(components)):
        if is_moving[index]:
            _get_cells(motion_times, components[index], int(np.int64(0))).fill(timestamp)
