"""`liac report`."""

import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from pipeline.errors import UserError
lazy from pipeline.reports.formats import infer_format, render_reports
lazy from pipeline.reports.selection import ReportOptions, create_reports
lazy from pipeline.reports.utdf_format import list_utdf_notes
lazy from pipeline.store.database import DATABASE_NAME


def run_command(
    output_directory: Annotated[Path, typer.Argument(metavar="DIR", help="Output directory of `liac run`.")],
    config_path: Annotated[
        Path | None,
        typer.Option("--config", metavar="FILE", help="Recount the stored trajectories with this config's lines."),
    ] = None,
    interval: Annotated[str, typer.Option(metavar="DURATION", help="Length of an interval.")] = "15m",
    format_option: Annotated[
        Literal["csv", "utdf", "xlsx", "html"] | None,
        typer.Option("--format", case_sensitive=False, help="By default the suffix of --output, or else csv."),
    ] = None,
    output_path: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="File to write. By default standard output.")
    ] = None,
    camera_names: Annotated[
        list[str] | None, typer.Option("--camera", metavar="NAME", help="Report only this camera; repeatable.")
    ] = None,
    start: Annotated[str | None, typer.Option(metavar="ISO8601", help="Leave out earlier counts.")] = None,
    end: Annotated[str | None, typer.Option(metavar="ISO8601", help="Leave out counts from this time on.")] = None,
    timezone: Annotated[
        str | None, typer.Option(metavar="NAME", help="IANA time zone. By default each camera's own.")
    ] = None,
) -> None:
    """Report counts per interval, turning movements, peak hours and speeds."""
    format_name = format_option or infer_format(output_path)
    if format_name == "xlsx" and output_path is None and sys.stdout.isatty():
        raise UserError("XLSX is binary; give a file with --output")
    options = ReportOptions(config_path, interval, camera_names or [], start, end, timezone)
    reports = create_reports(output_directory, options)
    content = render_reports(reports, format_name, output_directory)
    for report in reports:
        for note in report.notes + (list_utdf_notes(report) if format_name == "utdf" else []):
            print(f"{report.camera.name}: {note}", file=sys.stderr)
    if output_path is None:
        typer.echo(content, nl=False)
        return
    if output_path.name.startswith(DATABASE_NAME) or (config_path and output_path.resolve() == config_path.resolve()):
        raise UserError(f"--output {output_path} would overwrite an input of the report")
    try:
        output_path.parent.mkdir(parents=True, exist_ok=True)
        output_path.write_bytes(content)
    except OSError as error:
        raise UserError(f"cannot write {output_path}: {error.strerror}") from None
