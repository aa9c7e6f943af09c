import re
import subprocess

import pytest

from pipeline.aggregator.metrics import HELP_TEXTS
from tests.support.faults import CHAIN_NAMES, write_traffic
from tests.support.recordings import find_program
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
    write_traffic(directory / "gate.mp4")
    (directory / "liac.toml").write_text(CONFIG)
    with Run("--config", directory / "liac.toml", "-o", directory, "--realtime", "--loop") as run:
        run.initial_samples = run.get_samples()
        wait_until(lambda: run.get_metric("liac_movements_total", movement="EBT"))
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
    wait_until(lambda: 24 < run.get_metric("liac_frames_per_second") < 26)
    wait_until(lambda: 200 < run.get_metric("liac_flow_mean_speed_pixels_per_second") < 280)
    for name in ("liac_active_objects", "liac_zone_occupancy", "liac_flow_motion_classes"):
        wait_until(lambda name=name: run.get_metric(name) == 1)


def test_promtool_accepts_the_metrics(run):
    text = run.wait_for_response("/metrics").text
    subprocess.run([find_program("promtool"), "check", "metrics"], input=text, text=True, check=True)
    assert set(re.findall(r"^# TYPE liac_(\w+)", text, re.MULTILINE)) == HELP_TEXTS.keys()


def test_every_metric_is_documented():
    text = (PROJECT_DIRECTORY / "docs/metrics.md").read_text()
    assert set(re.findall(r"^\| `liac_(\w+)`", text, re.MULTILINE)) == HELP_TEXTS.keys()
