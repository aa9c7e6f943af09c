"""What a source yields. This module is light, so that any process can unpickle a `ResumePoint`."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

from stages.frame import Array, FrameGeometry


class Picture(Protocol):
    """Decoded pixels. The size is that after rotation."""

    width: int
    height: int

    def write_planes(self, geometry: FrameGeometry, planes: dict[str, Array]) -> None: ...


class FilePlacement(NamedTuple):
    """Where one file of a recording lies on the clocks."""

    file_index: int = 0
    start: float = 0.0  # Stream time of the file's first frame.
    utc_offset: float = 0.0  # UTC minus stream time.
    stated_start: float | None = None  # On the clock `origin`.
    origin: str = ""  # What states the start: "name", "metadata" or "timestamps".
    part_offset: float = 0.0  # Duration of the earlier files that state the same start.
    drift: float = 0.0  # Sum of the tolerated differences between stated and expected starts.


class ResumePoint(NamedTuple):
    """Identifies a frame. A live source uses only `index` and `timestamp`."""

    index: int  # type: ignore[assignment]
    timestamp: float
    placement: FilePlacement = FilePlacement()
    file_frame_index: int = 0
    seek_pts: int | None = None  # None for a file's first frame, or if its timestamps do not identify the frame.


@dataclass(slots=True)
class SourceFrame:
    picture: Picture
    index: int
    timestamp: float  # Stream time in seconds, strictly increasing.
    utc_time: float  # POSIX seconds.
    arrival_time: float  # On the clock of time.monotonic.
    duration: float
    follows_gap: bool = False  # Video is missing before this frame, or the UTC clock stepped.
    skipped_count: int = 0  # Frames before this one that were dropped because decoding fell behind.
    file: str | None = None
    file_offset: float = 0.0
    placement: FilePlacement = FilePlacement()  # noqa: RUF009
    file_frame_index: int = 0
    seek_pts: int | None = None

    @property
    def width(self) -> int:
        return self.picture.width

    @property
    def height(self) -> int:
        return self.picture.height

    def write_planes(self, geometry: FrameGeometry, planes: dict[str, Array]) -> None:
        """Write the input planes, resizing a frame whose size differs from that of `geometry`."""
        self.picture.write_planes(geometry, planes)

    def get_resume_point(self) -> ResumePoint:
        return ResumePoint(self.index, self.timestamp, self.placement, self.file_frame_index, self.seek_pts)


class SourceFailure(NamedTuple):
    message: str  # Holds no password.
    is_damage: bool  # True for a damaged file of a recording; False for a live source that is down.


type SourceItem = SourceFrame | SourceFailure


class SourceError(Exception):
    """A file or connection cannot be read. The message gives the cause in plain terms and holds no password."""
