"""SVG charts over a report's intervals."""

import math
from datetime import datetime
from string.templatelib import Template

import numpy as np

from pipeline.reports.html.markup import create_legend, get_color
from pipeline.reports.intervals import COMPLETE_COVERAGE, Intervals
from stages.frame import Array

WIDTH, HEIGHT = 900, 210
LEFT, TOP, BOTTOM = 46, 10, 34
MAX_COLUMN_WIDTH = 90
MAX_LABEL_COUNT = 13
INCOMPLETE_COLOR = "#fbeccb"


def format_clock_time(time: datetime) -> str:
    return f"{time:%H:%M:%S}" if time.second else f"{time:%H:%M}"


class _Axes:
    def __init__(self, intervals: Intervals, maximum: float) -> None:
        self._intervals = intervals
        magnitude = 10 ** math.floor(math.log10(max(maximum / 5, 1)))
        self._step: int = magnitude * next(factor for factor in (1, 2, 5, 10) if 5 * factor * magnitude >= maximum)
        self._tick_count = max(math.ceil(maximum / self._step), 1)
        self.column_width = min((WIDTH - LEFT) / len(intervals), MAX_COLUMN_WIDTH)

    def get_x(self, index: float) -> float:
        return LEFT + index * self.column_width

    def get_y(self, value: float) -> float:
        return TOP + (HEIGHT - TOP - BOTTOM) * (1 - value / (self._step * self._tick_count))

    def _create_time_labels(self) -> list[Template]:
        count, intervals = len(self._intervals), self._intervals
        steps = (1, 2, 4, 8, 12, 24, 48, 96, math.ceil(count / MAX_LABEL_COUNT / 96) * 96)
        step = next(step for step in steps if count <= step * MAX_LABEL_COUNT)
        labels, date = [], None
        for index, time in enumerate(intervals.get_local_times(intervals.starts[::step])):
            if (x := self.get_x(index * step)) < WIDTH - 30:
                labels.append(t'<path class="grid" d="M{x:.1f} {HEIGHT - BOTTOM}v4"/>')
                labels.append(
                    t'<text x="{x:.1f}" y="{HEIGHT - 18}" text-anchor="middle">{format_clock_time(time)}</text>'
                )
                if date != (date := time.date()):
                    labels.append(t'<text x="{x:.1f}" y="{HEIGHT - 3}" text-anchor="middle">{time:%b %d}</text>')
        return labels

    def create_figure(self, title: str, marks: list[Template], labels: list[tuple[str, str]]) -> Template:
        incomplete = np.flatnonzero(self._intervals.coverages < COMPLETE_COVERAGE).tolist()
        size = f"v{HEIGHT - TOP - BOTTOM}h{self.column_width:.2f}V{TOP}z"
        shading = "".join(f"M{self.get_x(index):.2f} {TOP}{size}" for index in incomplete)
        ticks = [
            t'<path class="grid" d="M{LEFT} {self.get_y(value):.1f}H{WIDTH}"/>'
            t'<text x="{LEFT - 6}" y="{self.get_y(value) + 4:.1f}" text-anchor="end">{value:,}</text>'
            for value in range(0, self._step * self._tick_count + 1, self._step)
        ]
        legend = create_legend(labels + [("Incomplete video", INCOMPLETE_COLOR)] * bool(incomplete))
        return t"""<figure><h2>{title}</h2><svg viewBox="0 0 {WIDTH} {HEIGHT}" role="img" aria-label="{title}">
<path d="{shading}" fill="{INCOMPLETE_COLOR}"/>{ticks}{marks}{self._create_time_labels()}</svg>{legend}</figure>"""


def create_bar_chart(title: str, intervals: Intervals, series: dict[str, Array]) -> Template:
    """Stack the counts of `series`, which are by interval."""
    tops = np.cumsum([np.zeros(len(intervals)), *series.values()], axis=0)
    axes, bars = _Axes(intervals, tops.max()), []
    for series_index in range(len(series)):
        path = "".join(
            f"M{axes.get_x(index + 0.1):.2f} {axes.get_y(bottom):.1f}V{axes.get_y(top):.1f}"
            f"h{0.8 * axes.column_width:.2f}V{axes.get_y(bottom):.1f}z"
            for index, (bottom, top) in enumerate(tops[series_index : series_index + 2].T.tolist())
            if top > bottom
        )
        bars.append(t'<path d="{path}" fill="{get_color(series_index)}"/>')
    return axes.create_figure(title, bars, [(label, get_color(index)) for index, label in enumerate(series)])


def create_line_chart(title: str, intervals: Intervals, series: dict[str, Array]) -> Template:
    """Plot the values of `series`, which are by interval; NaN interrupts a curve."""
    axes, curves = _Axes(intervals, np.nanmax(list(series.values()))), []
    for series_index, values in enumerate(series.values()):
        is_known = ~np.isnan(values)
        points = {
            index: f"{axes.get_x(index + 0.5):.1f} {axes.get_y(values[index]):.1f}"
            for index in np.flatnonzero(is_known).tolist()
        }
        path = "".join(("L" if index - 1 in points else "M") + point for index, point in points.items())
        dots = "".join(f"M{point}h0" for index, point in points.items() if not {index - 1, index + 1} & points.keys())
        curves.append(
            t'<g class="curve" stroke="{get_color(series_index)}"><path d="{path}"/>'
            t'<path d="{dots}" stroke-width="7"/></g>'
        )
    return axes.create_figure(title, curves, [(label, get_color(index)) for index, label in enumerate(series)])
