import json
import math
import re
import subprocess

import yaml

from tests.support.prometheus import CONFIG_DIRECTORY, Prometheus
from tests.support.recordings import X264, find_program, run_ffmpeg, write_baseline
from tests.support.runs import PROJECT_DIRECTORY, Run, wait_until

DASHBOARD = json.loads((PROJECT_DIRECTORY / "deploy/grafana/dashboards/liac.json").read_text())
VARIABLES = {"camera": ".*", "__rate_interval": "1m", "__range": "6h"}
CONFIG = """
[[camera]]
source = "clip.mp4"
lines = [
    { name = "west", leg = "west", points = [[0.3, 0], [0.3, 1]] },
    { name = "east", leg = "east", points = [[0.7, 0], [0.7, 1]] },
]
zones = [{ name = "middle", points = [[0.4, 0], [0.6, 0], [0.6, 1], [0.4, 1]] }]
calibration = { image_points = [[0, 0], [1, 0], [1, 1], [0, 1]], ground_points = [[0, 0], [32, 0], [32, 18], [0, 18]] }
"""


def run_promtool(*arguments, **options):
    command = [find_program("promtool"), *arguments]
    result = subprocess.run(command, cwd=CONFIG_DIRECTORY, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr


def load_rules(name):
    return [
        rule for group in yaml.safe_load((CONFIG_DIRECTORY / name).read_text())["groups"] for rule in group["rules"]
    ]


def list_dashboard_queries():
    expressions = [target["expr"] for panel in DASHBOARD["panels"] for target in panel.get("targets", ())]
    return [re.sub(r"\$(\w+)", lambda match: VARIABLES[match[1]], expression) for expression in expressions]


def test_rules_pass_their_unit_tests():
    run_promtool("check", "config", "prometheus.yml")
    run_promtool("test", "rules", "rules.test.yml")


def test_every_alert_fires_in_a_unit_test():
    groups = yaml.safe_load((CONFIG_DIRECTORY / "rules.test.yml").read_text())["tests"]
    cases = [case for group in groups for case in group.get("alert_rule_test", ())]
    fired_names = {case["alertname"] for case in cases if "exp_alerts" in case}
    assert fired_names == {rule["alert"] for rule in load_rules("alert-rules.yml")}


def test_dashboard_and_rules_have_data_from_a_real_run(tmp_path):
    run_ffmpeg(f"-vf setpts=PTS/3 -r 25 {X264}", tmp_path / "clip.mp4", write_baseline(tmp_path / "base.mp4"))
    (tmp_path / "liac.toml").write_text(CONFIG)
    arguments = ["--config", tmp_path / "liac.toml", "--realtime", "--loop", "-o", tmp_path / "output"]
    with Run(*arguments) as run, Prometheus(tmp_path, run.port) as prometheus:
        run.wait_for_frames()
        run_promtool("check", "metrics", input=run.wait_for_response("/metrics").text)
        wait_until(lambda: any(prometheus.query("rate(liac_crossing_speed_meters_per_second_count[5m])")))
        wait_until(lambda: any(prometheus.query("line:liac_crossings:increase15m")))

        alert_inputs = re.findall(r"(?<![\w:])liac_\w+", str([rule["expr"] for rule in load_rules("alert-rules.yml")]))
        recorded_names = [rule["record"] for rule in load_rules("recording-rules.yml")]
        for expression in [*list_dashboard_queries(), *alert_inputs, *recorded_names]:
            assert any(map(math.isfinite, prometheus.query(expression))), expression
        assert prometheus.query('up{job="liac"}') == [1]
        assert 0 < prometheus.query("liac_frames_per_second")[0] < 35
        assert 0 < prometheus.query("histogram_quantile(0.5, rate(liac_latency_seconds_bucket[1m]))")[0] < 2.5
        assert prometheus.query('ALERTS{alertstate="firing"}') == []
