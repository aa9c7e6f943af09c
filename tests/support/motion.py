"""Generated images and clips whose motion is known."""

from typing import NamedTuple

import cv2
import numpy as np

DIRECTIONS = [(x, y) for y in (-1, 0, 1) for x in (-1, 0, 1) if x or y]


def create_texture(shape, seed, *, mean=128, contrast=40, blur=1.5):
    """Return float32 noise with detail at the scale `blur` and at four times that."""
    generator = np.random.default_rng(seed)
    octaves = [cv2.GaussianBlur(generator.normal(size=shape), (0, 0), sigma) for sigma in (blur, 4 * blur)]
    texture = sum(octave / octave.std() for octave in octaves)
    return (mean + contrast * (texture - texture.mean()) / texture.std()).astype(np.float32)


def quantize_image(image, noise=0.0, seed=0):
    return np.clip(image + np.random.default_rng(seed).normal(0, noise, image.shape), 0, 255).round().astype(np.uint8)


def create_eight_squares(side=10, gap=12):
    """Return the paper's two binary frames, the true flow, and each square's index on it and a 3-pixel margin."""
    size = 3 * side + 4 * gap
    frames, flow = np.zeros((2, size, size), np.uint8), np.full((size, size, 2), np.nan, np.float32)
    squares = np.full((size, size), -1)
    for index, (velocity_x, velocity_y) in enumerate(DIRECTIONS):
        x, y = gap + (velocity_x + 1) * (side + gap), gap + (velocity_y + 1) * (side + gap)
        frames[0, y : y + side, x : x + side] = 255
        frames[1, y + velocity_y : y + velocity_y + side, x + velocity_x : x + velocity_x + side] = 255
        region = np.s_[y - 3 : y + side + 3, x - 3 : x + side + 3]
        flow[region], squares[region] = (velocity_x, velocity_y), index
    return frames[0], frames[1], flow, squares


class Sprite(NamedTuple):
    """A moving rectangle, in pixels and pixels per frame."""

    x: float
    y: float
    width: int
    height: int
    velocity_x: float
    velocity_y: float
    mean: float = 170
    contrast: float = 35


def render_sprites(background, sprites, frame_index, noise=1.0, seed=None):
    """Return a uint8 frame and its 0/1 silhouette mask."""
    image, mask = background, np.zeros(background.shape, np.uint8)
    for index, sprite in enumerate(sprites):
        x, y = sprite.x + frame_index * sprite.velocity_x, sprite.y + frame_index * sprite.velocity_y
        texture = create_texture((sprite.height, sprite.width), index + 1, mean=sprite.mean, contrast=sprite.contrast)
        layer = np.dstack([texture, np.ones_like(texture)])
        moved, opacity = cv2.split(cv2.warpAffine(layer, np.float32([[1, 0, x], [0, 1, y]]), background.shape[::-1]))
        image = image * (1 - opacity) + moved
        mask[opacity > 0.5] = 1
    return quantize_image(image, noise, frame_index % 1000 if seed is None else seed), mask


def create_layered_pair(texture, seed, *, layer_count=5, max_speed=8.0, noise=1.0):
    """Return two frames and their true flow: ellipses cut from `texture` move over it, each by its own similarity."""
    generator, size = np.random.default_rng(seed), texture.shape[::-1]
    texture = texture.astype(np.float32)
    points = np.dstack([*np.meshgrid(*map(np.arange, size)), np.ones(texture.shape)])
    frames, flow = np.zeros((2, *texture.shape), np.float32), np.zeros((*texture.shape, 2), np.float32)
    for index in range(layer_count + 1):
        center, opacity = generator.uniform(0.15, 0.85, 2) * size, np.full_like(texture, not index)
        axes = generator.uniform(0.15, 0.4, 2) * min(size)
        cv2.ellipse(opacity, (center, axes, generator.uniform(0, 180)), 1, cv2.FILLED)
        layer = np.dstack([np.roll(texture, index * np.array(texture.shape) // 7, (0, 1)), opacity])
        extent = 1 if index else 0.3
        motion = cv2.getRotationMatrix2D(
            center, extent * generator.uniform(-2, 2), 1 + extent * generator.normal(0, 0.02)
        )
        motion[:, 2] += extent * generator.uniform(-max_speed, max_speed, 2)
        moved = cv2.warpAffine(layer, motion, size, flags=cv2.INTER_LANCZOS4, borderMode=cv2.BORDER_REFLECT)
        for frame, source in zip(frames, (layer, moved), strict=True):
            frame += source[..., 1].clip(0, 1) * (source[..., 0] - frame)
        flow[opacity > 0] = (points @ motion.T - points[..., :2])[opacity > 0]
    return quantize_image(frames[0], noise, 0), quantize_image(frames[1], noise, 1), flow


def read_flow_pair(directory):
    """Return the gray frames of a pair in Middlebury's layout, and its true flow with NaN where unknown."""
    previous, current = (cv2.imread(directory / f"frame{number}.png", cv2.IMREAD_GRAYSCALE) for number in (10, 11))
    flow = np.full((*previous.shape, 2), np.nan, np.float32)
    if (path := directory / "flow10.flo").exists():
        truth = cv2.readOpticalFlow(str(path))
        np.copyto(flow, truth, where=(np.abs(truth) < 1e9).all(axis=2, keepdims=True))
    return previous, current, flow
