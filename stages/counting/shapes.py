"""Validation of the points and polygons in the counting settings."""

import math
from itertools import combinations
from numbers import Real
from typing import Any

from stages.settings import SettingError

type Point = tuple[float, float]

MAX_POLYGON_POINT_COUNT = 256
# Triangle area over its longest side squared, below which three points count as collinear.
COLLINEARITY_TOLERANCE = 0.002


def _is_finite_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)


def parse_points(key: str, value: Any, *, are_fractions: bool = True) -> tuple[Point, ...]:
    """Convert a sequence of [x, y] pairs to tuples of floats."""
    try:
        points = tuple((x, y) for x, y in value)
    except TypeError, ValueError:
        raise SettingError(key, f"must be a list of [x, y] pairs; got {value!r}") from None
    for point in points:
        if not all(map(_is_finite_number, point)):
            raise SettingError(key, f"must hold finite numbers; got {list(point)}")
        if are_fractions and not all(0 <= coordinate <= 1 for coordinate in point):
            raise SettingError(key, f"must be fractions of the frame, from 0 to 1; got {list(point)}")
    return tuple((float(x), float(y)) for x, y in points)


def compute_signed_area(a: Point, b: Point, c: Point) -> float:
    """Return the area of a triangle, positive if `c` is on the forward side of the line from `a` to `b`."""
    return ((b[0] - a[0]) * (c[1] - a[1]) - (b[1] - a[1]) * (c[0] - a[0])) / 2


def are_collinear(a: Point, b: Point, c: Point) -> bool:
    longest_side = max(math.dist(a, b), math.dist(b, c), math.dist(a, c))
    return abs(compute_signed_area(a, b, c)) <= COLLINEARITY_TOLERANCE * longest_side**2


def _do_segments_intersect(a: Point, b: Point, c: Point, d: Point) -> bool:
    for axis in (0, 1):
        if max(a[axis], b[axis]) < min(c[axis], d[axis]) or max(c[axis], d[axis]) < min(a[axis], b[axis]):
            return False
    return (
        compute_signed_area(a, b, c) * compute_signed_area(a, b, d) <= 0
        and compute_signed_area(c, d, a) * compute_signed_area(c, d, b) <= 0
    )


def parse_polygon(key: str, value: Any) -> tuple[Point, ...]:
    """Return a simple polygon, without repeated consecutive points or a closing point."""
    points = parse_points(key, value)
    points = tuple(point for index, point in enumerate(points) if point != points[(index + 1) % len(points)])
    if not 3 <= len(points) <= MAX_POLYGON_POINT_COUNT:
        raise SettingError(key, f"must hold 3 to {MAX_POLYGON_POINT_COUNT} distinct points; got {len(points)}")
    edges = list(zip(points, points[1:] + points[:1], strict=True))
    if all(abs(compute_signed_area(points[0], *edge)) < 1e-9 for edge in edges):
        raise SettingError(key, "must enclose an area; the points are collinear")
    for first, second in combinations(range(len(edges)), 2):
        if 1 < second - first < len(edges) - 1 and _do_segments_intersect(*edges[first], *edges[second]):
            raise SettingError(key, f"must not self-intersect; edge {first + 1} crosses edge {second + 1}")
    return points
