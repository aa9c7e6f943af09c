"""Fills a store through the aggregator's writer, from generated frame headers."""

import math

from pipeline.config.loader import parse_config
from pipeline.store.writer import StoreWriter
from pipeline.transport.messages import FrameHeader, encode_records
from stages.counting.records import UNCLASSIFIED, Crossing
from stages.frame import FrameGeometry
from stages.records import pack_records

GEOMETRY = FrameGeometry(320, 180, 1)
START_UTC_TIME = 1_800_000_000.0  # 2027-01-15T08:00:00Z


def create_crossing(track_id, frame_index, timestamp, speed_mps=math.nan):
    return Crossing(track_id, frame_index, timestamp, 0, True, 10, 20, 30, 40, speed_mps, math.nan, UNCLASSIFIED)


def create_header(index, timestamp, records=(), start_utc_time=START_UTC_TIME, **fields):
    arrays = {
        kind.__name__: pack_records(kind, [record for record in records if type(record) is kind])
        for kind in set(map(type, records))
    }
    fields = {"utc_time": start_utc_time + timestamp, "duration_s": 1.0} | fields
    return FrameHeader(index, timestamp, records=encode_records(arrays), **fields)


class CameraStore:
    """One camera's writer, as a new aggregator creates it."""

    def __init__(self, directory, name="gate", is_live=False, line_name="center"):
        line = f"{{ name = '{line_name}', points = [[0.5, 0], [0.5, 1]] }}"
        text = f"[[camera]]\nname = '{name}'\nsource = 'gate.mp4'\nlines = [{line}]"
        [camera] = parse_config(text, realtime=is_live).cameras
        self.store = StoreWriter(directory)
        [self.writer] = self.store.create_camera_writers([(camera, "" if is_live else "files/settings")])

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.store.connection.close()

    def commit_frames(self, headers):
        for header in headers:
            self.writer.add_frame(header, GEOMETRY)
        return self.store.commit_results([self.writer], is_forced=True)
