import re
import subprocess
from collections import defaultdict

import pytest

from pipeline.aggregator.metrics import HELP_TEXTS
from tests.support.faults import CHAIN_NAMES
from tests.support.recordings import find_program, write_baseline
from tests.support.runs import PROJECT_DIRECTORY, Run, wait_until

CAMERA_NAME = 'gate "1" \\ é'
CONFIG = f"""
flow.enabled = true

[[camera]]
name = '{CAMERA_NAME}'
source = "gate.mp4"
lines = [
    {{ name = "in", points = [[0.3, 1], [0.3, 0]], leg = "west" }},
    {{ name = "out", points = [[0.7, 1], [0.7, 0]], leg = "east" }},
]
zones = [{{ name = "middle", points = [[0.3, 0], [0.7, 0], [0.7, 1], [0.3, 1]] }}]
calibration = {{ lines = ["in", "out"], distance_m = 6 }}
"""


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    directory = tmp_path_factory.mktemp("metrics")
    write_baseline(directory / "gate.mp4")
    (directory / "liac.toml").write_text(CONFIG)
    with Run("--config", directory / "liac.toml", "-o", directory, "--realtime", "--loop") as run:
        run.initial_samples = run.get_samples()
        run.history = defaultdict(list)  # Each metric's values while the box passed.

        def record_samples():
            for sample in run.get_samples():
                run.history[sample.name].append(sample.value)
            return run.get_metric("liac_movements_total", movement="EBT")

        wait_until(record_samples, interval_s=0.2)
        yield run


def test_series_exist_from_the_start_at_zero(run):
    def list_series(samples):
        return [(sample.name, sample.labels) for sample in samples]

    assert list_series(run.initial_samples) == list_series(run.get_samples())
    assert [s.value for s in run.initial_samples if s.name == "liac_crossings_total"] == [0] * 4


def test_metrics_follow_the_scene(run):
    assert run.get_metric("liac_crossings_total", camera=CAMERA_NAME, line="in", direction="forward") >= 1
    assert run.get_metric("liac_crossings_total", direction="backward") == 0
    assert run.get_metric("liac_zone_entries_total", zone="middle") >= 1
    assert run.get_metric("liac_zone_dwell_seconds_total") > 0.3
    assert run.get_metric("liac_camera_up") == 1 and run.get_metric("liac_latency_seconds_sum") > 0
    for name in (*CHAIN_NAMES, "flow"):
        assert run.get_metric("liac_stage_duration_seconds_sum", stage=name) > 0
    assert pytest.approx(10, abs=0.5) in run.history["liac_frames_per_second"]
    assert pytest.approx(60, abs=10) in run.history["liac_flow_mean_speed_pixels_per_second"]
    for name in ("active_objects", "active_tracks", "zone_occupancy", "flow_objects", "flow_motion_classes"):
        assert {0, 1} <= set(run.history[f"liac_{name}"]), name


def test_promtool_accepts_the_metrics(run):
    text = run.wait_for_response("/metrics").text
    subprocess.run([find_program("promtool"), "check", "metrics"], input=text, text=True, check=True)
    assert set(re.findall(r"^# TYPE liac_(\w+)", text, re.MULTILINE)) == HELP_TEXTS.keys()


def test_every_metric_is_documented():
    text = (PROJECT_DIRECTORY / "docs/metrics.md").read_text()
    assert set(re.findall(r"^\| `liac_(\w+)`", text, re.MULTILINE)) == HELP_TEXTS.keys()
