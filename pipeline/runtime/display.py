"""What a run shows: a progress bar per recording, the rate and latency per live camera, and a summary."""

import logging
import shlex
import sys
import time
from collections.abc import Iterable
from contextlib import closing, suppress
from pathlib import Path
from typing import override

lazy from rich import progress
lazy from rich.console import Console

from pipeline.runtime.camera_chain import CameraChain
from pipeline.store.cameras import read_crossing_totals
from pipeline.store.database import open_for_writing

TERMINAL_INTERVAL_S = 0.25
FIRST_LOG_INTERVAL_S = 2.0  # Without a terminal, status lines come at intervals that double.
MAX_LOG_INTERVAL_S = 300.0


def _get_frame_total(chain: CameraChain) -> int | None:
    return chain.job.source_info.frame_count if chain.session.is_resumable and chain.job.source_info else None


def _describe_chain(chain: CameraChain) -> str:
    control = chain.control
    if not control.is_up:
        return control.get_state()
    rate = f"{control.frames_per_second:.1f} fps"
    if chain.job.camera.is_live:
        return f"{rate}, latency {control.latency_s * 1000:.1f} ms, {control.dropped_frame_count} dropped"
    if total := _get_frame_total(chain):
        return f"{min(control.observed_index / total, 1):.0%}, frame {control.observed_index} of {total}, {rate}"
    return f"frame {control.observed_index}, {rate}"


class Display(logging.Handler):
    """The supervisor's log handler, which keeps messages above the progress bars. It starts no thread."""

    def __init__(self) -> None:
        super().__init__()
        self._progress: progress.Progress | None = None
        self._task_ids: dict[int, progress.TaskID] = {}
        self._is_terminal = sys.stderr.isatty()
        self._interval_s = TERMINAL_INTERVAL_S if self._is_terminal else FIRST_LOG_INTERVAL_S
        self._due_time: float | None = None

    @override
    def emit(self, record: logging.LogRecord) -> None:
        self.print_line(self.format(record))

    def print_line(self, text: str) -> None:
        with suppress(OSError):  # The terminal has closed.
            if self._progress:
                self._progress.console.out(text, highlight=False)
            else:
                print(text, file=sys.stderr)

    def show_chains(self, chains: Iterable[CameraChain]) -> None:
        now = time.monotonic()
        if self._due_time is None:
            self._due_time = now + (0 if self._is_terminal else self._interval_s)
        if now < self._due_time:
            return
        running_chains = [chain for chain in chains if chain.is_running]
        if self._is_terminal:
            with suppress(OSError):
                self._draw_bars(running_chains)
        else:
            self._interval_s = min(2 * self._interval_s, MAX_LOG_INTERVAL_S)
            for chain in running_chains:
                self.print_line(f"{chain.job.camera.name}: {_describe_chain(chain)}")
        self._due_time = now + self._interval_s

    def _draw_bars(self, chains: list[CameraChain]) -> None:
        bars = self._progress = self._progress or _start_progress(any(map(_get_frame_total, chains)))
        for session_id in self._task_ids.keys() - {chain.session.session_id for chain in chains}:
            bars.remove_task(self._task_ids.pop(session_id))
        for chain in chains:
            session_id, index = chain.session.session_id, chain.control.observed_index
            if session_id not in self._task_ids:
                total = _get_frame_total(chain)
                self._task_ids[session_id] = bars.add_task(chain.job.camera.name, True, total, index, state="")
            bars.update(self._task_ids[session_id], completed=index, state=_describe_chain(chain))
        bars.refresh()

    def remove_bars(self) -> None:
        if self._progress:
            with suppress(OSError):
                self._progress.stop()
            self._progress = None


def _start_progress(has_bars: bool) -> progress.Progress:
    name, state = (progress.TextColumn(text, markup=False) for text in ("{task.description}", "{task.fields[state]}"))
    columns = [name, progress.BarColumn(), state, progress.TimeRemainingColumn()] if has_bars else [name, state]
    bars = progress.Progress(
        *columns,
        console=Console(stderr=True),
        auto_refresh=False,
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
    )
    bars.start()
    return bars


def _count_noun(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def _describe_outcome(chain: CameraChain, elapsed_s: float) -> str:
    control = chain.control
    if control.is_source_ended and not chain.has_started:
        return f"already complete with {_count_noun(control.committed_index, 'frame')}; nothing was counted again"
    outcome = f"{_count_noun(control.frame_count, 'frame')} in {elapsed_s:.1f} s"
    if chain.job.camera.is_live:
        return f"{outcome}, {control.dropped_frame_count} dropped"
    outcome += f" ({control.frame_count / elapsed_s:.0f} fps)"
    is_unfinished = chain.session.is_resumable and not control.is_source_ended
    return f"{outcome}; not finished, the same command resumes it" if is_unfinished else outcome


def print_summary(chains: Iterable[CameraChain], output_directory: Path, elapsed_s: float) -> int:
    """Print each camera's stored totals, and return the number of damaged files that were skipped."""
    lines, damage_count = [], 0
    # As the last connection, a writable one also merges and deletes the write-ahead log.
    with closing(open_for_writing(output_directory)) as connection:
        for chain in chains:
            camera = chain.job.camera
            lines.append(f"{camera.name}: {_describe_outcome(chain, elapsed_s)}")
            (track_count,) = connection.execute(
                "SELECT count(*) FROM tracks WHERE camera = ?", [camera.name]
            ).fetchone()
            lines += [f"  {_count_noun(track_count, 'track')}"] * camera.tracking.enabled
            totals = read_crossing_totals(connection, camera.name)
            for line in camera.counting.lines:
                forward, backward = (totals.get((line.name, direction), 0) for direction in ("forward", "backward"))
                lines.append(f"  line {line.name}: {forward} forward, {backward} backward")
            for (message,) in connection.execute("SELECT message FROM source_errors WHERE camera = ?", [camera.name]):
                lines.append(f"  damaged: {message}")
                damage_count += 1
    with suppress(OSError):
        lines.append(f"Results are in {output_directory}")
        lines.append(f"To draw lines and download reports: liac serve {shlex.quote(str(output_directory))}")
        print(*lines, sep="\n", flush=True)
    return damage_count
