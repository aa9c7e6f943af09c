"""The counters of a report: each direction of a line, each movement and each zone."""

from typing import NamedTuple

from stages.counting.records import APPROACH_NAMES, DIRECTION_NAMES, UNASSIGNED, get_movement_name
from stages.counting.settings import CountingSettings, Line

KINDS = ("line", "movement", "zone")
TURN_LABELS = {"L": "Left", "T": "Through", "R": "Right", "U": "U-turn"}
MOVEMENT_NAMES = tuple(approach + turn for approach in ("NB", "SB", "EB", "WB") for turn in TURN_LABELS)
APPROACH_LABELS = {"NB": "Northbound", "SB": "Southbound", "EB": "Eastbound", "WB": "Westbound"}
APPROACH_LEGS = {approach: leg for leg, approach in APPROACH_NAMES.items()}
MAX_PAIRED_LINE_COUNT = 8  # With more lines, only the movements that occurred are listed.


class Counter(NamedTuple):
    kind: str
    name: str  # Of the line, movement or zone. Movements between different lines can share a name.
    direction: str = ""
    origin: str = ""  # Line names of a movement; one is empty if it is unassigned.
    destination: str = ""


class CounterIndex:
    """Numbers the counters of `settings`, then those that earlier settings left in the store."""

    def __init__(self, settings: CountingSettings) -> None:
        self.counters: list[Counter] = []
        self._indices: dict[tuple[str, str, str], int] = {}
        self._lines = {line.name: line for line in settings.lines}
        for name in self._lines:
            for direction in reversed(DIRECTION_NAMES):
                self.get_index("line", name, direction)
        for origin, destination in _list_routes(settings):
            self.get_index("movement", origin, destination)
        for zone in settings.zones:
            self.get_index("zone", zone.name, "")
        self._configured_count = len(self.counters)

    def sort_indices(self) -> list[int]:
        """Return all indices in an order that does not depend on when a counter first occurred."""
        added_indices = range(self._configured_count, len(self.counters))
        return [*range(self._configured_count), *sorted(added_indices, key=self.counters.__getitem__)]

    def get_index(self, kind: str, name: str, qualifier: str) -> int:
        """Return the counter of a line and direction, an origin and destination, or a zone and ""."""
        key = kind, name, qualifier
        if key not in self._indices:
            self._indices[key] = len(self.counters)
            self.counters.append(self._create_movement(name, qualifier) if kind == "movement" else Counter(*key))
        return self._indices[key]

    def _create_movement(self, origin: str, destination: str) -> Counter:
        lines = [
            (self._lines.get(name) or Line(name=name, points=((0, 0), (1, 1)))) if name else None
            for name in (origin, destination)
        ]
        return Counter("movement", get_movement_name(*lines), "", origin, destination)


def _list_routes(settings: CountingSettings) -> list[tuple[str, str]]:
    """Return the (origin, destination) pairs that get zero rows, in the order of `MOVEMENT_NAMES`."""
    lines = [line for line in settings.lines if line.leg or not settings.is_intersection]
    if not 2 <= len(lines) <= MAX_PAIRED_LINE_COUNT:
        return []
    pairs = [(origin, destination) for origin in lines for destination in lines]
    if settings.is_intersection:
        pairs.sort(key=lambda pair: MOVEMENT_NAMES.index(get_movement_name(*pair)))
    routes = [(origin.name, destination.name) for origin, destination in pairs]
    routes += [(line.name, "") for line in lines]
    return routes + [("", line.name) for line in lines if settings.is_intersection]


def is_assigned_movement(counter: Counter) -> bool:
    return counter.kind == "movement" and counter.name != UNASSIGNED
