"""A clip with three moving objects for learning."""

import cv2

from tests.support.motion import Sprite, create_texture, render_sprites

FRAME_RATE = 25


def render_learning_clip(size=256, frame_count=50, *, object_count=3, noise=4, contrast=30):
    """Yield gray frames and true masks. The objects reverse every 50 frames, and scale with `size`."""
    sprites = [(10, 20, 30, 24, 3, 0.5, 200), (210, 110, 28, 28, -3, 0, 30), (20, 215, 24, 24, 2, -1, 170)]
    sprites = [
        Sprite(*(round(value * size / 256) for value in values[:4]), *values[4:], contrast)
        for values in sprites[:object_count]
    ]
    background = create_texture((size, size), 0, mean=100, contrast=20)
    for index in range(frame_count):
        step = 50 - abs(index % 100 - 50)
        yield render_sprites(background, sprites, step * size / 256, noise, seed=index)


def write_learning_clip(path, *arguments, **options):
    frames = [frame for frame, _ in render_learning_clip(*arguments, **options)]
    writer = cv2.VideoWriter(path, cv2.VideoWriter.fourcc(*"FFV1"), FRAME_RATE, frames[0].shape[::-1])
    for frame in frames:
        writer.write(cv2.cvtColor(frame, cv2.COLOR_GRAY2BGR))
    writer.release()
    return path
