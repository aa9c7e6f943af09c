import csv
import math
from contextlib import closing

import pytest

from pipeline.store import blocks
from pipeline.store.database import open_for_reading
from pipeline.store.export import COLUMNS
from stages.counting.records import NO_LINE, SMALL, Movement
from stages.records import DetectedObject, TrackPoint
from tests.support.runs import export_rows, run_liac
from tests.support.writers import CameraStore, create_crossing, create_header


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("results")
    objects = [
        DetectedObject(1, 2, 3, 4, 12, 200, 15, -2.5, 1),
        DetectedObject(5, 6, 7, 8, 9, 99, math.nan, math.nan, 0),
    ]
    late_records = [
        TrackPoint(4, 1, 1, 9, 8, 7, 6),
        TrackPoint(5, 0, 0, 1.234, 2, 3, 4),
        create_crossing(4, 1, 0.5, speed_mps=10),
        Movement(4, 1, 0.5, 0, NO_LINE, 10, 4.2, SMALL),
    ]
    with CameraStore(directory, "=gate", line_name='-a,"é"') as store:
        for index, records in enumerate([objects, late_records]):
            store.commit_frames([create_header(index, index, records, source_file=b"a\xff.mp4", source_offset_s=index)])
    return directory


def test_jsonl_rows(directory):
    common = {"camera": "=gate", "frame_index": 0, "timestamp": 0, "utc_time": "2027-01-15T08:00:00.000Z"}
    moving, unknown = export_rows("objects", directory)
    measures = {"area": 12, "charge": 200, "velocity_x": 15, "velocity_y": -2.5, "motion_class_count": 1}
    assert moving == common | {"x": 1, "y": 2, "width": 3, "height": 4} | measures
    assert unknown["velocity_x"] is None
    [crossing] = export_rows("crossings", directory)
    expected = {"track_id": 4, "line": '-a,"é"', "direction": "forward", "speed": 36, "source_offset_s": 0.5}
    assert crossing.items() >= (expected | {"utc_time": "2027-01-15T08:00:00.500Z"}).items()
    [movement] = export_rows("movements", directory)
    assert (movement["origin"], movement["destination"], movement["movement"]) == ('-a,"é"', None, "unassigned")


@pytest.mark.parametrize("kind", COLUMNS)
def test_csv_has_a_header_and_no_formula(directory, kind):
    header, *rows = csv.reader(run_liac("export", kind, directory, environment={"LC_ALL": "C"}).stdout.splitlines())
    assert header[:3] == ["camera", "frame_index", "timestamp"]
    assert all(len(row) == len(header) and row[0] == "'=gate" for row in rows)
    if kind == "crossings":
        assert rows[0][header.index("line")] == '\'-a,"é"'


def test_mot_counts_frames_from_one_in_time_order(directory):
    lines = run_liac("export", "tracks", directory, "--format", "mot").stdout.splitlines()
    assert lines == ["1,5,1.23,2.0,3.0,4.0,1,-1,-1,-1", "2,4,9.0,8.0,7.0,6.0,1,-1,-1,-1"]


@pytest.mark.parametrize(
    ("arguments", "expected_text"),
    [
        (["tracks", "missing"], "holds no results"),
        (["events", ".", "--format", "mot"], "for objects and tracks"),
        (["tracks", ".", "--camera", "yard"], "there is no camera 'yard'"),
    ],
)
def test_invalid_request(directory, arguments, expected_text):
    result = run_liac("export", *arguments, cwd=directory, check=False)
    assert result.returncode == 1 and expected_text in result.stderr and len(result.stderr.splitlines()) == 1


def test_late_points_are_sorted_across_chunks(tmp_path, monkeypatch):
    monkeypatch.setattr(blocks, "MIN_CHUNK_BYTES", 200)
    timestamps = [[index, max(index - index % 7 * 3, 0)] for index in range(60)]
    with CameraStore(tmp_path) as store:
        for index, pair in enumerate(timestamps):
            store.commit_frames([create_header(index, index, [TrackPoint(1, t, t, 0, 0, 1, 1) for t in pair])])
    with closing(open_for_reading(tmp_path)) as connection:
        chunks = [
            chunk["timestamp"].tolist() for chunk in blocks.iterate_sorted_records(connection, "gate", TrackPoint)
        ]
    assert len(chunks) > 10
    assert [t for chunk in chunks for t in chunk] == sorted(t for pair in timestamps for t in pair)
