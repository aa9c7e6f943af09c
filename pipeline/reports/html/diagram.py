"""The turning-movement diagram, with north at the top and traffic on the right."""

from string.templatelib import Template

from pipeline.reports.counters import APPROACH_LABELS, APPROACH_LEGS
from pipeline.reports.html.markup import get_color
from pipeline.reports.report import CameraReport
from pipeline.reports.tables import sum_movements
from stages.counting.records import UNASSIGNED
from stages.counting.settings import LEGS
from stages.frame import Array

ROAD_HALF_WIDTH, LEG_END = 78, 160
# For traffic that enters at the bottom: each turn's lane position, and its arrow from the tail.
ARROWS = {
    "U": (-54, "m5 0v-15a5.5 5.5 0 0 0-11 0v9m-4-4l4 5l4-5"),
    "L": (-18, "m5 0v-11q0-8-8-8h-7m4-4l-5 4l5 4"),
    "T": (18, "v-23m-4 5l4-5l4 5"),
    "R": (54, "m-5 0v-11q0-8 8-8h7m-4-4l5 4l-5 4"),
}


def _create_leg(report: CameraReport, counts: Array, approach: str, color: str) -> Template:
    leg = APPROACH_LEGS[approach]
    quarter_turns, is_vertical = LEGS.index(leg) - LEGS.index("south"), leg in ("north", "south")

    def format_position(x: float, y: float) -> str:
        position = complex(x, y) * 1j**quarter_turns
        return f"translate({position.real:.0f} {position.imag:.0f})"

    volumes = [f"{sum_movements(report, counts, approach + turn):,}" for turn in ARROWS]
    is_staggered = is_vertical and max(map(len, volumes)) > 3  # Longer numbers are wider than a lane.
    numbers = []
    for index, (volume, (x, _)) in enumerate(zip(volumes, ARROWS.values(), strict=True)):
        y = ROAD_HALF_WIDTH + (44 + 16 * is_staggered * (index % 2) if is_vertical else 56)
        numbers.append(t'<text class="volume" transform="{format_position(x, y)}">{volume}</text>')
    arrows = "".join(f"M{x} {ROAD_HALF_WIDTH + 30}{path}" for x, path in ARROWS.values())
    line_names = {line.name for line in report.settings.lines if line.leg == leg}
    is_exit = [bool(counter.origin) and counter.destination in line_names for counter in report.counters]
    totals = f"{leg.title()} leg: {sum_movements(report, counts, approach):,} in, {counts[is_exit].sum():,} out"
    label_angle = {"west": -90, "east": 90}.get(leg, 0)
    return t"""<g transform="rotate({90 * quarter_turns})">
<path class="road" d="M{-ROAD_HALF_WIDTH} {ROAD_HALF_WIDTH - 1}V{LEG_END}H{ROAD_HALF_WIDTH}V{ROAD_HALF_WIDTH - 1}"/>
<path class="arrow" stroke="{color}" d="{arrows}"/></g>{numbers}
<text transform="{format_position(0, LEG_END + 12)} rotate({label_angle})">{totals}</text>"""


def create_diagram(report: CameraReport, counts: Array, title: str, subtitle: str) -> Template:
    """`counts` holds vehicles by counter."""
    legs = {line.leg for line in report.settings.lines}
    approaches = {index: name for index, name in enumerate(APPROACH_LABELS) if APPROACH_LEGS[name] in legs}
    total = sum(sum_movements(report, counts, approach) for approach in APPROACH_LABELS)
    extent, side = LEG_END + 24, 2 * ROAD_HALF_WIDTH
    return t"""<figure class="diagram"><h2>{title}</h2><p>{subtitle}</p>
<svg viewBox="{-extent} {-extent} {2 * extent} {2 * extent}" role="img" aria-label="{title}">
<rect class="road" x="{-ROAD_HALF_WIDTH}" y="{-ROAD_HALF_WIDTH}" width="{side}" height="{side}"/>
{[_create_leg(report, counts, approach, get_color(index)) for index, approach in approaches.items()]}
<text class="sum" y="-14">{total:,}</text><text y="10">vehicles</text>
<text y="28">and {sum_movements(report, counts, UNASSIGNED):,} unassigned</text>
<path class="arrow" stroke="#5b6778" d="M-130-118v-26m-5 6l5-6l5 6"/><text x="-130" y="-155">N</text></svg></figure>"""
