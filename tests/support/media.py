"""Frames with given planes and records, for the tests of the media writers."""

import numpy as np

from stages.frame import Frame
from stages.records import pack_records

GRAY = 100


def create_frame(geometry, index=0, timestamp=0.0, records=(), **planes):
    """Return a gray frame with an empty mask, apart from `planes`."""
    values = {"luma": GRAY, "chroma_u": 128, "chroma_v": 128}
    defaults = {name: np.full(spec.shape, values[name], np.uint8) for name, spec in geometry.get_input_planes().items()}
    frame = Frame(index, timestamp, defaults | {"mask": np.zeros(geometry.shape, np.uint8)} | planes)
    for record_type in set(map(type, records)):
        frame.set_records(record_type, pack_records(record_type, [row for row in records if type(row) is record_type]))
    return frame
