"""The seeded camera position and sun direction."""

import cmath
import math
import random

import numpy as np

from stages.frame import Array

HORIZONTAL_FIELD_OF_VIEW = math.radians(68)


class Viewpoint:
    """A pinhole camera on a mast at one corner, aimed at the intersection."""

    def __init__(self, seed: int, width: int, height: int) -> None:
        uniform = random.Random(f"viewpoint {seed}").uniform
        self.width, self.height = width, height
        bearing = math.radians(uniform(24, 66) + 90 * int(uniform(0, 4)))
        self.ground_position = cmath.rect(uniform(33, 38), bearing)
        self.position = np.array([self.ground_position.real, self.ground_position.imag, uniform(15, 20)])
        forward = np.array([1.5 * math.cos(bearing), 1.5 * math.sin(bearing), 0]) - self.position
        right = np.cross(forward, (0, 0, 1))
        rotation = np.array([axis / np.linalg.norm(axis) for axis in (right, np.cross(forward, right), forward)])
        focal_length = max(width, height * 16 / 9) / 2 / math.tan(HORIZONTAL_FIELD_OF_VIEW / 2)
        intrinsics = np.array([[focal_length, 0, width / 2], [0, focal_length, height / 2], [0, 0, 1]])
        self.projection = intrinsics @ np.column_stack([rotation, -rotation @ self.position])
        x_row, y_row, depth_row = self.projection
        planes = (x_row, width * depth_row - x_row, y_row, height * depth_row - y_row)
        self._view_planes = [(plane / np.linalg.norm(plane[:3])).tolist() for plane in planes]
        sun_elevation = math.radians(uniform(38, 62))
        sun = cmath.rect(math.cos(sun_elevation), bearing + uniform(-2.2, 2.2))
        self.sun = np.array([sun.real, sun.imag, math.sin(sun_elevation)])

    def project_point(self, point: complex, z: float = 0.0) -> tuple[float, float]:
        """Return a world position in fractions of the frame."""
        u, v, depth = (self.projection @ (point.real, point.imag, z, 1)).tolist()
        return u / depth / self.width, v / depth / self.height

    def is_near_view(self, point: complex, radius: float) -> bool:
        """Return whether a sphere around a ground position reaches inside all four sides of the view frustum."""
        return all(a * point.real + b * point.imag + offset > -radius for a, b, _, offset in self._view_planes)

    def get_sample_projection(self, margin: int, samples_per_pixel: int) -> Array:
        """Return the projection into a supersampled image that has `margin` extra pixels on each side."""
        scaling = np.diag([samples_per_pixel, samples_per_pixel, 1.0])
        projection: Array = scaling @ np.array([[1, 0, margin], [0, 1, margin], [0, 0, 1]]) @ self.projection
        return projection
