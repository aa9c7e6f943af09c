"""Selects and decodes the video stream of an open container; shared by files and live sources."""

from collections.abc import Callable

import av
from av.container import InputContainer
from av.stream import Discard, Disposition
from av.video.reformatter import VideoReformatter

from pipeline.ingest.items import SourceError
from pipeline.ingest.pictures import MAX_FRAME_SIDE, Orientation, VideoPicture, check_frame_size

type VideoPacket = av.Packet[av.VideoStream]
type PacketCallback = Callable[[VideoPacket, float], None]

DEFAULT_FRAME_RATE = 25.0
# Frame threads cost CPU time, which pays only where decoding takes longer than the rest of the chain.
MAX_UNTHREADED_AREA = 960 * 540
MAX_LIVE_UNTHREADED_AREA = 2560 * 1440  # Each frame thread also adds a frame of latency.
# FFmpeg renders text files as video.
_TEXT_CODECS = ("ansi", "bintext", "idf", "xbin")


def _select_stream(container: InputContainer) -> av.VideoStream:
    """Return the default video stream, or else the largest. Cover art is not video."""
    streams = [stream for stream in container.streams.video if not stream.disposition & Disposition.attached_pic]
    if not streams:
        raise SourceError("it has no video stream")
    if not (streams := [stream for stream in streams if stream.cctx is not None]):
        raise SourceError("its video codec is not supported")
    selected = max(streams, key=lambda s: (s.disposition & Disposition.default, s.cctx.width * s.cctx.height))
    if selected.cctx.name in _TEXT_CODECS:
        raise SourceError("it is text, not video")
    for stream in container.streams:
        if stream is not selected:
            stream.discard = Discard.all
    return selected


class Decoder:
    def __init__(self, container: InputContainer, is_live: bool) -> None:
        self.stream = _select_stream(container)
        self.error_count = 0
        self._context = self.stream.cctx
        self._orientation: Orientation | None = None
        self._reformatter = VideoReformatter()
        check_frame_size(self._context.width, self._context.height)
        self._context.options = {"max_pixels": str(MAX_FRAME_SIDE**2)}
        max_area = MAX_LIVE_UNTHREADED_AREA if is_live else MAX_UNTHREADED_AREA
        self._context.thread_type = "AUTO"
        self._context.thread_count = 0 if self._context.width * self._context.height > max_area else 1  # 0: all cores.

    @property
    def codec_name(self) -> str:
        return self._context.codec.canonical_name

    def get_frame_rate(self) -> float:
        """Return the stream's nominal rate. `average_rate` is false for raw H.264, and both are 0/0 for some RTSP."""
        rates = (float(rate) for rate in (self.stream.guessed_rate, self.stream.average_rate) if rate)
        return next((rate for rate in rates if rate < 1000), DEFAULT_FRAME_RATE)

    def decode_packet(self, packet: VideoPacket | None) -> list[av.VideoFrame]:
        """Return the frames that `packet` completes; None drains the decoder."""
        try:
            return self._context.decode(packet)
        except av.EOFError:
            return []
        except av.FFmpegError:
            self.error_count += self._orientation is not None  # Errors are normal before the first key frame.
            return []

    def create_picture(self, frame: av.VideoFrame) -> VideoPicture:
        if self._orientation is None:
            self._orientation = Orientation.from_frame(frame)
        return VideoPicture(frame, self._orientation, self._reformatter)
