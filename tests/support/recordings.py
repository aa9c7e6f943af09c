"""Makes recordings with the ffmpeg program, and reads them through the frame-source API."""

import shlex
import shutil
import subprocess

import numpy as np
import pytest

from pipeline.config.loader import load_config
from pipeline.ingest.items import SourceFrame
from pipeline.ingest.source import read_source
from stages.frame import FrameGeometry

X264 = "-c:v libx264 -preset ultrafast -g 10 -pix_fmt yuv420p"
CENTER_LINE = "center=0.5,0,0.5,1"


def find_program(name):
    return shutil.which(name) or pytest.skip(f"{name} is not on PATH")


def run_ffmpeg(options, output_path, input_path=None):
    inputs = ["-i", f"file:{input_path}"] if input_path else []
    command = [find_program("ffmpeg"), "-nostdin", "-y", "-v", "error", *inputs, *shlex.split(options)]
    subprocess.run([*command, f"file:{output_path}"], check=True, capture_output=True, timeout=120)
    return output_path


def write_baseline(path):
    """Write 120 frames at 10 fps in which a white box crosses the center of a gray frame, rightward, at 7.0 s."""
    inputs = "-f lavfi -i color=gray:s=320x180:r=10:d=12 -f lavfi -i color=white:s=40x20:r=10:d=12"
    return run_ffmpeg(f"""{inputs} -filter_complex "overlay=x='140+60*(t-7)':y=80" {X264}""", path)


def create_camera(source, **keys):
    overrides = [f"camera.0.{key}={value}" for key, value in keys.items()]
    return load_config(None, sources=[str(source)], overrides=overrides).cameras[0]


def read_recording(source, **keys):
    """Return the frames and the failure messages of a recording."""
    items = list(read_source(create_camera(source, **keys)))
    frames = [item for item in items if isinstance(item, SourceFrame)]
    return frames, [item.message for item in items if not isinstance(item, SourceFrame)]


def get_planes(frame, geometry=None):
    geometry = geometry or FrameGeometry.from_source_size(frame.width, frame.height, 640)
    planes = {name: np.empty(*spec) for name, spec in geometry.get_input_planes().items()}
    frame.write_planes(geometry, planes)
    return planes
