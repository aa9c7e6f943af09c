import hashlib
import sqlite3
from contextlib import closing

import pytest

from pipeline.errors import UserError
from pipeline.store.database import DATABASE_NAME, open_for_reading, open_for_writing
from tests.support.faults import query_store
from tests.support.writers import START_UTC_TIME, CameraStore, create_crossing, create_header

COUNTS = "SELECT (SELECT count(*) FROM crossings), (SELECT total(count) FROM crossing_totals)"


def create_crossing_headers(indices):
    return [create_header(index, index, [create_crossing(index + 1, index, index)]) for index in indices]


def test_resent_frames_are_stored_once(tmp_path):
    with CameraStore(tmp_path, is_live=True) as store:
        store.commit_frames(create_crossing_headers([0, 1, 2, 1, 2]))
    with CameraStore(tmp_path, is_live=True) as store:
        store.commit_frames(create_crossing_headers(range(1, 5)))
    assert query_store(tmp_path, COUNTS) == [(5, 5)]
    assert query_store(tmp_path, "SELECT timestamp, duration_s FROM intervals") == [(0, 5)]


def test_resuming_replaces_what_an_interruption_flushed(tmp_path):
    with CameraStore(tmp_path) as store:
        store.commit_frames(create_crossing_headers([0]))
        store.writer.add_flush(create_header(1, 0, [create_crossing(7, 0, 0.5)]), is_source_ended=False)
        store.commit_frames([])
    assert query_store(tmp_path, COUNTS) == [(2, 2)]
    with CameraStore(tmp_path) as store:
        store.commit_frames([create_header(1, 1, [create_crossing(7, 0, 0.6)])])
    assert query_store(tmp_path, "SELECT timestamp FROM crossings WHERE track_id = 7") == [(0.6,)]
    assert query_store(tmp_path, COUNTS) == [(2, 2)]


def test_gaps_and_clock_steps_start_new_intervals(tmp_path):
    late_crossing = create_crossing(1, 1, 1.5)
    headers = [
        create_header(0, 0),
        create_header(1, 1),
        create_header(2, 10, follows_gap=True),
        create_header(3, 11, [late_crossing], start_utc_time=START_UTC_TIME - 3600),
        create_header(9, 17, start_utc_time=START_UTC_TIME - 3600),  # Frames were lost with a failed process.
    ]
    with CameraStore(tmp_path, is_live=True) as store:
        store.commit_frames(headers)
    intervals = query_store(tmp_path, f"SELECT timestamp, duration_s, utc_time - {START_UTC_TIME} FROM intervals")
    assert intervals == [(0, 2, 0), (10, 1, 10), (11, 1, -3589), (17, 1, -3583)]
    assert query_store(tmp_path, "SELECT utc_time FROM crossings") == [(START_UTC_TIME + 1.5,)]


def test_failed_commit_keeps_its_results_for_the_next(tmp_path):
    with CameraStore(tmp_path, is_live=True) as store:
        store.store.connection.execute("PRAGMA max_page_count = 1")
        assert not store.commit_frames(create_crossing_headers(range(500)))
        assert "full" in store.store.error and query_store(tmp_path, COUNTS) == [(0, 0)]
        store.store.connection.execute("PRAGMA max_page_count = 100000")
        assert store.commit_frames([]) and store.store.error is None
    assert query_store(tmp_path, COUNTS) == [(500, 500)]


@pytest.mark.parametrize("open_database", [open_for_reading, open_for_writing])
def test_other_schema_version_is_refused(tmp_path, open_database):
    open_for_writing(tmp_path).close()
    with closing(sqlite3.connect(tmp_path / DATABASE_NAME)) as connection:
        connection.execute("PRAGMA user_version = 99")
    with pytest.raises(UserError, match="schema version 99"):
        open_database(tmp_path)


def test_schema_changes_only_with_its_version(tmp_path):
    """After a release, any change of the columns needs a new SCHEMA_VERSION."""
    open_for_writing(tmp_path).close()
    columns = "SELECT list.name, info.name, info.type FROM sqlite_schema list, pragma_table_info(list.name) info"
    digest = hashlib.sha256(repr(sorted(query_store(tmp_path, columns))).encode()).hexdigest()
    assert (query_store(tmp_path, "PRAGMA user_version"), digest[:16]) == ([(1,)], "da65510dd5ee764f")
