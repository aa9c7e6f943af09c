"""Starting and stopping: the kernel cache, signals, what is left behind, and the service manager's protocol."""

import os
import signal
import socket
import tempfile
from pathlib import Path

import pytest

from tests.support.faults import CHAIN_NAMES, query_store
from tests.support.runs import TIMEOUT_S, Run, list_processes, run_liac, run_recording, wait_until

COMPILE_MESSAGE = "Compiling the kernels"
FEWEST_KERNELS = "--set", "detector.model=published", "--set", "tracking.enabled=false"


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_signal_leaves_nothing_behind(live_arguments, tmp_path, signal_number):
    with (
        tempfile.TemporaryDirectory() as temporary_directory,
        Run(*live_arguments, environment={"TMPDIR": temporary_directory}, start_new_session=True) as run,
    ):
        wait_until(lambda: run.get_metric("liac_active_tracks"))
        children = run.get_children()
        assert {"liac aggregator", *(f"liac {name} gate" for name in CHAIN_NAMES)} <= children.keys()
        # The shared memory has no name, so it ends with these processes, and no size of /dev/shm can limit it.
        mappings = "".join(Path(f"/proc/{process_id}/maps").read_text() for process_id in children.values())
        assert "/memfd:liac" in mappings and "/dev/shm" not in mappings
        assert list(Path(temporary_directory).glob("liac-*/*permanence"))
        if signal_number == signal.SIGKILL:
            run.stop(signal_number)
            wait_until(lambda: not list_processes(children.values()))
        else:
            os.killpg(run.process.pid, signal_number)  # As a terminal and systemd do.
            assert run.process.wait(TIMEOUT_S) == 0 and "Traceback" not in run.read_output()
            assert not list_processes(children.values())
            assert query_store(tmp_path, "SELECT count(*) > 0 FROM tracks") == [(1,)]  # The open track was flushed.
        assert not list(Path(temporary_directory).iterdir())


def test_corrupt_or_unwritable_kernel_cache_causes_no_crash(baseline_path, tmp_path):
    def check_compilation(output_name, cache_directory):
        environment = {
            "NUMBA_CACHE_DIR": str(cache_directory),
            "NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator",
        }
        result = run_recording(baseline_path, "-o", tmp_path / output_name, *FEWEST_KERNELS, environment=environment)
        assert "120 frames" in result.stdout and "restarting" not in result.stderr
        return COMPILE_MESSAGE in result.stderr

    assert check_compilation("cold", tmp_path / "cache")
    assert not check_compilation("warm", tmp_path / "cache")
    for path in (min(tmp_path.glob("cache/*/*.nbi")), max(tmp_path.glob("cache/*/*.nbc"))):  # An index and a kernel.
        os.truncate(path, path.stat().st_size // 2)
    assert check_compilation("corrupt", tmp_path / "cache")
    assert check_compilation("unwritable", "/proc/liac")


def test_no_kernel_is_loaded_after_the_fork(baseline_path, traffic_path, tmp_path):
    """A kernel that the warm-up misses would stall the first frames of each camera, and again after each restart."""
    setup = """
        import os
        from numba.core.dispatcher import Dispatcher
        supervisor_id, compile_kernel = os.getpid(), Dispatcher.compile
        def compile_in_supervisor(dispatcher, signature):
            assert os.getpid() == supervisor_id, (dispatcher, signature)
            return compile_kernel(dispatcher, signature)
        Dispatcher.compile = compile_in_supervisor
    """
    options = "--line=a=0.3,0,0.3,1", "--line=b=0.7,0,0.7,1", "--save-masks", "--save-video", "--set=flow.enabled=true"
    sources = baseline_path, traffic_path, "--set=camera.1.detector.max_analysis_size=160"
    assert "AssertionError" not in run_recording(*sources, "-o", tmp_path, *options, setup=setup).stderr


def test_systemd_notifications(live_arguments):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind("")  # A free abstract address.
        manager.settimeout(TIMEOUT_S)

        def receive_until(assignment):
            while assignment not in (lines := manager.recv(4096).decode().splitlines()):
                pass
            return lines

        environment = {"NOTIFY_SOCKET": f"@{manager.getsockname()[1:].decode()}", "WATCHDOG_USEC": "1000000"}
        with Run(*live_arguments, environment=environment) as run:
            receive_until("READY=1")
            assert run.client.get("/healthz").status_code == 200
            receive_until("WATCHDOG=1")
            receive_until("WATCHDOG=1")
            run.process.send_signal(signal.SIGHUP)
            assert receive_until("RELOADING=1")[1].startswith("MONOTONIC_USEC=")
            receive_until("READY=1")
            run.process.send_signal(signal.SIGTERM)
            receive_until("STOPPING=1")
            assert run.process.wait(TIMEOUT_S) == 0


def test_second_compiler_reaches_the_later_stages():
    script = """
        from pipeline.config.loader import load_config
        from pipeline.runtime.compilation import compile_later_stages
        compile_later_stages(load_config(None, sources=["gate.mp4"], overrides=["flow.enabled=true"]).cameras)
        from stages.adaptive.classification import label_by_appearance
        from stages.tracking.motion import predict_tracks
        assert label_by_appearance.signatures and predict_tracks.signatures
    """
    run_liac("--help", setup=script)
