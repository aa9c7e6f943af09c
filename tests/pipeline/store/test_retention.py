import os
import threading
import time
from contextlib import closing

from pipeline.store.database import open_for_writing
from pipeline.store.retention import RetentionPass
from pipeline.store.settings import RetentionSettings
from stages.counting.records import TrajectoryPoint
from tests.support.faults import query_store
from tests.support.recordings import write_baseline
from tests.support.runs import Run, wait_until
from tests.support.writers import START_UTC_TIME, CameraStore, create_crossing, create_header

DAY_S = 86400
MEDIA_NAMES = ("masks/{}.png", "snapshots/{}/a.jpg", "thumbnails/{}/a.jpg", "clips/{}/a.mp4", "annotated-{}.mp4")


def fill_camera(directory, name, is_live, start_utc_time=START_UTC_TIME):
    """Store two crossings, a trajectory and one megabyte of media on each of four days."""
    with CameraStore(directory, name, is_live) as store:
        for day in range(4):
            timestamp = day * DAY_S
            records = [create_crossing(2 * day + index, day, timestamp, 10 + index) for index in (1, 2)]
            records.append(TrajectoryPoint(2 * day + 1, day, timestamp, 0, 0, 9, 9, True))
            store.commit_frames([create_header(day, timestamp, records, start_utc_time)])
            for media_name in MEDIA_NAMES:
                path = directory / name / media_name.format(day)
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(os.urandom(200_000))
                os.utime(path, (0, start_utc_time + timestamp))


def apply_retention(directory, **limits):
    with closing(open_for_writing(directory)) as connection:
        retention = RetentionPass(connection, threading.Lock(), directory)
        retention.delete_excess(RetentionSettings(**limits), START_UTC_TIME + 3.5 * DAY_S)


def list_days(directory, name):
    """Return the days that still have crossings, after checking that trajectories and media agree."""
    selections = f"SELECT DISTINCT timestamp / {DAY_S} FROM {{}} WHERE camera = '{name}' ORDER BY 1"
    crossings, blocks = (query_store(directory, selections.format(table)) for table in ("crossings", "record_blocks"))
    days = [int(day) for (day,) in crossings]
    media = {str(path.relative_to(directory / name)) for path in (directory / name).rglob("*.*")}
    assert blocks == crossings and media == {pattern.format(day) for pattern in MEDIA_NAMES for day in days}
    return days


def test_age_limit_keeps_totals_and_recordings(tmp_path):
    fill_camera(tmp_path, "live", is_live=True)
    fill_camera(tmp_path, "recording", is_live=False)
    for _ in range(2):
        apply_retention(tmp_path, max_age_days=2)
    assert list_days(tmp_path, "live") == [2, 3] and list_days(tmp_path, "recording") == [0, 1, 2, 3]
    assert not (tmp_path / "live/snapshots/0").exists()
    totals = query_store(tmp_path, "SELECT camera, utc_time, name, qualifier, count, value_sum FROM interval_totals")
    assert totals == [("live", START_UTC_TIME + day * DAY_S, "center", "forward", 2, 23) for day in (0, 1)]
    assert query_store(tmp_path, "SELECT count FROM crossing_totals") == [(8,), (8,)]
    limits = query_store(tmp_path, "SELECT deleted_before_utc_time FROM cameras")
    assert limits == [(START_UTC_TIME + DAY_S + 900,), (0,)]


def test_size_limit_deletes_the_oldest(tmp_path):
    fill_camera(tmp_path, "live", is_live=True)
    apply_retention(tmp_path, max_age_days=0, max_size_gb=0)
    assert list_days(tmp_path, "live") == [0, 1, 2, 3]
    apply_retention(tmp_path, max_size_gb=0.0017)
    assert list_days(tmp_path, "live") == [3]


def test_run_applies_retention_by_default(tmp_path):
    fill_camera(tmp_path, "live", is_live=True, start_utc_time=time.time() - 31.5 * DAY_S)
    with Run(write_baseline(tmp_path / "base.mp4"), "-o", tmp_path, "--realtime", "--loop") as run:
        wait_until(lambda: run.get_metric("liac_storage_bytes") > 2e6)  # The media are counted after the pass.
    assert list_days(tmp_path, "live") == [2, 3]
