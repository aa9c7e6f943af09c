"""The table `cameras`, and each camera's results as a whole."""

import json
import sqlite3
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pipeline.errors import UserError
from pipeline.store.database import open_for_writing
from stages.counting.settings import CountingSettings
from stages.frame import FrameGeometry


@dataclass(frozen=True)
class StoredCamera:
    name: str
    source: str
    is_live: bool
    timezone: str
    settings: dict[str, Any]  # `asdict` of the latest ChainSettings.
    fingerprint: str
    geometry: FrameGeometry | None  # None before the first frame.
    next_frame_index: int
    next_track_id: int
    is_complete: bool
    intersection_id: int | None = None
    deleted_before_utc_time: float = 0.0  # Retention has deleted the detail before this time.
    counting_changed_utc_time: float = 0.0  # When the lines, zones or calibration last changed.

    def get_counting_settings(self) -> CountingSettings:
        return CountingSettings(**self.settings["counting"])


def read_cameras(connection: sqlite3.Connection) -> dict[str, StoredCamera]:
    """Return the cameras by name, in the order of their first run."""
    return {
        row["name"]: StoredCamera(
            row["name"],
            row["source"],
            bool(row["is_live"]),
            row["timezone"],
            json.loads(row["settings"]),
            row["fingerprint"],
            FrameGeometry(row["source_width"], row["source_height"], row["scale"]) if row["scale"] else None,
            row["next_frame_index"],
            row["next_track_id"],
            bool(row["is_complete"]),
            row["intersection_id"],
            row["deleted_before_utc_time"],
            row["counting_changed_utc_time"],
        )
        for row in connection.execute("SELECT * FROM cameras ORDER BY rowid")
    }


def read_crossing_totals(connection: sqlite3.Connection, camera: str) -> dict[tuple[str, str], int]:
    """Return all crossings ever counted by (line, direction), including those that retention deleted."""
    rows = connection.execute("SELECT line, direction, count FROM crossing_totals WHERE camera = ?", (camera,))
    return {(line, direction): count for line, direction, count in rows}


def delete_camera_results(output_directory: Path, camera: str) -> None:
    statement = (
        "SELECT list.name FROM pragma_table_list list, pragma_table_info(list.name) info WHERE info.name = 'camera'"
    )
    try:
        with closing(open_for_writing(output_directory)) as connection, connection:
            for (table_name,) in connection.execute(statement).fetchall():
                connection.execute(f"DELETE FROM {table_name} WHERE camera = ?", (camera,))
            connection.execute("UPDATE cameras SET next_frame_index = 0, next_track_id = 1 WHERE name = ?", (camera,))
    except sqlite3.Error as error:
        raise UserError(f"cannot write to the results in {output_directory}: {error}") from None
