"""Writes the annotated video."""

import math
from fractions import Fraction
from itertools import count
from pathlib import Path

import av
import cv2
import numpy as np
from av.packet import Packet
from av.video.reformatter import ColorRange, Colorspace
from av.video.stream import VideoStream

from pipeline.media.layers import Size
from pipeline.media.overlay import Overlay
from pipeline.media.video_planes import select_video_planes
from stages.chain import ChainSettings
from stages.frame import Array, Frame, FrameGeometry

MAX_VIDEO_SIZE = 1920  # The image is enlarged from smaller planes, so a larger video would add only cost.
_TICKS_PER_SECOND = 90_000
_DEFAULT_FRAME_RATE = 25  # Gives the only frame of a one-frame video its duration.
# The file is fragmented while it is written, so it is playable after SIGKILL, and becomes a plain MP4 when closed.
_CONTAINER_OPTIONS = {"movflags": "hybrid_fragmented+frag_keyframe+empty_moov", "flush_packets": "1"}
_ENCODER_OPTIONS = {"preset": "ultrafast", "crf": "26", "g": "50", "threads": "1"}


def _get_video_size(geometry: FrameGeometry) -> Size:
    """Return the source size, reduced to `MAX_VIDEO_SIZE` and rounded up to the even sides that 4:2:0 requires."""
    reduction = max(max(geometry.source_width, geometry.source_height) / MAX_VIDEO_SIZE, 1)
    return 2 * math.ceil(geometry.source_width / reduction / 2), 2 * math.ceil(geometry.source_height / reduction / 2)


def _find_unused_path(path: Path) -> Path:
    candidates = (path if number == 1 else path.with_stem(f"{path.stem}-{number}") for number in count(1))
    return next(candidate for candidate in candidates if not candidate.exists())


class VideoWriter:
    """Writes H.264 in MP4, timed by stream time from the first frame.

    If `path` exists, as after a restart, the video continues in `annotated-2.mp4` and so on.
    """

    def __init__(self, path: Path, geometry: FrameGeometry, settings: ChainSettings) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self.path = _find_unused_path(path)
        self._overlay = Overlay(geometry, settings)
        self._input_frame = av.VideoFrame(*_get_video_size(geometry), "yuv420p")
        self._container = av.open(self.path, "w", format="mp4", container_options=_CONTAINER_OPTIONS)
        self._stream = self._container.add_stream("libx264", _DEFAULT_FRAME_RATE, _ENCODER_OPTIONS)
        context = self._stream.cctx
        context.width, context.height = self._input_frame.width, self._input_frame.height
        context.pix_fmt, context.colorspace, context.color_range = "yuv420p", Colorspace.ITU601, ColorRange.MPEG
        context.time_base = self._stream.time_base = Fraction(1, _TICKS_PER_SECOND)
        self._start_timestamp: float | None = None
        self._last_pts = -1
        self._frame_duration = _TICKS_PER_SECOND // _DEFAULT_FRAME_RATE

    def write_frame(self, frame: Frame) -> None:
        self._overlay.update_state(frame)
        image = self._convert_planes(select_video_planes(frame.planes) or frame.planes)
        self._overlay.draw_results(image, frame)
        packed_planes: Array = cv2.cvtColor(image, cv2.COLOR_BGR2YUV_I420)
        video_frame = av.VideoFrame.from_numpy_buffer(packed_planes, "yuv420p")
        video_frame.pts = self._advance_clock(frame.timestamp)
        self._mux_packets(self._stream.encode(video_frame))

    def close(self) -> None:
        with self._container:
            if self._start_timestamp is not None:
                self._mux_packets(self._stream.encode(None))

    def _convert_planes(self, planes: dict[str, Array]) -> Array:
        """Return a BGR image of the video's size. libswscale converts 4:2:0 several times as fast as OpenCV."""
        for name, plane in zip(("luma", "chroma_u", "chroma_v"), self._input_frame.planes, strict=True):
            rows = np.frombuffer(plane, np.uint8).reshape(plane.height, plane.line_size)
            cv2.resize(planes[name], (plane.width, plane.height), rows[:, : plane.width])
        return self._input_frame.to_ndarray(format="bgr24", src_color_range=ColorRange.JPEG, threads=1)

    def _advance_clock(self, timestamp: float) -> int:
        """Return the frame's presentation timestamp, which must exceed the previous one."""
        if self._start_timestamp is None:
            self._start_timestamp = timestamp
        pts = max(round((timestamp - self._start_timestamp) * _TICKS_PER_SECOND), self._last_pts + 1)
        if pts:
            self._frame_duration = pts - self._last_pts
        self._last_pts = pts
        return pts

    def _mux_packets(self, packets: list[Packet[VideoStream]]) -> None:
        for packet in packets:
            packet.duration = self._frame_duration  # The muxer uses it for the last frame only.
            self._container.mux_one(packet)
