"""What the supervisor holds for one camera across restarts of its chain and reloads of its config."""

import ctypes
import os

from pipeline.config.schema import CameraConfig
from pipeline.runtime.plan import Session
from pipeline.store.cameras import StoredCamera
from pipeline.store.timeline import Interval
from pipeline.transport.control import CameraControl
from pipeline.transport.shared_memory import create_shared_file
from pipeline.transport.wakeup import create_wakeup_pipe
from stages.chain import LAYER_NAMES

RUN_GAP_S = 1.0  # Stream time between two runs of a live camera.


class CameraResources:
    def __init__(self, stored: StoredCamera | None, last_interval: Interval | None) -> None:
        self.control, self.control_descriptor = CameraControl.create()
        self.credit_descriptor, self.feedback_descriptor = create_wakeup_pipe(), create_wakeup_pipe()
        self.was_complete = bool(stored and stored.is_complete)
        self._background_descriptors: dict[str, int] = {}
        control = self.control
        next_index = stored.next_frame_index if stored else 0
        control.sent_index = control.observed_index = control.committed_index = next_index
        control.next_track_id = stored.next_track_id if stored else 1
        if stored and last_interval and not stored.fingerprint:
            control.sent_timestamp = last_interval.timestamp + last_interval.duration_s
            control.timestamp_offset = control.sent_timestamp + RUN_GAP_S

    def get_background_descriptors(self, session: Session) -> dict[str, int]:
        if not self._background_descriptors:
            names = [name for name in session.get_stage_names() if name in LAYER_NAMES]
            self._background_descriptors = {name: create_shared_file(1) for name in names}
        return self._background_descriptors

    def discard_background(self) -> None:
        for descriptor in self._background_descriptors.values():
            os.ftruncate(descriptor, 0)  # Closing would not free it: every child has inherited the descriptor.

    def prepare_session(self, previous: CameraConfig, camera: CameraConfig) -> None:
        """Keep whatever the new config `camera` leaves valid."""
        control = self.control
        is_new_source = (previous.source, previous.url) != (camera.source, camera.url)
        if is_new_source or control.is_source_ended:
            control.set_resume_point(b"")
            control.timestamp_offset = control.sent_timestamp + RUN_GAP_S
        if is_new_source or previous.detector != camera.detector:
            self.discard_background()
        names = (line.name for line in previous.counting.lines)
        counts = {name: tuple(pair) for name, pair in zip(names, control.crossing_counts, strict=False)}
        ctypes.memset(control.crossing_counts, 0, ctypes.sizeof(control.crossing_counts))
        for index, line in enumerate(camera.counting.lines):
            control.crossing_counts[index][:] = counts.get(line.name, (0, 0))
        control.is_stop_requested = control.is_finished = control.has_failed = control.is_source_ended = False
        control.error = b""
