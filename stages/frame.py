"""What a stage is, and what it sees of a frame."""

from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from stages.records import RecordArray, get_record_dtype

type Array = NDArray[Any]

# Values of the plane `feedback`, which tells layer 1 how to update its background model at each pixel.
BACKGROUND = 0  # Normal rate.
FOREGROUND = 1  # Slow rate.
GHOST = 2  # Fast rate: the model is wrong here, or the object is to be absorbed.
FROZEN = 3  # No update: a track waits here.


class PlaneSpec(NamedTuple):
    shape: tuple[int, ...]
    dtype: type[np.generic]


@dataclass(frozen=True)
class FrameGeometry:
    """The source size, and the integer `scale` by which it is reduced for analysis."""

    source_width: int
    source_height: int
    scale: int

    @classmethod
    def from_source_size(cls, source_width: int, source_height: int, max_analysis_size: int) -> Self:
        return cls(source_width, source_height, -(-max(source_width, source_height) // max_analysis_size))

    @property
    def shape(self) -> tuple[int, int]:
        """Height and width of the analysis planes; a partial block at the edge counts as a pixel."""
        return -(-self.source_height // self.scale), -(-self.source_width // self.scale)

    @property
    def chroma_shape(self) -> tuple[int, int]:
        height, width = self.shape
        return (height + 1) // 2, (width + 1) // 2

    def get_input_planes(self) -> dict[str, PlaneSpec]:
        """Return the planes that ingest writes: full-range BT.601 YUV 4:2:0 at the analysis size."""
        chroma = PlaneSpec(self.chroma_shape, np.uint8)
        return {"luma": PlaneSpec(self.shape, np.uint8), "chroma_u": chroma, "chroma_v": chroma}


@dataclass(slots=True)
class Frame:
    """One ring slot. Its planes hold stale data until their stage overwrites them."""

    index: int
    timestamp: float  # Stream time in seconds, never decreasing.
    planes: dict[str, Array]
    records: dict[str, RecordArray] = field(default_factory=dict)  # By the name of the record type.
    # A stage's `delayed_plane_names`, of the frame `feedback_delay` frames earlier and after the last stage.
    delayed_planes: dict[str, Array] | None = None

    def get_records(self, record_type: type) -> RecordArray:
        records = self.records.get(record_type.__name__)
        return np.empty(0, get_record_dtype(record_type)) if records is None else records

    def set_records(self, record_type: type, records: RecordArray) -> None:
        self.records[record_type.__name__] = records


class Stage:
    """One step of a camera's chain. Its output depends only on the frames that it has processed."""

    delayed_plane_names: ClassVar[tuple[str, ...]] = ()  # What it reads of `Frame.delayed_planes`.

    @classmethod
    def get_output_planes(cls, geometry: FrameGeometry) -> dict[str, PlaneSpec]:
        """Return the planes that this stage adds to each frame."""
        return {}

    def process_frame(self, frame: Frame) -> None:
        """Advance by one frame (Δt): write this stage's planes and records into `frame`."""
        raise NotImplementedError

    def flush(self, frame: Frame) -> None:
        """End the stream: add the records still pending to `frame`, which has no planes."""

    def get_checkpoint_arrays(self) -> dict[str, Array]:
        """Return the live arrays of the state that should survive a restart; copying into them restores it."""
        return {}
