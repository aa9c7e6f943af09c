"""Control blocks: counters and flags in shared memory that the supervisor owns, so they outlive any other process.

Each field has one writer at a time, named in the comment above it.
"""

import ctypes
from ctypes import c_bool, c_char, c_double, c_int64
from typing import Self

from pipeline.transport.shared_memory import create_shared_file, get_descriptor_path, map_shared_file
from stages.counting.settings import MAX_SHAPE_COUNT

STAGE_NAMES = ("ingest", "banding", "permanence", "redistribution", "fusion", "flow", "tracking", "output")
MAX_ERROR_BYTES = 1024
MAX_RESUME_POINT_BYTES = 512


class ControlBlock(ctypes.Structure):
    @classmethod
    def create(cls) -> tuple[Self, int]:
        """Return a zeroed block and its descriptor."""
        descriptor = create_shared_file(ctypes.sizeof(cls))
        return cls.attach(get_descriptor_path(descriptor)), descriptor

    @classmethod
    def attach(cls, path: str) -> Self:
        return cls.from_buffer(map_shared_file(path))


class ServiceControl(ControlBlock):
    _fields_ = (
        # Supervisor.
        ("plan_offset", c_int64),  # Of the current ServicePlan in the plan file.
        ("aggregator_restart_count", c_int64),
        ("is_stopping", c_bool),
        ("start_time", c_double),  # Monotonic.
        # Aggregator.
        ("aggregator_generation", c_int64),  # Set once its socket is bound; 0 before.
        ("aggregator_heartbeat", c_int64),
        ("storage_error_count", c_int64),
    )


class CameraControl(ControlBlock):
    _fields_ = (
        # Supervisor.
        ("is_stop_requested", c_bool),  # Ingest ends the stream.
        ("is_flush_requested", c_bool),  # A process has failed: the last stage ends the stream by itself.
        ("is_finished", c_bool),
        ("has_failed", c_bool),
        ("timestamp_offset", c_double),  # Added to a live source's stream time, to continue that of an earlier run.
        ("restart_counts", c_int64 * len(STAGE_NAMES)),
        # Each process of the chain, by its index in STAGE_NAMES.
        ("heartbeats", c_int64 * len(STAGE_NAMES)),
        # Ingest; the supervisor too, while no chain runs.
        ("is_up", c_bool),
        ("started_generation", c_int64),
        ("sent_index", c_int64),  # Of the next frame to enter the chain.
        ("sent_timestamp", c_double),  # Of the last frame that entered it.
        ("dropped_frame_count", c_int64),
        ("reconnect_count", c_int64),
        ("error", c_char * MAX_ERROR_BYTES),
        ("resume_points", (c_char * MAX_RESUME_POINT_BYTES) * 2),  # JSON, double-buffered against a kill mid-write.
        ("resume_point_index", c_int64),
        # The last stage.
        ("next_track_id", c_int64),
        # Output.
        ("media_error_count", c_int64),
        # Aggregator.
        ("observed_index", c_int64),  # Of the first frame that metrics and events have not seen.
        ("committed_index", c_int64),  # Of the first frame that is not in the store: the acknowledgement.
        ("ended_generation", c_int64),  # The last generation whose end of stream is committed.
        ("is_source_ended", c_bool),  # That end of stream was the end of the source.
        ("frame_count", c_int64),
        ("crossing_counts", (c_int64 * 2) * MAX_SHAPE_COUNT),  # By line index and `is_forward`.
        ("frames_per_second", c_double),
        ("latency_s", c_double),  # Mean over the same window as `frames_per_second`.
        ("last_frame_utc_time", c_double),
    )

    resume_point_index: int

    def get_state(self) -> str:
        if self.is_finished:
            return "failed" if self.has_failed else "finished"
        return "up" if self.is_up else "down" if self.error else "starting"

    def get_error(self) -> str:
        return bytes(self.error).decode(errors="ignore")

    def set_error(self, message: str) -> None:
        self.error = message.encode(errors="replace")[: MAX_ERROR_BYTES - 1]

    def get_resume_point(self) -> bytes:
        return bytes(self.resume_points[self.resume_point_index].value)

    def set_resume_point(self, value: bytes) -> None:
        index = 1 - self.resume_point_index
        self.resume_points[index].value = value
        self.resume_point_index = index
