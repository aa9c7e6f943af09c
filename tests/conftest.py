import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared_directory():
    """The directory with `footage/` and `flow/`, which is not part of the project."""
    directory = Path(os.environ.get("LIAC_SHARED_DIRECTORY", Path(__file__).parents[2] / "shared"))
    if not (directory / "footage").is_dir():
        pytest.skip(f"no footage in {directory}; set LIAC_SHARED_DIRECTORY")
    return directory


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """With LIAC_FORBID_SKIPS set, as in CI, a missing tool or clip fails the test that needs it."""
    report = yield
    if report.skipped and os.environ.get("LIAC_FORBID_SKIPS"):
        report.outcome, report.longrepr = "failed", f"LIAC_FORBID_SKIPS is set: {report.longrepr}"
    return report
