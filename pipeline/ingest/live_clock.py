"""The stream and UTC clocks of live sources. Only the UTC clock depends on the wall clock."""

import time

MIN_STEP_S = 0.001
MAX_STEP_ERROR_S = 2.0  # By which a timestamp may step further than the arrival time did.
MAX_WALL_STEP_S = 1.0
MAX_DRIFT_S = 2.0
DRIFT_TIMEOUT_S = 10.0  # A shorter deviation is a network stall.


class StreamClock:
    """Follows the camera's timestamps, and the arrival times where those are missing or jump."""

    def __init__(self, first_timestamp: float) -> None:
        self.timestamp = first_timestamp
        self._presentation_time: float | None = None
        self._arrival_time: float | None = None

    def disconnect(self) -> None:
        self._presentation_time = None

    def advance(self, presentation_time: float | None, arrival_time: float) -> float:
        """Move `timestamp` to the next frame, and return the step."""
        step = 0.0
        if self._arrival_time is not None:
            step = max(arrival_time - self._arrival_time, MIN_STEP_S)
            if presentation_time is not None and self._presentation_time is not None:
                presentation_step = presentation_time - self._presentation_time
                if 0 < presentation_step <= step + MAX_STEP_ERROR_S:
                    step = presentation_step
        self._presentation_time, self._arrival_time = presentation_time, arrival_time
        self.timestamp += step
        return step


class UtcClock:
    """Keeps UTC at a constant `offset` from stream time until the wall clock steps or the two drift apart."""

    def __init__(self) -> None:
        self.offset = 0.0
        self._wall_offset: float | None = None
        self._agreement_time = 0.0

    def disconnect(self) -> None:
        self._wall_offset = None

    def update_offset(self, timestamp: float, arrival_time: float) -> bool:
        """Return whether `offset` was set anew."""
        wall_offset = time.time() - time.monotonic()
        offset = arrival_time + wall_offset - timestamp
        has_wall_step = self._wall_offset is None or abs(wall_offset - self._wall_offset) > MAX_WALL_STEP_S
        is_reset = has_wall_step or arrival_time - self._agreement_time > DRIFT_TIMEOUT_S
        is_reset &= self._wall_offset is None or abs(offset - self.offset) > MAX_WALL_STEP_S
        if is_reset:
            self.offset = offset
        if abs(offset - self.offset) <= MAX_DRIFT_S:
            self._agreement_time = arrival_time
        self._wall_offset = wall_offset
        return is_reset
