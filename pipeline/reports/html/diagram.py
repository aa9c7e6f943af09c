"""The turning-movement diagram, with north at the top and traffic on the right."""

from string.templatelib import Template

from pipeline.reports.counters import APPROACH_LABELS, APPROACH_LEGS, TURN_LABELS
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
    quarter_turns = LEGS.index(leg) - LEGS.index("south")

    def create_text(x: float, y: float, text: str, style: str) -> Template:
        position = complex(x, y) * 1j**quarter_turns
        return t'<text class="{style}" x="{position.real:.0f}" y="{position.imag:.0f}">{text}</text>'

    arrows = "".join(f"M{x} {ROAD_HALF_WIDTH + 30}{path}" for x, path in ARROWS.values())
    numbers = [
        create_text(ARROWS[turn][0], ROAD_HALF_WIDTH + (44 if quarter_turns % 2 == 0 else 54), f"{count}", "volume")
        for turn in TURN_LABELS
        for count in [sum_movements(report, counts, approach + turn)]
    ]
    line_names = {line.name for line in report.settings.lines if line.leg == leg}
    counters = enumerate(report.counters)
    exit_count = sum(
        counts[index] for index, counter in counters if counter.origin and counter.destination in line_names
    )
    totals = f"{APPROACH_LABELS[approach]} {sum_movements(report, counts, approach):,} · out {exit_count:,}"
    label_position = complex(0, LEG_END + 12) * 1j**quarter_turns
    label_angle = {"west": -90, "east": 90}.get(leg, 0)
    return t"""<g transform="rotate({90 * quarter_turns})">
<path class="road" d="M{-ROAD_HALF_WIDTH} {ROAD_HALF_WIDTH - 1}V{LEG_END}H{ROAD_HALF_WIDTH}V{ROAD_HALF_WIDTH - 1}"/>
<path class="arrow" stroke="{color}" d="{arrows}"/></g>{numbers}
<text transform="translate({label_position.real:.0f} {label_position.imag:.0f}) rotate({label_angle})">{totals}</text>"""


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
