from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.errors import UserError
from pipeline.reports.intervals import create_intervals, merge_spans, parse_interval


def create_test_intervals(start, duration_s, interval_s, timezone="UTC"):
    utc_time = datetime.fromisoformat(start).timestamp()
    return create_intervals(np.array([[utc_time, utc_time + duration_s]]), interval_s, ZoneInfo(timezone))


@pytest.mark.parametrize(
    ("text", "expected"), [("15m", 900), ("15", 900), (" 15 MIN", 900), ("0.5h", 1800), ("10s", 10), ("1d", 86400)]
)
def test_parse_interval(text, expected):
    assert parse_interval(text) == expected


@pytest.mark.parametrize("text", ["", "0m", "-5m", "7m", "0.5s", "2d", "15x", "m", "1e9"])
def test_invalid_interval_is_named(text):
    with pytest.raises(UserError, match=f"interval must be .*{text}"):
        parse_interval(text)


def test_intervals_align_to_the_local_clock_at_a_fractional_offset():
    intervals = create_test_intervals("2026-06-02T07:00Z", 3600, 3600, "Asia/Kathmandu")
    assert intervals.format_starts() == ["2026-06-02T12:00:00+05:45", "2026-06-02T13:00:00+05:45"]
    assert intervals.coverages.tolist() == [0.25, 0.75]


def test_daylight_saving_start_has_no_interval_for_the_skipped_hour():
    intervals = create_test_intervals("2026-03-29T00:30Z", 3600, 1800, "Europe/London")
    assert intervals.format_starts() == ["2026-03-29T00:30:00+00:00", "2026-03-29T02:00:00+01:00"]


@pytest.mark.parametrize(
    ("timezone", "start", "expected_hours"),
    [
        ("Europe/London", "2026-10-25T12:00Z", 25),
        ("America/New_York", "2026-03-08T18:00Z", 23),
        ("America/Santiago", "2026-09-06T18:00Z", 23),  # Midnight is skipped.
        ("Australia/Lord_Howe", "2026-04-05T03:00Z", 24.5),
    ],
)
def test_a_day_lasts_from_local_midnight_to_local_midnight(timezone, start, expected_hours):
    intervals = create_test_intervals(start, 60, 86400, timezone)
    assert (intervals.ends - intervals.starts).tolist() == [expected_hours * 3600]


def test_timestamp_rounding_adds_no_interval():
    assert len(create_test_intervals("2026-06-02T07:00Z", 900.001, 900)) == 1


@given(st.lists(st.tuples(st.integers(0, 500), st.integers(1, 120)), min_size=1, max_size=8))
def test_coverage_is_the_fraction_of_seconds_in_any_span(spans):
    seconds = {second for start, duration_s in spans for second in range(start, start + duration_s)}
    merged = merge_spans(np.array([(start, start + duration_s) for start, duration_s in spans], float))
    intervals = create_intervals(merged, 60, ZoneInfo("UTC"))
    starts = range(min(seconds) // 60 * 60, max(seconds) + 1, 60)
    assert intervals.starts.tolist() == list(starts)
    expected = [len(seconds.intersection(range(start, start + 60))) / 60 for start in starts]
    assert intervals.coverages == pytest.approx(expected, abs=1e-6)


def test_surveys_years_apart_have_no_intervals_between_them():
    assert len(create_intervals(np.array([[0, 60], [1.8e9, 1.8e9 + 60]]), 60, ZoneInfo("UTC"))) == 2


def test_too_many_intervals_are_refused():
    with pytest.raises(UserError, match="exceeds 500000 intervals"):
        create_test_intervals("2026-01-01T00:00Z", 365 * 86400, 1)
