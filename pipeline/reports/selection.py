"""Turns the options of `liac report` into one report per camera."""

import math
import sqlite3
from contextlib import closing
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

from pipeline.config.loader import load_config
from pipeline.config.schema import Config
from pipeline.errors import UserError
from pipeline.reports.cameras import apply_config, find_camera_index
from pipeline.reports.intervals import parse_interval
from pipeline.reports.report import CameraReport, ReportQuery, create_camera_report
from pipeline.store.cameras import StoredCamera, read_cameras
from pipeline.store.database import open_for_reading
from pipeline.web.listener import get_default_config_path
from stages.settings import SettingError


@dataclass(frozen=True)
class ReportOptions:
    config_path: Path | None
    interval: str
    camera_names: list[str]
    start: str | None
    end: str | None
    timezone: str | None


def _parse_time(option: str, text: str | None, timezone: str, default: float) -> float:
    if text is None:
        return default
    try:
        time = datetime.fromisoformat(text.strip())
        return time.replace(tzinfo=time.tzinfo or ZoneInfo(timezone)).timestamp()
    except ValueError:
        raise UserError(f"{option} must be an ISO 8601 time such as 2026-06-02T07:00; got {text!r}") from None


def _create_query(options: ReportOptions, timezone: str) -> ReportQuery:
    start = _parse_time("--start", options.start, timezone, -math.inf)
    end = _parse_time("--end", options.end, timezone, math.inf)
    if end <= start:
        raise UserError(f"--end {options.end} must be after --start {options.start}")
    return ReportQuery(parse_interval(options.interval), start, end)


def _create_report(
    connection: sqlite3.Connection, cameras: dict[str, StoredCamera], name: str, config: Config, options: ReportOptions
) -> CameraReport:
    camera, settings = apply_config(config, name, cameras)
    camera, notes = replace(camera, timezone=options.timezone or camera.timezone), []
    if not settings or not (settings.lines or settings.zones):
        settings = None
        if options.config_path and config.cameras:
            notes.append(f"It has no line or zone in {config.path}, so these are the stored counts.")
    elif not options.config_path and settings == camera.get_counting_settings():
        settings = None
    elif not options.config_path:
        notes.append(f"Recounted with the lines and zones in {config.path}.")
    report = create_camera_report(connection, camera, _create_query(options, camera.timezone), settings)
    return replace(report, notes=report.notes + notes)


def _check_options(options: ReportOptions, config: Config, cameras: dict[str, StoredCamera]) -> None:
    stored_names = f"the stored cameras are {', '.join(cameras) or 'none'}"
    for name in options.camera_names:
        if name not in cameras:
            raise UserError(f"--camera {name!r} has no results; {stored_names}")
    if (
        options.config_path
        and config.cameras
        and all(find_camera_index(config, name, cameras) is None for name in cameras)
    ):
        raise UserError(f"no camera in {options.config_path} has results; {stored_names}")
    try:
        Config(timezone=options.timezone or Config.timezone)
    except SettingError as error:
        raise UserError(f"--timezone {error.problem}") from None


def create_reports(output_directory: Path, options: ReportOptions) -> list[CameraReport]:
    """Without `config_path`, the drawings that the console saved in `output_directory` apply, as they do there."""
    edited_path = get_default_config_path(output_directory)
    with closing(open_for_reading(output_directory)) as connection:
        config = load_config(options.config_path or (edited_path if edited_path.exists() else None))
        connection.execute("BEGIN")  # One snapshot of a store that is being written.
        cameras = read_cameras(connection)
        _check_options(options, config, cameras)
        return [
            _create_report(connection, cameras, name, config, options)
            for name in dict.fromkeys(options.camera_names or cameras)
        ]
