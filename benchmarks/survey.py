"""Writes a store from synthetic trajectories, without video."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from pipeline.config.loader import parse_config
from pipeline.config.schema import CameraConfig
from pipeline.simulator.recording import format_config
from pipeline.simulator.roads import get_route
from pipeline.simulator.simulation import Simulation
from pipeline.simulator.viewpoint import Viewpoint
from pipeline.store.writer import StoreWriter
from pipeline.transport.messages import FrameHeader, encode_records
from stages.counting.counter import recount_trajectories
from stages.counting.records import TrajectoryPoint
from stages.frame import FrameGeometry
from stages.records import RecordArray, get_record_dtype

GEOMETRY = FrameGeometry(1280, 720, 2)
START_UTC_TIME = 1_780_380_000.0  # 2026-06-02T06:00Z.
VERTEX_COUNT = 24  # Per track.
COMMIT_PERIOD_S = 60
TURN_SHARES = {"L": 0.17, "T": 0.62, "R": 0.2, "U": 0.01}
VEHICLE_SHARES = {(2.0, 0.7, 1.4): 0.05, (4.4, 1.8, 1.25): 0.87, (11.0, 2.5, 3.1): 0.08}  # By length, width, height.

type Span = tuple[float, float, RecordArray]  # Analyzed video: start and end in stream time, and whole tracks.


def write_store(directory: Path, camera: CameraConfig, spans: Iterable[Span], start_utc_time: float) -> None:
    """Store each span's trajectories and their counts as the aggregator would, with one commit per span."""
    directory.mkdir(parents=True, exist_ok=True)
    store = StoreWriter(directory)
    (writer,) = store.create_camera_writers([(camera, "")])
    previous_end = None
    for start, end, vertices in spans:
        records = recount_trajectories(vertices, camera.counting, GEOMETRY) | {TrajectoryPoint: vertices}
        header = FrameHeader(
            writer.next_frame_index, start, start_utc_time + start, 0, end - start, start != previous_end
        )
        header.records = encode_records({record_type.__name__: array for record_type, array in records.items()})
        writer.add_frame(header, GEOMETRY)
        store.commit_results([writer])
        previous_end = end
    writer.add_flush(FrameHeader(writer.next_frame_index, previous_end or 0), is_source_ended=True)
    store.commit_results([writer])
    store.connection.close()


def _project_route(viewpoint: Viewpoint, leg_index: int, turn: str, size: tuple[float, float, float]) -> np.ndarray:
    """Return the boxes (x, y, width, height) of a cuboid along the 60 m around the middle of a route."""
    route, boxes = get_route(leg_index, turn), []
    for distance in route.length / 2 + np.linspace(-30, 30, VERTEX_COUNT):
        center = route.get_point(distance)
        heading = (route.get_point(distance + 0.5) - center) / 0.5
        offsets = [complex(along * size[0], across * size[1]) for along in (-0.5, 0.5) for across in (-0.5, 0.5)]
        corners = [viewpoint.project_point(center + heading * offset, z) for offset in offsets for z in (0, size[2])]
        pixels = np.array(corners) * (viewpoint.width, viewpoint.height)
        boxes.append([*pixels.min(axis=0), *np.ptp(pixels, axis=0)])
    return np.array(boxes)


def _create_spans(duration_s: int, track_count: int) -> Iterator[Span]:
    generator, viewpoint = np.random.default_rng(0), Viewpoint(0, GEOMETRY.source_width, GEOMETRY.source_height)
    kinds = [(leg_index, turn, size) for leg_index in range(4) for turn in TURN_SHARES for size in VEHICLE_SHARES]
    routes = np.array([_project_route(viewpoint, *kind) for kind in kinds])
    shares = np.array(
        [(1 + leg_index % 2) * TURN_SHARES[turn] * VEHICLE_SHARES[size] for leg_index, turn, size in kinds]
    )
    starts = np.arange(0, duration_s, COMMIT_PERIOD_S)
    hours = ((START_UTC_TIME + starts) / 3600) % 24
    rates = 1 + sum(np.exp(-((hours - peak_hour) ** 2)) for peak_hour in (8, 17))
    next_track_id = 1
    for start, count in zip(starts.tolist(), generator.multinomial(track_count, rates / rates.sum()), strict=True):
        boxes = routes[generator.choice(len(kinds), count, p=shares / shares.sum())]
        boxes[..., :2] += generator.normal(0, 3, (count, 1, 2)) + generator.normal(0, 0.5, (count, VERTEX_COUNT, 2))
        vertices = np.zeros((count, VERTEX_COUNT), get_record_dtype(TrajectoryPoint))
        vertices["track_id"] = next_track_id + np.arange(count)[:, None]
        offsets_s = np.linspace(0, generator.uniform(4, 9, count), VERTEX_COUNT, axis=1)
        vertices["timestamp"] = start + generator.uniform(0, COMMIT_PERIOD_S - 9, (count, 1)) + offsets_s
        vertices["x"], vertices["y"], vertices["width"], vertices["height"] = np.moveaxis(boxes, 2, 0)
        vertices["is_last"][:, -1] = True
        next_track_id += count
        yield start, start + COMMIT_PERIOD_S, vertices.take(np.argsort(vertices["timestamp"], axis=None))


def write_survey(directory: Path, duration_s: int, track_count: int) -> Path:
    """Store traffic with two daily peaks at a calibrated intersection, and return the path of its config."""
    text = format_config(Simulation(0), source="survey.mp4")
    write_store(directory, parse_config(text).cameras[0], _create_spans(duration_s, track_count), START_UTC_TIME)
    path = directory / "survey.toml"
    path.write_text(text)
    return path
