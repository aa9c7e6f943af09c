"""The file formats of a report."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from pipeline.reports.report import CameraReport
lazy from pipeline.reports.csv_format import render_csv
lazy from pipeline.reports.html.page import render_html
lazy from pipeline.reports.utdf_format import render_utdf
lazy from pipeline.reports.xlsx_format import render_xlsx


class Format(NamedTuple):
    suffix: str
    media_type: str


FORMATS = {
    "csv": Format(".csv", "text/csv; charset=utf-8"),
    "utdf": Format(".utdf.csv", "text/csv; charset=utf-8"),
    "xlsx": Format(".xlsx", "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"),
    "html": Format(".html", "text/html; charset=utf-8"),
}


def render_reports(reports: Sequence[CameraReport], format_name: str, output_directory: Path) -> bytes:
    """Return one file with all `reports`. HTML takes the trajectories and pictures from `output_directory`."""
    match format_name:
        case "csv":
            return render_csv(reports)
        case "utdf":
            return render_utdf(reports)
        case "xlsx":
            return render_xlsx(reports)
    return render_html(reports, output_directory)


def infer_format(path: Path | None) -> str:
    """Return the format that the suffix of `path` names, or else csv."""
    suffixes = [suffix[1:].lower() for suffix in path.suffixes[-2:]] if path else []
    return next((name for name in ("xlsx", "html", "utdf") if name in suffixes), "html" if "htm" in suffixes else "csv")
