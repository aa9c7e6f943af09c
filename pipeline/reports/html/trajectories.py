"""The picture of the camera's view with its trajectories, lines and zones."""

import base64
from contextlib import closing
from pathlib import Path
from string.templatelib import Template

import numpy as np

from pipeline.events.paths import STILL_NAME
from pipeline.reports.counters import APPROACH_LABELS, APPROACH_LEGS
from pipeline.reports.html.markup import create_legend, get_color
from pipeline.reports.recount import sample_trajectories
from pipeline.reports.report import CameraReport
from pipeline.store.database import get_camera_directory, open_for_reading
from stages.counting.records import NO_LINE, PEDESTRIAN, Movement
from stages.counting.settings import Line, Zone
from stages.frame import Array, FrameGeometry
from stages.records import RecordArray
lazy from stages.counting.counter import recount_trajectories

VIEW_WIDTH = 900
MAX_TRACK_COUNT = 600
MAX_VERTEX_COUNT = 200  # Per track.
OTHER_LABEL = ("Other tracks", "#aab3c0")


def _format_points(points: Array) -> str:
    return " ".join(f"{x:.0f},{y:.0f}" for x, y in points.tolist())


def _label_tracks(
    report: CameraReport, tracks: list[RecordArray], geometry: FrameGeometry
) -> dict[int, tuple[str, str]]:
    """Return the legend entry of each track that has an origin, by track ID."""
    lines = report.settings.lines
    if not tracks or not lines:
        return {}
    labels = [
        (f"From {line.name}" if len(lines) > 1 else f"Crossed {line.name}", get_color(index))
        for index, line in enumerate(lines)
    ]
    if report.settings.is_intersection:
        by_leg = {
            APPROACH_LEGS[name]: (label, get_color(index))
            for index, (name, label) in enumerate(APPROACH_LABELS.items())
        }
        labels = [by_leg.get(line.leg or "", OTHER_LABEL) for line in lines]
    movements = recount_trajectories(np.concatenate(tracks), report.settings, geometry)[Movement]
    rows = movements[["track_id", "origin_index", "size_class"]].tolist()
    return {
        track_id: labels[origin_index]
        for track_id, origin_index, size_class in rows
        if origin_index != NO_LINE and not (size_class == PEDESTRIAN and report.settings.is_intersection)
    }


def _create_label(name: str, position: Array, size: Array) -> Template:
    x, y = np.clip(position, (4, 16), size - 6).tolist()
    anchor = "start" if x < 0.15 * VIEW_WIDTH else "end" if x > 0.85 * VIEW_WIDTH else "middle"
    return t'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}">{name}</text>'


def _create_line(line: Line, size: Array) -> Template:
    """The arrow at the middle points forward."""
    ends = np.array(line.points) * size
    middle, (dx, dy) = ends.mean(axis=0), ends[1] - ends[0]
    transform = f"translate({middle[0]:.0f} {middle[1]:.0f}) rotate({np.degrees(np.arctan2(dy, dx)):.0f})"
    label = _create_label(line.name, ends[ends[:, 1].argmin()] * 0.8 + ends[ends[:, 1].argmax()] * 0.2 - (0, 8), size)
    return t"""<polyline class="shape" points="{_format_points(ends)}"/>
<path class="shape" transform="{transform}" d="M0 0v18m-6-7l6 7l6-7"/>{label}"""


def _create_zone(zone: Zone, size: Array) -> Template:
    corners = np.array(zone.points) * size
    label = _create_label(zone.name, corners.mean(axis=0), size)
    return t'<polygon class="shape" stroke-dasharray="7 5" points="{_format_points(corners)}"/>{label}'


def _create_still(path: Path) -> Template:
    if not path.is_file():
        return t""
    source = f"data:image/jpeg;base64,{base64.b64encode(path.read_bytes()).decode()}"
    return t'<image href="{source}" width="100%" height="100%" preserveAspectRatio="none" opacity="0.62"/>'


def create_trajectory_figure(report: CameraReport, output_directory: Path) -> Template:
    camera, query = report.camera, report.query
    if camera.geometry is None:
        return t""
    with closing(open_for_reading(output_directory)) as connection:
        tracks = sample_trajectories(connection, camera.name, query.start_utc_time, query.end_utc_time, MAX_TRACK_COUNT)
    scale = VIEW_WIDTH / camera.geometry.source_width
    size = np.array([VIEW_WIDTH, round(scale * camera.geometry.source_height)])
    labels, curves = _label_tracks(report, tracks, camera.geometry), []
    for track in tracks:
        centers = np.column_stack([track["x"] + track["width"] / 2, track["y"] + track["height"] / 2])
        points = _format_points(scale * centers[:: len(centers) // MAX_VERTEX_COUNT + 1])
        curves.append(t'<polyline stroke="{labels.get(track["track_id"][0], OTHER_LABEL)[1]}" points="{points}"/>')
    shapes = [_create_zone(zone, size) for zone in report.settings.zones]
    shapes += [_create_line(line, size) for line in report.settings.lines]
    legend = create_legend(sorted(set(labels.values())) + [OTHER_LABEL] * (len(labels) < len(tracks)))
    sample_text = "a sample of " if len(tracks) == MAX_TRACK_COUNT else ""
    title = f"Trajectories of {sample_text}{len(tracks)} track{'s' * (len(tracks) != 1)}"
    return t"""<figure class="view"><h2>{title}</h2>
<svg viewBox="0 0 {size[0]} {size[1]}" style="--aspect:{size[0] / size[1]:.3f}" role="img" aria-label="{title}">
<rect width="100%" height="100%" fill="#10151c"/>
{_create_still(get_camera_directory(output_directory, camera.name) / STILL_NAME)}
<g class="tracks" stroke-opacity="{0.9 if len(tracks) < 60 else 0.55}">{curves}</g>{shapes}</svg>{legend}</figure>"""
