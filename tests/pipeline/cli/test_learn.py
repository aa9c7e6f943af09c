import re
import tomllib

import pytest

from pipeline.cli.commands.learn import run_command
from pipeline.config.loader import load_config, parse_config
from pipeline.errors import UserError
from pipeline.learning import format_config
from stages.learning.evaluation import Evaluation
from tests.support.learning import write_learning_clip
from tests.support.runs import export_rows, run_liac, run_recording


@pytest.fixture(scope="module")
def clip_path(tmp_path_factory):
    return write_learning_clip(tmp_path_factory.mktemp("learn") / 'a "clip".avi')


@pytest.mark.parametrize("model", ["adaptive", "published"])
def test_run_accepts_the_config_and_finds_the_objects(clip_path, tmp_path, model):
    options = "--object-count", 3, "--min-area", 100, "--max-area", 2000, "--set", f"detector.model={model}"
    result = run_liac("learn", clip_path, *options)
    assert tomllib.loads(result.stdout)["detector"].items() >= {("model", model), ("min_area", 100), ("max_area", 2000)}
    assert "100%" in result.stderr
    error = float(re.search(r"Learned from 50 frames with error ([\d.]+)", result.stderr)[1])
    (tmp_path / "learned.toml").write_text(result.stdout)
    run_recording("--config", tmp_path / "learned.toml", "-o", tmp_path)
    scored_count = sum(row["frame_index"] >= 10 for row in export_rows("objects", tmp_path))
    assert abs(scored_count / 40 - 3) == pytest.approx(error, abs=0.1)
    assert error < 0.35


def test_an_impossible_count_fails_without_a_config(clip_path):
    result = run_liac("learn", clip_path, "--object-count", 40, "--min-area", 100, "--frame-count", 12, check=False)
    assert (result.returncode, result.stdout) == (1, "")
    assert "Using the first 12 frames" in result.stderr
    assert "no setting comes close" in result.stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"object_count": 0}, "--object-count must be above 0"),
        ({"object_count": float("nan")}, "--object-count must be above 0"),
        ({"min_area": 500, "max_area": 100}, "min_area must not exceed max_area"),
        ({"overrides": ["detector.modle=published"]}, "did you mean detector.model"),
        ({"source": "missing.mp4"}, "missing.mp4"),
    ],
)
def test_bad_arguments_are_named(clip_path, options, message):
    with pytest.raises(UserError, match=message):
        run_command(**{"source": str(clip_path), "object_count": 3} | options)


def test_a_clip_of_two_frames_is_refused(tmp_path):
    with pytest.raises(UserError, match="at least 3 frames"):
        run_command(str(write_learning_clip(tmp_path / "short.avi", frame_count=2)), 3)


def test_the_config_keeps_overrides_and_omits_a_live_source():
    overrides = (
        "detector.exclusions=[[[0, 0], [0.5, 0], [0, 0.5]]]",
        "detector.inner_iterations=16",
        "flow.enabled=true",
    )
    (camera,) = load_config(None, sources=["rtsp://user:secret@127.0.0.1/gate"], overrides=overrides).cameras
    text = format_config(camera, Evaluation(camera.detector, 3, 3, 1))
    config = parse_config(text)
    assert (config.detector, config.flow, config.cameras) == (camera.detector, camera.flow, ())
    assert "secret" not in text
