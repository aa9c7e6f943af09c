from itertools import pairwise

import cv2
import numpy as np
import pytest

from liac import estimate_flow
from pipeline.cli.commands.flow import run_command
from pipeline.errors import UserError
from tests.support.motion import create_eight_squares
from tests.support.recordings import write_baseline
from tests.support.runs import Run, export_rows, run_liac, run_recording, wait_until

FRAMES = create_eight_squares()[:2]


@pytest.fixture
def paths(tmp_path):
    paths = tmp_path / "före.png", tmp_path / "after 1.bmp"
    for path, frame in zip(paths, FRAMES, strict=True):
        cv2.imwrite(path, frame)
    return paths


def read_flow(path):
    flow = cv2.readOpticalFlow(str(path))
    return np.where(flow > 1e9, np.nan, flow)


def test_opencv_reads_the_flo_file(paths, tmp_path):
    run_liac("flow", *paths, "--output", tmp_path / "new/result.flo")
    np.testing.assert_array_equal(read_flow(tmp_path / "new/result.flo"), estimate_flow(*FRAMES))


def test_set_passes_parameters_to_the_paper_method(paths, tmp_path):
    run_command(*paths, tmp_path / "result.flo", "paper", ["initialization=gaussian", "epoch_count=1"])
    expected = estimate_flow(*FRAMES, "paper", initialization="gaussian", epoch_count=1)
    np.testing.assert_array_equal(read_flow(tmp_path / "result.flo"), expected)


def test_the_png_has_one_hue_per_direction_and_black_where_unknown(paths, tmp_path):
    run_command(*paths, tmp_path / "result.PNG", "paper")
    hues, _, values = cv2.split(cv2.cvtColor(cv2.imread(tmp_path / "result.PNG"), cv2.COLOR_BGR2HSV))
    truth = create_eight_squares()[2]
    assert not values[np.isnan(truth[..., 0])].any()
    differences = 2.0 * hues - np.degrees(np.arctan2(truth[..., 1], truth[..., 0]))
    assert np.abs((differences[values > 0] + 180) % 360 - 180).mean() < 5


@pytest.mark.parametrize("method", ["fast", "paper"])
@pytest.mark.parametrize("shape", [(1, 1), (2, 3), (40, 50)])
def test_blank_and_tiny_frames_give_valid_files(tmp_path, method, shape):
    cv2.imwrite(path := tmp_path / "blank.png", np.zeros(shape, np.uint8))
    for name in ("result.flo", "result.png"):
        run_command(path, path, tmp_path / name, method)
    assert read_flow(tmp_path / "result.flo").shape == (*shape, 2)
    assert cv2.imread(tmp_path / "result.png").shape == (*shape, 3)


def test_frames_of_different_sizes_give_one_line(paths, tmp_path):
    cv2.imwrite(paths[1], FRAMES[1][:70])
    result = run_liac("flow", *paths, "--output", tmp_path / "result.flo", check=False)
    assert result.returncode == 1
    assert result.stderr.endswith("same size; got 78x78 and 78x70\n")
    assert result.stderr.count("\n") == 1
    assert not (tmp_path / "result.flo").exists()


@pytest.mark.parametrize("size", [None, 0, 60])
def test_a_missing_empty_or_truncated_frame_is_named(paths, tmp_path, capfd, size):
    path = tmp_path / "bad.png"
    if size is not None:
        path.write_bytes(paths[0].read_bytes()[:size])
    with pytest.raises(UserError, match=r"cannot read .*bad\.png"):
        run_command(paths[0], path, tmp_path / "result.flo")
    assert not capfd.readouterr().err


@pytest.mark.parametrize(
    ("output", "options", "message"),
    [
        ("result.jpg", {}, "must end in .flo or .png"),
        ("före.png", {}, "must not be one of the frames"),
        ("före.png/result.flo", {}, "cannot write"),
        ("result.flo", {"overrides": ["seed=1"]}, "needs --method paper"),
        ("result.flo", {"method": "paper", "overrides": ["sed=1"]}, "did you mean seed"),
    ],
)
def test_bad_options_are_named(paths, tmp_path, output, options, message):
    with pytest.raises(UserError, match=message):
        run_command(*paths, tmp_path / output, **options)


@pytest.fixture(scope="module")
def baseline_path(tmp_path_factory):
    """A rectangle that moves right by 4, 6 or 8 pixels in each of 10 frames per second."""
    write_baseline(path := tmp_path_factory.mktemp("baseline") / "base.mp4")
    return path


def test_the_live_stage_exports_velocities(baseline_path, tmp_path):
    run_recording(baseline_path, "-o", tmp_path, "--set", "flow.enabled=true")
    rows = [row for row in export_rows("objects", tmp_path) if 10 < row["x"] < 260]
    assert len(rows) > 30
    expected = [(10 * (row["x"] - previous["x"]), 0) for previous, row in pairwise(rows)]
    np.testing.assert_allclose([(row["velocity_x"], row["velocity_y"]) for row in rows[1:]], expected, atol=2)
    assert {row["motion_class_count"] for row in rows} == {1}


def test_the_live_stage_has_a_process_and_metrics(baseline_path, tmp_path):
    with Run(baseline_path, "-o", tmp_path, "--loop", "--set", "flow.enabled=true") as run:
        wait_until(lambda: run.get_metric("liac_flow_motion_classes") == 1)
        wait_until(lambda: 57 < run.get_metric("liac_flow_mean_speed_pixels_per_second") < 63)
        assert run.get_metric("liac_stage_duration_seconds_count", stage="flow") > 0
        assert any("flow" in title.split() for title in run.get_children())
        run.stop()


def test_no_flow_kernel_is_imported_when_flow_is_off(baseline_path, tmp_path):
    arguments = baseline_path, "-o", tmp_path, "--save-video"
    imports = run_recording(*arguments, environment={"PYTHONPROFILEIMPORTTIME": "1"}).stderr.split()
    assert {name for name in imports if name.startswith("stages.flow.")} == {
        "stages.flow.records",
        "stages.flow.settings",
    }
