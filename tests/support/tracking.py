"""Runs the tracking stage alone, on drawn sprites with exact masks."""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import cache

import cv2
import numpy as np

from stages.frame import Frame, FrameGeometry
from stages.records import DetectedObject, Track, TrackEnd, TrackPoint, get_record_dtype, unpack_records
from stages.tracking.settings import TrackingSettings
from stages.tracking.stage import TrackingStage

SHAPE = (180, 320)
ROAD_LUMA = 100


@cache
def create_texture(seed, width, height):
    """Return random blotches that are all brighter than the road."""
    blotches = np.random.default_rng(seed).integers(130, 256, (height // 4 + 1, width // 4 + 1), np.uint8)
    return cv2.resize(blotches, (width, height), interpolation=cv2.INTER_LINEAR)


def draw_sprites(sprites, shape=SHAPE):
    """Return the luma and the mask of (seed, x, y, width, height) sprites; later ones are in front."""
    luma, mask = np.full(shape, ROAD_LUMA, np.uint8), np.zeros(shape, np.uint8)
    for seed, x, y, width, height in sprites:
        x, y = round(x), round(y)
        region = np.s_[max(y, 0) : max(y + height, 0), max(x, 0) : max(x + width, 0)]
        row_count, column_count = luma[region].shape
        luma[region] = create_texture(seed, width, height)[max(-y, 0) :, max(-x, 0) :][:row_count, :column_count]
        mask[region] = 255
    return luma, mask


def create_frame(index, timestamp, luma, mask):
    chroma = np.full(FrameGeometry(*luma.shape[::-1], 1).chroma_shape, 128, np.uint8)
    planes = {"luma": luma, "chroma_u": chroma, "chroma_v": chroma, "mask": mask, "feedback": mask & 1}
    frame = Frame(index, timestamp, planes)
    frame.set_records(DetectedObject, np.zeros(int(mask.any()), get_record_dtype(DetectedObject)))
    return frame


def create_stage(shape=SHAPE, **settings):
    return TrackingStage(TrackingSettings(**settings), FrameGeometry(*shape[::-1], 1), 1)


@dataclass
class TrackingLog:
    tracks: list = field(default_factory=list)  # One list for each frame.
    points: dict = field(default_factory=lambda: defaultdict(list))  # By track ID.
    ended_ids: list = field(default_factory=list)

    def add_frame(self, frame):
        """Collect the records, and check the order that `stages.records` promises."""
        self.tracks.append(unpack_records(Track, frame.get_records(Track)))
        for point in unpack_records(TrackPoint, frame.get_records(TrackPoint)):
            assert point.track_id not in self.ended_ids
            assert all(earlier.frame_index < point.frame_index for earlier in self.points[point.track_id][-1:])
            self.points[point.track_id].append(point)
        self.ended_ids += frame.get_records(TrackEnd)["track_id"].tolist()

    @property
    def track_ids(self):
        return {track.track_id for tracks in self.tracks for track in tracks}


def run_tracker(draw_frame, duration_s, frame_rate=15, shape=SHAPE, **settings):
    """Track `draw_frame(timestamp)`, which returns the luma and the mask, and check that every track ends once."""
    stage, log, frame_count = create_stage(shape, **settings), TrackingLog(), round(duration_s * frame_rate)
    for index in range(frame_count):
        frame = create_frame(index, index / frame_rate, *draw_frame(index / frame_rate))
        stage.process_frame(frame)
        log.add_frame(frame)
    frame = Frame(frame_count, frame.timestamp, {})
    stage.flush(frame)
    log.add_frame(frame)
    assert len(set(log.ended_ids)) == len(log.ended_ids)
    assert log.track_ids | log.points.keys() <= set(log.ended_ids)
    return log
