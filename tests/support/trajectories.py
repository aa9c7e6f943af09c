"""Scripted tracks, and their counts from the counting stage or in a store."""

from collections import defaultdict

import numpy as np

from benchmarks.survey import GEOMETRY, write_store
from pipeline.config.loader import parse_config
from stages.counting.counter import RECORD_TYPES
from stages.counting.records import TrajectoryPoint, ZoneOccupancy
from stages.counting.stage import CountingStage
from stages.frame import Frame
from stages.records import TrackEnd, TrackPoint, pack_records, unpack_records

FRAME_SIZE = np.array([GEOMETRY.source_width, GEOMETRY.source_height])
LEG_POSITIONS = {"north": (0.5, 0.05), "east": (0.95, 0.5), "south": (0.5, 0.95), "west": (0.05, 0.5)}
LEG_LINES = [  # Forward is inbound.
    {"name": "north", "leg": "north", "points": [[0.3, 0.25], [0.7, 0.25]]},
    {"name": "east", "leg": "east", "points": [[0.75, 0.3], [0.75, 0.7]]},
    {"name": "south", "leg": "south", "points": [[0.7, 0.75], [0.3, 0.75]]},
    {"name": "west", "leg": "west", "points": [[0.25, 0.7], [0.25, 0.3]]},
]
CENTER_LINE = {"name": "center", "points": [[0.5, 1], [0.5, 0]]}  # Forward is to the right.


def create_track(waypoints, track_id=1, size=(60, 30), frame_rate=10):
    """Return one TrackPoint per frame along `waypoints`: (timestamp, x, y) of the center in fractions of the frame."""
    times, *axes = np.array(waypoints, float).T
    points = []
    for frame_index in range(round(times[0] * frame_rate), round(times[-1] * frame_rate) + 1):
        center = FRAME_SIZE * [np.interp(frame_index / frame_rate, times, axis) for axis in axes]
        points.append(
            TrackPoint(track_id, frame_index, frame_index / frame_rate, *(center - np.divide(size, 2)), *size)
        )
    return points


def create_frames(tracks):
    """Return the frames that carry `tracks`, each track ending with its last point."""
    points, ends = defaultdict(list), defaultdict(list)
    for track in tracks:
        for point in track:
            points[point.frame_index].append(point)
        ends[track[-1].frame_index].append(TrackEnd(track[-1].track_id))
    frames = [Frame(index, points[index][0].timestamp, {}) for index in sorted(points)]
    for frame in frames:
        frame.set_records(TrackPoint, pack_records(TrackPoint, points[frame.index]))
        frame.set_records(TrackEnd, pack_records(TrackEnd, ends[frame.index]))
    return frames


def collect_records(frames):
    return {
        record_type: [
            record for frame in frames for record in unpack_records(record_type, frame.get_records(record_type))
        ]
        for record_type in (*RECORD_TYPES, TrajectoryPoint, ZoneOccupancy)
    }


def count_tracks(settings, tracks, geometry=GEOMETRY):
    """Return the lists of records that the counting stage emits, by type."""
    stage, frames = CountingStage(settings, geometry), create_frames(tracks)
    for frame in frames:
        stage.process_frame(frame)
    return collect_records(frames)


def create_vertices(routes, size=(60, 30)):
    """Return one trajectory per (timestamp, positions), 1 s between positions, with its middle at `timestamp`."""
    vertices = [
        TrajectoryPoint(
            track_id,
            0,
            timestamp + index - (len(positions) - 1) / 2,
            *(FRAME_SIZE * position - np.divide(size, 2)),
            *size,
            index == len(positions) - 1,
        )
        for track_id, (timestamp, positions) in enumerate(routes, 1)
        for index, position in enumerate(positions)
    ]
    return pack_records(TrajectoryPoint, vertices)


def store_vertices(directory, config_text, vertices, spans, start_utc_time):
    """Write a store whose analyzed video is `spans`, as (start, end) in stream time; a track goes with its end."""
    end_times = dict(vertices[["track_id", "timestamp"]].tolist())
    times = np.array([end_times[track_id] for track_id in vertices["track_id"].tolist()])
    chunks = [(start, end, vertices[(start <= times) & (times < end)]) for start, end in spans]
    write_store(directory, parse_config(config_text).cameras[0], chunks, start_utc_time)
    return directory
