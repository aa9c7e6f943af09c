"""Injects faults into a running pipeline, and reads what its store holds afterwards."""

import os
import random
import signal
import time
from contextlib import closing, suppress
from itertools import pairwise
from typing import NamedTuple

from pipeline.store.blocks import FrameObject, read_records
from pipeline.store.database import open_for_reading
from stages.counting.records import TrajectoryPoint
from stages.records import TrackPoint
from tests.support.recordings import X264, run_ffmpeg
from tests.support.runs import list_processes, wait_until

CHAIN_NAMES = ("ingest", "banding", "permanence", "redistribution", "fusion", "tracking")
PASS_PERIOD_S = 2
FREQUENT_CHECKPOINTS = """
import pipeline.runtime.ingest_process
pipeline.runtime.ingest_process.CHECKPOINT_INTERVAL_S = 0.05
"""


def write_traffic(path, duration_s=12):
    """Write a noisy scene at 25 fps in which a box crosses the center, rightward, every PASS_PERIOD_S."""
    scene = f"color=gray:s=320x180:r=25:d={duration_s},drawgrid=w=23:h=19:c=0x707070"
    inputs = f"-f lavfi -i {scene} -f lavfi -i color=white:s=40x24:r=25,drawbox=8:5:12:14:0x402020:fill"
    overlay = f"overlay=x='-100+240*mod(t,{PASS_PERIOD_S})':y='40+40*mod(floor(t/{PASS_PERIOD_S}),3)':shortest=1"
    return run_ffmpeg(f"""{inputs} -filter_complex "{overlay},noise=alls=4:allf=t" {X264}""", path)


def create_stage_hook(stage_name, statement):
    """Return `setup` code that executes `statement`, which sees `header`, before each frame of one stage's process."""
    return f"""
import os, time
from pipeline.runtime.stage_process import StageRunner
process_frame = StageRunner._process_frame
def process_hooked_frame(runner, header):
    if runner._name == {stage_name!r}:
        {statement}
    process_frame(runner, header)
StageRunner._process_frame = process_hooked_frame
"""


def query_store(output_directory, statement):
    with closing(open_for_reading(output_directory)) as connection:
        return [tuple(row) for row in connection.execute(statement)]


def read_results(output_directory, camera_name):
    """Return every stored result of a recording, in a form that does not depend on the times of the commits."""
    tables = "intervals", "tracks", "crossings", "crossing_totals", "movements", "zone_visits"
    results = {name: sorted(map(repr, query_store(output_directory, f"SELECT * FROM {name}"))) for name in tables}
    with closing(open_for_reading(output_directory)) as connection:
        for kind in (FrameObject, TrackPoint, TrajectoryPoint):
            results[kind.__name__] = read_records(connection, camera_name, kind).tobytes()
    return results


def find_process(run, name):
    return wait_until(lambda: next((i for title, i in run.get_children().items() if title.split()[1] == name), None))


class Recovery(NamedTuple):
    detection_s: float  # From the signal until the process is gone.
    restart_s: float  # From then until a frame has passed the new process.


def inject_fault(run, name, signal_number):
    """Signal the process `name` of a run with one camera, and wait until frames flow again."""
    process_id, signal_time = find_process(run, name), time.monotonic()
    with suppress(ProcessLookupError):
        os.kill(process_id, signal_number)
    wait_until(lambda: not list_processes([process_id]), interval_s=0.01)
    detection_time = time.monotonic()
    find_process(run, name)
    run.wait_for_frames(2)
    return Recovery(detection_time - signal_time, time.monotonic() - detection_time)


def generate_faults(fault_count, seed, stop_fraction=0.0):
    """Yield (process name, signal) after random pauses."""
    generator = random.Random(seed)
    for _ in range(fault_count):
        time.sleep(generator.uniform(0, 1.2))
        signal_number = signal.SIGSTOP if generator.random() < stop_fraction else signal.SIGKILL
        yield generator.choice([*CHAIN_NAMES, "aggregator"]), signal_number


def read_crossings(output_directory):
    return query_store(output_directory, "SELECT timestamp, track_id FROM crossings ORDER BY timestamp")


def count_duplicates(crossings):
    """Count the crossings of `write_traffic` that repeat a pass or a track ID."""
    repeated_passes = sum(later[0] - earlier[0] < PASS_PERIOD_S / 2 for earlier, later in pairwise(crossings))
    return repeated_passes + len(crossings) - len({track_id for _, track_id in crossings})
