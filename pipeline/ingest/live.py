"""Reads a live camera, and reconnects when it fails."""

import random
import threading
import time
from collections.abc import Generator, Iterator
from contextlib import closing

import av

from pipeline.config.schema import CameraConfig
from pipeline.ingest.connection import Connection
from pipeline.ingest.decoder import PacketCallback
from pipeline.ingest.items import ResumePoint, SourceError, SourceFailure, SourceFrame, SourceItem
from pipeline.ingest.live_clock import StreamClock, UtcClock

MIN_BACKOFF_S = 0.5
MAX_BACKOFF_S = 8.0
MAX_DECODE_LAG_S = 1.0
KEY_FRAME_TIMEOUT_S = 30.0
MIN_GAP_S = 2.0


class LiveReader:
    def __init__(
        self,
        camera: CameraConfig,
        stop: threading.Event,
        resume: ResumePoint | None = None,
        on_packet: PacketCallback | None = None,
    ) -> None:
        self._camera, self._stop, self._on_packet = camera, stop, on_packet
        self._next_index = resume.index if resume else 0
        self._stream_clock = StreamClock(resume.timestamp if resume else 0.0)
        self._utc_clock = UtcClock()
        self._skipped_count = 0

    def read_items(self) -> Generator[SourceItem]:
        """Yield frames, and a failure for each lost or failed connection, until `stop` is set."""
        backoff_s = MIN_BACKOFF_S
        while not self._stop.is_set():
            first_timestamp = None
            try:
                with closing(Connection(self._camera)) as connection:
                    for frame in self.read_frames(connection):
                        first_timestamp = frame.timestamp if first_timestamp is None else first_timestamp
                        if frame.timestamp - first_timestamp > MIN_GAP_S:
                            backoff_s = MIN_BACKOFF_S
                        yield frame
            except SourceError as error:
                yield SourceFailure(f"{self._camera.source}: {error}", is_damage=False)
            # Jitter keeps the cameras of one recorder from reconnecting together.
            self._stop.wait(backoff_s * random.uniform(0.75, 1))
            backoff_s = min(2 * backoff_s, MAX_BACKOFF_S)

    def _decode_frames(self, connection: Connection) -> Iterator[tuple[av.VideoFrame, float]]:
        """Yield each frame with the arrival time of the packet that completed it."""
        is_skipping = False
        frame_time = time.monotonic()
        for packet, arrival_time in connection.read_arrivals(self._stop):
            if self._on_packet:
                self._on_packet(packet, self._stream_clock.timestamp)
            # A skipped packet leaves all frames up to the next key frame undecodable.
            is_skipping = (is_skipping and not packet.is_keyframe) or time.monotonic() - arrival_time > MAX_DECODE_LAG_S
            self._skipped_count += is_skipping
            for frame in () if is_skipping else connection.decoder.decode_packet(packet):
                frame_time = arrival_time
                yield frame, arrival_time
            if arrival_time - frame_time > KEY_FRAME_TIMEOUT_S + self._camera.timeout_s:
                raise SourceError("packets arrive, but no frame can be decoded")

    def read_frames(self, connection: Connection) -> Iterator[SourceFrame]:
        """Yield the frames of one connection. Raises SourceError when it fails."""
        stream_clock, utc_clock, decoder = self._stream_clock, self._utc_clock, connection.decoder
        stream_clock.disconnect()
        utc_clock.disconnect()
        period, time_base = 1 / decoder.get_frame_rate(), float(decoder.stream.time_base)
        for connection_index, (frame, arrival_time) in enumerate(self._decode_frames(connection)):
            pts = frame.pts if connection.has_timestamps else None
            step = stream_clock.advance(None if pts is None else pts * time_base, arrival_time)
            has_gap = utc_clock.update_offset(stream_clock.timestamp, arrival_time) or step > MIN_GAP_S + 2 * period
            if connection_index:
                period += (min(step, MIN_GAP_S + 2 * period) - period) / min(connection_index, 16)
            skipped_count, self._skipped_count = self._skipped_count, 0
            yield SourceFrame(
                decoder.create_picture(frame),
                self._next_index,
                stream_clock.timestamp,
                utc_time=stream_clock.timestamp + utc_clock.offset,
                arrival_time=arrival_time,
                duration=period,
                follows_gap=has_gap,
                skipped_count=skipped_count,
            )
            self._next_index += 1
