from types import SimpleNamespace

import pytest

from pipeline.ingest import live_clock
from pipeline.ingest.live_clock import StreamClock, UtcClock
from pipeline.ingest.pacing import MAX_LAG_S, Schedule
from pipeline.ingest.video_file import FileClock


@pytest.mark.parametrize(
    ("times", "expected"),
    [
        ([5.0, 5.1, 5.6], [0, 0.1, 0.6]),
        ([None, None, None], [0, 0.1, 0.2]),
        ([0.0, 0.0, 0.0], [0, 0.1, 0.2]),
        ([0.0, None, 0.2], [0, 0.1, 0.2]),
        ([0.0, 0.2, 0.1, 0.3], [0, 0.2, 0.21, 0.3]),
        ([90.0, 90.1, 0.0, 0.1], [0, 0.1, 0.2, 0.3]),
        ([0.0, 5000.0, 0.2, 0.3], [0, 0.1, 0.2, 0.3]),
    ],
    ids=["variable rate", "missing", "constant", "one missing", "reordered", "reset", "outlier"],
)
def test_file_clock(times, expected):
    clock, offsets = FileClock(0.1, 600), []
    for time in times:
        clock.advance(time)
        offsets.append(clock.offset)
    assert offsets == pytest.approx(expected)


@pytest.mark.parametrize(
    ("frames", "expected"),
    [
        ([(7.0, 100.0), (7.1, 100.0), (7.2, 100.5)], 0.2),
        ([(None, 100.0), (None, 100.3)], 0.3),
        ([(7.0, 100.0), (0.0, 100.1), (0.1, 100.3)], 0.2),
        ([(7.0, 100.0), (3607.0, 100.1), (3607.1, 100.3)], 0.2),
        ([(7.0, 100.0), (11.0, 104.2)], 4.0),
    ],
    ids=["network jitter", "no timestamps", "reset", "jump", "lost packets"],
)
def test_stream_clock(frames, expected):
    clock = StreamClock(0.0)
    for presentation_time, arrival_time in frames:
        clock.advance(presentation_time, arrival_time)
    assert clock.timestamp == pytest.approx(expected)


@pytest.mark.parametrize(
    ("get_delay", "get_wall_offset", "expected_resets"),
    [
        (lambda second: 4 * (20 <= second < 25), lambda _: 0, [0]),
        (lambda _: 0, lambda second: -10 * (second >= 20) + 3600 * (second >= 30), [0, 20, 30]),
        (lambda second: second / 16, lambda _: 0, [0, 42]),
    ],
    ids=["network stall", "wall clock steps", "camera clock drifts"],
)
def test_utc_clock(monkeypatch, get_delay, get_wall_offset, expected_resets):
    clock, resets = UtcClock(), []
    for second in range(60):
        now = 500 + second + get_delay(second)
        wall_time = 1e9 + now + get_wall_offset(second)
        monkeypatch.setattr(live_clock, "time", SimpleNamespace(time=wall_time.__float__, monotonic=now.__float__))
        if clock.update_offset(second, now):
            resets.append(second)
    assert resets == expected_resets
    assert 59 + clock.offset == pytest.approx(wall_time, abs=2)


@pytest.mark.parametrize(
    ("stall_s", "decode_s", "expected_skipped"),
    [(0.5, 0.01, range(0)), (2, 0.01, range(5, 21)), (3600, 0.26, range(5, 9))],
    ids=["short stall", "long stall", "suspend with slow decoding"],
)
def test_a_paced_recording_skips_late_frames(stall_s, decode_s, expected_skipped):
    schedule, now, skipped = Schedule(), 500.0, []
    for index in range(10 if decode_s > 0.1 else 40):
        now += decode_s + stall_s * (index == 5)
        due_time = schedule.get_due_time(SimpleNamespace(timestamp=index / 10, follows_gap=False), now)
        if due_time is None:
            skipped.append(index)
        else:
            assert now - due_time <= MAX_LAG_S
            now = max(now, due_time)
    assert skipped == list(expected_skipped)
