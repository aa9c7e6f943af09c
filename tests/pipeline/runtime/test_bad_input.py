"""Bad input gets one line that names the cause, and a non-zero exit code."""

import socket

import pytest

from tests.support.runs import Run, run_liac, run_recording


def check_error(result, *expected_texts):
    [line] = result.stderr.splitlines()
    assert result.returncode == 1 and line.startswith("Error: ")
    assert all(text in line for text in expected_texts), line


@pytest.mark.parametrize(("content", "cause"), [(None, "does not exist"), (b"", "empty"), (b"text\n" * 99, "video")])
def test_unreadable_file(tmp_path, content, cause):
    path = tmp_path / "clip.mp4"
    if content is not None:
        path.write_bytes(content)
    check_error(run_recording(path, "-o", tmp_path / "out", check=False), "clip.mp4", cause)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("options", "expected_texts"),
    [
        (["--set", "detector.band_cont=4"], ["band_cont", "band_count"]),
        (["--set", "max_in_flight=0"], ["max_in_flight", "from 1 to 256"]),
        (["--shard", "3/3"], ["--shard", "3/3"]),
        (["-o", "/proc/liac"], ["cannot write to the output directory /proc/liac"]),
    ],
)
def test_invalid_option(baseline_path, tmp_path, options, expected_texts):
    check_error(run_recording(baseline_path, *options, cwd=tmp_path, check=False), *expected_texts)


def test_no_source(tmp_path):
    check_error(run_recording(cwd=tmp_path, check=False), "no source")


def test_busy_port(baseline_path, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = f"127.0.0.1:{listener.getsockname()[1]}"
        result = run_liac("run", baseline_path, "-o", tmp_path, "--listen", address, check=False)
    check_error(result, address, "in use")


def test_foreign_files_are_not_overwritten(baseline_path, tmp_path):
    (tmp_path / "base").mkdir()
    (tmp_path / "base/annotated.mp4").write_text("precious")
    check_error(run_recording(baseline_path, "-o", tmp_path, "--save-video", check=False), "already holds")
    (tmp_path / "liac.sqlite3").write_text("not a database" * 99)
    check_error(run_recording(baseline_path, "-o", tmp_path, check=False), "liac.sqlite3", "not a database")
    assert (tmp_path / "base/annotated.mp4").read_text() == "precious"


def test_second_instance_is_refused(live_arguments):
    with Run(*live_arguments) as run:
        run.wait_for_frames()
        check_error(run_recording(*live_arguments, check=False), "in use by another running liac")
        run.wait_for_frames()
