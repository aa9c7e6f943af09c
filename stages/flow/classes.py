"""Groups flow vectors into motion classes without being told their number."""

import cv2
import numpy as np

from stages.frame import Array
from stages.jit import inline_kernel, kernel

NO_CLASS = -1
MAX_CLASS_COUNT = 6  # Per connected region; follows from MIN_CLASS_FRACTION.
MIN_CLASS_FRACTION = 0.15
MIN_TOLERANCE = 0.6  # Velocities within this many pixels per frame are in one class.
RELATIVE_TOLERANCE = 0.35  # Or within this fraction of the speed: perspective spreads a rigid object's velocities.
MAX_PROTOTYPE_COUNT = 24
MAX_GAP = 2  # Pixels without a vector that a region of a flow field may bridge.
MIN_REGION_SIZE = 8


@inline_kernel
def _get_relative_distance(first_x: float, first_y: float, second_x: float, second_y: float, tolerance: float) -> float:
    """Return the squared distance of two velocities in units of their tolerance."""
    squared_speed = max(first_x**2 + first_y**2, second_x**2 + second_y**2)
    return ((first_x - second_x) ** 2 + (first_y - second_y) ** 2) / max(
        tolerance**2, RELATIVE_TOLERANCE**2 * squared_speed
    )


@inline_kernel
def _find_prototype(prototypes: Array, count: int, x: float, y: float, tolerance: float) -> int:
    """Return the index of the nearest of the first `count` prototypes within the tolerance, or NO_CLASS."""
    best_index, best_distance = NO_CLASS, 1.0
    for index in range(count):
        distance = _get_relative_distance(prototypes[index, 0], prototypes[index, 1], x, y, tolerance)
        if distance < best_distance:
            best_index, best_distance = index, distance
    return best_index


@inline_kernel
def _add_members(prototypes: Array, index: int, x: float, y: float, member_count: float) -> None:
    prototypes[index, 2] += member_count
    rate = member_count / prototypes[index, 2]
    prototypes[index, 0] += rate * (x - prototypes[index, 0])
    prototypes[index, 1] += rate * (y - prototypes[index, 1])


@kernel
def cluster_velocities(velocities: Array, tolerance: float) -> tuple[Array, Array]:
    """Return the classes of one region's (vx, vy) rows, as (vx, vy, member count) rows, and each velocity's class.

    A velocity beyond the tolerance of every prototype founds a new one. Prototypes then merge, largest first.
    """
    prototypes, prototype_count = np.zeros((MAX_PROTOTYPE_COUNT, 3)), 0
    labels = np.empty(len(velocities), np.int64)
    for index in range(len(velocities)):
        x, y = velocities[index, 0], velocities[index, 1]
        label = _find_prototype(prototypes, prototype_count, x, y, tolerance)
        if label == NO_CLASS and prototype_count < MAX_PROTOTYPE_COUNT:
            label, prototype_count = prototype_count, prototype_count + 1
        if label != NO_CLASS:
            _add_members(prototypes, label, x, y, 1.0)
        labels[index] = label

    classes, class_count = np.zeros((prototype_count, 3)), 0
    class_indices = np.empty(prototype_count, np.int64)
    for _ in range(prototype_count):
        largest = 0
        for index in range(prototype_count):
            largest = index if prototypes[index, 2] > prototypes[largest, 2] else largest
        x, y = prototypes[largest, 0], prototypes[largest, 1]
        label = _find_prototype(classes, class_count, x, y, tolerance)
        if label == NO_CLASS:
            label, class_count = class_count, class_count + 1
        _add_members(classes, label, x, y, prototypes[largest, 2])
        class_indices[largest], prototypes[largest, 2] = label, 0

    for index in range(len(velocities)):
        if labels[index] != NO_CLASS:
            label = class_indices[labels[index]]
            labels[index] = label if classes[label, 2] >= MIN_CLASS_FRACTION * len(velocities) else NO_CLASS
    return classes[:class_count], labels


def group_motion_classes(flow: Array) -> Array:
    """Return each pixel's motion class, numbered from 0, or -1 where it has none.

    A class is a set of similar vectors within one connected region of `flow`, as `estimate_flow` returns it.
    """
    is_known = ~np.isnan(flow[..., 0])
    _, regions = cv2.connectedComponents(cv2.dilate(is_known.view(np.uint8), np.ones((MAX_GAP + 1,) * 2, np.uint8)))
    pixels = np.flatnonzero(is_known)
    pixels = pixels[np.argsort(regions.ravel()[pixels], kind="stable")]
    velocities = np.ascontiguousarray(flow, np.float32).reshape(-1, 2)
    classes, class_count = np.full(is_known.size, NO_CLASS, np.int32), 0
    for region in np.split(pixels, np.flatnonzero(np.diff(regions.ravel()[pixels])) + 1):
        if len(region) >= MIN_REGION_SIZE:
            _, labels = cluster_velocities(velocities[region], MIN_TOLERANCE)
            used_labels, indices = np.unique(labels[labels != NO_CLASS], return_inverse=True)
            classes[region[labels != NO_CLASS]] = class_count + indices
            class_count += len(used_labels)
    return classes.reshape(is_known.shape)
