"""Renders the intersection. The static scene is drawn once; each frame redraws only the regions of moving objects."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from pipeline.simulator.meshes import Mesh
from pipeline.simulator.rasterizer import draw_mesh, expose_image
from pipeline.simulator.roads import get_route
from pipeline.simulator.scenery import GRASS, create_ground_mesh, create_scenery_mesh
from pipeline.simulator.viewpoint import Viewpoint
from stages.frame import Array

SUPERSAMPLING = 2
SHADOW_FACTORS = (0.68, 0.61, 0.57, 1.0)  # BGRA: shade is lit by the blue sky.
NOISE_SIGMA = 2.0  # Gray levels.
SHAKE_AMPLITUDE = 0.001  # Of the frame's width, in a gust.
TEXTURE_SIZE = 1024
WEAR_EXTENT_M = 256
GRAIN_EXTENT_M = 40


class Instance(NamedTuple):
    mesh: Mesh
    position: complex = 0j
    heading: complex = 1 + 0j


def _create_noise_texture(generator: np.random.Generator, amplitudes: dict[int, float]) -> Array:
    """Return the sum of smooth noise layers, given as standard deviations by their number of cells across."""
    texture = np.zeros((TEXTURE_SIZE, TEXTURE_SIZE), np.float32)
    for cell_count, amplitude in amplitudes.items():
        cells = amplitude * generator.standard_normal((cell_count, cell_count), np.float32)
        texture += cv2.resize(cells, texture.shape, interpolation=cv2.INTER_CUBIC)
    return texture


def _create_wear_texture(generator: np.random.Generator) -> Array:
    """Return relative brightness over the whole ground: stains, and tire tracks along the routes."""
    tracks = np.zeros((TEXTURE_SIZE, TEXTURE_SIZE), np.float32)
    for route in (get_route(leg_index, turn) for leg_index in range(4) for turn in "LTR"):
        points = route.points[::5]
        normals = 1j * np.gradient(points)
        for offset in (-0.8, 0.8):
            texels = ((points + offset * normals) / WEAR_EXTENT_M + 0.5 + 0.5j) * TEXTURE_SIZE
            polyline = (16 * np.column_stack([texels.real, texels.imag]) - 8).astype(np.int32)
            cv2.polylines(tracks, [polyline], False, (-0.085,), 2, shift=4)
    return cv2.GaussianBlur(tracks, (0, 0), 1.1) + _create_noise_texture(generator, {24: 0.03, 90: 0.022, 300: 0.016})


class Renderer:
    def __init__(self, viewpoint: Viewpoint, seed: int) -> None:
        self._viewpoint = viewpoint
        self._generator = np.random.default_rng(seed)
        self._margin = math.ceil(SHAKE_AMPLITUDE * viewpoint.width) + 1
        self._view = (viewpoint.get_sample_projection(self._margin, SUPERSAMPLING), viewpoint.position, viewpoint.sun)
        shape = tuple(SUPERSAMPLING * (size + 2 * self._margin) for size in (viewpoint.height, viewpoint.width))
        self._colors = np.full(shape, int(GRASS.red) << 16 | int(GRASS.green) << 8 | int(GRASS.blue), np.uint32)
        self._depths, self._shadow_colors = np.zeros(shape, np.float32), np.zeros(shape, np.uint32)
        self._draw_static_scene()
        self._static_colors, self._static_depths = self._colors.copy(), self._depths.copy()
        self._static_scene = self._resolve_samples(self._colors)
        self._scene = self._static_scene.copy()
        self._shake_phases = self._generator.uniform(0, 2 * math.pi, 6).tolist()
        # Mostly luminance noise, as after a camera's own filtering. Each frame takes it from a random offset.
        noise = NOISE_SIGMA * self._generator.standard_normal(viewpoint.width * viewpoint.height + 2**18, np.float32)
        self._noise = np.rint(noise).astype(np.int8).repeat(3)

    def render_frame(self, instances: Sequence[Instance], timestamp: float) -> tuple[Array, Array]:
        """Return the BGR image, and each instance's box (left, top, right, bottom), which is NaN if out of view."""
        bounds = np.tile([np.inf, np.inf, -np.inf, -np.inf], (len(instances), 1))
        for instance, instance_bounds in zip(instances, bounds, strict=True):
            self._draw_instance(instance, True, instance_bounds)
        shadow_bounds, bounds[:] = bounds.copy(), (np.inf, np.inf, -np.inf, -np.inf)
        for instance, instance_bounds in zip(instances, bounds, strict=True):
            self._draw_instance(instance, False, instance_bounds)
        starts = np.floor(np.minimum(bounds, shadow_bounds)[:, :2] / SUPERSAMPLING)
        stops = np.ceil(np.maximum(bounds, shadow_bounds)[:, 2:] / SUPERSAMPLING)
        regions = np.hstack([starts, stops])[(stops > starts).all(axis=1)].astype(int).tolist()
        shift_x, shift_y = self._compute_shift(timestamp)
        image = self._expose_regions(regions, shift_x, shift_y, timestamp)
        boxes = np.where(np.isfinite(bounds), bounds / SUPERSAMPLING - (shift_x, shift_y) * 2, np.nan)
        return image, boxes.clip(0, (self._viewpoint.width, self._viewpoint.height) * 2)

    def _expose_regions(self, regions: list[list[int]], shift_x: float, shift_y: float, timestamp: float) -> Array:
        """Return the camera's image of the scene with the samples in `regions`, and erase those samples."""
        pixel_slices = [np.s_[top:bottom, left:right] for left, top, right, bottom in regions]
        sample_slices = [
            tuple(slice(SUPERSAMPLING * axis.start, SUPERSAMPLING * axis.stop) for axis in key) for key in pixel_slices
        ]
        for pixels, samples in zip(pixel_slices, sample_slices, strict=True):
            self._scene[pixels] = self._resolve_samples(self._colors[samples])
        image = np.empty((self._viewpoint.height, self._viewpoint.width, 3), np.uint8)
        gain = 0.98 + 0.02 * math.sin(timestamp / 7 + self._shake_phases[5])
        noise = self._noise[3 * self._generator.integers(2**18) :]
        expose_image(
            self._scene.reshape(len(self._scene), -1), shift_x, shift_y, gain, noise, image.reshape(len(image), -1)
        )
        for pixels, samples in zip(pixel_slices, sample_slices, strict=True):
            self._scene[pixels] = self._static_scene[pixels]
            self._colors[samples], self._depths[samples] = self._static_colors[samples], self._static_depths[samples]
        return image

    def _compute_shift(self, timestamp: float) -> tuple[float, float]:
        """Return the image's offset in the scene: the mast sways at two frequencies, in gusts."""
        phases = self._shake_phases
        amplitude = SHAKE_AMPLITUDE * self._viewpoint.width * (0.6 + 0.4 * math.sin(0.37 * timestamp + phases[4]))
        x = 0.7 * math.sin(5.3 * timestamp + phases[0]) + 0.3 * math.sin(13.1 * timestamp + phases[1])
        y = 0.7 * math.sin(6.1 * timestamp + phases[2]) + 0.3 * math.sin(14.9 * timestamp + phases[3])
        return self._margin + amplitude * x, self._margin + amplitude * y

    @staticmethod
    def _get_channels(samples: Array) -> Array:
        return samples.view(np.uint8).reshape(*samples.shape, 4)

    def _resolve_samples(self, samples: Array) -> Array:
        size = (samples.shape[1] // SUPERSAMPLING, samples.shape[0] // SUPERSAMPLING)
        return cv2.cvtColor(
            cv2.resize(self._get_channels(samples), size, interpolation=cv2.INTER_AREA), cv2.COLOR_BGRA2BGR
        )

    def _draw_instance(self, instance: Instance, is_shadow: bool, bounds: Array) -> None:
        buffers = (self._colors, self._depths, self._shadow_colors)
        draw_mesh(tuple(instance.mesh), instance[1:], self._view, buffers, is_shadow, bounds)  # type: ignore[arg-type]

    def _warp_texture(self, texture: Array, extent_m: float) -> Array:
        """Return a ground texture, tiled every `extent_m` and centered on the origin, at the scene's resolution."""
        step = extent_m / TEXTURE_SIZE
        to_ground = np.array([[step, 0, -extent_m / 2], [0, step, -extent_m / 2], [0, 0, 1]])
        homography = self._viewpoint.get_sample_projection(self._margin, 1)[:, [0, 1, 3]] @ to_ground
        size = (self._colors.shape[1] // SUPERSAMPLING, self._colors.shape[0] // SUPERSAMPLING)
        return cv2.warpPerspective(texture, homography, size, borderMode=cv2.BORDER_WRAP)

    def _draw_static_scene(self) -> None:
        unused_bounds, channels = np.zeros(4), self._get_channels(self._colors)
        self._draw_instance(Instance(create_ground_mesh()), False, unused_bounds)
        grain = _create_noise_texture(self._generator, {200: 0.012, TEXTURE_SIZE: 0.035})
        brightness = self._warp_texture(_create_wear_texture(self._generator), WEAR_EXTENT_M)
        brightness += self._warp_texture(grain, GRAIN_EXTENT_M)
        brightness *= np.where(self._depths[::SUPERSAMPLING, ::SUPERSAMPLING] > 0, 1, 2)  # Grass varies more.
        factors = cv2.resize(cv2.convertScaleAbs(brightness, alpha=128, beta=128), self._colors.shape[::-1])
        cv2.multiply(channels, cv2.merge([factors] * 4), channels, 1 / 128)
        cv2.transform(channels, np.diag(SHADOW_FACTORS), self._get_channels(self._shadow_colors))
        self._depths.fill(0)  # Everything stands on the ground, so the ground hides nothing.
        scenery = Instance(create_scenery_mesh(self._generator, self._viewpoint.ground_position))
        for is_shadow in (True, False):
            self._draw_instance(scenery, is_shadow, unused_bounds)
        np.copyto(self._shadow_colors, self._colors, where=self._depths > 0)
