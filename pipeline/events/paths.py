"""Names of the media files, relative to a camera's directory. They hold no text that a user chose."""

from datetime import UTC, datetime

STILL_NAME = "still.jpg"
MEDIA_NAME_PATTERN = r"still\.jpg|(snapshots|clips)/[0-9-]{10}/[a-z0-9_-]{1,80}\.(jpg|mp4)"


def get_thumbnail_name(utc_time: float, track_id: int, frame_index: int) -> str:
    return f"thumbnails/{datetime.fromtimestamp(utc_time, UTC):%Y-%m-%d}/{track_id}-{frame_index}.jpg"


def get_snapshot_name(utc_time: float, frame_index: int, kind: str, zone_index: int | None) -> str:
    zone_suffix = "" if zone_index is None else f"-{zone_index}"
    return f"snapshots/{datetime.fromtimestamp(utc_time, UTC):%Y-%m-%d/%H%M%S}-{frame_index}-{kind}{zone_suffix}.jpg"


def get_clip_name(utc_time: float, frame_index: int) -> str:
    return f"clips/{datetime.fromtimestamp(utc_time, UTC):%Y-%m-%d/%H%M%S}-{frame_index}.mp4"
