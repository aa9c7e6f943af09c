import re
import subprocess

import pytest

from tests.support.recordings import find_program
from tests.support.runs import PROJECT_DIRECTORY

MAX_EXPOSURE = 2.0


def run_analysis(*arguments):
    return subprocess.run([find_program("systemd-analyze"), *arguments], capture_output=True, text=True, check=True)


@pytest.mark.parametrize("has_v4l2_drop_in", [False, True])
def test_the_unit_is_valid_and_hardened(tmp_path, has_v4l2_drop_in):
    unit_path = (PROJECT_DIRECTORY / "systemd" / "liac.service").copy_into(tmp_path)
    if has_v4l2_drop_in:
        (tmp_path / "liac.service.d").mkdir()
        (PROJECT_DIRECTORY / "systemd" / "v4l2.conf").copy_into(tmp_path / "liac.service.d")
    assert "liac.service" not in run_analysis("verify", "--recursive-errors=no", unit_path).stderr
    report = run_analysis("security", "--offline=true", unit_path).stdout
    assert ("char-video4linux" in report) == has_v4l2_drop_in
    assert float(re.search(r"Overall exposure level for liac.service: ([\d.]+)", report)[1]) <= MAX_EXPOSURE
