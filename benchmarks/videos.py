"""Encodes the H.264 inputs of the whole-job benchmarks from the footage, once, into a cache directory."""

import math
import os
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

CACHE_DIRECTORY = Path(tempfile.gettempdir()) / "liac-benchmark-videos"
BUSY_CLIP_NAME = "detrac_intersection"
COUNTING_LINE = "center=0.5,0,0.5,1"
SEGMENT_S = 8  # The length of the busy clip. A longer video repeats it, forward and then backward.
KEY_FRAME_INTERVAL_S = 2


@dataclass(frozen=True)
class Video:
    shared_directory: Path
    width: int
    height: int
    frame_rate: int
    duration_s: int
    clip_name: str = BUSY_CLIP_NAME
    is_idle: bool = False  # The clip's first frame, with new sensor noise in every frame.

    @property
    def frame_count(self) -> int:
        return self.frame_rate * self.duration_s

    def create_file(self) -> Path:
        stem = f"{self.clip_name}{'-idle' * self.is_idle}-{self.width}x{self.height}-{self.frame_rate}"
        cycle_path, path = CACHE_DIRECTORY / f"{stem}.mp4", CACHE_DIRECTORY / f"{stem}-{self.duration_s}s.mp4"
        source_path = self.shared_directory / "footage" / self.clip_name / "video.mp4"
        _encode_once(cycle_path, "-i", source_path, "-filter_complex", self._get_filter(), *self._get_codec_options())
        repeat_count = math.ceil(self.duration_s / (2 * SEGMENT_S))
        _encode_once(path, "-stream_loop", repeat_count, "-i", cycle_path, "-frames:v", self.frame_count, "-c", "copy")
        return path

    def _get_filter(self) -> str:
        rate, scale = f"fps={self.frame_rate}", f"scale={self.width}:{self.height}"
        if self.is_idle:
            padding = f"tpad=stop_mode=clone:stop={2 * SEGMENT_S * self.frame_rate - 1}"
            return f"{rate},trim=end_frame=1,{scale},{padding},noise=alls=6:allf=t"
        # Reversing avoids a cut at each repetition, which would be a scene change.
        return f"{rate},trim=duration={SEGMENT_S},split[a][b];[b]reverse[c];[a][c]concat,{scale}"

    def _get_codec_options(self) -> list[object]:
        """Return the settings of a typical camera: CABAC, no B-frames, a key frame every two seconds."""
        return ["-c:v", "libx264", "-preset", "veryfast", "-bf", 0, "-g", KEY_FRAME_INTERVAL_S * self.frame_rate]


def _encode_once(path: Path, *arguments: object) -> None:
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        temporary_path = path.with_suffix(f".{os.getpid()}.mp4")
        subprocess.run(["ffmpeg", "-nostdin", "-y", "-v", "error", *map(str, arguments), temporary_path], check=True)
        temporary_path.replace(path)
