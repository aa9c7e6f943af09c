"""The wire format: one MessagePack `Batch` per ZeroMQ message. Planes stay in the ring."""

import enum

import msgspec
import numpy as np

import stages.counting.records
import stages.flow.records
import stages.records
from stages.frame import FrameGeometry
from stages.records import RecordArray, get_record_dtype

RECORD_DTYPES = {
    name: get_record_dtype(value)
    for module in (stages.records, stages.flow.records, stages.counting.records)
    for name, value in vars(module).items()
    if isinstance(value, type) and issubclass(value, tuple)
}


class BatchKind(enum.IntEnum):
    START = 0  # No frames. Announces the ring; ingest sends frames once the aggregator has received it.
    FRAMES = 1
    CHECKPOINT = 2  # No frames. Each stage of a recording saves its state.
    END = 3  # The source has ended. One header without planes collects what the stages flush.
    INTERRUPT = 4  # As END, but the source has more frames.


class FrameHeader(msgspec.Struct, array_like=True, gc=False):
    index: int
    timestamp: float  # Stream time.
    utc_time: float = 0.0
    arrival_time: float = 0.0  # Monotonic.
    duration_s: float = 0.0
    follows_gap: bool = False
    source_file: bytes | None = None  # A file name need not be valid UTF-8.
    source_offset_s: float | None = None
    stage_durations_s: list[float] = []  # One per process passed, in chain order.
    records: dict[str, bytearray] = {}  # Structured arrays, by the name of the record type.


class RingReference(msgspec.Struct, array_like=True, gc=False):
    path: str
    source_width: int
    source_height: int
    scale: int

    def get_geometry(self) -> FrameGeometry:
        return FrameGeometry(self.source_width, self.source_height, self.scale)


class Batch(msgspec.Struct, array_like=True, gc=False):
    session_id: int
    generation: int
    kind: BatchKind
    next_index: int  # Of the first frame after this batch.
    ring: RingReference
    frames: list[FrameHeader] = []
    source_errors: list[str] = []  # Damaged files that ingest skipped since the previous batch.
    sent_time: float = 0.0  # Monotonic, at ingest.

    @property
    def is_final(self) -> bool:
        return self.kind >= BatchKind.END


encode_batch = msgspec.msgpack.Encoder().encode
decode_batch = msgspec.msgpack.Decoder(Batch).decode


def decode_records(records: dict[str, bytearray]) -> dict[str, RecordArray]:
    return {name: np.frombuffer(data, RECORD_DTYPES[name]) for name, data in records.items()}


def encode_records(records: dict[str, RecordArray]) -> dict[str, bytearray]:
    # `tobytes` first: the buffer protocol builds a format string for a structured array on every call.
    return {name: bytearray(array.tobytes()) for name, array in records.items() if len(array)}
