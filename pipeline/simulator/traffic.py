"""Traffic by the Intelligent Driver Model, under a four-phase signal with protected left turns."""

import math
import random
from dataclasses import dataclass, field
from itertools import count
from typing import ClassVar, NamedTuple

from pipeline.simulator.roads import (
    COUNTING_LINE_DISTANCE,
    CURB_OFFSET,
    LEG_LENGTH,
    OUTER_LANE,
    SAMPLE_STEP,
    STOP_LINE_DISTANCE,
    Route,
    get_route,
)

STEP_S = 0.1
STOP_DISTANCE = LEG_LENGTH - STOP_LINE_DISTANCE  # Along a route.
YIELD_DISTANCE = STOP_DISTANCE + 7.5  # Where a right turn waits for pedestrians.
CURB_DISTANCE = LEG_LENGTH - CURB_OFFSET - 1.4  # Where a pedestrian waits for the signal.
YELLOW_S = 3.0
WALK_S = 4.0
PEDESTRIANS_PER_S = 0.09
COMFORTABLE_DECELERATION = 2.2
HEADWAY_S = 1.1
TURN_SHARES = {"L": 0.22, "T": 0.53, "R": 0.22, "U": 0.03}


class VehicleKind(NamedTuple):
    share: float
    min_length_m: float
    max_length_m: float
    acceleration: float


VEHICLE_KINDS = {
    "sedan": VehicleKind(0.33, 4.3, 4.9, 2.2),
    "hatchback": VehicleKind(0.21, 3.6, 4.3, 2.2),
    "suv": VehicleKind(0.22, 4.4, 5.0, 2.1),
    "pickup": VehicleKind(0.06, 5.2, 5.8, 2.0),
    "van": VehicleKind(0.08, 5.0, 6.0, 1.7),
    "motorcycle": VehicleKind(0.03, 2.0, 2.2, 2.8),
    "truck": VehicleKind(0.04, 7.5, 9.5, 1.2),
    "bus": VehicleKind(0.03, 11.0, 12.0, 1.2),
}


class Phase(NamedTuple):
    axis: int  # Leg index modulo 2.
    is_left_lane: bool
    green_s: float


PHASES = (Phase(0, False, 14), Phase(1, True, 5), Phase(1, False, 14), Phase(0, True, 5))


@dataclass(eq=False)
class Pedestrian:
    kind: ClassVar[str] = "pedestrian"
    length_m: ClassVar[float] = 0.5
    agent_id: int
    leg_index: int
    offset: float  # From the road's center line, to the right.
    walking_speed_mps: float
    distance: float
    curb_distance: float
    speed_mps: float = 0.0

    def get_pose(self, lag_s: float) -> tuple[complex, complex]:
        """Return the position and the unit heading, `lag_s` before the latest step."""
        rotation = 1j**self.leg_index
        return complex(self.offset, self.distance - self.speed_mps * lag_s - LEG_LENGTH) * rotation, 1j * rotation

    @property
    def is_crossing(self) -> bool:
        return self.curb_distance < self.distance < LEG_LENGTH + CURB_OFFSET


@dataclass(eq=False)
class Vehicle:
    agent_id: int
    kind: str
    length_m: float
    route: Route
    desired_speed_mps: float
    standstill_gap: float
    offset: float  # From the lane's center, to the left.
    speed_mps: float
    distance: float = 0.0  # Of the center, along the route.
    is_braking: bool = False
    line_passes: list[tuple[float, float]] = field(default_factory=list)  # Time and speed at each counting line.

    def get_pose(self, lag_s: float) -> tuple[complex, complex]:
        """Return the position and the unit heading, `lag_s` before the latest step. Both axles follow the route."""
        distance = self.distance - self.speed_mps * lag_s
        front, rear = (self.route.get_point(distance + side * 0.3 * self.length_m) for side in (1, -1))
        heading = (front - rear) / abs(front - rear)
        return (front + rear) / 2 + 1j * heading * self.offset, heading

    @property
    def front_distance(self) -> float:
        return self.distance + self.length_m / 2


class Traffic:
    """The state of all road users. It advances in fixed steps, so it does not depend on the frame rate."""

    def __init__(self, seed: int, start_time: float) -> None:
        self._random = random.Random(f"traffic {seed}")
        self._agent_ids = count(1)
        self._arrival_rates = [self._random.uniform(260, 460) / 3600 for _ in range(4)]
        self._phase_index = self._random.choice((0, 2))
        self.time = self._phase_start_time = start_time
        self.vehicles: list[Vehicle] = []
        self.departed_vehicles: list[Vehicle] = []  # Those that left in the latest call of `advance_to`.
        self.pedestrians: list[Pedestrian] = []
        for _ in range(round(PEDESTRIANS_PER_S * 2 * LEG_LENGTH / 1.35)):
            distance = self._random.uniform(0, CURB_DISTANCE - 3)
            self._add_pedestrian(self._random.choice((distance, 2 * LEG_LENGTH - distance)))

    def advance_to(self, time: float) -> None:
        self.departed_vehicles = []
        while self.time < time:
            self.time += STEP_S
            self._update_signal()
            self._add_arrivals()
            self._move_pedestrians()
            self._move_vehicles()

    def get_signal_color(self, leg_index: int, is_left_lane: bool) -> str:
        phase = PHASES[self._phase_index]
        overtime_s = self.time - self._phase_start_time - phase.green_s
        if (phase.axis, phase.is_left_lane) != (leg_index % 2, is_left_lane) or overtime_s > YELLOW_S:
            return "red"
        return "green" if overtime_s <= 0 else "yellow"

    def _update_signal(self) -> None:
        """Start the next phase once the intersection is clear."""
        if self.time - self._phase_start_time < PHASES[self._phase_index].green_s + YELLOW_S + 0.5:
            return
        if not any(pedestrian.is_crossing for pedestrian in self.pedestrians) and not any(
            vehicle.front_distance > STOP_DISTANCE and vehicle.route.length - vehicle.distance > LEG_LENGTH - 4
            for vehicle in self.vehicles
        ):
            self._phase_index, self._phase_start_time = (self._phase_index + 1) % len(PHASES), self.time

    def _add_pedestrian(self, distance: float) -> None:
        uniform = self._random.uniform
        offset = self._random.choice((-1, 1)) * uniform(9.3, 11.2)
        leg_index, speed_mps, curb_distance = (
            self._random.randrange(4),
            uniform(1.15, 1.6),
            CURB_DISTANCE - uniform(0, 1),
        )
        self.pedestrians.append(
            Pedestrian(next(self._agent_ids), leg_index, offset, speed_mps, distance, curb_distance)
        )

    def _add_arrivals(self) -> None:
        if self._random.random() < PEDESTRIANS_PER_S * STEP_S:
            self._add_pedestrian(0)
        for leg_index, rate in enumerate(self._arrival_rates):
            if self._random.random() < rate * STEP_S:
                self._add_vehicle(leg_index)

    def _add_vehicle(self, leg_index: int) -> None:
        uniform = self._random.uniform
        (name,) = self._random.choices(list(VEHICLE_KINDS), [kind.share for kind in VEHICLE_KINDS.values()])
        (turn,) = self._random.choices(list(TURN_SHARES), list(TURN_SHARES.values()))
        length_m = round(uniform(VEHICLE_KINDS[name].min_length_m, VEHICLE_KINDS[name].max_length_m), 1)
        route = get_route(leg_index, "L" if turn == "U" and length_m > 5 else turn)
        speed_mps = uniform(10.5, 15.5)
        vehicle = Vehicle(
            next(self._agent_ids), name, length_m, route, speed_mps, uniform(1.4, 2.6), uniform(-0.3, 0.3), speed_mps
        )
        if all(gap > 10 for gap, _ in self._find_leaders(vehicle)):
            self.vehicles.append(vehicle)

    def _move_pedestrians(self) -> None:
        is_walk_interval = self.time - self._phase_start_time < WALK_S
        for pedestrian in self.pedestrians:
            distance = pedestrian.distance + pedestrian.walking_speed_mps * STEP_S
            may_cross = is_walk_interval and self.get_signal_color(pedestrian.leg_index, False) == "green"
            if pedestrian.distance <= pedestrian.curb_distance < distance and not may_cross:
                pedestrian.speed_mps = 0.0
            else:
                pedestrian.distance, pedestrian.speed_mps = distance, pedestrian.walking_speed_mps
        self.pedestrians = [pedestrian for pedestrian in self.pedestrians if pedestrian.distance < 2 * LEG_LENGTH]

    def _find_leaders(self, vehicle: Vehicle) -> list[tuple[float, float]]:
        """Return the gap to, and the speed of, each vehicle ahead in the same entry lane or exit lane."""
        route, leaders = vehicle.route, []
        for other in self.vehicles:
            ahead = other.route
            if ahead.entry_lane == route.entry_lane:
                if ahead is not route and other.distance - other.length_m / 2 > STOP_DISTANCE + 9:
                    continue
                spacing = other.distance - vehicle.distance
            elif ahead.exit_lane == route.exit_lane and min(vehicle.distance, other.distance) > STOP_DISTANCE:
                spacing = (route.length - vehicle.distance) - (ahead.length - other.distance)
            else:
                continue
            if spacing >= 0 and other is not vehicle:
                leaders.append((spacing - (other.length_m + vehicle.length_m) / 2, other.speed_mps))
        return leaders

    def _find_stop_distance(self, vehicle: Vehicle) -> float | None:
        """Return where along its route the vehicle's front must stop for the signal or for a pedestrian."""
        route, braking_distance = vehicle.route, vehicle.speed_mps**2 / (2 * 4.0)
        reach = vehicle.front_distance + braking_distance
        if reach < STOP_DISTANCE and self.get_signal_color(route.leg_index, route.is_left_lane) != "green":
            return STOP_DISTANCE
        if route.turn == "R" and reach < YIELD_DISTANCE:
            conflict_point = complex(10.3, -OUTER_LANE) * 1j**route.leg_index
            if any(
                walker.is_crossing and abs(walker.get_pose(0)[0] - conflict_point) < 5.5 for walker in self.pedestrians
            ):
                return YIELD_DISTANCE
        return None

    def _compute_acceleration(self, vehicle: Vehicle) -> float:
        speed_mps, max_acceleration = vehicle.speed_mps, VEHICLE_KINDS[vehicle.kind].acceleration
        speed_limit = float(vehicle.route.speed_limits_mps[int(vehicle.distance / SAMPLE_STEP)])
        obstacles = self._find_leaders(vehicle)
        if (stop_distance := self._find_stop_distance(vehicle)) is not None:
            obstacles.append((stop_distance - vehicle.front_distance + 0.6, 0.0))
        braking = 2 * math.sqrt(max_acceleration * COMFORTABLE_DECELERATION)
        interaction = 0.0
        for gap, leader_speed_mps in obstacles:
            dynamic_gap = speed_mps * (HEADWAY_S + (speed_mps - leader_speed_mps) / braking)
            interaction = max(interaction, ((vehicle.standstill_gap + max(dynamic_gap, 0)) / max(gap, 0.1)) ** 2)
        free_flow = 1 - (speed_mps / min(vehicle.desired_speed_mps, speed_limit)) ** 4
        return max(max_acceleration * (free_flow - interaction), -8.0)

    def _move_vehicles(self) -> None:
        accelerations = [self._compute_acceleration(vehicle) for vehicle in self.vehicles]
        for vehicle, acceleration in zip(self.vehicles, accelerations, strict=True):
            vehicle.speed_mps = max(vehicle.speed_mps + acceleration * STEP_S, 0.0)
            vehicle.distance += vehicle.speed_mps * STEP_S
            vehicle.is_braking = acceleration < -0.5 or vehicle.speed_mps < 0.2
            line_distance = LEG_LENGTH - COUNTING_LINE_DISTANCE
            overshoot = vehicle.distance - (
                vehicle.route.length - line_distance if vehicle.line_passes else line_distance
            )
            if overshoot > 0 and len(vehicle.line_passes) < 2:
                vehicle.line_passes.append((self.time - overshoot / vehicle.speed_mps, vehicle.speed_mps))
        self.departed_vehicles += [vehicle for vehicle in self.vehicles if vehicle.distance >= vehicle.route.length]
        self.vehicles = [vehicle for vehicle in self.vehicles if vehicle.distance < vehicle.route.length]
