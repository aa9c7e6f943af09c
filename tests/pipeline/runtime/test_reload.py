"""SIGHUP, and the choice of cameras."""

import signal
from collections import Counter

from pipeline.runtime.options import Shard
from tests.support.faults import query_store
from tests.support.runs import Run, wait_until

LINES = "lines = [{ name = 'center', points = [[0.5, 0], [0.5, 1]] }]"


def write_config(path, source, cameras):
    tables = (f"[[camera]]\nname = '{name}'\nsource = '{source}'\n{keys}\n" for name, keys in cameras.items())
    path.write_text("".join(tables))


def get_camera_names(run):
    return {camera["name"] for camera in run.get_status()["cameras"]}


def test_reload_restarts_only_changed_cameras(traffic_path, tmp_path):
    path = tmp_path / "liac.toml"
    write_config(path, traffic_path, {"same": "", "changed": "", "removed": ""})
    with Run("--config", path, "-o", tmp_path / "out", "--realtime", "--loop") as run:
        wait_until(lambda: all(camera["frame_count"] for camera in run.get_status()["cameras"]))
        children = run.get_children()

        write_config(path, traffic_path, {"same": "", "changed": "detector.band_cont = 3"})
        run.process.send_signal(signal.SIGHUP)
        assert "band_cont" in wait_until(lambda: run.get_status()["config_error"])
        assert run.get_children() == children

        write_config(path, traffic_path, {"same": "", "changed": LINES, "added": ""})
        run.process.send_signal(signal.SIGHUP)
        wait_until(lambda: any(sample.name == "liac_crossings_total" and sample.value for sample in run.get_samples()))
        wait_until(lambda: get_camera_names(run) == {"same", "changed", "added"})
        run.wait_for_frames(camera="added")
        kept_titles = {title for title, process_id in run.get_children().items() if children.get(title) == process_id}
        assert kept_titles == {title for title in children if not title.endswith(("changed", "removed"))}
        assert run.get_status()["config_error"] is None and run.get_metric("liac_stage_restarts_total") == 0
        assert run.stop() == 0
    statement = "SELECT name FROM cameras WHERE counting_changed_utc_time"
    assert query_store(tmp_path / "out", statement) == [("changed",)]


def test_live_restart_continues_the_results_with_the_saved_drawings(traffic_path, tmp_path):
    arguments = traffic_path, "-o", tmp_path, "--realtime"
    with Run(*arguments) as run:
        wait_until(lambda: run.get_metric("liac_active_tracks"))
        assert run.stop() == 0
    [(first_track_id,)] = query_store(tmp_path, "SELECT max(track_id) FROM tracks")
    write_config(tmp_path / "config.toml", traffic_path, {"gate": LINES})
    with Run(*arguments) as run:
        wait_until(lambda: run.get_metric("liac_crossings_total", line="center"))
        assert run.stop() == 0
    assert query_store(tmp_path, "SELECT min(track_id) FROM crossings")[0][0] > first_track_id
    first, second = query_store(tmp_path, "SELECT utc_time, utc_time + duration_s FROM intervals ORDER BY timestamp")
    assert first[1] < second[0]


def test_shards_partition_the_cameras_and_move_few():
    names = [f"camera-{index}" for index in range(300)]

    def assign_shards(shard_count):
        shards = [Shard(index, shard_count) for index in range(shard_count)]
        return [(name, shard.shard_index) for name in names for shard in shards if shard.contains_camera(name)]

    three, four = assign_shards(3), assign_shards(4)
    assert [name for name, _ in three] == [name for name, _ in four] == names
    assert min(Counter(index for _, index in four).values()) > 50
    assert {index for _, index in set(four) - set(three)} == {3}


def test_shard_without_cameras_stays_healthy(live_arguments):
    empty_index = next(index for index in range(2) if not Shard(index, 2).contains_camera("gate"))
    with Run(*live_arguments, "--shard", f"{empty_index}/2") as run:
        assert get_camera_names(run) == set() and run.wait_for_response("/healthz").status_code == 200
        assert run.stop() == 0
