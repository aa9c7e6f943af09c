"""Lists the files of a recording."""

import hashlib
import os
import re
import stat
from pathlib import Path
from typing import NamedTuple

from pipeline.config.schema import CameraConfig
from pipeline.errors import UserError

_VIDEO_EXTENSIONS = (
    "264 265 3g2 3gp asf avi dav dv f4v flv h264 h265 hevc ivf m2t m2ts m2v m4v mjpeg mjpg mkv mod mov mp4 mpeg mpg "
    "mts mxf nut ogv tod ts vob webm wmv y4m"
)
_IMAGE_EXTENSIONS = "avif bmp jp2 jpeg jpg pbm pgm png pnm ppm tif tiff webp"
VIDEO_SUFFIXES = frozenset(f".{extension}" for extension in _VIDEO_EXTENSIONS.split())
IMAGE_SUFFIXES = frozenset(f".{extension}" for extension in _IMAGE_EXTENSIONS.split())


class Playlist(NamedTuple):
    paths: list[Path]
    has_images: bool


def get_natural_key(path: Path) -> tuple[list[int | str], str]:
    """Return a sort key under which `part2` precedes `part10`, and `a.mp4` precedes `a (2).mp4`."""
    parts = re.split(r"([0-9]+)", path.stem.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], path.name


def _list_directory(directory: Path) -> Playlist:
    with os.scandir(directory) as entries:
        # Hidden files include the `._NAME.mp4` companions that macOS writes.
        paths = [Path(entry) for entry in entries if entry.name[0] != "." and (entry.is_file() or entry.is_symlink())]
    for suffixes in (VIDEO_SUFFIXES, IMAGE_SUFFIXES):  # Images beside videos are thumbnails.
        if matches := [path for path in paths if path.suffix.lower() in suffixes]:
            return Playlist(sorted(matches, key=get_natural_key), suffixes is IMAGE_SUFFIXES)
    raise UserError(f"the directory {directory} holds no video or image files; subdirectories are not searched")


def list_recording(camera: CameraConfig) -> Playlist:
    if not camera.source:
        raise UserError(f"camera.{camera.name}.source is missing; set it, or give a SOURCE on the command line")
    path = Path(camera.source)
    try:
        mode = path.stat().st_mode
        if stat.S_ISDIR(mode):
            return _list_directory(path)
    except FileNotFoundError:
        raise UserError(f"cannot read {path}: the file does not exist") from None
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from None
    if not stat.S_ISREG(mode):
        raise UserError(f"cannot read {path}: it is not a regular file, a directory or a /dev/video device")
    return Playlist([path], path.suffix.lower() in IMAGE_SUFFIXES)


def get_fingerprint(camera: CameraConfig) -> str:
    """Return a hash that identifies a recording wherever it is mounted: its files' names, sizes and first bytes."""
    digest = hashlib.sha256()
    playlist = list_recording(camera)
    for index, path in enumerate(playlist.paths):
        digest.update(os.fsencode(path.name))
        try:
            digest.update(f"/{path.stat().st_size}/".encode())
            if not playlist.has_images or index == 0:
                with path.open("rb") as file:
                    digest.update(file.read(2**16))
        except OSError:
            continue  # Reading the recording reports this file.
    return digest.hexdigest()
