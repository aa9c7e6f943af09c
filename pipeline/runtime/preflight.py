"""Checks, before anything starts, that each source can be read and that no existing result would be overwritten."""

import hashlib
import logging
import os
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path

from pipeline.config.schema import CameraConfig
from pipeline.errors import UserError
from pipeline.ingest.playlist import get_fingerprint
from pipeline.ingest.probe import SourceInfo, probe_source
from pipeline.runtime.checkpoints import CheckpointDirectory
from pipeline.runtime.options import RunOptions
from pipeline.store.cameras import StoredCamera, delete_camera_results
from pipeline.store.database import get_camera_directory
from pipeline.store.layout import MASK_DIRECTORY_NAME, VIDEO_FILE_NAME

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class CameraJob:
    camera: CameraConfig
    source_info: SourceInfo | None  # None for a network camera or device, which may be down at the start.
    fingerprint: str  # "files/settings/code" for a finite recording, else empty.


@cache
def compute_code_hash() -> str:
    """Hash the sources that determine a recording's results and the contents of its checkpoints."""
    root = Path(__file__).parents[2]
    paths = sorted(
        path for name in ("stages", "pipeline/ingest", "pipeline/runtime") for path in (root / name).rglob("*.py")
    )
    return hashlib.sha256(b"".join(map(Path.read_bytes, paths))).hexdigest()


def inspect_camera(camera: CameraConfig) -> CameraJob:
    """Raise UserError if the source is a recording that cannot be read."""
    source_info = probe_source(camera) if camera.is_recording else None
    if camera.is_live or camera.loop:
        return CameraJob(camera, source_info, "")
    assert source_info
    settings = asdict(camera.get_chain_settings()), source_info.start_time, camera.frame_rate
    settings_hash = hashlib.sha256(repr(settings).encode()).hexdigest()
    return CameraJob(camera, source_info, f"{get_fingerprint(camera)}/{settings_hash}/{compute_code_hash()}")


def inspect_cameras(cameras: tuple[CameraConfig, ...]) -> list[CameraJob]:
    """Return the jobs of the readable cameras. A damaged source among several is named and skipped."""
    jobs, errors = [], []
    for camera in cameras:
        try:
            jobs.append(inspect_camera(camera))
        except UserError as error:
            if not os.path.lexists(camera.source):
                raise
            errors.append(error)
    if errors and not jobs:
        raise errors[0]
    for skipped in errors:
        logger.error("Error: %s", skipped)
    return jobs


def check_existing_results(job: CameraJob, stored: StoredCamera | None, output_directory: Path) -> None:
    """Raise UserError unless `job` is new to `output_directory` or continues what is stored there."""
    name = job.camera.name
    advice = "choose another directory with --output, or delete this one"
    if stored is None:
        directory = get_camera_directory(output_directory, name)
        if (directory / VIDEO_FILE_NAME).exists() or any((directory / MASK_DIRECTORY_NAME).glob("*")):
            raise UserError(f"{directory} already holds masks or video of another run; {advice}")
    elif stored.next_frame_index == 0:
        return
    elif stored.fingerprint.split("/")[:2] != job.fingerprint.split("/")[:2] or stored.is_live != job.camera.is_live:
        is_same_source = job.fingerprint and stored.fingerprint.partition("/")[0] == job.fingerprint.partition("/")[0]
        difference = "with other settings" if is_same_source else "from another source or mode"
        raise UserError(f"{output_directory} already holds results for the camera {name!r} {difference}; {advice}")


def discard_outdated_progress(job: CameraJob, stored: StoredCamera | None, output_directory: Path) -> None:
    """Start a recording over if other code interrupted it: new tracks would not continue the stored ones."""
    if stored is None or stored.fingerprint == job.fingerprint:
        return
    CheckpointDirectory(get_camera_directory(output_directory, stored.name)).delete_all()
    if stored.next_frame_index and not stored.is_complete:
        logger.warning("%s: another version of liac was interrupted; counting from the first frame", stored.name)
        delete_camera_results(output_directory, stored.name)


def has_requested_media(stored: StoredCamera, output_directory: Path, options: RunOptions) -> bool:
    """Return whether a completed recording already has the masks and video that `options` ask for."""
    directory = get_camera_directory(output_directory, stored.name)
    last_mask_path = directory / MASK_DIRECTORY_NAME / f"{stored.next_frame_index - 1:06d}.png"
    has_masks, has_video = last_mask_path.exists(), (directory / VIDEO_FILE_NAME).exists()
    return (has_masks or not options.save_masks) and (has_video or not options.save_video)
