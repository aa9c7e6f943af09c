import json
from collections import Counter, defaultdict
from itertools import combinations

import av
import numpy as np
import pytest

from pipeline.config.loader import load_config
from pipeline.simulator.scoring import score_counts
from pipeline.simulator.simulation import Simulation
from pipeline.simulator.traffic import Traffic
from stages.counting.records import PEDESTRIAN, Crossing, Movement
from stages.frame import FrameGeometry
from stages.records import TrackPoint
from tests.support.runs import Run, export_rows, list_processes, run_liac, run_recording, wait_until
from tests.support.trajectories import count_tracks

SIZE, DURATION_S = (320, 180), 90


@pytest.fixture(scope="module")
def true_box_counts():
    """The truth, and the crossings, movements and settings from counting the true boxes."""
    simulation, tracks = Simulation(2, SIZE, 5), defaultdict(list)
    for frame in simulation.render_frames(DURATION_S):
        for agent_id, _, *box in frame.boxes:
            tracks[agent_id].append(TrackPoint(agent_id, frame.frame_index, frame.timestamp, *box))
    records = count_tracks(simulation.counting_settings, tracks.values(), FrameGeometry(*SIZE, 1))
    return simulation.compute_truth(DURATION_S), records[Crossing], records[Movement], simulation.counting_settings


def test_a_seed_sets_the_frames():
    first, same, other = ([frame.image for frame in Simulation(seed, SIZE).render_frames(0.2)] for seed in (1, 1, 2))
    np.testing.assert_array_equal(first, same)
    assert not np.array_equal(first, other)


def test_traffic_queues_turns_and_never_collides():
    traffic, movements, max_queue_length = Traffic(0, 0), Counter(), 0
    for time in np.arange(1, 600):
        traffic.advance_to(time)
        movements.update(vehicle.route.turn for vehicle in traffic.departed_vehicles)
        max_queue_length = max(max_queue_length, sum(vehicle.speed_mps < 0.1 for vehicle in traffic.vehicles))
        positions = [vehicle.get_pose(0)[0] for vehicle in traffic.vehicles]
        assert all(abs(first - second) > 2 for first, second in combinations(positions, 2))
    assert set(movements) == set("LTRU")
    assert movements.total() > 150
    assert max_queue_length >= 8


def test_counting_the_true_boxes_reproduces_the_truth(true_box_counts):
    score = score_counts(*true_box_counts)
    assert score.true_counts.total() > 15
    assert score.measured_counts == score.true_counts
    assert score.median_speed_error < 0.03
    assert (score.false_crossing_count, score.correct_class_count) == (0, len(score.speed_errors))


def test_score_counts_missed_vehicles_and_wrong_speeds(true_box_counts):
    truth, crossings, movements, settings = true_box_counts
    index = next(
        index
        for index, movement in enumerate(movements)
        if movement.size_class != PEDESTRIAN and min(movement[3:5]) >= 0
    )
    fast_crossings = [crossing._replace(speed_mps=1.5 * crossing.speed_mps) for crossing in crossings]
    score = score_counts(truth, fast_crossings, movements[:index] + movements[index + 1 :], settings)
    assert score.movement_error == 1 / score.true_counts.total()
    assert score.median_speed_error == pytest.approx(0.5, abs=0.03)


def test_simulate_writes_a_recording_that_run_counts(tmp_path):
    run_liac("simulate", "--output", tmp_path, "--seed", 2, "--duration", 20, "--size", "640x360", "--frame-rate", 10)
    with av.open(tmp_path / "video.mp4") as container:
        assert container.streams.video[0].frames == 200
    assert load_config(tmp_path / "config.toml").cameras[0].counting == Simulation(2, (640, 360)).counting_settings
    assert np.loadtxt(tmp_path / "tracks.txt", delimiter=",")[:, 0].max() == 200
    run_recording("--config", tmp_path / "config.toml", "--output", tmp_path / "output")
    expected = json.loads((tmp_path / "truth.json").read_text())["movements"]
    rows = [row for row in export_rows("movements", tmp_path / "output") if row["movement"] in expected]
    assert len(rows) >= sum(expected.values()) / 2 > 0
    assert all(row["speed"] > 0 for row in rows)


def test_simulate_keeps_a_config_that_it_did_not_write(tmp_path):
    (tmp_path / "config.toml").write_text("# Drawn by a user.")
    result = run_liac("simulate", "--output", tmp_path, check=False)
    assert (result.returncode, "not from a simulation" in result.stderr) == (1, True)
    assert (tmp_path / "config.toml").read_text() == "# Drawn by a user."


def test_demo_runs_live_and_leaves_nothing_behind(tmp_path):
    with Run(command="demo", cwd=tmp_path, environment={"TMPDIR": str(tmp_path)}) as run:
        wait_until(lambda: run.get_metric("liac_active_tracks", camera="intersection") > 0)
        assert run.get_metric("liac_camera_up") == 1
        children = run.get_children()
        assert "liac simulator" in children
        assert run.stop() == 0
    wait_until(lambda: not list_processes(children.values()))
    assert not list(tmp_path.iterdir())
