"""Scores counts against a simulation's ground truth."""

import math
import statistics
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from pipeline.simulator.simulation import TrueVehicle
from stages.counting.records import LARGE, MEDIUM, NO_LINE, PEDESTRIAN, SMALL, Crossing, Movement, get_movement_name
from stages.counting.settings import CountingSettings

MATCH_TOLERANCE_S = 1.0


class Score(NamedTuple):
    true_counts: Counter[str]  # By movement, of the vehicles that cross both of their lines within the video.
    measured_counts: Counter[str]  # By movement, without pedestrians and unassigned tracks.
    unassigned_count: int
    true_crossing_count: int
    false_crossing_count: int  # Vehicle crossings that match no true one.
    speed_errors: list[float]  # Relative and signed, one per matched crossing; -1 where no speed was measured.
    correct_class_count: int  # Among the matched crossings.

    @property
    def movement_error(self) -> float:
        """The absolute error summed over the movements, as a fraction of the vehicles."""
        names = self.true_counts.keys() | self.measured_counts.keys()
        error = sum(abs(self.true_counts[name] - self.measured_counts[name]) for name in names)
        return error / max(self.true_counts.total(), 1)

    @property
    def median_speed_error(self) -> float:
        return statistics.median(map(abs, self.speed_errors)) if self.speed_errors else math.nan


class TruePass(NamedTuple):
    line: str
    is_forward: bool
    timestamp: float
    speed_mps: float
    length_m: float


def _list_true_passes(truth: Sequence[TrueVehicle]) -> list[TruePass]:
    return [
        TruePass(line, is_forward, timestamp, speed_mps, vehicle.length_m)
        for vehicle in truth
        for line, is_forward, timestamp, speed_mps in (
            (vehicle.origin, True, vehicle.entry_timestamp, vehicle.entry_speed_mps),
            (vehicle.destination, False, vehicle.exit_timestamp, vehicle.exit_speed_mps),
        )
        if timestamp is not None and speed_mps is not None
    ]


def _match_crossings(
    passes: list[TruePass], crossings: list[Crossing], settings: CountingSettings
) -> list[tuple[TruePass, Crossing]]:
    """Pair passes and crossings of the same line and direction one to one, nearest in time first."""
    candidates = sorted(
        (difference_s, pass_index, crossing_index)
        for pass_index, true_pass in enumerate(passes)
        for crossing_index, crossing in enumerate(crossings)
        if (difference_s := abs(crossing.timestamp - true_pass.timestamp)) <= MATCH_TOLERANCE_S
        and (settings.lines[crossing.line_index].name, crossing.is_forward) == true_pass[:2]
    )
    matches: dict[int, TruePass] = {}
    matched_pass_indices = set()
    for _, pass_index, crossing_index in candidates:
        if crossing_index not in matches and pass_index not in matched_pass_indices:
            matches[crossing_index] = passes[pass_index]
            matched_pass_indices.add(pass_index)
    return [(true_pass, crossings[index]) for index, true_pass in matches.items()]


def score_counts(
    truth: Sequence[TrueVehicle],
    crossings: Sequence[Crossing],
    movements: Sequence[Movement],
    settings: CountingSettings,
) -> Score:
    """Score the records that counting with a simulation's `counting_settings` produced."""
    vehicle_movements = [movement for movement in movements if movement.size_class != PEDESTRIAN]
    measured_counts = Counter(
        get_movement_name(settings.lines[movement.origin_index], settings.lines[movement.destination_index])
        for movement in vehicle_movements
        if NO_LINE not in (movement.origin_index, movement.destination_index)
    )
    passes = _list_true_passes(truth)
    vehicle_crossings = [crossing for crossing in crossings if crossing.size_class != PEDESTRIAN]
    matches = _match_crossings(passes, vehicle_crossings, settings)

    def get_size_class(length_m: float) -> int:
        return SMALL if length_m < settings.medium_length_m else MEDIUM if length_m < settings.large_length_m else LARGE

    return Score(
        Counter(vehicle.movement for vehicle in truth if vehicle.is_complete),
        measured_counts,
        len(vehicle_movements) - measured_counts.total(),
        len(passes),
        len(vehicle_crossings) - len(matches),
        [-1.0 if math.isnan(found.speed_mps) else found.speed_mps / true.speed_mps - 1 for true, found in matches],
        sum(found.size_class == get_size_class(true.length_m) for true, found in matches),
    )
