import pytest

from pipeline.events.detection import EventDetector
from pipeline.events.settings import EventSettings
from stages.counting.records import ZoneEntry, ZoneVisit
from stages.frame import Frame
from stages.records import DetectedObject, Scene, Track, pack_records
from stages.tracking.output import LOOKAHEAD_S

MOVING = Track(7, 0, 0, 10, 10, 5, 0, False)
STATIONARY = MOVING._replace(is_stationary=True)


def detect_events(get_records, *, duration_s=20, frame_rate=10, uses_tracks=True, **settings):
    """Return (kind, start, end, stream time of the end's report) for each ended event."""
    detector, events = EventDetector(EventSettings(**settings), uses_tracks), []
    for index in range(round(duration_s * frame_rate)):
        frame = Frame(index, index / frame_rate, {})
        for record in get_records(frame.timestamp):
            frame.set_records(type(record), pack_records(type(record), [record]))
        for (kind, _), cause, end_timestamp in detector.process_frame(frame):
            if end_timestamp is not None:
                events.append((kind, cause.timestamp, end_timestamp, frame.timestamp))
    return events


def repeat_record(record, *spans):
    return lambda time: [record] * any(start <= time <= end for start, end in spans)


@pytest.mark.parametrize(
    ("spans", "expected"),
    [
        pytest.param([(1, 3)], [("motion", 1, 3, 8.1)], id="ends after the off delay"),
        pytest.param([(1, 3), (7, 9)], [("motion", 1, 9, 14.1)], id="a shorter pause is bridged"),
        pytest.param([(1, 2), (9, 10)], [("motion", 1, 2, 7.1), ("motion", 9, 10, 15.1)], id="a longer pause splits"),
        pytest.param([(1, 1.1), (3, 3.1)], [], id="shorter than min_motion_s"),
    ],
)
def test_motion_event(spans, expected):
    assert detect_events(repeat_record(MOVING, *spans)) == expected


def test_stationary_track_is_not_motion():
    assert detect_events(repeat_record(STATIONARY, (1, 5))) == []


def test_motion_is_detected_at_one_frame_per_second():
    assert detect_events(repeat_record(MOVING, (1, 3)), frame_rate=1) == [("motion", 1, 3, 9)]


def test_objects_are_motion_without_tracking():
    get_records = repeat_record(DetectedObject(0, 0, 5, 5, 25, 255, 0, 0, 0), (1, 3))
    assert detect_events(get_records, uses_tracks=False) == [("motion", 1, 3, 8.1)]
    assert detect_events(get_records) == []


def test_scene_change_event():
    assert detect_events(lambda time: [Scene(0, 0, time == 2)], off_delay_s=1) == [("scene_change", 2, 2, 3.1)]


@pytest.mark.parametrize(
    ("dwell_s", "expected"),
    [
        pytest.param(0, [("zone_entry", 1, 1, 6.1)], id="entry and exit in one frame"),
        pytest.param(3.5, [("zone_entry", 1, 4.5, 9.6)], id="the late report of the exit is not dwelling"),
        pytest.param(7, [("zone_entry", 1, 8, 13.1), ("zone_dwell", 5, 8, 13.1)], id="dwelling"),
    ],
)
def test_zone_events_have_the_times_of_the_visit(dwell_s, expected):
    def get_records(time):
        entries = [ZoneEntry(7, 10, 1, 0, 0)] * (time == 1 + LOOKAHEAD_S)
        return entries + [ZoneVisit(7, 10, 1, 0, dwell_s, 0)] * (time == 1 + dwell_s + LOOKAHEAD_S)

    assert detect_events(get_records, dwell_s=4) == expected
