"""Recordings through `liac run`, `liac check` and `liac report`."""

import csv
from datetime import datetime
from types import SimpleNamespace

import pytest

from tests.support.recordings import CENTER_LINE, run_ffmpeg
from tests.support.runs import export_rows, run_liac, run_recording


def read_report(output_directory, interval):
    """Return the start, count and coverage of each interval for the direction of the baseline's crossing."""
    rows = csv.DictReader(run_liac("report", output_directory, "--interval", interval).stdout.splitlines())
    rows = [row for row in rows if row["direction"] == "backward"]
    return [(row["interval_start"], int(row["count"] or 0), float(row["coverage"])) for row in rows]


def test_every_variant_gives_the_baseline_count(variant_paths, tmp_path, subtests):
    names = {f"variant-{index}": name for index, name in enumerate(variant_paths)}
    overrides = [f"--set=camera.{index}.name={camera}" for index, camera in enumerate(names)]
    run_recording(*variant_paths.values(), *overrides, "--line", CENTER_LINE, "-o", tmp_path)
    crossings, tracks = (
        [SimpleNamespace(**row) for row in export_rows(kind, tmp_path)] for kind in ("crossings", "tracks")
    )
    for camera, name in names.items():
        with subtests.test(name):
            (crossing,) = (crossing for crossing in crossings if crossing.camera == camera)
            assert (crossing.direction, crossing.timestamp) == ("backward", pytest.approx(7, abs=0.2))
            assert crossing.frame_index == pytest.approx(30 if name == "variable_rate.mp4" else 70, abs=2)
            assert {track.track_id for track in tracks if track.camera == camera} == {crossing.track_id}


def test_a_damaged_file_in_a_batch_is_named_and_reduces_coverage(baseline_path, tmp_path):
    directory, output_directory = tmp_path / "batch", tmp_path / "output"
    directory.mkdir()
    for name in ("1.mp4", "3.mp4"):
        baseline_path.copy(directory / name)
    (directory / "2.mp4").write_bytes(baseline_path.read_bytes()[:2000])
    options = ["--line", CENTER_LINE, "--start-time", "2026-05-04T07:00:00Z", "-o", output_directory]
    for _ in range(2):  # The second run must not double a count or hide the damage.
        result = run_recording(directory, *options, check=False)
        assert (result.returncode, "2.mp4" in result.stderr + result.stdout) == (1, True)
    times = [crossing["timestamp"] for crossing in export_rows("crossings", output_directory)]
    assert times == pytest.approx([7, 31], abs=0.2)
    assert [row[1:] for row in read_report(output_directory, "12s")] == [(1, 1), (0, 0), (1, 1)]


def test_file_names_and_the_timezone_place_counts_and_gaps(baseline_path, tmp_path):
    directory, output_directory = tmp_path / "gate", tmp_path / "output"
    directory.mkdir()
    for name in ("2026-05-04 07.00.00.mp4", "2026-05-04 07.02.30.mp4"):
        baseline_path.copy(directory / name)
    run_recording(directory, "--line", CENTER_LINE, "--set", "timezone=Europe/Berlin", "-o", output_directory)
    assert read_report(output_directory, "1m") == [
        ("2026-05-04T07:00:00+02:00", 1, 0.2),
        ("2026-05-04T07:01:00+02:00", 0, 0),
        ("2026-05-04T07:02:00+02:00", 1, 0.2),
    ]
    crossing_time = datetime.fromisoformat(export_rows("crossings", output_directory)[1]["utc_time"])
    assert abs(crossing_time - datetime.fromisoformat("2026-05-04T05:02:37Z")).total_seconds() <= 0.2


def test_check_describes_each_source_and_fails_if_one_does(baseline_path, variant_paths, tmp_path):
    result = run_liac("check", baseline_path, variant_paths["split"], variant_paths["rotated_90.mp4"])
    assert [line.partition(", start")[0] for line in result.stdout.splitlines()] == [
        "base: h264 320x180 at 10 fps, duration 0:00:12",
        "split: h264 320x180 at 10 fps, 3 files, duration 0:00:12",
        "rotated_90: h264 320x180 at 10 fps, duration 0:00:12",
    ]
    result = run_liac("check", baseline_path, tmp_path / "missing.mp4", check=False)
    assert (result.returncode, result.stdout.startswith("base: h264")) == (1, True)
    assert result.stderr == f"missing: failed: cannot read {tmp_path}/missing.mp4: the file does not exist\n"


@pytest.mark.parametrize("command", ["check", "run"])
def test_bad_input_gives_one_line_and_no_output_directory(tmp_path, command):
    (tmp_path / "empty.mp4").touch()
    (tmp_path / "liac.toml").write_text("[detector]\nmodle = 'published'")
    for arguments, cause in [(["empty.mp4"], "is empty"), (["--config=liac.toml"], "did you mean detector.model?")]:
        result = run_liac(command, *arguments, cwd=tmp_path, check=False)
        (line,) = result.stderr.splitlines()
        assert (result.returncode, cause in line) == (1, True)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["empty.mp4", "liac.toml"]


def test_a_directory_of_images_gives_the_baseline_count(baseline_path, tmp_path):
    (tmp_path / "frames").mkdir()
    run_ffmpeg("-q:v 2", tmp_path / "frames" / "in%d.jpg", baseline_path)
    run_recording(tmp_path / "frames", "--set=camera.0.frame_rate=10", "--line", CENTER_LINE, "-o", tmp_path / "output")
    (crossing,) = export_rows("crossings", tmp_path / "output")
    assert (crossing["camera"], crossing["timestamp"]) == ("frames", pytest.approx(7, abs=0.2))
