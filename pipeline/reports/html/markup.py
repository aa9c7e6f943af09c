"""Renders template strings to HTML, escaping every value that is not itself a template."""

import html
from collections.abc import Iterator
from string.templatelib import Template

COLORS = ("#2f7de1", "#f0932b", "#27a872", "#d9508f", "#8565e0", "#17a8ba", "#bfa218", "#e5533f")


def get_color(index: int) -> str:
    return COLORS[index % len(COLORS)]


def render_markup(value: object, format_spec: str = "") -> str:
    if isinstance(value, Template):
        return "".join(part if isinstance(part, str) else render_markup(part.value, part.format_spec) for part in value)
    if isinstance(value, list | Iterator):
        return "".join(map(render_markup, value))
    return html.escape(format(value, format_spec))


def create_legend(labels: list[tuple[str, str]]) -> Template:
    """`labels` holds (text, color)."""
    entries = [t'<span><i style="background:{color}"></i>{text}</span>' for text, color in labels]
    return t'<div class="legend">{entries}</div>'
