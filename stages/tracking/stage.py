"""The tracking stage."""

import math

from stages.frame import Frame, FrameGeometry, Stage
from stages.records import DetectedObject, Track, TrackEnd, TrackPoint, pack_records
from stages.tracking.settings import TrackingSettings


class TrackingStage(Stage):
    """Associates each detected object with the nearest predicted track."""

    def __init__(self, settings: TrackingSettings, geometry: FrameGeometry, first_track_id: int) -> None:
        self._settings, self._next_track_id = settings, first_track_id
        self._tracks: list[tuple[Track, float]] = []

    def process_frame(self, frame: Frame) -> None:
        unmatched, visible = self._tracks, []
        for x, y, width, height, *_ in frame.get_records(DetectedObject).tolist()[: self._settings.max_track_count]:
            for track, timestamp in unmatched:
                elapsed = max(frame.timestamp - timestamp, 1e-3)
                dx, dy = x + (width - track.width) / 2 - track.x, y + (height - track.height) / 2 - track.y
                if math.hypot(dx, dy) < max(width, height):
                    unmatched.remove((track, timestamp))
                    visible.append(Track(track.track_id, x, y, width, height, dx / elapsed, dy / elapsed, False))
                    break
            else:
                visible.append(Track(self._next_track_id, x, y, width, height, 0.0, 0.0, False))
                self._next_track_id += 1
        oldest_timestamp = frame.timestamp - self._settings.occlusion_timeout_s
        self._tracks = [(track, frame.timestamp) for track in visible]
        self._tracks += [entry for entry in unmatched if entry[1] >= oldest_timestamp]
        ends = [TrackEnd(track.track_id) for track, timestamp in unmatched if timestamp < oldest_timestamp]
        points = [TrackPoint(track.track_id, frame.index, frame.timestamp, *track[1:5]) for track in visible]
        frame.set_records(Track, pack_records(Track, visible))
        frame.set_records(TrackPoint, pack_records(TrackPoint, points))
        frame.set_records(TrackEnd, pack_records(TrackEnd, ends))

    def flush(self, frame: Frame) -> None:
        frame.set_records(TrackEnd, pack_records(TrackEnd, [TrackEnd(track.track_id) for track, _ in self._tracks]))
        self._tracks = []
