"""Live sources under load, and with a changing frame size."""

import os

import pytest

from pipeline.runtime.live_ingest import choose_batch_size
from tests.support.cameras import ENCODED_PASSWORD, USERNAME, serve_mjpeg
from tests.support.faults import create_stage_hook, query_store
from tests.support.runs import Run, wait_until


@pytest.mark.parametrize(
    ("transit_s", "frame_duration_s", "expected_size"),
    [(0, 0.04, 1), (0.019, 0.04, 1), (0.05, 0.04, 3), (9, 0.04, 4), (9, 0.125, 2), (9, 1, 1), (9, 0, 1)],
)
def test_batch_size_grows_with_the_transit_time(transit_s, frame_duration_s, expected_size):
    assert choose_batch_size(transit_s, frame_duration_s, max_batch_size=4) == expected_size


def test_overload_drops_and_counts_frames(traffic_path, tmp_path):
    setup = create_stage_hook("fusion", "time.sleep(0.1)")
    with Run(traffic_path, "-o", tmp_path, "--realtime", "--loop", setup=setup) as run:
        run.wait_for_frames(35)
        [camera] = run.get_status()["cameras"]
        assert camera["dropped_frame_count"] > 20 and camera["frames_per_second"] < 20
        assert run.get_metric("liac_frames_dropped_total") >= camera["dropped_frame_count"]
        assert run.stop() == 0
    # A queue would have delivered consecutive frames, which span 35 / 25 s.
    [(frame_count, end_s)] = query_store(
        tmp_path,
        "SELECT next_frame_index, timestamp + duration_s FROM cameras, intervals ORDER BY timestamp DESC LIMIT 1",
    )
    assert end_s > 1.4 * frame_count / 25


def test_resolution_change_restarts_the_chain_at_the_new_size(tmp_path):
    with serve_mjpeg() as server:
        url = server.url.replace("://", f"://{USERNAME}:{ENCODED_PASSWORD}@") + "/video"
        with Run(url, "-o", tmp_path) as run:
            run.wait_for_frames(3)
            server.frame_size = 1280, 720
            wait_until(lambda: run.get_status()["cameras"][0]["width"] == 1280)
            run.wait_for_frames(3)
            assert run.get_metric("liac_stage_restarts_total") == 0 and run.stop() == 0
    sizes = query_store(tmp_path, "SELECT DISTINCT source_width, source_height FROM intervals ORDER BY timestamp")
    assert sizes == [(320, 180), (1280, 720)]


def test_many_chains_yield_to_the_aggregator(baseline_path, tmp_path):
    with Run(*[baseline_path] * 8, "-o", tmp_path, "--realtime", "--loop") as run:
        run.wait_for_frames(camera="base-8")
        niceness = {title: os.getpriority(os.PRIO_PROCESS, pid) for title, pid in run.get_children().items()}
    assert niceness["liac fusion base-8"] == min(niceness["liac aggregator"] + 3, 19)
