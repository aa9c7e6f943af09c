"""A simulated camera: frames, the counting settings for its view, and the ground truth."""

import math
import random
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import NamedTuple

from pipeline.simulator.meshes import Mesh
from pipeline.simulator.models import GAIT_PHASE_COUNT, create_pedestrian_mesh, create_vehicle_mesh
from pipeline.simulator.renderer import Instance, Renderer
from pipeline.simulator.roads import COUNTING_LINE_DISTANCE, LEG_NAMES
from pipeline.simulator.scenery import create_signal_lamp
from pipeline.simulator.traffic import Pedestrian, Traffic, Vehicle
from pipeline.simulator.viewpoint import Viewpoint
from stages.counting.records import APPROACH_NAMES
from stages.counting.settings import Calibration, CountingSettings, Line
from stages.frame import Array

DEFAULT_SIZE = (1280, 720)
DEFAULT_FRAME_RATE = 15
LEAD_IN_S = 12.0  # Traffic starts this long before the first frame, which therefore holds vehicles.
LINE_HALF_LENGTH_M = 9.5
LINE_HEIGHT_M = 0.7  # Box centers pass over a road at about this height.
STRIDE_LENGTH_M = 1.5


class TrueBox(NamedTuple):
    """The whole extent of a road user within the frame, hidden parts included, in pixels."""

    agent_id: int
    kind: str
    x: float
    y: float
    width: float
    height: float


class SimulatedFrame(NamedTuple):
    frame_index: int
    timestamp: float
    image: Array  # BGR.
    boxes: list[TrueBox]


class TrueVehicle(NamedTuple):
    """A vehicle whose center crossed a counting line. Times and speeds are None for a crossing outside the video."""

    agent_id: int
    kind: str
    length_m: float
    origin: str
    destination: str
    movement: str
    entry_timestamp: float | None
    entry_speed_mps: float | None
    exit_timestamp: float | None
    exit_speed_mps: float | None

    @property
    def is_complete(self) -> bool:
        return self.entry_timestamp is not None and self.exit_timestamp is not None


@lru_cache(maxsize=1024)
def _get_agent_mesh(appearance_seed: str, kind: str, length_m: float, variant: int) -> Mesh:
    """Return a pedestrian in the gait phase `variant`, or a vehicle whose brake lamps are lit if `variant` is 1."""
    generator = random.Random(appearance_seed)
    if kind == "pedestrian":
        return create_pedestrian_mesh(variant, generator)
    return create_vehicle_mesh(kind, length_m, bool(variant), generator)


_get_signal_lamp = cache(create_signal_lamp)


def _create_counting_settings(viewpoint: Viewpoint) -> CountingSettings:
    def project_points(points: list[complex], z: float) -> tuple[tuple[float, float], ...]:
        projected = (viewpoint.project_point(point, z) for point in points)
        return tuple((round(min(max(x, 0), 1), 4), round(min(max(y, 0), 1), 4)) for x, y in projected)

    lines = []
    for leg_index, name in enumerate(LEG_NAMES):  # Drawn so that `forward` is into the intersection.
        ends = [complex(side * LINE_HALF_LENGTH_M, -COUNTING_LINE_DISTANCE) * 1j**leg_index for side in (1, -1)]
        lines.append(Line(name=name, points=project_points(ends, LINE_HEIGHT_M), leg=name))
    corners = [complex(x, y) for x, y in ((-7, -7), (7, -7), (7, 7), (-7, 7))]
    ground_points = tuple((corner.real, corner.imag) for corner in corners)
    calibration = Calibration(image_points=project_points(corners, 0), ground_points=ground_points)
    return CountingSettings(lines=tuple(lines), calibration=calibration)


class Simulation:
    """The seed sets the traffic, the camera's position, the sun and the scenery. Size and frame rate change none."""

    def __init__(self, seed: int, size: tuple[int, int] = DEFAULT_SIZE, frame_rate: float = DEFAULT_FRAME_RATE) -> None:
        self.seed, self.size, self.frame_rate = seed, size, frame_rate
        self._viewpoint = Viewpoint(seed, *size)
        self.counting_settings = _create_counting_settings(self._viewpoint)

    def render_frames(self, duration_s: float = math.inf) -> Iterator[SimulatedFrame]:
        renderer, traffic = Renderer(self._viewpoint, self.seed), Traffic(self.seed, -LEAD_IN_S)
        frame_index = 0
        while (timestamp := frame_index / self.frame_rate) < duration_s:
            traffic.advance_to(timestamp)
            agents = self._select_agents(traffic)
            instances = [self._create_instance(agent, traffic.time - timestamp) for agent in agents]
            lanes = [(leg_index, is_left_lane) for leg_index in range(4) for is_left_lane in (False, True)]
            instances += [Instance(_get_signal_lamp(*lane, traffic.get_signal_color(*lane))) for lane in lanes]
            image, bounds = renderer.render_frame(instances, timestamp)
            boxes = [
                TrueBox(agent.agent_id, agent.kind, left, top, right - left, bottom - top)
                for agent, (left, top, right, bottom) in zip(agents, bounds.tolist(), strict=False)
                if right > left and bottom > top
            ]
            yield SimulatedFrame(frame_index, timestamp, image, boxes)
            frame_index += 1

    def compute_truth(self, duration_s: float) -> list[TrueVehicle]:
        """Return the vehicles that cross a counting line in the first `duration_s` seconds, without rendering."""
        traffic, truth = Traffic(self.seed, -LEAD_IN_S), []
        traffic.advance_to(duration_s)
        for vehicle in sorted(traffic.departed_vehicles + traffic.vehicles, key=lambda vehicle: vehicle.agent_id):
            passes: list[tuple[float | None, float | None]] = [(None, None)] * 2
            for index, (time, speed_mps) in enumerate(vehicle.line_passes):
                if 0 <= time < duration_s:
                    passes[index] = round(time, 3), round(speed_mps, 3)
            if passes != [(None, None)] * 2:
                origin, destination = LEG_NAMES[vehicle.route.leg_index], LEG_NAMES[vehicle.route.exit_leg_index]
                route = origin, destination, APPROACH_NAMES[origin] + vehicle.route.turn
                truth.append(
                    TrueVehicle(vehicle.agent_id, vehicle.kind, vehicle.length_m, *route, *passes[0], *passes[1])
                )
        return truth

    def _select_agents(self, traffic: Traffic) -> list[Vehicle | Pedestrian]:
        """Return the agents that may be in view, or cast a shadow into it."""
        agents: list[Vehicle | Pedestrian] = [*traffic.vehicles, *traffic.pedestrians]
        return [agent for agent in agents if self._viewpoint.is_near_view(agent.get_pose(0)[0], agent.length_m / 2 + 5)]

    def _create_instance(self, agent: Vehicle | Pedestrian, lag_s: float) -> Instance:
        if isinstance(agent, Vehicle):
            variant = int(agent.is_braking)
        else:
            stride_count = (agent.distance - agent.speed_mps * lag_s) / STRIDE_LENGTH_M
            variant = int(stride_count * GAIT_PHASE_COUNT) % GAIT_PHASE_COUNT if agent.speed_mps else 0
        mesh = _get_agent_mesh(f"appearance {self.seed} {agent.agent_id}", agent.kind, agent.length_m, variant)
        return Instance(mesh, *agent.get_pose(lag_s))
