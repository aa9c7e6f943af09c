"""Groups flow vectors into motion classes without being told their number."""

import math

import cv2
import numpy as np

from stages.frame import Array
from stages.jit import inline_kernel, kernel

NO_CLASS = -1
MAX_CLASS_COUNT = 12  # Per connected region, which follows from MIN_CLASS_FRACTION.
MIN_CLASS_FRACTION = 0.08
MIN_TOLERANCE = 0.6  # Velocities within this many pixels per frame are in one class.
RELATIVE_TOLERANCE = 0.15  # So are those within this fraction of the speed.
# Perspective spreads a rigid object's velocities farther, but without a gap. Prototypes within this fraction of the
# speed therefore merge, unless they are MIN_SEPARATION times the sum of their standard deviations apart.
PERSPECTIVE_TOLERANCE = 0.5
MIN_SEPARATION = 2.8
MAX_PROTOTYPE_COUNT = 24
MAX_GAP = 2  # Pixels without a vector that a region of a flow field may bridge.
MIN_REGION_SIZE = 8
VELOCITY_X, VELOCITY_Y, MEMBER_COUNT, SCATTER = range(4)  # Columns of a prototype; SCATTER sums squared deviations.


@inline_kernel
def _find_prototype(prototypes: Array, count: int, x: float, y: float, deviation: float, tolerance: float) -> int:
    """Return the nearest of the first `count` prototypes that a velocity can join, or NO_CLASS.

    `deviation` is the standard deviation of the group whose mean is (`x`, `y`), or negative for a single velocity.
    """
    best_index, best_distance = NO_CLASS, math.inf
    for index in range(count):
        other_x, other_y = prototypes[index, VELOCITY_X], prototypes[index, VELOCITY_Y]
        speed = math.sqrt(max(x * x + y * y, other_x * other_x + other_y * other_y))
        limit = max(tolerance, RELATIVE_TOLERANCE * speed)
        if deviation >= 0:
            deviation_sum = deviation + math.sqrt(prototypes[index, SCATTER] / prototypes[index, MEMBER_COUNT])
            limit = max(limit, min(PERSPECTIVE_TOLERANCE * speed, MIN_SEPARATION * deviation_sum))
        distance = (x - other_x) ** 2 + (y - other_y) ** 2
        if distance < min(best_distance, limit * limit):
            best_index, best_distance = index, distance
    return best_index


@inline_kernel
def _add_members(prototypes: Array, index: int, x: float, y: float, member_count: float, scatter: float) -> None:
    delta_x, delta_y = x - prototypes[index, VELOCITY_X], y - prototypes[index, VELOCITY_Y]
    rate = member_count / (prototypes[index, MEMBER_COUNT] + member_count)
    prototypes[index, SCATTER] += scatter + rate * prototypes[index, MEMBER_COUNT] * (delta_x**2 + delta_y**2)
    prototypes[index, MEMBER_COUNT] += member_count
    prototypes[index, VELOCITY_X] += rate * delta_x
    prototypes[index, VELOCITY_Y] += rate * delta_y


@kernel
def cluster_velocities(velocities: Array, tolerance: float) -> tuple[Array, Array]:
    """Return the prototypes of one region's (vx, vy) rows, and each velocity's prototype.

    A velocity beyond the tolerance of every prototype founds a new one. Prototypes then merge, largest first. One
    with less than MIN_CLASS_FRACTION of the velocities is no class: its member count is 0, and its members NO_CLASS.
    """
    prototypes, prototype_count = np.zeros((MAX_PROTOTYPE_COUNT, 4)), 0
    labels = np.empty(len(velocities), np.int64)
    for index in range(len(velocities)):
        x, y = np.float64(velocities[index, 0]), np.float64(velocities[index, 1])
        label = _find_prototype(prototypes, prototype_count, x, y, -1.0, tolerance)
        if label == NO_CLASS and prototype_count < MAX_PROTOTYPE_COUNT:
            label, prototype_count = prototype_count, prototype_count + 1
        if label != NO_CLASS:
            _add_members(prototypes, label, x, y, 1.0, 0.0)
        labels[index] = label

    classes, class_count = np.zeros((prototype_count, 4)), 0
    class_indices = np.empty(prototype_count, np.int64)
    for _ in range(prototype_count):
        largest = 0
        for index in range(prototype_count):
            largest = index if prototypes[index, MEMBER_COUNT] > prototypes[largest, MEMBER_COUNT] else largest
        x, y = prototypes[largest, VELOCITY_X], prototypes[largest, VELOCITY_Y]
        member_count, scatter = prototypes[largest, MEMBER_COUNT], prototypes[largest, SCATTER]
        label = _find_prototype(classes, class_count, x, y, math.sqrt(scatter / member_count), tolerance)
        if label == NO_CLASS:
            label, class_count = class_count, class_count + 1
        _add_members(classes, label, x, y, member_count, scatter)
        class_indices[largest], prototypes[largest, MEMBER_COUNT] = label, 0

    for label in range(class_count):
        if classes[label, MEMBER_COUNT] < max(MIN_CLASS_FRACTION * len(velocities), min(len(velocities), 3)):
            classes[label, MEMBER_COUNT] = 0
    for index in range(len(velocities)):
        if labels[index] != NO_CLASS:
            label = class_indices[labels[index]]
            labels[index] = label if classes[label, MEMBER_COUNT] else NO_CLASS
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
