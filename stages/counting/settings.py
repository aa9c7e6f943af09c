"""Counting lines, zones and calibration. Image positions are fractions of the frame, from its top left corner."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, fields
from itertools import combinations
from typing import Any

from stages.counting.shapes import Point, are_collinear, compute_signed_area, parse_points, parse_polygon
from stages.settings import SettingError, Settings, define_setting

LEGS = ("north", "east", "south", "west")
SPEED_FACTORS = {"km/h": 3.6, "mph": 3600 / 1609.344}  # From meters per second.
MAX_SHAPE_COUNT = 63  # Of lines, and of zones: a track holds one bit of an int64 for each.
MAX_NAME_LENGTH = 100
MIN_LINE_LENGTH = 0.001


def _validate_name(name: Any) -> None:
    if not isinstance(name, str) or not name.strip() or len(name) > MAX_NAME_LENGTH:
        raise SettingError("name", f"must be text of 1 to {MAX_NAME_LENGTH} characters; got {name!r}")


def _create_settings[S: Settings](key: str, settings_type: type[S], value: Any) -> S:
    """Return `value`, or build it from a mapping; errors carry `key` as a prefix."""
    if isinstance(value, settings_type):
        return value
    if not isinstance(value, Mapping):
        raise SettingError(key, f"must be a {settings_type.__name__} or a table of its keys; got {value!r}")
    known_keys = [setting.name for setting in fields(settings_type)]
    for name in value:
        if name not in known_keys:
            raise SettingError(f"{key}.{name}", f"is not a known key; the keys are {', '.join(known_keys)}")
    try:
        return settings_type(**value)
    except SettingError as error:
        raise SettingError(f"{key}.{error.key}", error.problem) from None


@dataclass(frozen=True, kw_only=True)
class Line(Settings):
    """A finite counting line. `forward` is downward over a line drawn left to right, and rotates with the line."""

    name: str = define_setting("", "Name in exports, reports and metrics.")
    points: tuple[Point, ...] = define_setting((), "Start and end, as [[x0, y0], [x1, y1]] in fractions of the frame.")
    leg: str | None = define_setting(None, "The intersection leg that the line spans: north, east, south or west.")

    def __post_init__(self) -> None:
        _validate_name(self.name)
        object.__setattr__(self, "points", parse_points("points", self.points))
        if len(self.points) != 2:
            raise SettingError("points", f"of line {self.name!r} must hold 2 points; got {len(self.points)}")
        if math.dist(*self.points) < MIN_LINE_LENGTH:
            raise SettingError("points", f"of line {self.name!r} must differ; the line has zero length")
        if self.leg is not None:
            spelling = str(self.leg).strip().lower()
            leg = next((leg for leg in LEGS if spelling in (leg, leg[0])), None)
            if leg is None:
                raise SettingError("leg", f"must be one of {', '.join(LEGS)}; got {self.leg!r}")
            object.__setattr__(self, "leg", leg)


@dataclass(frozen=True, kw_only=True)
class Zone(Settings):
    """A polygon whose occupancy, entries and dwell times are measured."""

    name: str = define_setting("", "Name in exports, reports and metrics.")
    points: tuple[Point, ...] = define_setting((), "Corners in order, as [[x, y], ...] in fractions of the frame.")

    def __post_init__(self) -> None:
        _validate_name(self.name)
        object.__setattr__(self, "points", parse_polygon("points", self.points))


@dataclass(frozen=True, kw_only=True)
class Calibration(Settings):
    """Either four points on the ground, or the distance between two lines."""

    image_points: tuple[Point, ...] = define_setting((), "Four points on the road surface, in fractions of the frame.")
    ground_points: tuple[Point, ...] = define_setting((), "The same four points on a map, in meters from any origin.")
    lines: tuple[str, ...] = define_setting((), "Names of two lines that are `distance_m` apart.")
    distance_m: float | None = define_setting(
        None, "Distance along the road between `lines`.", minimum=0.1, maximum=1e4
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "image_points", parse_points("image_points", self.image_points))
        object.__setattr__(
            self, "ground_points", parse_points("ground_points", self.ground_points, are_fractions=False)
        )
        if not self.lines and self.distance_m is None:
            self._validate_points()
        elif self.image_points or self.ground_points:
            raise SettingError("lines", "and distance_m cannot be combined with image_points and ground_points")
        elif not isinstance(self.lines, list | tuple) or len(self.lines) != 2 or self.lines[0] == self.lines[1]:
            raise SettingError("lines", f"must name two different lines; got {self.lines!r}")
        elif self.distance_m is None:
            raise SettingError("distance_m", "is required with lines")
        object.__setattr__(self, "lines", tuple(self.lines or ()))

    def _validate_points(self) -> None:
        for key, points in (("image_points", self.image_points), ("ground_points", self.ground_points)):
            if len(points) != 4:
                raise SettingError(key, f"must hold 4 points; got {len(points)}")
            if any(are_collinear(*triangle) for triangle in combinations(points, 3)):
                raise SettingError(key, "must not hold three collinear points")
        # A view of a plane keeps the orientation of every triangle, or mirrors all of them.
        triangles = zip(combinations(self.image_points, 3), combinations(self.ground_points, 3), strict=True)
        if len({compute_signed_area(*image) * compute_signed_area(*ground) > 0 for image, ground in triangles}) > 1:
            raise SettingError("ground_points", "must be in the same order as image_points")


@dataclass(frozen=True, kw_only=True)
class CountingSettings(Settings):
    """Nested values may be given as mappings and lists, so `CountingSettings(**asdict(settings))` round-trips."""

    lines: tuple[Line, ...] = define_setting((), "Counting lines.")
    zones: tuple[Zone, ...] = define_setting((), "Zones.")
    calibration: Calibration | None = define_setting(None, "Enables speeds and size classes.")
    speed_unit: str = define_setting("km/h", "Unit of reported speeds.", choices=tuple(SPEED_FACTORS))
    medium_length_m: float = define_setting(3.0, "Shortest vehicle of the class `medium`.", minimum=0, maximum=100)
    large_length_m: float = define_setting(7.0, "Shortest vehicle of the class `large`.", minimum=0, maximum=100)

    def __post_init__(self) -> None:
        super().__post_init__()
        self._parse_shapes("lines", Line)
        self._parse_shapes("zones", Zone)
        if self.calibration is not None:
            calibration = _create_settings("calibration", Calibration, self.calibration)
            object.__setattr__(self, "calibration", calibration)
            for name in calibration.lines:
                if name not in [line.name for line in self.lines]:
                    raise SettingError("calibration.lines", f"names the unknown line {name!r}")
        if self.large_length_m < self.medium_length_m:
            raise SettingError("large_length_m", f"must be at least medium_length_m; got {self.large_length_m}")

    def _parse_shapes(self, key: str, shape_type: type[Line | Zone]) -> None:
        values = getattr(self, key)
        if not isinstance(values, list | tuple):
            raise SettingError(key, f"must be a list; got {values!r}")
        if len(values) > MAX_SHAPE_COUNT:
            raise SettingError(key, f"must hold at most {MAX_SHAPE_COUNT} entries; got {len(values)}")
        shapes = tuple(_create_settings(f"{key}[{index}]", shape_type, value) for index, value in enumerate(values))
        for name, count in Counter(shape.name for shape in shapes).items():
            if count > 1:
                raise SettingError(key, f"must have unique names; {name!r} is used {count} times")
        object.__setattr__(self, key, shapes)

    @property
    def is_intersection(self) -> bool:
        """Whether the lines span at least two legs; only lines with a leg then form movements."""
        return len({line.leg for line in self.lines} - {None}) >= 2

    @property
    def speed_factor(self) -> float:
        """Multiplier from meters per second to `speed_unit`."""
        return SPEED_FACTORS[self.speed_unit]
