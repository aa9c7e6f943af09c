"""A live run survives the failure of any of its processes, and of its storage."""

import resource
import signal
from itertools import pairwise

import cv2
import pytest

from tests.support.faults import (
    CHAIN_NAMES,
    count_duplicates,
    create_stage_hook,
    find_process,
    inject_fault,
    query_store,
    read_crossings,
)
from tests.support.recordings import X264, run_ffmpeg
from tests.support.runs import Run, wait_until


def test_kills_lose_and_duplicate_no_crossing(live_arguments, tmp_path):
    faults = [*((name, signal.SIGKILL) for name in (*CHAIN_NAMES, "aggregator", "web")), ("fusion", signal.SIGSTOP)]
    acknowledged = set()
    with Run(*live_arguments) as run:
        wait_until(lambda: run.get_metric("liac_crossings_total"))
        for name, signal_number in faults:
            acknowledged |= set(read_crossings(tmp_path))
            inject_fault(run, name, signal_number)
            run.wait_for_frames(8)
        previous_count = run.get_metric("liac_crossings_total")
        crossing_count = wait_until(
            lambda: (count := run.get_metric("liac_crossings_total")) > previous_count and count
        )
        for name in (*CHAIN_NAMES, "aggregator"):
            assert run.get_metric("liac_stage_restarts_total", stage=name) == 1 + (name == "fusion")
        assert run.stop() == 0 and "Traceback" not in run.read_output()
    crossings = read_crossings(tmp_path)
    assert acknowledged <= set(crossings) and len(crossings) >= crossing_count
    assert count_duplicates(crossings) == 0
    assert query_store(tmp_path, "PRAGMA integrity_check") == [("ok",)]
    intervals = query_store(tmp_path, "SELECT timestamp, timestamp + duration_s FROM intervals ORDER BY timestamp")
    assert len(intervals) > len(CHAIN_NAMES) and all(a[1] <= b[0] + 1e-6 for a, b in pairwise(intervals))


def test_hung_stage_is_restarted(live_arguments):
    setup = "import pipeline.runtime.processes as processes; processes.HEARTBEAT_TIMEOUT_S = 3"
    with Run(
        *live_arguments, setup=setup + create_stage_hook("fusion", "time.sleep(999 * (header.index == 5))")
    ) as run:
        run.wait_for_frames(10)
        assert run.get_metric("liac_stage_restarts_total", stage="fusion") == 1
        assert "fusion stopped responding" in run.read_output()


def test_background_model_survives_a_restart(tmp_path):
    """A box that arrived before the restart is foreground right after it; a new model would take it for background."""
    scene = "color=gray:s=320x180:r=25:d=60[a];color=white:s=60x40:r=25,drawgrid=w=8:h=8:c=red[b]"
    overlay = "[a][b]overlay=x='if(lt(t,2),-99,130+60*sin(4*t))':y=70:shortest=1"
    path = run_ffmpeg(f'-filter_complex "{scene};{overlay}" -t 20 {X264}', tmp_path / "gate.mp4")
    with Run(path, "-o", tmp_path / "out", "--realtime", "--save-masks") as run:
        run.wait_for_frames(55)
        inject_fault(run, "permanence", signal.SIGKILL)
        assert run.stop() == 0
    [(first_index,)] = query_store(tmp_path / "out", "SELECT max(frame_index) FROM intervals")
    mask = cv2.imread(tmp_path / f"out/gate/masks/{first_index:06d}.png", cv2.IMREAD_GRAYSCALE)
    assert first_index > 50 and cv2.countNonZero(mask) == pytest.approx(60 * 40, rel=0.3)


def test_stopped_aggregator_is_restarted(live_arguments):
    with Run(*live_arguments) as run:
        run.wait_for_frames()
        chain_process_id = find_process(run, "permanence")
        inject_fault(run, "aggregator", signal.SIGSTOP)
        assert find_process(run, "permanence") == chain_process_id
        assert run.get_metric("liac_stage_restarts_total", stage="aggregator") == 1


def test_counting_continues_while_the_disk_is_full(recording_arguments, tmp_path):
    flag_path = tmp_path / "is-full"
    setup = f"""
        import os
        from pipeline.store.writer import StoreWriter
        commit_results = StoreWriter.commit_results
        def commit_within_limit(store, *arguments, **options):
            store.connection.execute(f"PRAGMA max_page_count = {{1 if os.path.exists({str(flag_path)!r}) else 10**9}}")
            return commit_results(store, *arguments, **options)
        StoreWriter.commit_results = commit_within_limit
    """
    flag_path.touch()
    with Run(*recording_arguments, "--loop", setup=setup) as run:
        wait_until(lambda: run.get_metric("liac_storage_errors_total"))
        assert "disk is full" in run.get_status()["storage_error"] and "disk is full" in run.read_output()
        crossing_count = run.get_metric("liac_crossings_total")
        wait_until(lambda: run.get_metric("liac_crossings_total") >= crossing_count + 6)
        flag_path.unlink()
        wait_until(lambda: run.get_status()["storage_error"] is None)
        assert run.stop() == 0
    timestamps = [timestamp for timestamp, _ in read_crossings(tmp_path)]
    assert len(timestamps) >= crossing_count + 6
    assert timestamps == pytest.approx([1 + 2 * index for index in range(len(timestamps))], abs=0.2)
    assert query_store(tmp_path, "PRAGMA integrity_check") == [("ok",)]


def test_live_video_resumes_after_a_write_error_and_rotates(live_arguments, tmp_path):
    setup = "import pipeline.runtime.output_stage as stage; stage.RETRY_INTERVAL_S = stage.LIVE_FILE_DURATION_S = 0.4"
    with Run(*live_arguments, "--save-video", setup=setup) as run:
        run.wait_for_frames(5)
        process_id = find_process(run, "output")
        limits = resource.prlimit(process_id, resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY))
        wait_until(lambda: run.get_metric("liac_storage_errors_total") >= 3)
        earlier_paths = set(tmp_path.glob("gate/annotated*.mp4"))
        resource.prlimit(process_id, resource.RLIMIT_FSIZE, limits)
        run.wait_for_frames(40)
        assert run.get_metric("liac_stage_restarts_total") == 0 and run.stop() == 0
        assert run.read_output().count("cannot write to") == 1
    later_paths = set(tmp_path.glob("gate/annotated*.mp4")) - earlier_paths
    assert len(later_paths) >= 2 and all(cv2.VideoCapture(path).read()[0] for path in later_paths)
