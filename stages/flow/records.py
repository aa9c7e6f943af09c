"""The records and the plane that the flow stage adds to a frame."""

from typing import NamedTuple

# Side of a Neural Gas unit's cell in analysis pixels. The plane `flow` holds one (x, y) velocity per cell, in source
# pixels per second, and NaN outside silhouettes.
CELL_SIZE = 4


class MotionClass(NamedTuple):
    """A part of an object that moves as one."""

    object_index: int  # Index into the frame's DetectedObject records.
    x: float  # Centroid, in source pixels.
    y: float
    area: int  # In source pixels.
    velocity_x: float  # Source pixels per second.
    velocity_y: float
