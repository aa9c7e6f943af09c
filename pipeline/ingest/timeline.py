"""Places the files of a split recording on the stream and UTC clocks."""

from datetime import tzinfo
from pathlib import Path

from pipeline.ingest.items import FilePlacement
from pipeline.ingest.start_times import parse_metadata_time, parse_name_time
from pipeline.ingest.video_file import VideoFile

CONTIGUITY_TOLERANCE_S = 1.5  # Names and metadata are rounded to seconds.
MAX_DRIFT_S = 2.0
MAX_OVERLAP_S = 30.0  # Recorders repeat a few seconds at the start of each file.
MAX_TIMESTAMP_GAP_S = 3600.0


def find_stated_start(
    path: Path, file: VideoFile | None, zone: tzinfo, earliest: float | None = None
) -> tuple[float | None, str]:
    """Return the start of a file and what states it. `file` is None if it cannot be opened."""
    if (time := parse_name_time(path.stem, zone, earliest)) is not None:
        return time, "name"
    if file is None:
        return None, ""
    if (time := parse_metadata_time(file.container.metadata, zone)) is not None:
        return time, "metadata"
    return file.start_time, "timestamps"


class Timeline:
    """Call `place_file` and then `extend` for each file in order."""

    def __init__(self, zone: tzinfo, configured_start: float | None) -> None:
        self.placement = FilePlacement(utc_offset=configured_start or 0.0)
        self.is_anchored = configured_start is not None  # Once True, stated starts count only relative to each other.
        self.has_gap = False
        self._zone = zone
        self._duration = 0.0  # Of the file at `placement`.
        self._missing_duration = 0.0  # Of the unreadable video after it.

    def extend(self, duration: float, missing_duration: float) -> None:
        """Add the decoded `duration` of a file, and the video that is presumably missing after it."""
        self._duration += duration
        self._missing_duration += missing_duration
        self.has_gap |= missing_duration > 0

    def place_file(self, file_index: int, path: Path, file: VideoFile | None) -> None:
        previous = self.placement
        stated_start, origin = find_stated_start(path, file, self._zone, previous.stated_start)
        if stated_start is None:
            return
        elapsed = self._duration + self._missing_duration
        placement = FilePlacement(file_index, previous.start + elapsed, previous.utc_offset, stated_start, origin)
        if file_index > previous.file_index and origin == previous.origin and previous.stated_start is not None:
            if stated_start == previous.stated_start:  # The parts of one recording all state its start.
                placement = placement._replace(part_offset=previous.part_offset + elapsed)
            else:
                gap = stated_start - (previous.stated_start + previous.part_offset + self._duration)
                placement = self._apply_gap(placement, gap)
        if not self.is_anchored and origin != "timestamps":
            placement, self.is_anchored = placement._replace(utc_offset=stated_start - placement.start), True
        self.placement, self._duration, self._missing_duration = placement, 0.0, 0.0

    def _apply_gap(self, placement: FilePlacement, gap: float) -> FilePlacement:
        """Correct `placement` by the `gap` between the previous file's end and this file's stated start."""
        previous = self.placement
        end = previous.start + self._duration
        if abs(gap) <= CONTIGUITY_TOLERANCE_S:
            if abs(drift := previous.drift + gap) > MAX_DRIFT_S:
                return placement._replace(start=end, utc_offset=previous.utc_offset + drift)
            return placement._replace(start=end, drift=drift)
        is_named = placement.origin == "name"
        is_overlap = is_named and -min(MAX_OVERLAP_S, self._duration / 2) <= gap < 0  # The reader skips these frames.
        if is_overlap or (gap > 0 and (placement.origin != "timestamps" or gap < MAX_TIMESTAMP_GAP_S)):
            self.has_gap |= gap > 0
            return placement._replace(start=end + gap, utc_offset=previous.utc_offset + previous.drift)
        if is_named and gap < -self._duration:  # Natural order is not time order, or the recorder's clock was set.
            self.has_gap = True
            return placement._replace(start=end, utc_offset=previous.utc_offset + previous.drift + gap)
        return placement  # A creation time may be that of a conversion, and timestamps may restart anywhere.
