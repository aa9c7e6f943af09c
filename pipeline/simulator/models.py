"""Meshes of vehicles and pedestrians, centered on the origin and facing +x."""

import math
import random
from typing import NamedTuple

from pipeline.simulator.meshes import (
    Material,
    Mesh,
    Ring,
    add_mirror_image,
    create_box,
    create_column,
    create_disk,
    create_loft,
    create_mesh,
    join_meshes,
    lift_points,
)

GAIT_PHASE_COUNT = 8
GLASS = Material(28, 38, 48, 1.0)
RUBBER = Material(26, 26, 28)
STEEL = Material(170, 173, 178, 0.4)
HEADLAMP = Material(235, 235, 222, 0.6)
TAIL_LAMP = Material(135, 18, 18, 0.3)
BRAKE_LAMP = Material(255, 50, 35, -1)
# Colors and their shares: most real cars are white, black or gray.
PAINTS = {
    (236, 237, 238): 22,
    (26, 27, 31): 15,
    (92, 96, 102): 13,
    (172, 176, 181): 13,
    (178, 30, 34): 12,
    (32, 72, 150): 10,
    (28, 42, 74): 5,
    (40, 96, 74): 3,
    (232, 182, 36): 3,
    (206, 104, 36): 2,
    (178, 164, 136): 2,
}
CLOTHES = ((40, 44, 54), (52, 72, 112), (176, 48, 48), (222, 220, 212), (74, 108, 78), (190, 150, 70), (96, 96, 102))
SKINS = ((226, 184, 154), (188, 138, 102), (118, 80, 56))


class CarShape(NamedTuple):
    width: float
    belt_height: float
    height: float
    cabin_base: tuple[float, float]  # Rear and front, in fractions of the length from the center.
    roof: tuple[float, float]


CAR_SHAPES = {
    "sedan": CarShape(1.82, 0.92, 1.44, (-0.36, 0.24), (-0.21, 0.07)),
    "hatchback": CarShape(1.74, 0.93, 1.48, (-0.47, 0.27), (-0.36, 0.08)),
    "suv": CarShape(1.9, 1.08, 1.7, (-0.48, 0.23), (-0.41, 0.09)),
    "pickup": CarShape(1.98, 1.15, 1.85, (-0.14, 0.25), (-0.12, 0.13)),
    "van": CarShape(2.0, 1.25, 2.15, (-0.49, 0.38), (-0.48, 0.25)),
}


def _create_chassis(length: float, width: float, wheel_radius: float, is_braking: bool) -> Mesh:
    """Return the wheels, lamps, grille and plates, and the unlit road beneath the body."""
    end, side, lamp_heights = length / 2, width / 2, (1.85 * wheel_radius, 1.85 * wheel_radius + 0.15)
    parts = [
        create_box((end - 0.3, end - 0.01), (side - 0.55, side - 0.13), lamp_heights, HEADLAMP),
        create_box(
            (0.01 - end, 0.3 - end), (side - 0.55, side - 0.12), lamp_heights, BRAKE_LAMP if is_braking else TAIL_LAMP
        ),
        create_box((end - 0.1, end + 0.01), (0, side - 0.5), (0.36, lamp_heights[0] + 0.04), RUBBER),
        create_box((-0.01 - end, end + 0.02), (0, 0.25), (0.4, 0.51), HEADLAMP),
        create_mesh(lift_points([-end, end, complex(end - 0.1, side), complex(0.1 - end, side)], 0.02), RUBBER),
    ]
    for x in (-0.3 * length, 0.31 * length):
        parts.append(create_disk(x, (side - 0.25, side + 0.015), wheel_radius, wheel_radius * 1.08, RUBBER))
        parts.append(create_disk(x, (side, side + 0.03), wheel_radius, wheel_radius * 0.58, STEEL))
    return add_mirror_image(join_meshes(parts))


def _create_car(kind: str, length: float, paint: Material) -> Mesh:
    width, belt, height, base, roof = CAR_SHAPES[kind]
    end, side = length / 2, width / 2
    body_rings = [
        Ring(0.22, 0.1 - end, end - 0.1, side - 0.05, 0.25),
        Ring(0.45, -end, end, side, 0.25),
        Ring(belt - 0.17, 0.04 - end, end - 0.06, side, 0.27),
        Ring(belt - 0.05, 0.1 - end, end - 0.3, side - 0.06, 0.27),
        Ring(belt, 0.3 - end, end - 0.95, side - 0.14, 0.2),
    ]
    lower = Ring(belt - 0.06, base[0] * length, base[1] * length, side - 0.06, 0.11)
    upper = Ring(height - 0.06, roof[0] * length, roof[1] * length, side - 0.22, 0.09)
    top = Ring(height, upper.rear + 0.2, upper.front - 0.25, side - 0.36, 0.09)
    cabin = create_loft([lower, upper, top], paint)
    cabin.materials[0:8:2] = GLASS
    pillar_x = (upper.rear + upper.front) / 2
    # A van's pillar is the whole side of its cargo space.
    pillar_range = (lower.rear - 0.01, upper.front - 0.7) if kind == "van" else (pillar_x - 0.05, pillar_x + 0.05)
    pillar = [Ring(ring.z, *pillar_range, ring.half_width + 0.015, 0.02) for ring in (lower, upper)]
    mirror = create_box((lower.front - 0.5, lower.front - 0.38), (side - 0.1, side + 0.14), (belt, belt + 0.13), paint)
    parts = [create_loft(body_rings, paint), cabin, create_loft(pillar, paint), add_mirror_image(mirror)]
    if kind == "pickup":
        parts.append(
            create_box((0.25 - end, lower.rear - 0.1), (0.2 - side, side - 0.2), (belt - 0.1, belt + 0.01), RUBBER)
        )
    return join_meshes(parts)


def _create_cab(rear: float, front: float, side: float, heights: tuple[float, float, float], paint: Material) -> Mesh:
    """Return a flat-fronted body with a band of windows between the first two `heights`."""
    sill, header, height = heights
    rings = [
        Ring(0.35, rear, front, side, 0.12),
        Ring(sill, rear, front, side, 0.12),
        Ring(header, rear, front - 0.18, side - 0.03, 0.12),
        Ring(height - 0.1, rear, front - 0.25, side - 0.05, 0.12),
        Ring(height, rear + 0.15, front - 0.45, side - 0.25, 0.12),
    ]
    cab = create_loft(rings, paint)
    cab.materials[8:16:2] = GLASS
    return cab


def _create_bus(length: float, paint: Material) -> Mesh:
    end, roof_paint = length / 2, Material(222, 224, 226, 0.1)
    parts = [_create_cab(-end, end, 1.26, (1.3, 2.5, 3.0), paint)]
    for x in range(1, int(length / 1.5)):
        parts.append(create_box((x * 1.5 - end, x * 1.5 + 0.12 - end), (-1.27, 1.27), (1.3, 2.5), paint))
    parts += [create_box((x, x + size), (-0.75, 0.75), (3.0, 3.2), roof_paint) for x, size in ((-4, 2.4), (1.5, 1))]
    return join_meshes(parts)


def _create_truck(length: float, paint: Material) -> Mesh:
    end = length / 2
    cargo = create_box((-end, end - 2.05), (-1.24, 1.24), (1.1, 3.35), Material(226, 226, 222, 0.1))
    frame = create_box((0.05 - end, end - 1), (-1.05, 1.05), (0.5, 1.1), Material(48, 48, 52))
    stripe = create_box((0.5 - end, end - 2.6), (-1.255, 1.255), (1.8, 2.4), paint)
    return join_meshes([_create_cab(end - 1.9, end, 1.15, (1.55, 2.3, 2.6), paint), cargo, frame, stripe])


def _create_upper_body(hip_height: float, generator: random.Random) -> tuple[Mesh, Material]:
    """Return a torso and head, and the material of the sleeves."""
    shirt, skin = Material(*generator.choice(CLOTHES)), Material(*generator.choice(SKINS))
    torso = [Ring(hip_height + z, -0.12, 0.12, side, 0.05) for z, side in ((0, 0.18), (0.5, 0.22), (0.6, 0.12))]
    head = create_column([(hip_height + z, radius) for z, radius in ((0.6, 0.06), (0.68, 0.1), (0.78, 0.1))], skin)
    hair = create_column([(hip_height + 0.76, 0.11), (hip_height + 0.86, 0.06)], Material(52, 40, 32))
    return join_meshes([create_loft(torso, shirt), head, hair]), shirt


def _create_motorcycle(length: float, paint: Material, generator: random.Random) -> Mesh:
    wheels = [create_disk(x * (length / 2 - 0.31), (-0.07, 0.07), 0.31, 0.31, RUBBER) for x in (-1, 1)]
    body = create_loft([Ring(0.3, -0.4, 0.4, 0.18, 0.1), Ring(0.85, -0.9, 0.75, 0.2, 0.15)], paint)
    rider, shirt = _create_upper_body(0.8, generator)
    limbs = [
        create_box((0, 0.16), (0.17, 0.3), (0.3, 0.9), RUBBER),
        create_box((0, 0.6), (0.2, 0.3), (1.1, 1.2), shirt),
    ]
    return join_meshes([*wheels, body, rider, add_mirror_image(join_meshes(limbs))])


def create_vehicle_mesh(kind: str, length: float, is_braking: bool, generator: random.Random) -> Mesh:
    paint = Material(*generator.choices(list(PAINTS), list(PAINTS.values()))[0], 0.45)
    if kind == "motorcycle":
        return _create_motorcycle(length, paint, generator)
    if kind in CAR_SHAPES:
        chassis = _create_chassis(length, CAR_SHAPES[kind].width, 0.2 + 0.13 * CAR_SHAPES[kind].belt_height, is_braking)
        return join_meshes([_create_car(kind, length, paint), chassis])
    body = _create_bus(length, paint) if kind == "bus" else _create_truck(length, paint)
    return join_meshes([body, _create_chassis(length + 0.04, 2.52 if kind == "bus" else 2.3, 0.47, is_braking)])


def create_pedestrian_mesh(gait_phase: int, generator: random.Random) -> Mesh:
    hip_height, trousers = generator.uniform(0.78, 0.98), Material(*generator.choice(CLOTHES[:2]))
    body, shirt = _create_upper_body(hip_height, generator)
    parts, swing = [body], 0.3 * math.sin(2 * math.pi * gait_phase / GAIT_PHASE_COUNT)
    for side in (-1, 1):
        leg_y, arm_y, arm_z = 0.095 * side, 0.26 * side, (hip_height - 0.08, hip_height + 0.5)
        parts.append(create_box((-0.08, 0.08), (leg_y - 0.075, leg_y + 0.075), (0, hip_height), trousers, side * swing))
        parts.append(create_box((-0.05, 0.05), (arm_y - 0.045, arm_y + 0.045), arm_z, shirt, -0.6 * side * swing))
    return join_meshes(parts)
