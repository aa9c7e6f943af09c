import os
import platform
import subprocess
import sys

import pytest

SCRIPT = """
import re
import numpy as np
from stages.adaptive import diffusion, permanence, samples
from stages import recharge
from stages.published import averaging

plane, row = np.zeros((4, 64), np.uint8), np.zeros(512, np.uint8)
for function, arguments, instruction in (
    (diffusion.diffuse_charge, (plane, plane, 1, 1, plane, plane), "vpavgb"),
    (permanence.accumulate_charge, (plane, plane, 1, plane, plane, plane), "vpsubusb"),
    (samples.summarize_samples, (row, row, row, row), "vpminub"),
    (recharge.recharge_laterally, (plane, plane, 1, 1, 1, recharge.allocate_activity(plane.shape)), "vpcmpeqb"),
    (averaging.average_within_groups, (np.zeros((2, 4, 64), np.float32), plane.astype(np.int16), 1), "vdivps"),
):
    function(*arguments)
    if not re.search(instruction + ".*ymm", function.inspect_asm(function.signatures[0])):
        print(function.__name__, "has no 256-bit", instruction)
"""


@pytest.mark.skipif(platform.machine() != "x86_64", reason="checks x86 instructions")
def test_the_inner_loops_compile_to_avx2(tmp_path, pytestconfig):
    environment = {"NUMBA_CACHE_DIR": str(tmp_path), "NUMBA_CPU_NAME": "x86-64-v3", "NUMBA_CPU_FEATURES": ""}
    command = [sys.executable, "-c", SCRIPT]
    assert subprocess.check_output(command, env=os.environ | environment, cwd=pytestconfig.rootpath, text=True) == ""
