import cv2
import numpy as np

from pipeline.simulator.meshes import Material, create_box
from pipeline.simulator.rasterizer import draw_mesh, expose_image
from pipeline.simulator.viewpoint import Viewpoint

SIZE = (160, 90)
BOX_LIMITS = np.array([[-6, -2, 0], [6, 2, 4]])


def intersect_box(origins, directions):
    """Return the parameter at which each ray enters the box, or infinity."""
    limits = (BOX_LIMITS[:, None, None] - origins) / directions
    entries, exits = limits.min(axis=0).max(axis=-1), limits.max(axis=0).min(axis=-1)
    return np.where((entries < exits) & (exits > 0), entries, np.inf)


def test_depths_and_shadow_match_ray_casting():
    viewpoint = Viewpoint(3, *SIZE)
    viewpoint.sun = np.array([0.6, -0.48, 0.64])
    columns, rows = np.meshgrid(np.arange(SIZE[0]) + 0.5, np.arange(SIZE[1]) + 0.5)
    rays = np.dstack([columns, rows, np.ones_like(rows)]) @ np.linalg.inv(viewpoint.projection[:, :3]).T
    ground_points = viewpoint.position - rays * (viewpoint.position[2] / rays[..., 2:])
    expected_depths = 1 / intersect_box(viewpoint.position, rays)
    expected_shadow = np.isfinite(intersect_box(ground_points, viewpoint.sun)) & (expected_depths == 0)

    colors, depths = np.zeros(SIZE[::-1], np.uint32), np.zeros(SIZE[::-1], np.float32)
    mesh, view = (
        create_box(*BOX_LIMITS.T, Material(200, 0, 0)),
        (viewpoint.projection, viewpoint.position, viewpoint.sun),
    )
    for is_shadow in (True, False):
        draw_mesh(tuple(mesh), (0j, 1 + 0j), view, (colors, depths, np.ones_like(colors)), is_shadow, np.zeros(4))
    np.testing.assert_allclose(depths, expected_depths, rtol=1e-5)
    np.testing.assert_array_equal(colors == 1, expected_shadow)
    assert min(expected_shadow.sum(), np.count_nonzero(depths)) > 30


def test_exposure_matches_a_bilinear_warp():
    generator = np.random.default_rng(0)
    scene, noise = generator.integers(0, 256, (24, 34, 3), np.uint8), generator.integers(-9, 9, (20, 30, 3), np.int8)
    image = np.empty(noise.shape, np.uint8)
    expose_image(scene.reshape(24, -1), 1.25, 2.5, 0.9, noise.ravel(), image.reshape(20, -1))
    warped = cv2.warpAffine(scene.astype(np.float32), np.array([[1, 0, -1.25], [0, 1, -2.5]]), (30, 20))
    np.testing.assert_allclose(image, np.clip(0.9 * warped + noise, 0, 255), atol=3.5)
