"""Reads the CPU time, memory and file descriptors of a run's processes from /proc."""

import re
from collections import Counter
from pathlib import Path

from tests.support.runs import Run


def get_process_ids(run: Run) -> dict[str, int]:
    return run.get_children() | {"liac supervisor": run.process.pid}


def read_cpu_times(run: Run) -> Counter[str]:
    """Return the CPU seconds of all live threads by process kind, such as "ingest" or "aggregator"."""
    times: Counter[str] = Counter()
    for title, process_id in get_process_ids(run).items():
        for path in Path(f"/proc/{process_id}/task").glob("*/schedstat"):
            times[title.split()[1]] += int(path.read_text().split()[0]) / 1e9
    return times


def read_memory_mib(run: Run, field: str = "Pss") -> float:
    """Return the proportional set size of all processes: `Pss` for all of it, `Pss_Anon` for the heaps."""
    texts = (Path(f"/proc/{process_id}/smaps_rollup").read_text() for process_id in get_process_ids(run).values())
    return sum(int(re.findall(rf"^{field}: +(\d+)", text, re.MULTILINE)[0]) for text in texts) / 1024


def count_descriptors(run: Run) -> int:
    return sum(len(list(Path(f"/proc/{process_id}/fd").iterdir())) for process_id in get_process_ids(run).values())
