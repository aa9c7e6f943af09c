"""Meshes of everything that stands still: road surface, markings, buildings, trees and signals."""

import numpy as np

from pipeline.simulator.meshes import (
    Material,
    Mesh,
    add_mirror_image,
    create_box,
    create_column,
    create_disk,
    create_mesh,
    join_meshes,
    lift_points,
    move_mesh,
)
from pipeline.simulator.models import GLASS
from pipeline.simulator.roads import (
    CORNER_CENTER,
    CROSSWALK_END,
    CROSSWALK_START,
    CURB_OFFSET,
    INNER_LANE,
    OUTER_LANE,
    STOP_LINE_DISTANCE,
    create_arc,
)
from stages.frame import Array

GROUND_EXTENT = 180
GRASS = Material(104, 132, 72)
ASPHALT = Material(104, 105, 110)
CONCRETE = Material(186, 181, 171)
CURB = Material(206, 204, 198)
JOINT = Material(160, 156, 148)
WHITE_PAINT = Material(226, 226, 220)
YELLOW_PAINT = Material(222, 184, 70)
POLE = Material(92, 98, 102, 0.2)
WALLS = ((172, 104, 84), (214, 198, 170), (190, 186, 180), (150, 96, 78), (222, 214, 200))
SIGNAL_LAMPS = {"red": (5.95, (255, 48, 36)), "yellow": (5.6, (255, 196, 40)), "green": (5.25, (40, 255, 150))}
LANE_BORDER = (INNER_LANE + OUTER_LANE) / 2


def _create_strip(left: Array, right: Array, z: float, material: Material) -> Mesh:
    """Return the flat band between two polylines, named as seen along them."""
    return create_mesh(lift_points(np.stack([left[:-1], right[:-1], right[1:], left[1:]], axis=1), z), material)


def _create_stripe(start: complex, end: complex, width: float, z: float, material: Material) -> Mesh:
    """Return a flat band in short pieces, because the rasterizer skips a piece that reaches behind the camera."""
    points = np.linspace(start, end, int(abs(end - start) / 4) + 2)
    offset = 0.5j * width * (end - start) / abs(end - start)
    return _create_strip(points + offset, points - offset, z, material)


def _create_arrow(base: complex, direction: complex) -> list[Mesh]:
    """Return a lane arrow that runs north and then points in `direction`."""
    bend = base + 1.9j
    neck = bend + 0.45 * direction
    head = [neck - 0.4j * direction, neck + 0.9 * direction, neck + 0.4j * direction, neck]
    stripes = [_create_stripe(start, end, 0.2, 0.012, WHITE_PAINT) for start, end in ((base, bend), (bend, neck))]
    return [*stripes, create_mesh(lift_points(head, 0.012), WHITE_PAINT)]


def _create_markings() -> list[Mesh]:
    stop, far = -STOP_LINE_DISTANCE * 1j, -GROUND_EXTENT * 1j
    stripes = [(stop + 0.2, stop + CURB_OFFSET - 0.3, 0.45), (LANE_BORDER + stop, LANE_BORDER - 32j, 0.14)]
    stripes += [(x - CROSSWALK_START * 1j, x - CROSSWALK_END * 1j, 0.55) for x in np.linspace(-6.4, 6.4, 12)]
    for x, first in ((LANE_BORDER, 36), (-LANE_BORDER, 15)):
        stripes += [(x - y * 1j, x - (y + 3) * 1j, 0.14) for y in range(first, GROUND_EXTENT, 8)]
    meshes = [_create_stripe(*stripe, 0.012, WHITE_PAINT) for stripe in stripes]
    meshes += [_create_stripe(x + stop, x + far, 0.12, 0.012, YELLOW_PAINT) for x in (-0.13, 0.13)]
    for base, direction in ((INNER_LANE + 0.4, -1), (OUTER_LANE - 0.3, 1j), (OUTER_LANE - 0.3, 1)):
        meshes += _create_arrow(base - 20j, direction)
    return meshes


def _create_corner_outline(offset: float) -> Array:
    """Return the line at `offset` from the roads' center lines, from the south leg to the east leg."""
    arc = create_arc(CORNER_CENTER * (1 - 1j), CORNER_CENTER - offset, 180, 90, 12)
    distances = np.arange(CORNER_CENTER + 2, GROUND_EXTENT, 2)
    return np.concatenate([offset - 1j * distances[::-1], arc, distances - 1j * offset])


def _repeat_for_legs(meshes: list[Mesh]) -> Mesh:
    south_leg = join_meshes(meshes)
    return join_meshes([move_mesh(south_leg, 0, 1j**leg_index) for leg_index in range(4)])


def create_ground_mesh() -> Mesh:
    curb, inner, outer = map(_create_corner_outline, (CURB_OFFSET, CURB_OFFSET + 0.3, CORNER_CENTER - 0.1))
    meshes = [
        _create_stripe(-GROUND_EXTENT * 1j, 0, 2 * CORNER_CENTER - 1, 0.0, ASPHALT),
        _create_strip(_create_corner_outline(CURB_OFFSET - 0.12), curb, 0.006, Material(74, 74, 76)),
        _create_strip(curb, inner, 0.012, CURB),
        _create_strip(inner, outer, 0.012, CONCRETE),
    ]
    for distance in np.arange(CORNER_CENTER, GROUND_EXTENT, 2.4):
        start, end = complex(CURB_OFFSET + 0.3, -distance), complex(CORNER_CENTER - 0.1, -distance)
        meshes.append(add_mirror_image(move_mesh(_create_stripe(start, end, 0.05, 0.02, JOINT), 0, 1j)))
    return _repeat_for_legs(meshes + _create_markings())


def _create_tree(generator: np.random.Generator) -> Mesh:
    """Return a trunk under a crown of randomly turned leaf clusters."""
    radius, leaf_count = generator.uniform(1.9, 2.9), 1100
    lobes = generator.normal(0, 0.33 * radius, (7, 3)) + np.array([0, 0, 2.2 + radius])
    directions = generator.normal(size=(leaf_count, 3))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    centers = lobes[generator.integers(0, len(lobes), leaf_count)] + 0.6 * radius * directions
    normals = directions + generator.normal(0, 0.35, directions.shape) + (0, 0, 0.3)
    first = np.cross(normals, generator.normal(size=normals.shape))
    second = np.cross(normals, first)
    first, second = (0.3 * axis / np.linalg.norm(axis, axis=1, keepdims=True) for axis in (first, second))
    crown = create_mesh(
        centers[:, None] + np.stack([first, second, -first, -second], axis=1),
        Material(generator.uniform(62, 104), 122, 52),
    )
    crown.materials[:, :3] *= generator.uniform(0.7, 1.15, (leaf_count, 1))
    core = create_column(
        [(1.9 + 0.4 * radius, 0.3), (2.2 + radius, 0.6 * radius), (2.2 + 1.6 * radius, 0.3)], Material(44, 70, 36)
    )
    return join_meshes([crown, core, create_column([(0, 0.2), (4, 0.12)], Material(88, 70, 54))])


def _create_building(generator: np.random.Generator) -> Mesh:
    """Return a building on the square from (0, 0) to (15, -15)."""
    floor_count, wall = int(generator.integers(2, 5)), Material(*WALLS[generator.integers(len(WALLS))])
    height = 3.2 * floor_count + 0.6
    meshes = [
        create_box((0, 15), (-15, 0), (0, height), wall),
        create_box((-0.2, 15.2), (-15.2, 0.2), (height, height + 0.3), Material(150, 150, 150)),
        create_box((-0.06, 15.06), (-15.06, 0.06), (0, 0.5), JOINT),
    ]
    for z in 1.0 + 3.2 * np.arange(floor_count):
        for x in np.arange(1.0, 14, 2.85):
            for margin, depth, material in ((0.12, 0.04, CURB), (0.0, 0.07, GLASS)):
                heights = (z - margin, z + 1.6 + margin)
                meshes.append(create_box((x - margin, x + 1.6 + margin), (-15 - depth, depth), heights, material))
                meshes.append(create_box((-depth, 15 + depth), (-x - 1.6 - margin, margin - x), heights, material))
    return join_meshes(meshes)


def _create_signal_mast() -> list[Mesh]:
    """Return the mast on the far side of the intersection that faces the south leg."""
    y, housing = CORNER_CENTER + 1, Material(36, 38, 38)
    meshes = [
        move_mesh(create_column([(0, 0.2), (0.5, 0.13), (6.4, 0.09)], POLE), complex(CURB_OFFSET + 0.9, y)),
        create_box((INNER_LANE - 0.3, CURB_OFFSET + 0.9), (y - 0.06, y + 0.06), (5.7, 5.83), POLE),
    ]
    for x in (INNER_LANE, OUTER_LANE):
        meshes.append(create_box((x - 0.22, x + 0.22), (y - 0.3, y - 0.05), (5.03, 6.17), housing))
        meshes.append(create_box((x - 0.3, x + 0.3), (y - 0.2, y - 0.15), (4.95, 6.25), YELLOW_PAINT))
    return meshes


def create_signal_lamp(leg_index: int, is_left_lane: bool, color: str) -> Mesh:
    z, rgb = SIGNAL_LAMPS[color]
    x, y = INNER_LANE if is_left_lane else OUTER_LANE, CORNER_CENTER + 0.7
    return move_mesh(create_disk(x, (y - 0.04, y), z, 0.17, Material(*rgb, -1)), 0, 1j**leg_index)


def create_scenery_mesh(generator: np.random.Generator, camera_position: complex) -> Mesh:
    """Return signals, trees and buildings. The corner that holds the camera stays open, as a surveyor would choose."""
    meshes = [_repeat_for_legs(_create_signal_mast())]
    trees = [_create_tree(generator) for _ in range(4)]
    buildings = [_create_building(generator) for _ in range(4)]
    for rotation in (1, 1j, -1, -1j):
        local_camera = camera_position / rotation
        if local_camera.real > 0 and local_camera.imag < 0:
            continue
        for distance in range(22, 120, 13):
            for position in (complex(14.5, -distance), complex(distance, -14.5)):
                if generator.random() < 0.75 and abs(position - local_camera) > 36:
                    heading = np.exp(2j * np.pi * generator.random())
                    meshes.append(move_mesh(trees[generator.integers(4)], position * rotation, heading))
        for distance in range(20, 130, 19):
            for position in dict.fromkeys((complex(20, -distance), complex(distance, -20))):
                if abs(position - local_camera) > 45:
                    meshes.append(move_mesh(buildings[generator.integers(4)], position * rotation, rotation))
    return join_meshes(meshes)
