"""Finds when a recording began. All results are POSIX seconds."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime, tzinfo

from pipeline.config.schema import CameraConfig
from pipeline.errors import UserError

# Only year-first dates: 01-02-2026 is ambiguous.
_NAME_TIME = re.compile(
    r"(?<!\d)(?P<year>(?:19|20)\d\d)[-_.]?(?P<month>\d\d)[-_.]?(?P<day>\d\d)(?:[-_T. ]{0,3}| at )"
    r"(?P<hour>\d\d)[-_.:h]?(?P<minute>\d\d)(?:[-_.:m]?(?P<second>\d\d)(?:\.?(?P<millisecond>\d{3}))?)?(?!\d)"
    r"(?P<offset>Z|\+\d\d:?\d\d(?!\d)|-\d\d:\d\d|(?<=T\d{6})-\d{4}(?!\d))?(?: ?(?P<meridiem>[AP]M)\b)?",
    re.ASCII,
)
_NAME_POSIX_TIME = re.compile(r"(?<!\d)(1[2-9]\d{8})(?:\.?(\d{3}))?(?!\d)", re.ASCII)
# Cameras without a clock write the epoch of their container: 1904 or 1970.
_MIN_METADATA_YEAR = 1980


def _parse_match(match: re.Match[str]) -> datetime:
    parts = match.groupdict("00")
    if match["meridiem"]:
        parts["hour"] = f"{int(parts['hour']) % 12 + 12 * (match['meridiem'] == 'PM'):02}"
    text = "{year}-{month}-{day}T{hour}:{minute}:{second}.{millisecond}".format_map(parts)
    return datetime.fromisoformat(text + (match["offset"] or ""))


def parse_name_time(name: str, zone: tzinfo, earliest: float | None = None) -> float | None:
    """Return the first time in a file name. A local time that occurs twice is the first one not before `earliest`."""
    for match in _NAME_TIME.finditer(name):
        try:
            time = _parse_match(match)
        except ValueError:
            continue
        first, second = (time.replace(tzinfo=time.tzinfo or zone, fold=fold).timestamp() for fold in (0, 1))
        return second if earliest is not None and first < earliest <= second else first
    if posix_match := _NAME_POSIX_TIME.search(name):
        return float(f"{posix_match[1]}.{posix_match[2] or 0}")
    return None


def parse_metadata_time(metadata: Mapping[str, str], zone: tzinfo) -> float | None:
    """Return the creation time of a container. Containers state it in UTC, except AVI, which has no offset."""
    try:
        time = datetime.fromisoformat(metadata.get("creation_time", ""))
    except ValueError:
        return None
    return time.replace(tzinfo=time.tzinfo or zone).timestamp() if time.year >= _MIN_METADATA_YEAR else None


def get_configured_start(camera: CameraConfig) -> float | None:
    if (time := camera.start_time) is None:
        return None
    first, second = (time.replace(tzinfo=time.tzinfo or camera.get_zone(), fold=fold) for fold in (0, 1))
    if first.astimezone(UTC) != second.astimezone(UTC):
        raise UserError(
            f"start_time {time.isoformat()} falls in a daylight saving change of {camera.timezone}; "
            f"write {first.isoformat()} or {second.isoformat()}"
        )
    return first.timestamp()
