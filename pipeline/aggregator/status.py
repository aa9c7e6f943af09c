"""The reply of /api/status."""

from typing import Any

from pipeline.aggregator.statistics import CameraStatistics
from stages.counting.records import DIRECTION_NAMES
from stages.records import DetectedObject, Track


def get_camera_status(statistics: CameraStatistics) -> dict[str, Any]:
    camera, control = statistics.session.camera, statistics.control
    width, height = statistics.source_size or (None, None)
    return {
        "name": camera.name,
        "source": camera.source.encode(errors="backslashreplace").decode(),
        "is_live": camera.is_live,
        "state": control.get_state(),
        "error": control.get_error() or None,
        "width": width,
        "height": height,
        "frames_per_second": control.frames_per_second,
        "latency_seconds": control.latency_s,
        "frame_count": control.frame_count,
        "dropped_frame_count": control.dropped_frame_count,
        "reconnect_count": control.reconnect_count,
        "restart_count": sum(control.restart_counts),
        "last_frame_utc_time": control.last_frame_utc_time or None,
        "active_object_count": statistics.count_latest(DetectedObject),
        "active_track_count": statistics.count_latest(Track),
        "crossing_counts": {
            line.name: dict(zip(DIRECTION_NAMES, control.crossing_counts[index], strict=True))
            for index, line in enumerate(camera.counting.lines)
        },
    }
