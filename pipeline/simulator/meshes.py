"""Meshes of planar convex quadrilaterals, and the solids that models are built from.

Axes are x forward (or east), y left (or north) and z up, in meters. Corners run counterclockwise, seen from outside.
"""

from collections.abc import Sequence
from itertools import pairwise, starmap
from typing import NamedTuple

import numpy as np

from stages.frame import Array

type Range = tuple[float, float]


class Material(NamedTuple):
    red: float
    green: float
    blue: float
    gloss: float = 0.0  # From 0 (matte) to 1 (glass); negative for a lamp, which is not shaded.


class Mesh(NamedTuple):
    quads: Array  # (count, 4, 3)
    materials: Array  # (count, 4)


class Ring(NamedTuple):
    """A horizontal rectangle with chamfered corners, symmetric about y = 0."""

    z: float
    rear: float
    front: float
    half_width: float
    chamfer: float


def create_mesh(quads: Array | Sequence[Array], material: Material) -> Mesh:
    corners = np.array(quads, float).reshape(-1, 4, 3)
    return Mesh(corners, np.tile(np.array(material, float), (len(corners), 1)))


def join_meshes(meshes: Sequence[Mesh]) -> Mesh:
    return Mesh(np.concatenate([mesh.quads for mesh in meshes]), np.concatenate([mesh.materials for mesh in meshes]))


def move_mesh(mesh: Mesh, position: complex, heading: complex = 1) -> Mesh:
    points = (mesh.quads[..., 0] + 1j * mesh.quads[..., 1]) * heading + position
    return Mesh(np.stack([points.real, points.imag, mesh.quads[..., 2]], axis=-1), mesh.materials)


def add_mirror_image(mesh: Mesh) -> Mesh:
    """Return `mesh` together with its reflection in y = 0."""
    return join_meshes([mesh, Mesh(mesh.quads[:, ::-1] * (1, -1, 1), mesh.materials)])


def lift_points(points: Array | Sequence[complex], z: float) -> Array:
    """Return complex ground positions as 3D points at the height `z`."""
    array = np.asarray(points, complex)
    return np.stack([array.real, array.imag, np.full(array.shape, z)], axis=-1)


def connect_outlines(lower: Array, upper: Array) -> Array:
    """Return the quadrilaterals between two closed outlines."""
    following = np.arange(1, len(lower) + 1) % len(lower)
    return np.stack([lower, lower[following], upper[following], upper], axis=1)


def fill_outline(outline: Array) -> Array:
    """Return a fan of quadrilaterals that covers a convex outline with an even number of corners."""
    return outline[[[0, index, index + 1, index + 2] for index in range(1, len(outline) - 2, 2)]]


def create_solid(outlines: Sequence[Array], material: Material) -> Mesh:
    sides = starmap(connect_outlines, pairwise(outlines))
    return create_mesh(np.concatenate([*sides, fill_outline(outlines[-1]), fill_outline(outlines[0][::-1])]), material)


def create_box(x: Range, y: Range, z: Range, material: Material, shear: float = 0.0) -> Mesh:
    """Return a cuboid whose base is displaced by `shear` along x."""
    corners = np.array([complex(x[0], y[0]), complex(x[1], y[0]), complex(x[1], y[1]), complex(x[0], y[1])])
    return create_solid([lift_points(corners + shear, z[0]), lift_points(corners, z[1])], material)


def create_loft(rings: Sequence[Ring], material: Material) -> Mesh:
    """Return the solid through `rings`. Each level has 8 faces: even ones are flat sides, odd ones chamfers."""
    outlines = []
    for z, rear, front, side, chamfer in rings:
        right = [complex(rear + chamfer, -side), complex(front - chamfer, -side), complex(front, chamfer - side)]
        left = [point.conjugate() for point in reversed(right)]
        outlines.append(lift_points([*right, *left, complex(rear, side - chamfer), complex(rear, chamfer - side)], z))
    return create_solid(outlines, material)


def create_column(profile: Sequence[Range], material: Material, side_count: int = 8) -> Mesh:
    """Return the solid of revolution about the z axis through the (z, radius) pairs of `profile`."""
    circle = np.exp(2j * np.pi * np.arange(side_count) / side_count)
    return create_solid([lift_points(radius * circle, z) for z, radius in profile], material)


def create_disk(x: float, y: Range, z: float, radius: float, material: Material) -> Mesh:
    """Return a cylinder whose axis is parallel to y."""
    column = create_column([(y[0], radius), (y[1], radius)], material, 12)
    return Mesh(column.quads[..., [1, 2, 0]] + (x, 0, z), column.materials)
