"""Reads the frames and writes the result of `liac flow`."""

from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np

from pipeline.errors import UserError
from pipeline.media.flow_colors import render_flow
from stages.frame import Array

UNKNOWN_FLOW = 1e10  # Middlebury's convention: a component above 1e9 is unknown.
_FLO_SIGNATURE = b"PIEH"


def read_gray_image(path: Path) -> Array:
    try:
        data = np.fromfile(path, np.uint8)
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from None
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
    with suppress(cv2.error):  # Raised for an empty file and for a size above OpenCV's limit.
        if (image := cv2.imdecode(data, cv2.IMREAD_COLOR)) is not None:
            return cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
    raise UserError(f"cannot read {path}: it is not an image, or it is damaged")


def write_flow(path: Path, flow: Array) -> None:
    """Write a color-wheel image if `path` ends in .png, and else Middlebury's .flo format."""
    if path.suffix.lower() == ".png":
        data = cv2.imencode(".png", render_flow(flow))[1].tobytes()
    else:
        size = np.array(flow.shape[1::-1], "<i4")
        data = _FLO_SIGNATURE + size.tobytes() + np.nan_to_num(flow, nan=UNKNOWN_FLOW).astype("<f4").tobytes()
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
    except OSError as error:
        raise UserError(f"cannot write {path}: {error.strerror}") from None
