"""The top level of the config and the `[[camera]]` table. The other tables are declared where they are used."""

# ruff: noqa: RUF009 (the calls in defaults return dataclass fields)

import re
from dataclasses import dataclass, field
from datetime import datetime, tzinfo
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo, available_timezones

from pipeline.config.credentials import Secret, is_url
from pipeline.config.tables import find_nearest
from pipeline.events.settings import EventSettings, MqttSettings, WebhookSettings
from pipeline.store.settings import RetentionSettings
from pipeline.web.settings import WebSettings
from stages.counting.settings import CountingSettings
from stages.detector_settings import DetectorSettings
from stages.flow.settings import FlowSettings
from stages.settings import SettingError, Settings, define_setting
from stages.tracking.settings import TrackingSettings
lazy from stages.chain import ChainSettings

MAX_CAMERA_COUNT = 1024
MAX_NAME_BYTES = 200


def _define_derived(default: Any) -> Any:
    """Return a field that the loader computes; it is not a key."""
    return field(default=default, metadata={"is_derived": True})


def _validate_timezone(name: str) -> None:
    try:
        ZoneInfo(name)
    except KeyError, ValueError, OSError:
        names = {candidate.lower(): candidate for candidate in available_timezones()}
        nearest = names.get(find_nearest(name, names) or "", "Europe/London")
        raise SettingError("timezone", f"must be an IANA name such as {nearest}; got {name!r}") from None


@dataclass(frozen=True, kw_only=True)
class CameraConfig(Settings):
    name: str = define_setting("", "Name in results and metrics. By default the file stem or host of `source`.")
    source: str = define_setting("", "Video file, directory of videos or images, URL or V4L2 device.")
    username: str = define_setting("", "User name, if it is not in the URL.")
    password: Secret = define_setting(Secret(), "Password as plain text, if it is not in the URL.")
    password_env: str = define_setting("", "Environment variable that holds the password.")
    password_file: str = define_setting("", "File that holds the password.")
    transport: str = define_setting("auto", "RTSP transport; `auto` prefers TCP.", choices=("auto", "tcp", "udp"))
    tls_verify: bool = define_setting(True, "Verify the certificate of an `rtsps` or `https` camera.")
    ca_file: str = define_setting("", "Certificate to trust, in place of the system's.")
    timeout_s: float = define_setting(5.0, "Time without video before reconnecting.", minimum=0.1, maximum=600)
    frame_rate: float | None = define_setting(
        None, "Frames per second of images, of video without timestamps, or of a device.", minimum=0.001, maximum=1000
    )
    capture_size: str = define_setting("", "WIDTHxHEIGHT to request from a V4L2 device.")
    capture_format: str = define_setting("", "Format to request from a V4L2 device, such as `mjpeg`.")
    realtime: bool = define_setting(False, "Play a recording at its frame rate, as a live camera.")
    loop: bool = define_setting(False, "Repeat a recording.")
    start_time: datetime | None = define_setting(None, "When a recording began; in `timezone` if it has no offset.")
    timezone: str = define_setting("UTC", "Time zone of this camera. By default the top-level `timezone`.")
    intersection_id: int | None = define_setting(None, "`INTID` in UTDF reports.", minimum=0, maximum=10**9)
    detector: DetectorSettings = field(default_factory=DetectorSettings)
    flow: FlowSettings = field(default_factory=FlowSettings)
    tracking: TrackingSettings = field(default_factory=TrackingSettings)
    events: EventSettings = field(default_factory=EventSettings)
    counting: CountingSettings = _define_derived(CountingSettings())
    url: Secret = _define_derived(Secret())  # A URL `source` before its password parameters were redacted.

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.name in ("", ".", "..") or "/" in self.name or not self.name.isprintable():
            raise SettingError("name", f"must be usable as a directory name, without /; got {self.name!r}")
        if len(self.name.encode()) > MAX_NAME_BYTES:
            raise SettingError("name", f"must have at most {MAX_NAME_BYTES} bytes")
        if sum(map(bool, (self.password.value, self.password_env, self.password_file))) > 1:
            raise SettingError("password", "is given twice: use one of the URL, password, password_env, password_file")
        if self.capture_size and not re.fullmatch(r"\d+x\d+", self.capture_size):
            raise SettingError("capture_size", f"must be WIDTHxHEIGHT, such as 640x360; got {self.capture_size!r}")
        if self.start_time and not 1970 <= self.start_time.year < 9000:
            raise SettingError("start_time", f"must be in the years 1970 to 8999; got {self.start_time.isoformat()}")
        _validate_timezone(self.timezone)

    @property
    def is_recording(self) -> bool:
        """Whether the source is a file or a directory."""
        return not is_url(self.source) and not self.source.startswith(("/dev/video", "/dev/v4l/"))

    @property
    def is_live(self) -> bool:
        """Whether frames arrive at their own rate, so that overload drops them."""
        return self.realtime or not self.is_recording

    def get_zone(self) -> tzinfo:
        return ZoneInfo(self.timezone)

    def get_chain_settings(self, first_track_id: int = 1) -> ChainSettings:
        return ChainSettings(
            detector=self.detector,
            flow=self.flow,
            tracking=self.tracking,
            counting=self.counting,
            first_track_id=first_track_id,
        )


@dataclass(frozen=True, kw_only=True)
class Config(Settings):
    output: str = define_setting("liac-output", "Directory for results.")
    timezone: str = define_setting("UTC", "IANA time zone of reports, and of start times that have no offset.")
    max_in_flight: int = define_setting(16, "Frames in a camera's chain at one time.", minimum=1, maximum=256)
    detector: DetectorSettings = field(default_factory=DetectorSettings)
    flow: FlowSettings = field(default_factory=FlowSettings)
    tracking: TrackingSettings = field(default_factory=TrackingSettings)
    events: EventSettings = field(default_factory=EventSettings)
    retention: RetentionSettings = field(default_factory=RetentionSettings)
    web: WebSettings = field(default_factory=WebSettings)
    mqtt: MqttSettings = field(default_factory=MqttSettings)
    webhook: WebhookSettings = field(default_factory=WebhookSettings)
    cameras: tuple[CameraConfig, ...] = _define_derived(())
    path: Path | None = _define_derived(None)

    def __post_init__(self) -> None:
        super().__post_init__()
        _validate_timezone(self.timezone)

    def get_zone(self) -> tzinfo:
        return ZoneInfo(self.timezone)
