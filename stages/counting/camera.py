"""The camera model that four ground points imply."""

from typing import NamedTuple

import numpy as np

from stages.counting.settings import Calibration
from stages.frame import Array, FrameGeometry

FOCAL_LENGTHS = np.geomspace(0.25, 12, 400)  # Candidates, in frame widths.
FOCAL_PRIOR_WEIGHT = 1e-4  # Decides for a normal lens when the points leave the focal length open.
MIN_DEPTH_VARIATION = 0.02  # Across the frame. With less, the view is treated as from straight above and far away.


class Camera(NamedTuple):
    projection: Array  # 3×4, from meters (x, y, height) to pixels.
    to_ground: Array  # 3×3, from pixels to meters.
    height_m: float


def _compute_homography(ground_points: Array, image_points: Array) -> Array:
    """Return the ground-to-image homography, scaled so that points in front of the camera have positive depth."""
    rows = []
    for (x, y), (u, v) in zip(ground_points, image_points, strict=True):
        rows += [[x, y, 1, 0, 0, 0, -u * x, -u * y, -u], [0, 0, 0, x, y, 1, -v * x, -v * y, -v]]
    homography: Array = np.linalg.svd(np.array(rows)).Vh[-1].reshape(3, 3)
    return homography / (homography[2] @ (*ground_points[0], 1))  # type: ignore[no-any-return]


def _estimate_focal_length(homography: Array) -> float:
    """Return the focal length at which the ground's axes are closest to orthogonal and of equal length."""
    depth_row = np.linalg.inv(homography)[2]
    if np.hypot(*depth_row[:2]) < MIN_DEPTH_VARIATION * abs(depth_row[2]):
        return float(FOCAL_LENGTHS[-1])
    scales = np.stack([1 / FOCAL_LENGTHS, 1 / FOCAL_LENGTHS, np.ones_like(FOCAL_LENGTHS)], axis=1)
    axis_x, axis_y = scales * homography[:, 0], scales * homography[:, 1]
    square_x, square_y = np.vecdot(axis_x, axis_x), np.vecdot(axis_y, axis_y)
    errors = ((2 * np.vecdot(axis_x, axis_y)) ** 2 + (square_x - square_y) ** 2) / (square_x + square_y) ** 2
    return float(FOCAL_LENGTHS[np.argmin(errors + FOCAL_PRIOR_WEIGHT * np.log(FOCAL_LENGTHS) ** 2)])


def create_camera(calibration: Calibration, geometry: FrameGeometry) -> Camera:
    """The height axis assumes square pixels and a principal point at the frame's center.

    The ground's origin is the mean of `ground_points`.
    """
    width, height = geometry.source_width, geometry.source_height
    ground_points = np.array(calibration.ground_points) - np.mean(calibration.ground_points, axis=0)
    homography = _compute_homography(ground_points, (np.array(calibration.image_points) - 0.5) * (1, height / width))
    focal_length = _estimate_focal_length(homography)
    intrinsics = np.diag([focal_length, focal_length, 1])
    axis_x, axis_y, origin = np.linalg.solve(intrinsics, homography).T
    axis_z = np.cross(axis_x, axis_y)
    axis_z /= np.sqrt(np.linalg.norm(axis_z))
    if axis_z @ origin > 0:  # The camera is above the ground, whichever handedness the map has.
        axis_z = -axis_z
    to_pixels = np.array([[width, 0, width / 2], [0, width, height / 2], [0, 0, 1]])
    projection = to_pixels @ intrinsics @ np.stack([axis_x, axis_y, axis_z, origin], axis=1)
    to_ground = np.ascontiguousarray(np.linalg.inv(projection[:, [0, 1, 3]]))
    return Camera(projection, to_ground, float(abs(np.linalg.solve(projection[:, :3], projection[:, 3])[2])))
