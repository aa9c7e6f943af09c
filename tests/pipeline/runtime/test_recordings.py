"""`liac run` on recordings: results, resuming, and faults that must leave no trace in them."""

import os
import pty
import shutil
import signal
from functools import partial

import av
import pytest

from tests.support.faults import (
    FREQUENT_CHECKPOINTS,
    create_stage_hook,
    find_process,
    query_store,
    read_results,
)
from tests.support.recordings import CENTER_LINE
from tests.support.runs import Run, export_rows, run_recording, wait_until


def create_barrier(tmp_path, frame_index):
    """Return `setup` code that stalls the chain at `frame_index`, and a function that moves this barrier."""
    path = tmp_path / "barrier"
    path.touch()
    os.truncate(path, frame_index)
    condition = f"time.sleep(0.002) or header.index >= os.path.getsize({str(path)!r})"
    statement = f"while {condition}: runner._plan.control.heartbeats[1] += 1"
    return FREQUENT_CHECKPOINTS + create_stage_hook("banding", statement), partial(os.truncate, path)


def wait_for_stored_frames(run, output_directory, frame_count):
    run.wait_for_response("/healthz")
    wait_until(lambda: query_store(output_directory, f"SELECT 1 FROM cameras WHERE next_frame_index >= {frame_count}"))


def test_several_sources_give_the_baseline(baseline_path, tmp_path):
    result = run_recording(*[baseline_path] * 3, "-o", tmp_path, "--line", CENTER_LINE, "--save-masks", "--save-video")
    assert [path.name for path in tmp_path.glob("liac.sqlite3*")] == ["liac.sqlite3"]
    crossings = export_rows("crossings", tmp_path)
    assert sorted(row["camera"] for row in crossings) == ["base", "base-2", "base-3"]
    for row in crossings:
        assert row["timestamp"] == row["source_offset_s"] == pytest.approx(7.0, abs=0.2)
        assert row["source_file"] == str(baseline_path)
        assert f"{row['camera']}: 120 frames" in result.stdout
        assert len(list((tmp_path / row["camera"] / "masks").iterdir())) == 120
        with av.open(tmp_path / row["camera"] / "annotated.mp4") as video:
            assert len(list(video.decode(video=0))) == 120


def test_repeated_run_counts_nothing_again(recording_arguments, tmp_path, expected_results):
    run_recording(*recording_arguments)
    assert "already complete" in run_recording(*recording_arguments).stdout
    run_recording(*recording_arguments, "--save-masks")
    assert len(list((tmp_path / "gate/masks").iterdir())) == 300
    result = run_recording(*recording_arguments, "--set", "detector.history_s=3", check=False)
    assert result.returncode == 1 and "with other settings" in result.stderr
    assert read_results(tmp_path, "gate") == expected_results


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGKILL])
def test_interrupted_run_resumes_from_a_checkpoint(recording_arguments, tmp_path, expected_results, signal_number):
    setup, move_barrier = create_barrier(tmp_path, 185)  # Just after the fourth crossing, with its track open.
    with Run(*recording_arguments, setup=setup) as run:
        wait_for_stored_frames(run, tmp_path, 160)
        run.process.send_signal(signal_number)
        move_barrier(250)
        assert run.process.wait() == (0 if signal_number == signal.SIGINT else -signal.SIGKILL)
    assert query_store(tmp_path, "SELECT is_complete FROM cameras") == [(0,)]
    reject_replay = create_stage_hook("fusion", "assert header.index > 0")
    result = run_recording(*recording_arguments, setup=reject_replay)
    assert "resuming" in result.stderr and "restarting" not in result.stderr
    assert read_results(tmp_path, "gate") == expected_results
    assert not (tmp_path / "gate/.checkpoints").exists()


def test_damaged_checkpoint_is_replaced_by_a_replay(recording_arguments, tmp_path, expected_results):
    with Run(*recording_arguments, setup=create_barrier(tmp_path, 185)[0]) as run:
        wait_for_stored_frames(run, tmp_path, 160)
    paths = list(tmp_path.glob("gate/.checkpoints/*/permanence"))
    assert paths
    for path in paths:
        os.truncate(path, 1000)
    assert "Traceback" not in run_recording(*recording_arguments).stderr
    assert read_results(tmp_path, "gate") == expected_results


def test_other_version_restarts_only_an_unfinished_recording(recording_arguments, tmp_path, expected_results):
    other_version = "import pipeline.runtime.preflight as preflight; preflight.compute_code_hash = lambda: 'other'"
    other_results = "\nimport pipeline.store.camera_writer as writer; writer.MAX_CLOCK_DRIFT_S = -1"
    with Run(*recording_arguments, setup=other_version + other_results + create_barrier(tmp_path, 185)[0]) as run:
        wait_for_stored_frames(run, tmp_path, 160)
    assert "another version" in run_recording(*recording_arguments).stderr
    assert read_results(tmp_path, "gate") == expected_results
    assert "already complete" in run_recording(*recording_arguments, setup=other_version).stdout


def test_killed_processes_leave_the_results_unchanged(recording_arguments, tmp_path, expected_results):
    setup, move_barrier = create_barrier(tmp_path, 0)
    with Run(*recording_arguments, setup=setup) as run:
        for kill_count, name in enumerate(["permanence", "aggregator", "ingest", "tracking"], 1):
            move_barrier(60 * kill_count + 20)
            wait_for_stored_frames(run, tmp_path, 60 * kill_count)
            os.kill(find_process(run, name), signal.SIGKILL)
            wait_until(lambda count=kill_count: run.read_output().count("restarting") == count)
        move_barrier(999)
        assert run.process.wait() == 0 and "checkpoint" not in run.read_output()
    assert read_results(tmp_path, "gate") == expected_results


def test_repeated_crash_ends_the_run_with_an_error(recording_arguments):
    result = run_recording(*recording_arguments, setup=create_stage_hook("fusion", "1 / 0"), check=False)
    assert result.returncode == 1 and "Error: camera gate: fusion exited with code 1 repeatedly" in result.stderr


def test_unreadable_source_among_several_is_named(baseline_path, tmp_path):
    (tmp_path / "broken.mp4").write_bytes(baseline_path.read_bytes()[:2000])
    result = run_recording(baseline_path, tmp_path / "broken.mp4", "-o", tmp_path / "out", check=False)
    assert result.returncode == 1 and "broken.mp4" in result.stderr and "base: 120 frames" in result.stdout


def test_changed_file_is_refused(baseline_path, traffic_path, tmp_path):
    path = shutil.copy(baseline_path, tmp_path / "video.mp4")
    run_recording(path, "-o", tmp_path / "out")
    shutil.copy(traffic_path, path)
    result = run_recording(path, "-o", tmp_path / "out", check=False)
    assert result.returncode == 1 and "already holds results for the camera 'video'" in result.stderr


def test_terminal_shows_a_progress_bar(recording_arguments, tmp_path):
    primary, secondary = pty.openpty()
    setup, text = create_barrier(tmp_path, 150)[0], ""
    with Run(*recording_arguments, setup=setup, stderr=secondary, environment={"TERM": "xterm", "COLUMNS": "120"}):
        os.close(secondary)
        while "%, frame 1" not in text:
            text += os.read(primary, 65536).decode(errors="ignore")
    os.close(primary)
    assert "━" in text and "of 300" in text
