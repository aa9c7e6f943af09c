"""Layer 3's decision on each component: an object, a ghost of the background model, or neither."""

import numpy as np

from stages.components import AREA, BOTTOM, COMPONENT, END, LEFT, RIGHT, ROW, START, TOP
from stages.frame import BACKGROUND, FOREGROUND, GHOST, Array
from stages.jit import inline_kernel, kernel

# Columns of the evidence table.
PEAK_CHARGE, TEXTURE_CHANGE, MOVED_AREA, KNOWN_AREA = range(4)
NEW_EDGES, LOST_EDGES, CONTOUR_MOTION, CONTOUR_LENGTH = range(4, 8)
COLORED_AREA = 8
CONTOUR_REACH = 3  # Pixels on each side of the contour between which contrast is measured.
CELL_SIZE = 8  # Of the grid that remembers recent motion.
BIRTH_WINDOW_S = 0.35
SALIENT_AREA_FRACTIONS = 0.015, 0.25  # A component of this size is an object without having moved.


@inline_kernel
def _sample_contour(
    evidence: Array, bands: Array, background: Array, motion: Array, x: int, y: int, dx: int, dy: int, min_contrast: int
) -> None:
    """Count whether the contour at (x, y) is an edge in the frame alone or in the model alone."""
    height, width = bands.shape
    if x - dx >= 0 and x + dx < width and y - dy >= 0 and y + dy < height:
        first, second = float(bands[y - dy, x - dx]), float(bands[y + dy, x + dx])
        model_first, model_second = float(background[y - dy, x - dx]), float(background[y + dy, x + dx])
        frame_contrast = abs(second - first)
        # Light scales an edge's contrast with its brightness.
        model_contrast = abs(model_second - model_first) * (first + second + 32) / (model_first + model_second + 32)
        evidence[NEW_EDGES] += 2 * frame_contrast > 3 * model_contrast + 2 * min_contrast
        evidence[LOST_EDGES] += 2 * model_contrast > 3 * frame_contrast + 2 * min_contrast
        evidence[CONTOUR_MOTION] += motion[y, x] & 1
        evidence[CONTOUR_LENGTH] += 1


@kernel
def gather_evidence(runs: Array, component_count: int, min_contrast: int, planes: tuple[Array, ...]) -> Array:
    """Return the evidence table of the components."""
    candidates, charge, texture_change, motion, previous_mask, bands, background, contrast = planes
    table, last_row = np.zeros((component_count, 9), np.int64), len(bands) - 1
    for index in range(len(runs)):
        row, start, end = runs[index, ROW], runs[index, START], runs[index, END]
        evidence = table[runs[index, COMPONENT]]
        charges, moved, known = charge[row, start:end], motion[row, start:], previous_mask[row, start:]
        colored, colored_area = contrast[row, start:], np.uint16(0)
        peak, moved_area, known_area = np.uint8(0), np.uint16(0), np.uint16(0)
        for column in range(charges.size):
            peak = max(peak, charges[column])
            colored_area = np.uint16(colored_area + (colored[column] >> 7))
            moved_area = np.uint16(moved_area + (moved[column] & 1))
            known_area = np.uint16(known_area + (known[column] & 1))
        evidence[PEAK_CHARGE] = max(evidence[PEAK_CHARGE], peak)
        evidence[MOVED_AREA] += moved_area
        evidence[KNOWN_AREA] += known_area
        evidence[COLORED_AREA] += colored_area
        if row % 2 == 0:
            changes, total = texture_change[row // 2, start // 2 : end // 2], np.uint32(0)
            for column in range(changes.size):
                total = np.uint32(total + changes[column])
            evidence[TEXTURE_CHANGE] += 4 * total
            for column in (np.int64(start), end - 1):
                _sample_contour(evidence, bands, background, motion, column, row, CONTOUR_REACH, 0, min_contrast)
        above, below = candidates[max(row - 1, 0)], candidates[min(row + 1, last_row)]
        for column in range(start + (start & 1), end, 2):
            if not above[column] & below[column]:
                _sample_contour(evidence, bands, background, motion, column, row, 0, CONTOUR_REACH, min_contrast)
    return table


@kernel
def _get_cells(motion_times: Array, component: Array, margin: int) -> Array:
    top, left = max(component[TOP] - margin, 0) // CELL_SIZE, max(component[LEFT] - margin, 0) // CELL_SIZE
    return motion_times[
        top : (component[BOTTOM] + margin - 1) // CELL_SIZE + 1, left : (component[RIGHT] + margin - 1) // CELL_SIZE + 1
    ]


@kernel
def classify_components(
    components: Array,
    table: Array,
    area_limits: Array,
    timestamp: float,
    interval: float,
    tuning: Array,
    motion_times: Array,
) -> Array:
    """Return each component's label. `area_limits` holds the minimum, the maximum and the frame's area.

    A new object must move in two frames in quick succession, which a clock's digit or a switched lamp does not.
    """
    constants, labels = tuning[0], np.zeros(len(components), np.uint8)
    is_moving = np.zeros(len(components), np.bool_)
    earliest_motion = timestamp - max(BIRTH_WINDOW_S, 1.5 * interval)
    for index in range(len(components)):
        component, evidence = components[index], table[index]
        area = component[AREA]
        if area < area_limits[0] or evidence[PEAK_CHARGE] < constants.min_peak_charge:
            continue
        if evidence[TEXTURE_CHANGE] < constants.min_texture_change * min(area, 40 * np.sqrt(area)):
            continue
        is_static = evidence[CONTOUR_MOTION] <= constants.ghost_max_motion * evidence[CONTOUR_LENGTH]
        if is_static and evidence[LOST_EDGES] > constants.ghost_edge_ratio * evidence[NEW_EDGES]:
            labels[index] = GHOST
            continue
        if (
            2 * evidence[COLORED_AREA] < area
            and evidence[NEW_EDGES] < constants.min_new_edge_fraction * evidence[CONTOUR_LENGTH]
        ):
            continue
        is_moving[index] = evidence[MOVED_AREA] > constants.birth_motion * np.sqrt(area)
        is_salient = SALIENT_AREA_FRACTIONS[0] < area / area_limits[2] < SALIENT_AREA_FRACTIONS[1]
        is_object = is_salient or 3 * evidence[KNOWN_AREA] > area
        if not is_object and is_moving[index]:
            cells = _get_cells(motion_times, component, int(np.sqrt(area)))
            for row in range(cells.shape[0]):
                for column in range(cells.shape[1]):
                    is_object |= cells[row, column] >= earliest_motion
        labels[index] = FOREGROUND if is_object and area <= area_limits[1] else BACKGROUND
    for index in range(len(components)):
        if is_moving[index]:
            _get_cells(motion_times, components[index], 0).fill(timestamp)
    return labels
