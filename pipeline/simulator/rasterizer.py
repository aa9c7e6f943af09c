"""Kernels that draw meshes into a depth-buffered image of packed BGRA samples, and that imitate the camera's sensor."""

import math

import numpy as np

from stages.frame import Array
from stages.jit import kernel

NEAR_DEPTH_M = 1.0
SKY_COLOR = (196.0, 214.0, 238.0)  # RGB.


@kernel
def _shade_quad(corners: Array, material: Array, camera_position: Array, sun: Array) -> int:
    """Return the packed color of a quadrilateral in world coordinates, or -1 if it faces away from the camera."""
    ax, ay, az = corners[2, 0] - corners[0, 0], corners[2, 1] - corners[0, 1], corners[2, 2] - corners[0, 2]
    bx, by, bz = corners[3, 0] - corners[1, 0], corners[3, 1] - corners[1, 1], corners[3, 2] - corners[1, 2]
    nx, ny, nz = ay * bz - az * by, az * bx - ax * bz, ax * by - ay * bx
    vx, vy, vz = (
        camera_position[0] - corners[0, 0],
        camera_position[1] - corners[0, 1],
        camera_position[2] - corners[0, 2],
    )
    normal_scale, view_scale = 1 / math.sqrt(nx * nx + ny * ny + nz * nz), 1 / math.sqrt(vx * vx + vy * vy + vz * vz)
    view_cosine = (nx * vx + ny * vy + nz * vz) * normal_scale * view_scale
    if not view_cosine > 0:
        return -1
    sun_cosine, gloss = (nx * sun[0] + ny * sun[1] + nz * sun[2]) * normal_scale, max(material[3], 0.0)
    light = 1.0 if material[3] < 0 else 0.58 + 0.1 * nz * normal_scale + 0.42 * max(sun_cosine, 0.0)
    # The mirrored view ray sees the sky if it points up, and a glint if it points at the sun.
    mirror_z = 2 * view_cosine * nz * normal_scale - vz * view_scale
    glint = max(2 * view_cosine * sun_cosine - (vx * sun[0] + vy * sun[1] + vz * sun[2]) * view_scale, 0.0) ** 12
    reflection = gloss * (min(max(mirror_z + 0.5, 0.1), 1.0) * (0.14 + 0.5 * (1 - view_cosine) ** 3) + 0.45 * glint)
    color = 0
    for channel in range(3):
        value = material[channel] * light * (1 - reflection) + SKY_COLOR[channel] * reflection
        color = color << 8 | int(min(value, 255.0))
    return color


@kernel
def _project_quad(corners: Array, projection: Array, size: tuple[int, int], points: Array, bounds: Array) -> bool:
    """Write each corner's (u, v, inverse depth) to `points`. If they are in view, enlarge `bounds` and return True."""
    left = top = np.inf
    right = bottom = -np.inf
    for index in range(4):
        x, y, z = corners[index, 0], corners[index, 1], corners[index, 2]
        depth = projection[2, 0] * x + projection[2, 1] * y + projection[2, 2] * z + projection[2, 3]
        if depth < NEAR_DEPTH_M:
            return False
        u = (projection[0, 0] * x + projection[0, 1] * y + projection[0, 2] * z + projection[0, 3]) / depth
        v = (projection[1, 0] * x + projection[1, 1] * y + projection[1, 2] * z + projection[1, 3]) / depth
        points[index, 0], points[index, 1], points[index, 2] = u, v, 1 / depth
        left, top, right, bottom = min(left, u), min(top, v), max(right, u), max(bottom, v)
    if right <= 0 or bottom <= 0 or left >= size[1] or top >= size[0]:
        return False
    bounds[0], bounds[1] = min(bounds[0], max(left, 0.0)), min(bounds[1], max(top, 0.0))
    bounds[2], bounds[3] = max(bounds[2], min(right, size[1])), max(bounds[3], min(bottom, size[0]))
    return True


@kernel
def _fill_quad(points: Array, color: int, colors: Array, depths: Array, shadow_colors: Array, is_shadow: bool) -> None:
    """Fill the samples whose centers are inside: from `shadow_colors`, or with `color` where it is the nearest."""
    top = min(min(points[0, 1], points[1, 1]), min(points[2, 1], points[3, 1]))
    bottom = max(max(points[0, 1], points[1, 1]), max(points[2, 1], points[3, 1]))
    for row in range(max(math.ceil(top - 0.5), 0), min(math.ceil(bottom - 0.5), colors.shape[0])):
        left, right, left_depth, right_depth, v = np.inf, -np.inf, 0.0, 0.0, row + 0.5
        for start in range(4):
            end = (start + 1) & 3
            if (points[start, 1] <= v) != (points[end, 1] <= v):
                fraction = (v - points[start, 1]) / (points[end, 1] - points[start, 1])
                u = points[start, 0] + fraction * (points[end, 0] - points[start, 0])
                depth = points[start, 2] + fraction * (points[end, 2] - points[start, 2])
                if u < left:
                    left, left_depth = u, depth
                if u > right:
                    right, right_depth = u, depth
        if right > left:
            first, stop = max(math.ceil(left - 0.5), 0), min(math.ceil(right - 0.5), colors.shape[1])
            slope = (right_depth - left_depth) / (right - left)
            for column in range(np.uint64(first), np.uint64(max(stop, first))):
                depth = left_depth + slope * (column + 0.5 - left)
                if is_shadow:
                    colors[row, column] = shadow_colors[row, column]
                elif depth > depths[row, column]:
                    depths[row, column], colors[row, column] = depth, color


@kernel
def draw_mesh(
    mesh: tuple[Array, Array],
    pose: tuple[complex, complex],
    view: tuple[Array, Array, Array],
    buffers: tuple[Array, Array, Array],
    is_shadow: bool,
    bounds: Array,
) -> None:
    """Draw a mesh at (position, heading), or its shadow on the ground, and enlarge `bounds` (left, top, right, bottom).

    `view` is the projection, camera position and unit vector to the sun. `buffers` are the colors, the inverse depths
    and the colors in shadow.
    """
    (quads, materials), (position, heading), (projection, camera_position, sun) = mesh, pose, view
    corners, points = np.empty((4, 3)), np.empty((4, 3))
    for index in range(len(quads)):
        for corner in range(4):
            point, z = (
                position + heading * complex(quads[index, corner, 0], quads[index, corner, 1]),
                quads[index, corner, 2],
            )
            corners[corner, 0], corners[corner, 1], corners[corner, 2] = point.real, point.imag, z
            if is_shadow:
                for axis in range(3):
                    corners[corner, axis] -= sun[axis] * z / sun[2]
        color = _shade_quad(corners, materials[index], camera_position, sun)
        if color >= 0 and _project_quad(corners, projection, buffers[0].shape, points, bounds):
            _fill_quad(points, color, buffers[0], buffers[1], buffers[2], is_shadow)


@kernel
def expose_image(scene: Array, shift_x: float, shift_y: float, gain: float, noise: Array, image: Array) -> None:
    """Resample rows of interleaved BGR at a positive subpixel offset, scale them by `gain` (at most 1), add noise."""
    column, row = int(shift_x), int(shift_y)
    fraction_x, fraction_y = shift_x - column, shift_y - row
    weight_01, weight_10 = (
        np.uint16(256 * gain * fraction_x * (1 - fraction_y)),
        np.uint16(256 * gain * (1 - fraction_x) * fraction_y),
    )
    weight_11 = np.uint16(256 * gain * fraction_x * fraction_y)
    weight_00 = np.uint16(int(256 * gain) - weight_01 - weight_10 - weight_11)
    for y in range(image.shape[0]):
        upper, lower = scene[y + row, 3 * column :], scene[y + row + 1, 3 * column :]
        output, row_noise = image[y], noise[y * image.shape[1] :]
        for x in range(len(output)):
            total = np.uint16(
                upper[x] * weight_00 + upper[x + 3] * weight_01 + lower[x] * weight_10 + lower[x + 3] * weight_11
            )
            output[x] = min(max(np.int16(np.int16(total >> 8) + row_noise[x]), np.int16(0)), np.int16(255))
