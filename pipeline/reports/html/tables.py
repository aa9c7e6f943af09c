"""A report's tables as HTML."""

from datetime import datetime
from itertools import groupby
from string.templatelib import Template
from typing import Any

from pipeline.reports.html.charts import format_clock_time
from pipeline.reports.intervals import COMPLETE_COVERAGE
from pipeline.reports.tables import INTERVAL_COLUMNS, Column, Table

NUMBER_FORMATS = {"count": ",", "total": ",", "decimal": ".1f", "factor": ".2f", "percent": ".0%"}
MAX_TABLE_WIDTH = 135  # Characters of the header that fit across a portrait page.


def _format_value(value: Any, column: Column) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    if isinstance(value, datetime):
        return f"{value:%a %Y-%m-%d} {format_clock_time(value)} {value:%Z}"
    if column.style == "percent" and 0 < value < 1:  # Never rounded to all or nothing.
        return "<1%" if value < 0.01 else f"{int(100 * value + 1e-6)}%"
    return format(value, NUMBER_FORMATS[column.style])


def _list_cell_classes(columns: list[Column]) -> list[str]:
    previous_groups = ["", *(column.group for column in columns)]
    return [
        column.style + " first" * (column.group != group)
        for column, group in zip(columns, previous_groups, strict=False)
    ]


def _create_row(row: list[Any], columns: list[Column], classes: list[str], row_class: str = "") -> Template:
    cells = [
        t'<td class="{name}">{_format_value(value, column)}</td>'
        for value, column, name in zip(row, columns, classes, strict=True)
    ]
    return t'<tr class="{row_class}">{cells}</tr>\n'


def _create_interval_rows(table: Table, classes: list[str]) -> list[Template]:
    """Start each date and UTC offset with a heading, and collapse each run of intervals without video."""
    rows, column_count = [], len(table.columns)
    for heading, day_rows in groupby(table.rows, lambda row: f"{row[0]:%A %Y-%m-%d, UTC%:z}"):
        rows.append(t'<tr class="day"><td colspan="{column_count}">{heading}</td></tr>')
        for is_missing, run in groupby(day_rows, lambda row: not any(row[1:])):
            run_rows: list[list[Any]] = [[format_clock_time(time), *values] for time, *values in run]
            if is_missing:
                text = f"No video in {len(run_rows)} interval{'s' * (len(run_rows) > 1)} from {run_rows[0][0]}"
                rows.append(t'<tr class="incomplete"><td colspan="{column_count}" class="text">{text}</td></tr>')
            else:
                rows += [
                    _create_row(row, table.columns, classes, "incomplete" * (row[1] < COMPLETE_COVERAGE))
                    for row in run_rows
                ]
    return [*rows, _create_row(table.total_row or [], table.columns, classes, "sum")]


def _create_table(table: Table) -> Template:
    classes = _list_cell_classes(table.columns)
    groups = [(group, len(list(members))) for group, members in groupby(table.columns, lambda column: column.group)]
    group_cells = [t'<th colspan="{count}" class="{"group" if group else ""}">{group}</th>' for group, count in groups]
    labels = [t'<th class="{name}">{column.label}</th>' for column, name in zip(table.columns, classes, strict=True)]
    if table.total_row:
        rows = _create_interval_rows(table, classes)
    else:
        rows = [_create_row(row, table.columns, classes) for row in table.rows]
    return t"""<section class="{"short" if len(rows) < 30 else "long"}"><h2>{table.title}</h2>
<div class="scroll"><table><thead>{t"<tr>{group_cells}</tr>" if len(groups) > 1 else ""}<tr>{labels}</tr></thead>
<tbody>{rows}</tbody></table></div></section>"""


def _split_columns(table: Table) -> list[Table]:
    """Split a table by interval between its groups of columns, so that each part fits across a page."""
    if not table.total_row:
        return [table]
    fixed_indices = list(range(len(INTERVAL_COLUMNS)))
    parts, width = [[*fixed_indices]], 0
    for _, members in groupby(range(len(fixed_indices), len(table.columns)), lambda index: table.columns[index].group):
        indices = list(members)
        group_width = sum(max(min(len(table.columns[index].label), 12), 4) + 1 for index in indices)
        if width and width + group_width > MAX_TABLE_WIDTH:
            parts, width = [*parts, [*fixed_indices]], 0
        parts[-1] += indices
        width += group_width
    tables = []
    for indices in parts:
        columns, total_row, *rows = (
            [row[index] for index in indices] for row in (table.columns, table.total_row, *table.rows)
        )
        tables.append(Table(table.title, columns, rows, total_row))
    return tables


def create_tables(tables: list[Table]) -> list[Template]:
    return [_create_table(part) for table in tables for part in _split_columns(table)]
