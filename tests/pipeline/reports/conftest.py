import csv
import io
from datetime import datetime

import pytest
import tomlkit

from pipeline.reports.formats import render_reports
from pipeline.reports.selection import ReportOptions, create_reports
from tests.support.trajectories import CENTER_LINE, LEG_LINES, LEG_POSITIONS, create_vertices, store_vertices


class Store:
    """An output directory with scripted tracks."""

    def __init__(self, directory):
        self.directory = directory / "output"
        self.config_path = directory / "site.toml"

    def write_config(self, **camera_keys):
        camera = {"name": "site", "source": "site.mp4", "lines": [CENTER_LINE], **camera_keys}
        self.config_path.write_text(tomlkit.dumps({"camera": [camera]}))
        return self.config_path

    def write_routes(self, routes, spans, start="2026-06-02T07:00Z", size=(60, 30), **camera_keys):
        text, start_utc_time = self.write_config(**camera_keys).read_text(), datetime.fromisoformat(start).timestamp()
        store_vertices(self.directory, text, create_vertices(routes, size), spans, start_utc_time)

    def write_crossings(self, timestamps, spans, **keys):
        self.write_routes([(timestamp, [(0.3, 0.5), (0.7, 0.5)]) for timestamp in timestamps], spans, **keys)

    def write_movements(self, movements, spans, **keys):
        """`movements` holds (timestamp, origin leg, destination leg); a leg of None is the intersection's center."""
        routes = [
            (timestamp, [LEG_POSITIONS.get(leg, (0.5, 0.5)) for leg in (origin, None, destination)])
            for timestamp, origin, destination in movements
        ]
        self.write_routes(routes, spans, **{"lines": LEG_LINES} | keys)

    def create_reports(self, config_path=None, interval="15m", camera_names=(), start=None, end=None, timezone=None):
        return create_reports(self.directory, ReportOptions(config_path, interval, camera_names, start, end, timezone))

    def render_report(self, format_name, **options):
        return render_reports(self.create_reports(**options), format_name, self.directory)

    def read_rows(self, filters=None, **options):
        rows = csv.DictReader(io.StringIO(self.render_report("csv", **options).decode(), newline=""))
        return [row for row in rows if (filters or {}).items() <= row.items()]

    def read_column(self, name, filters=None, **options):
        return [row[name] for row in self.read_rows(filters or {"direction": "forward"}, **options)]


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path)
