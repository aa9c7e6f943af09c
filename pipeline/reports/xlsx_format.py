"""The workbook: per camera a summary and the tables by interval, then the long table for pivoting."""

import io
import re
from collections.abc import Sequence
from datetime import datetime
from itertools import count, groupby
from typing import Any

from xlsxwriter import Workbook

from pipeline.errors import UserError
from pipeline.reports.csv_format import COLUMNS, iterate_rows, list_cells
from pipeline.reports.report import CameraReport
from pipeline.reports.tables import Column, Table, create_interval_tables, create_summary_tables, describe_report

MAX_ROW_COUNT = 1_048_575  # Excel's limit, less the header.
MAX_SHEET_NAME_LENGTH = 31
HEADER_STYLE = {"bold": True, "bg_color": "#EEF1F5", "border": 1, "border_color": "#C9D0DA", "align": "center"}
CELL_STYLES: dict[str, dict[str, Any]] = {
    "count": {"num_format": "0"},
    "total": {"num_format": "0", "bold": True},
    "decimal": {"num_format": "0.0"},
    "factor": {"num_format": "0.00"},
    "percent": {"num_format": "0.0%"},
    "text": {},
    "time": {"num_format": "yyyy-mm-dd hh:mm", "align": "left"},
}
WORKBOOK_OPTIONS = {"in_memory": True, "strings_to_formulas": False, "strings_to_urls": False, "remove_timezone": True}


def _add_utc_offsets(table: Table) -> Table:
    """A cell holds local time only, which repeats when daylight saving time ends."""
    index = next((index + 1 for index, column in enumerate(table.columns) if column.style == "time"), None)
    if index is None:
        return table

    def insert_offset(row: list[Any]) -> list[Any]:
        time = row[index - 1]
        return [*row[:index], f"UTC{time:%:z}" if isinstance(time, datetime) else None, *row[index:]]

    columns = [*table.columns[:index], Column("", "UTC offset", "text"), *table.columns[index:]]
    total_row = table.total_row and insert_offset(table.total_row)
    return Table(table.title, columns, list(map(insert_offset, table.rows)), total_row)


class _WorkbookWriter:
    def __init__(self, workbook: Workbook, has_seconds: bool) -> None:
        self._workbook = workbook
        styles = CELL_STYLES | ({"time": {"num_format": "yyyy-mm-dd hh:mm:ss", "align": "left"}} if has_seconds else {})
        self._formats = {name: workbook.add_format(style) for name, style in styles.items()}
        self._total_formats = {
            name: workbook.add_format(style | {"bold": True, "top": 1}) for name, style in styles.items()
        }
        self._header_format = workbook.add_format(HEADER_STYLE)
        self._title_format = workbook.add_format({"bold": True, "font_size": 13})

    def _add_sheet(self, title: str) -> Any:
        stem = re.sub(r"[\[\]:*?/\\'\U00010000-\U0010ffff]", "_", title)
        taken_names = {sheet.name.lower() for sheet in self._workbook.worksheets()}
        names = (
            f"{stem[: MAX_SHEET_NAME_LENGTH - 5]} {number}" if number > 1 else stem[:MAX_SHEET_NAME_LENGTH]
            for number in count(1)
        )
        sheet = self._workbook.add_worksheet(next(name for name in names if name.lower() not in taken_names))
        # The default handler turns "{=...}" into an array formula, whatever `strings_to_formulas` is.
        sheet.add_write_handler(str, lambda sheet, *arguments: sheet.write_string(*arguments))
        sheet.set_landscape()
        sheet.fit_to_pages(1, 0)
        return sheet

    def _write_table(self, sheet: Any, first_row: int, table: Table) -> int:
        """Write the title, two header rows and the values, and return the index of the next row."""
        table, column_index = _add_utc_offsets(table), 0
        sheet.write_string(first_row, 0, table.title, self._title_format)
        for group, members in groupby(table.columns, lambda column: column.group):
            last_index = column_index + len(list(members)) - 1
            if group and last_index > column_index:
                sheet.merge_range(first_row + 1, column_index, first_row + 1, last_index, group, self._header_format)
            elif group:
                sheet.write_string(first_row + 1, column_index, group, self._header_format)
            column_index = last_index + 1
        sheet.write_row(first_row + 2, 0, [column.label for column in table.columns], self._header_format)
        total_row = first_row + 3 + len(table.rows)
        for index, column in enumerate(table.columns):
            sheet.write_column(first_row + 3, index, [row[index] for row in table.rows], self._formats[column.style])
            if table.total_row:
                sheet.write(total_row, index, table.total_row[index], self._total_formats[column.style])
        return total_row + 1

    def write_camera(self, report: CameraReport, sheet_prefix: str) -> None:
        sheet = self._add_sheet(f"{sheet_prefix}Summary")
        sheet.set_column(0, 12, 18)
        sheet.write_string(0, 0, report.camera.name, self._title_format)
        facts = [*describe_report(report).items(), *(("Note", note) for note in report.notes)]
        for row_index, fact in enumerate(facts, 1):
            sheet.write_row(row_index, 0, fact)
        row_index = len(facts) + 2
        for table in create_summary_tables(report):
            row_index = self._write_table(sheet, row_index, table)
        for table in create_interval_tables(report):
            sheet = self._add_sheet(sheet_prefix + table.title.partition(" in ")[0])
            self._write_table(sheet, 0, table._replace(title=f"{report.camera.name}: {table.title}"))
            sheet.set_column(0, 0, 19)
            sheet.set_column(1, 2, 11)
            for index, column in enumerate(table.columns[2:], 3):
                sheet.set_column(index, index, max(len(column.label), len(column.group) // 2, 5) + 2)
            sheet.freeze_panes(3, 1)
            sheet.repeat_rows(0, 2)

    def write_long_table(self, reports: Sequence[CameraReport]) -> None:
        sheet, row_index = self._add_sheet("Counts"), 0
        sheet.write_row(0, 0, COLUMNS, self._header_format)
        for row_index, row in enumerate((row for report in reports for row in iterate_rows(report)), 1):
            for column_index, value in enumerate(row):
                if value is not None and value != "":
                    write_cell = sheet.write_string if type(value) is str else sheet.write_number
                    write_cell(row_index, column_index, value)
        sheet.set_column(0, len(COLUMNS) - 1, 15)
        sheet.set_column(1, 2, 25)
        sheet.freeze_panes(1, 0)
        sheet.autofilter(0, 0, row_index, len(COLUMNS) - 1)


def render_xlsx(reports: Sequence[CameraReport]) -> bytes:
    if (row_count := sum(len(report.intervals) * len(list_cells(report)) for report in reports)) > MAX_ROW_COUNT:
        raise UserError(
            f"{row_count} rows exceed a worksheet's {MAX_ROW_COUNT}; use CSV, a longer --interval, or --start and --end"
        )
    file = io.BytesIO()
    with Workbook(file, WORKBOOK_OPTIONS) as workbook:
        writer = _WorkbookWriter(workbook, any(report.query.interval_s % 60 for report in reports))
        for report in reports:
            writer.write_camera(report, f"{report.camera.name[:13]} " if len(reports) > 1 else "")
        writer.write_long_table(reports)
    return file.getvalue()
