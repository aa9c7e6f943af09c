import shutil

import pytest

from benchmarks.survey import write_survey
from tests.support.console import open_browser
from tests.support.recordings import CENTER_LINE, write_baseline
from tests.support.runs import run_recording


@pytest.fixture(scope="session")
def baseline_path(tmp_path_factory):
    return write_baseline(tmp_path_factory.mktemp("baseline") / "base.mp4")


@pytest.fixture(scope="session")
def baseline_results(baseline_path):
    directory = baseline_path.with_name("results")
    options = "--line", CENTER_LINE, "--start-time", "2026-06-02T08:00:00Z"
    run_recording(baseline_path.name, "-o", directory, *options, cwd=baseline_path.parent)
    return directory


@pytest.fixture
def output_directory(baseline_path, baseline_results, tmp_path):
    """A finished run of the baseline clip, whose camera is named `base`, moved elsewhere together with its video."""
    shutil.copy(baseline_path, tmp_path)
    return shutil.copytree(baseline_results, tmp_path / "results")


@pytest.fixture
def survey_directory(tmp_path):
    """Three hours of stored traffic at the camera `intersection`, without video."""
    write_survey(tmp_path, 3 * 3600, 400)
    return tmp_path


@pytest.fixture(scope="module")
def browser():
    with open_browser() as browser:
        yield browser
