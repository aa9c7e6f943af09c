import os
import subprocess
import sys
from pathlib import Path

import pytest

CALLER = """
from callee import get_value
from stages.jit import kernel

@kernel
def double_value():
    return 2 * get_value()
"""
CALLEE = "from stages.jit import kernel\n@kernel\ndef get_value():\n    return {}\n"
SCRIPT = "from caller import double_value as f; print(f(), sum(f.stats.cache_hits.values()))"


@pytest.fixture
def call_kernel(tmp_path):
    """Return a function that runs the kernel in a new process and gives its result and its cache hit count."""
    (tmp_path / "caller.py").write_text(CALLER)
    (tmp_path / "callee.py").write_text(CALLEE.format(1))
    environment = os.environ | {
        "PYTHONPATH": str(Path(__file__).parents[2]),
        "PYTHONDONTWRITEBYTECODE": "1",
        "NUMBA_CACHE_DIR": str(tmp_path / "cache"),
    }
    return lambda: subprocess.check_output([sys.executable, "-c", SCRIPT], cwd=tmp_path, env=environment).split()


def test_editing_a_callee_in_another_file_invalidates_the_caller(call_kernel, tmp_path):
    assert [call_kernel(), call_kernel()] == [[b"2", b"0"], [b"2", b"1"]]
    (tmp_path / "callee.py").write_text(CALLEE.format(4))
    assert call_kernel() == [b"8", b"0"]


@pytest.mark.parametrize("pattern", ["*.nbi", "*.nbc"])
def test_a_truncated_cache_file_is_rebuilt(call_kernel, tmp_path, pattern):
    call_kernel()
    for path in (tmp_path / "cache").rglob(pattern):
        os.truncate(path, 40)
    assert [call_kernel(), call_kernel()] == [[b"2", b"0"], [b"2", b"1"]]
