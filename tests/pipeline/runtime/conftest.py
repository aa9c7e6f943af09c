import pytest

from tests.support.faults import read_results, write_traffic
from tests.support.recordings import CENTER_LINE, write_baseline
from tests.support.runs import run_recording


@pytest.fixture(scope="session")
def baseline_path(tmp_path_factory):
    return write_baseline(tmp_path_factory.mktemp("videos") / "base.mp4")


@pytest.fixture(scope="session")
def traffic_path(tmp_path_factory):
    return write_traffic(tmp_path_factory.mktemp("videos") / "gate.mp4")


@pytest.fixture(scope="session")
def expected_results(traffic_path, tmp_path_factory):
    """The stored results of an undisturbed run of `traffic_path`."""
    directory = tmp_path_factory.mktemp("undisturbed")
    run_recording(traffic_path, "-o", directory, "--line", CENTER_LINE)
    results = read_results(directory, "gate")
    assert len(results["crossings"]) == 6
    return results


@pytest.fixture
def recording_arguments(traffic_path, tmp_path):
    return traffic_path, "-o", tmp_path, "--line", CENTER_LINE


@pytest.fixture
def live_arguments(recording_arguments):
    return *recording_arguments, "--realtime", "--loop"
