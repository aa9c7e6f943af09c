import math
import threading
from contextlib import closing

import numpy as np
import pytest

from benchmarks.survey import START_UTC_TIME, write_survey
from pipeline.errors import UserError
from pipeline.reports import recount
from pipeline.reports.counters import MOVEMENT_NAMES
from pipeline.store.database import open_for_reading, open_for_writing
from pipeline.store.retention import RetentionPass
from pipeline.store.settings import RetentionSettings
from tests.support.trajectories import CENTER_LINE, LEG_LINES, LEG_POSITIONS

TWO_LINE_KEYS = {
    "lines": [{"name": "first", "points": [[0.4, 1], [0.4, 0]]}, {"name": "second", "points": [[0.6, 1], [0.6, 0]]}],
    "calibration": {"lines": ["first", "second"], "distance_m": 20},
}


def spread_timestamps(volumes):
    """Return `volumes[i]` timestamps within the 15-minute interval i."""
    return [900 * index + time for index, volume in enumerate(volumes) for time in np.linspace(5, 895, volume)]


def test_daylight_saving_end_gives_eight_rows_of_fifteen(store):
    store.write_crossings(range(30, 7200, 60), [(0, 7200)], start="2026-10-25T00:00Z", timezone="Europe/London")
    assert store.read_column("count") == ["15"] * 8
    starts = store.read_column("interval_start")
    assert (starts[0], starts[4]) == ("2026-10-25T01:00:00+01:00", "2026-10-25T01:00:00+00:00")


def test_missing_video_has_zero_coverage_and_no_traffic_has_full_coverage(store):
    store.write_crossings([100], [(0, 1800), (2700, 3150)])
    assert store.read_column("count") == ["1", "0", "0", "0"]
    assert store.read_column("coverage") == ["1.0", "1.0", "0.0", "0.5"]


def test_a_single_line_has_one_row_per_direction_and_no_movements(store):
    store.write_crossings([100], [(0, 900)])
    rows = [(row["line"], row["direction"], row["count"], row["mean_speed"]) for row in store.read_rows()]
    assert rows == [("center", "forward", "1", ""), ("center", "backward", "0", "")]


def test_movements_have_zero_rows_and_unassigned_tracks(store):
    movements = [(10, "south", "west"), (20, "south", "south"), (30, "east", None), (40, None, "north")]
    store.write_movements(movements, [(0, 900)])
    rows = store.read_rows({"kind": "movement"})
    assert [row["movement"] for row in rows[:16]] == list(MOVEMENT_NAMES)
    assert [(row["movement"], row["origin"], row["destination"]) for row in rows if row["count"] == "1"] == [
        ("NBL", "south", "west"),
        ("NBU", "south", "south"),
        ("unassigned", "east", ""),
        ("unassigned", "", "north"),
    ]


def test_peak_hour_factor_of_the_textbook_example(store):
    store.write_crossings(spread_timestamps([100, 900, 1000, 1200, 850, 100]), [(0, 5400)])
    (peak,) = store.create_reports(interval="1h")[0].peak_hours
    assert (peak.period, peak.volume, round(peak.factor, 2)) == ("morning", 3950, 0.82)
    assert store.read_column("peak_hour_factor") == ["", *["0.82"] * 4, ""]


def test_peak_hour_skips_incomplete_intervals(store):
    store.write_crossings(spread_timestamps([50, 50, 50, 2, 3, 4, 5]), [(0, 2000), (2100, 6300)])
    assert [peak.volume for peak in store.create_reports()[0].peak_hours] == [14]


def test_peak_hours_by_local_period_sum_the_assigned_movements(store):
    timestamps = [3600 * hour + 60 for hour in (1, 1.25, 5, 10, 10.1, 10.5)]
    movements = [(timestamp, "south", "north") for timestamp in timestamps] + [(3700, "east", None)]
    store.write_movements(movements, [(0, 12 * 3600)], start="2026-06-02T11:00Z", timezone="America/New_York")
    peaks = [(peak.period, peak.volume) for peak in store.create_reports()[0].peak_hours if not peak.subject]
    assert peaks == [("morning", 2), ("midday", 1), ("evening", 3)]


@pytest.mark.parametrize(("speed_unit", "factor"), [("km/h", 3.6), ("mph", 2.236936)])
def test_mean_and_85th_percentile_speed(store, speed_unit, factor):
    distances = [0.25, 0.26, 0.28, 0.3, 0.33, 0.37, 0.4]  # Fractions of the frame in 1 s, at 100 m per frame.
    routes = [(10 + 10 * index, [(0.5 - step / 2, 0.5), (0.5 + step / 2, 0.5)]) for index, step in enumerate(distances)]
    store.write_routes(routes, [(0, 900)], speed_unit=speed_unit, **TWO_LINE_KEYS)
    (row,) = store.read_rows({"movement": "first to second", "size_class": "medium"})
    speeds = 100 * factor * np.array(distances)
    assert (row["count"], row["speed_unit"]) == ("7", speed_unit)
    assert float(row["mean_speed"]) == pytest.approx(speeds.mean(), abs=0.06)
    assert float(row["speed_85th"]) == pytest.approx(np.percentile(speeds, 85), abs=0.06)


def test_pedestrians_stay_out_of_vehicle_counts(store):
    route = [(x, 0.5) for x in np.arange(0.1, 0.9, 0.03)]
    store.write_routes([(100, route)], [(0, 900)], size=(20, 56), lines=LEG_LINES)
    assert not store.create_reports()[0].totals.counts.any()
    rows = [(row["line"], row["size_class"]) for row in store.read_rows() if row["count"] != "0"]
    assert rows == [("east", "pedestrian"), ("west", "pedestrian")]


def test_zone_rows_have_entries_and_mean_dwell(store):
    zone = {"name": "box", "points": [[0.4, 0.4], [0.6, 0.4], [0.6, 0.6], [0.4, 0.6]]}
    store.write_crossings([10, 20], [(0, 900)], zones=[zone])
    assert [(row["count"], row["mean_dwell_s"]) for row in store.read_rows({"zone": "box"})] == [("2", "0.5")]


def test_time_range_limits_counts_and_coverage(store):
    store.write_crossings([100, 500, 1000, 2000], [(0, 2700)], timezone="Europe/Berlin")
    for config_path in (None, store.config_path):
        options = {"config_path": config_path, "start": "2026-06-02T09:07:30", "end": "2026-06-02T07:30Z"}
        assert store.read_column("count", **options) == ["1", "1"]
        assert store.read_column("coverage", **options) == ["0.5", "1.0"]


def test_recount_applies_new_lines(store):
    store.write_crossings([100, 200], [(0, 900)], lines=[])
    assert "no line or zone" in store.create_reports()[0].notes[0]
    lines = [{"name": "reversed", "points": [[0.6, 0], [0.6, 1]]}, {"name": "missed", "points": [[0.9, 0], [0.9, 1]]}]
    rows = store.read_rows({"kind": "line"}, config_path=store.write_config(lines=lines))
    assert [row["count"] for row in rows] == ["0", "2", "0", "0"]


def test_recount_with_unchanged_lines_reproduces_the_report(store, monkeypatch):
    config_path = write_survey(store.directory, 3600, 700)
    monkeypatch.setattr(recount, "CHUNK_BYTES", 1000)
    assert sum(map(int, store.read_column("count"))) == 700
    assert store.render_report("csv", config_path=config_path) == store.render_report("csv")


def test_each_passage_of_a_track_is_stored_as_it_is_recounted(store):
    route = [LEG_POSITIONS[leg] for leg in ("west", "east", "west")]
    store.write_routes([(100, route)], [(0, 900)], lines=LEG_LINES)
    for config_path in (None, store.config_path):
        assert store.read_column("movement", {"kind": "movement", "count": "1"}, config_path=config_path) == [
            "EBT",
            "WBT",
        ]


def test_config_sets_the_time_zone_only_where_it_states_one(store):
    store.write_crossings([100], [(0, 900)], timezone="Europe/Berlin")
    for keys, expected in (({}, "09:00:00+02:00"), ({"timezone": "UTC"}, "07:00:00+00:00")):
        assert store.read_column("interval_start", config_path=store.write_config(**keys)) == [f"2026-06-02T{expected}"]
    store.config_path.write_text('timezone = "Asia/Tokyo"')
    assert store.read_column("interval_start", config_path=store.config_path) == ["2026-06-02T16:00:00+09:00"]


def test_lines_saved_by_the_console_apply_without_config(store):
    store.write_crossings([100], [(0, 900)])
    store.write_config(lines=[CENTER_LINE | {"name": "drawn"}]).rename(store.directory / "config.toml")
    assert store.read_column("line") == ["drawn"]
    assert "config.toml" in store.create_reports()[0].notes[0]


def test_each_camera_has_its_own_rows(store):
    store.write_crossings([100], [(0, 900)], name="first")
    store.write_crossings([100, 200], [(0, 900)], name="second", source="second.mp4")
    assert store.read_column("count") == store.read_column("count", config_path=store.config_path) == ["1", "2"]
    assert store.read_column("camera", camera_names=["second"]) == ["second"]
    with pytest.raises(UserError, match=r"no camera in .* has results; the stored cameras are first, second"):
        store.create_reports(store.write_config(name="other", source="other.mp4"))


def test_counts_survive_retention_and_deleted_trajectories_never_read_as_zero_traffic(store):
    config_path = write_survey(store.directory, 3600, 300)
    expected = {name: store.read_column(name) for name in ("count", "mean_speed")}
    with closing(open_for_writing(store.directory)) as connection:
        with connection:
            connection.execute("UPDATE cameras SET is_live = 1")
        retention = RetentionPass(connection, threading.Lock(), store.directory)
        retention.delete_excess(RetentionSettings(max_age_days=1), START_UTC_TIME + 1800 + 86400)
        assert 0 < connection.execute("SELECT count(*) FROM movements").fetchone()[0] < 300
    for path in (None, config_path):
        assert {name: store.read_column(name, config_path=path) for name in expected} == expected
    for options in ({"interval": "5m"}, {"config_path": store.write_config(name="intersection")}):
        (report,) = store.create_reports(**options)
        assert report.intervals.starts[0] >= START_UTC_TIME + 1800
        assert "retention" in report.notes[0]


def test_trajectory_sample_is_bounded_and_spans_the_time_range(store):
    write_survey(store.directory, 3600, 700)
    with closing(open_for_reading(store.directory)) as connection:
        sample, complete = (
            recount.sample_trajectories(connection, "intersection", -math.inf, math.inf, count) for count in (80, 1000)
        )
    assert (len(sample), len(complete)) == (80, 700)
    assert np.ptp([track["timestamp"][0] for track in sample]) > 3000
