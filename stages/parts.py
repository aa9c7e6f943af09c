"""Layer 2's object parts: the connected charged regions of each band (§3.3)."""

from typing import NamedTuple

import numpy as np

from stages.components import allocate_runs, find_components
from stages.frame import Array


class ObjectPart(NamedTuple):
    band: int
    x: int
    y: int
    width: int
    height: int
    area: int
    charge: float


def find_parts(bands: Array, charge: Array, charge_threshold: int, scale: int) -> list[ObjectPart]:
    """Return the regions of one band whose `charge` is above `charge_threshold`, scaled to source pixels."""
    is_charged, run_buffer, parts = charge > charge_threshold, allocate_runs(bands.shape), []
    for band in np.unique(bands[is_charged]).tolist():
        _, components = find_components((is_charged & (bands == band)) * np.uint8(255), charge, run_buffer)
        for left, top, right, bottom, area, charge_sum in components.tolist():
            box = left * scale, top * scale, (right - left) * scale, (bottom - top) * scale
            parts.append(ObjectPart(band, *box, area * scale**2, charge_sum / area))
    return parts
