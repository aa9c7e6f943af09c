"""The ring buffer that holds the planes of a camera's frames in flight."""

import ctypes
import math
from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from pipeline.transport.shared_memory import map_shared_file
from stages.frame import Array, PlaneSpec

ALIGNMENT_BYTES = 64


class RingCounters(ctypes.Structure):
    """The ring's header. Each index is that of the first frame that has not reached that point."""

    _fields_ = (
        ("labelled_index", ctypes.c_int64),  # Through the last stage: the frame's feedback is final.
        ("completed_index", ctypes.c_int64),  # Through the aggregator: the frame's credit is returned.
        ("transit_s", ctypes.c_double),  # From ingest to the aggregator, of the latest batch of frames.
    )


def _get_aligned_size(spec: PlaneSpec) -> int:
    return -(-math.prod(spec.shape) * np.dtype(spec.dtype).itemsize // ALIGNMENT_BYTES) * ALIGNMENT_BYTES


class PlaneGroup(NamedTuple):
    """Planes that are reused after the same number of frames."""

    specs: dict[str, PlaneSpec]
    slot_count: int


def get_ring_size(groups: Sequence[PlaneGroup]) -> int:
    return ALIGNMENT_BYTES + sum(count * sum(map(_get_aligned_size, specs.values())) for specs, count in groups)


class Ring:
    """A mapping of the shared file `path`, which has `get_ring_size` bytes. It lasts as long as any of its planes."""

    def __init__(self, path: str, groups: Sequence[PlaneGroup]) -> None:
        memory = map_shared_file(path)
        self.counters = RingCounters.from_buffer(memory)
        self._groups: list[list[dict[str, Array]]] = [[{} for _ in range(group.slot_count)] for group in groups]
        offset = ALIGNMENT_BYTES
        for group, slots in zip(groups, self._groups, strict=True):
            for slot, (name, spec) in product(slots, group.specs.items()):
                slot[name] = np.ndarray(spec.shape, spec.dtype, memory, offset)
                offset += _get_aligned_size(spec)

    def get_planes(self, frame_index: int) -> dict[str, Array]:
        planes: dict[str, Array] = {}
        for slots in self._groups:
            planes |= slots[frame_index % len(slots)]
        return planes
