"""The config file behind the editor: which drawing is current, and the validated, atomic save."""

import os
import shutil
import signal
import tempfile
import threading
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path

from pipeline.config.loader import parse_config, read_config_text
from pipeline.config.schema import CameraConfig, Config
from pipeline.errors import UserError
from pipeline.reports.cameras import find_camera_index, get_absolute_source
from pipeline.store.cameras import StoredCamera
from pipeline.web.editor.config_text import append_camera, write_drawing
from pipeline.web.editor.drawing import Drawing
from pipeline.web.listener import WebContext, get_default_config_path

NEW_FILE_TEXT = "# Created by the liac console. Positions are fractions of the frame.\n"

type StoredCameras = Mapping[str, StoredCamera]

_parse_cached = lru_cache(maxsize=2)(parse_config)


class ConflictError(UserError):
    """The drawing was changed elsewhere after the editor had loaded it."""


def write_atomically(path: Path, text: str) -> None:
    """Replace the file at `path`, or the target of its symbolic link, keeping its permissions and line endings."""
    path = path.resolve()
    try:
        newline = "\r\n" if path.exists() and b"\r\n" in path.read_bytes() else "\n"
        with tempfile.TemporaryDirectory(prefix=".liac-", dir=path.parent) as directory:
            temporary_path = Path(directory, path.name)
            with temporary_path.open("w", encoding="utf-8", newline=newline) as file:
                file.write(text)
                file.flush()
                os.fsync(file.fileno())
            if path.exists():
                shutil.copymode(path, temporary_path)
            temporary_path.replace(path)
    except OSError as error:
        raise UserError(f"cannot write the config {path}: {error.strerror}") from None


class ConfigFile:
    def __init__(self, context: WebContext) -> None:
        self.path = context.config_path or get_default_config_path(context.output_directory)
        self._context = context
        self._lock = threading.Lock()

    def _read_text(self) -> str:
        return read_config_text(self.path) if self.path.exists() else NEW_FILE_TEXT

    def read_edited_config(self) -> Config | None:
        """Return the config in the file, if that supersedes the settings with which the cameras were analyzed."""
        is_running = self._context.runtime_directory is not None
        # A running pipeline may have lines from its command line, which a file that is older than the run lacks.
        if not self.path.exists() or (is_running and self.path.stat().st_mtime < self._context.start_time):
            return None
        try:
            return _parse_cached(self._read_text(), self.path)
        except UserError:
            if is_running:  # The pipeline refuses the file too, and reports that in its status.
                return None
            raise

    def find_edited_camera(self, name: str, cameras: StoredCameras) -> CameraConfig | None:
        config = self.read_edited_config()
        index = None if config is None else find_camera_index(config, name, cameras)
        return None if config is None or index is None else config.cameras[index]

    def get_drawing(self, name: str, cameras: StoredCameras) -> Drawing:
        if camera := self.find_edited_camera(name, cameras):
            return Drawing.from_camera(camera)
        settings = cameras[name].settings
        return Drawing.from_settings(settings["counting"], settings["detector"]["exclusions"])

    def save_drawing(self, name: str, drawing: Drawing, revision: str | None, cameras: StoredCameras) -> None:
        """Validate, write and apply `drawing`. Raises UserError, leaving the file as it was."""
        drawing.check_shapes()
        with self._lock:
            if revision not in (None, self.get_drawing(name, cameras).get_revision()):
                raise ConflictError("the drawing was changed elsewhere; reload the page to edit the current one")
            text = self._read_text()
            # A new file, or one for sources on the command line, must describe the other cameras too.
            config = parse_config(text, self.path)
            is_listed = find_camera_index(config, name, cameras) is not None
            for other_name in cameras:
                if not is_listed or find_camera_index(config, other_name, cameras) is not None:
                    other_drawing = drawing if other_name == name else self.get_drawing(other_name, cameras)
                    text = self._write_camera(text, other_name, other_drawing, cameras)
            parse_config(text, self.path)
            write_atomically(self.path, text)
        if self._context.supervisor_pid is not None:
            os.kill(self._context.supervisor_pid, signal.SIGHUP)

    def _write_camera(self, text: str, name: str, drawing: Drawing, cameras: StoredCameras) -> str:
        config = _parse_cached(text, self.path)
        index = find_camera_index(config, name, cameras)
        if index is None:
            camera = cameras[name]
            timezone = None if camera.timezone == config.timezone else camera.timezone
            text = append_camera(text, {"name": name, "source": get_absolute_source(camera), "timezone": timezone})
            return self._write_camera(text, name, drawing, cameras)
        return write_drawing(text, index, Drawing.from_camera(config.cameras[index]), drawing)
