"""Random SIGKILL and SIGSTOP of the stages and the aggregator, during a live run and during a recording."""

import argparse
import signal
import sys
import tempfile
from pathlib import Path

from tests.support import faults
from tests.support.recordings import CENTER_LINE, run_ffmpeg
from tests.support.runs import Run, run_recording

MAX_RESTART_S = 3.0
STOP_FRACTION = 0.1
SLOW_CHAIN = faults.create_stage_hook("banding", "time.sleep(0.012)")  # So that the recording outlasts the faults.


def check_integrity(directory: Path) -> bool:
    [(integrity,)] = faults.query_store(directory, "PRAGMA integrity_check")
    print(f"  integrity_check: {integrity}")
    return integrity == "ok"


def check_live_run(path: Path, directory: Path, fault_count: int, seed: int) -> bool:
    acknowledged, recoveries = set(), []
    with Run(path, "-o", directory, "--line", CENTER_LINE, "--realtime", "--loop") as run:
        run.wait_for_frames(50)
        for name, signal_number in faults.generate_faults(fault_count, seed, STOP_FRACTION):
            acknowledged |= set(faults.read_crossings(directory))
            recoveries.append((signal_number, faults.inject_fault(run, name, signal_number)))
        counted = run.get_metric("liac_crossings_total")
        exit_code = run.stop()
    crossings = faults.read_crossings(directory)
    lost_count = max(len(acknowledged - set(crossings)), int(counted) - len(crossings))
    duplicate_count = faults.count_duplicates(crossings)
    print(f"live: {len(crossings)} crossings, {lost_count} acknowledged ones lost, {duplicate_count} duplicated")
    for signal_number in (signal.SIGKILL, signal.SIGSTOP):
        if selected := [recovery for number, recovery in recoveries if number == signal_number]:
            detection_s, restart_s = map(max, zip(*selected, strict=True))
            print(
                f"  {len(selected)} × {signal_number.name}: detected within {detection_s:.2f} s,"
                f" frames flow again within another {restart_s:.2f} s"
            )
    is_fast = all(recovery.restart_s <= MAX_RESTART_S for _, recovery in recoveries)
    return check_integrity(directory) and is_fast and not (exit_code or lost_count or duplicate_count)


def check_recording(path: Path, directory: Path, fault_count: int, seed: int) -> bool:
    run_recording(path, "-o", directory / "undisturbed", "--line", CENTER_LINE)
    with Run(path, "-o", directory, "--line", CENTER_LINE, setup=faults.FREQUENT_CHECKPOINTS + SLOW_CHAIN) as run:
        run.wait_for_frames()
        for name, signal_number in faults.generate_faults(fault_count, seed, STOP_FRACTION):
            faults.inject_fault(run, name, signal_number)
        run.stop()
    run_recording(path, "-o", directory, "--line", CENTER_LINE)
    results, expected = (faults.read_results(d, path.stem) for d in (directory, directory / "undisturbed"))
    outcome = "equal" if results == expected else "DIFFER FROM"
    print(f"recording: {len(results['crossings'])} crossings; the results {outcome} those of an undisturbed run")
    return check_integrity(directory) and results == expected


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=100, help="Faults per run.")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        path = faults.write_traffic(directory / "gate.mp4")
        long_path = run_ffmpeg(f"-stream_loop {arguments.count} -i {path} -c copy", directory / "long.mp4")
        is_live_intact = check_live_run(path, directory / "live", arguments.count, arguments.seed)
        is_recording_intact = check_recording(long_path, directory / "recording", arguments.count, arguments.seed)
    sys.exit(not (is_live_intact and is_recording_intact))


if __name__ == "__main__":
    main()
