"""Runs `liac` as a user would: in a subprocess, observed through HTTP, its exports and the process table."""

import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import textwrap
import time
from contextlib import suppress
from pathlib import Path

import httpx2
from prometheus_client.parser import text_string_to_metric_families

PROJECT_DIRECTORY = Path(__file__).parents[2]
LIAC_COMMAND = (sys.executable, "-m", "pipeline")
TIMEOUT_S = int(os.environ.get("LIAC_TEST_TIMEOUT_S", 240))  # Covers a cold compilation on a loaded machine.


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_until(get_value, timeout_s=TIMEOUT_S, interval_s=0.05):
    """Return the first true result of `get_value`."""
    deadline = time.monotonic() + timeout_s
    while not (value := get_value()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"{get_value} returned {value!r} for {timeout_s} s")
        time.sleep(interval_s)
    return value


def create_environment(variables=None):
    """Return the environment of a subprocess. It caches bytecode, as an installed package does."""
    defaults = {"PYTHONPATH": str(PROJECT_DIRECTORY), "PYTHONDONTWRITEBYTECODE": "", "OPENBLAS_NUM_THREADS": "1"}
    return os.environ | defaults | (variables or {})


def create_command(arguments, setup=""):
    """Return the command line of `liac`. The Python code `setup` runs first, to inject a fault into all processes."""
    script = f"{textwrap.dedent(setup)}\nimport pipeline.__main__"
    return [*((sys.executable, "-c", script) if setup else LIAC_COMMAND), *map(str, arguments)]


def run_liac(*arguments, setup="", environment=None, check=True, **options):
    """Run a command to its end and return the CompletedProcess. With `check`, its exit code must be 0."""
    command, environment = create_command(arguments, setup), create_environment(environment)
    result = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=TIMEOUT_S, **options)
    assert result.returncode == 0 or not check, result.stderr
    return result


def run_recording(*arguments, **options):
    """Run `liac run` without HTTP to its end."""
    return run_liac("run", "--listen", "off", *arguments, **options)


def export_rows(kind, output_directory):
    return list(map(json.loads, run_liac("export", kind, output_directory, "--format", "jsonl").stdout.splitlines()))


def list_processes(process_ids=None):
    """Return (parent ID, title) by ID for the processes that have not begun to exit."""
    processes = {}
    for process_id in process_ids or (int(path.name) for path in Path("/proc").glob("[0-9]*")):
        with suppress(OSError):
            state, parent_id = Path(f"/proc/{process_id}/stat").read_text().rpartition(")")[2].split()[:2]
            title = Path(f"/proc/{process_id}/cmdline").read_bytes().replace(b"\0", b" ").strip()
            if state != "Z" and title:
                processes[process_id] = int(parent_id), title.decode(errors="replace")
    return processes


class Run:
    """A command in the background, listening on a free port. Leaving the `with` block kills it if it still runs."""

    def __init__(
        self, *arguments, command="run", port=None, host="127.0.0.1", environment=None, prefix=(), setup="", **options
    ):
        self.port = port or find_free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.client = httpx2.Client(base_url=self.url, timeout=30, trust_env=False, verify=False)
        self._output_file = tempfile.TemporaryFile("a")  # noqa: SIM115
        self.process = subprocess.Popen(
            [*prefix, *create_command([command, "--listen", f"{host}:{self.port}", *arguments], setup)],
            env=create_environment(environment),
            **{"stdin": subprocess.DEVNULL, "stdout": self._output_file, "stderr": self._output_file} | options,
        )

    def __enter__(self):
        return self

    def __exit__(self, exception_type, *_):
        self.process.kill()
        self.process.wait()
        if exception_type:
            print(self.read_output())
        self.client.close()
        self._output_file.close()

    def read_output(self):
        """Return standard output and standard error so far."""
        return Path(f"/proc/self/fd/{self._output_file.fileno()}").read_text()

    def wait_for_response(self, path):
        """Return the response to GET `path`, retrying while the server or the aggregator is not up."""

        def request_path():
            assert self.process.poll() is None, f"exited with code {self.process.returncode}"
            with suppress(httpx2.TransportError):
                response = self.client.get(path)
                return response if response.status_code != 503 else None

        return wait_until(request_path)

    def get_status(self):
        return self.wait_for_response("/api/status").json()

    def get_samples(self):
        families = text_string_to_metric_families(self.wait_for_response("/metrics").text)
        return [sample for family in families for sample in family.samples]

    def get_metric(self, name, **labels):
        """Return the sum of the samples `name` that have `labels`; at least one must exist."""
        values = [s.value for s in self.get_samples() if s.name == name and labels.items() <= s.labels.items()]
        assert values, f"no sample {name} with {labels}"
        return sum(values)

    def wait_for_frames(self, frame_count=1, **labels):
        """Wait until `frame_count` more frames have been processed."""
        target = self.get_metric("liac_frames_total", **labels) + frame_count
        wait_until(lambda: self.get_metric("liac_frames_total", **labels) >= target)

    def get_children(self):
        """Return process IDs by title, such as "liac permanence gate" and "liac aggregator"."""
        processes = list_processes().items()
        return {title: process_id for process_id, (parent_id, title) in processes if parent_id == self.process.pid}

    def stop(self, signal_number=signal.SIGTERM):
        """Send the signal and return the exit code."""
        self.process.send_signal(signal_number)
        return self.process.wait(TIMEOUT_S)
