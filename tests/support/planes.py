"""Random planes for comparing kernels with their reference implementations."""

import numpy as np
from hypothesis import strategies as st
from scipy import ndimage

SEEDS = st.integers(0, 1000)
SHAPES = st.tuples(st.integers(1, 24), st.integers(1, 150))  # Wide enough for vector loops and their remainders.


def draw_plane(seed, shape, end=256):
    return np.random.default_rng(seed).integers(0, end, shape, np.uint8)


def draw_blobs(seed, shape):
    """Return a 0/255 mask of irregular regions."""
    return (ndimage.uniform_filter(draw_plane(seed, shape), 3) > 130) * np.uint8(255)
