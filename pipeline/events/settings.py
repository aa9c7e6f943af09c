"""The `[events]`, `[mqtt]` and `[webhook]` tables."""

import re
from dataclasses import dataclass

from pipeline.config.credentials import Secret, read_secret
from stages.settings import SettingError, Settings, define_setting


@dataclass(frozen=True, kw_only=True)
class EventSettings(Settings):
    enabled: bool = define_setting(True, "Detect motion, zone and scene-change events.")
    min_motion_s: float = define_setting(0.3, "Motion must last this long to start an event.", minimum=0, maximum=3600)
    off_delay_s: float = define_setting(5.0, "An event ends after this long without cause.", minimum=0, maximum=3600)
    dwell_s: float = define_setting(30.0, "Time in a zone that starts a dwell event.", minimum=0, maximum=86400)
    snapshots: bool = define_setting(True, "Save a snapshot of each event and a thumbnail of each crossing.")
    clips: bool = define_setting(False, "Save a video clip of each event, without re-encoding.")
    pre_roll_s: float = define_setting(5.0, "Video before the start of an event in its clip.", minimum=0, maximum=120)
    max_clip_s: float = define_setting(300.0, "Maximum duration of a clip.", minimum=1, maximum=3600)
    clip_buffer_mib: float = define_setting(16.0, "Size limit of the packet ring buffer.", minimum=0.1, maximum=1024)


@dataclass(frozen=True, kw_only=True)
class MqttSettings(Settings):
    host: str = define_setting("", "Host name of the broker. MQTT is off while it is empty.")
    port: int = define_setting(1883, "Port of the broker.", minimum=1, maximum=65535)
    username: str = define_setting("", "User name at the broker.")
    password: Secret = define_setting(Secret(), "Password at the broker.")
    password_env: str = define_setting("", "Environment variable that holds the password.")
    password_file: str = define_setting("", "File that holds the password.")
    tls: bool = define_setting(False, "Connect with TLS and verify the broker's certificate.")
    ca_file: str = define_setting("", "CA certificate for TLS, in place of the system's.")
    topic_prefix: str = define_setting("liac", "First topic level. Give each instance on one broker its own.")
    discovery_prefix: str = define_setting("homeassistant", "Home Assistant's discovery prefix; empty for none.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.topic_prefix:
            raise SettingError("topic_prefix", "must not be empty")
        for key in ("topic_prefix", "discovery_prefix"):
            if set(getattr(self, key)) & set("+#\0"):
                raise SettingError(key, f"must not contain the MQTT wildcards + and #; got {getattr(self, key)!r}")
        if re.search(r"[/@\s]|^[^:]*:\d+$", self.host):
            raise SettingError("host", "must be a host name or address alone; port and username have their own keys")

    def read_password(self) -> str:
        if self.password_file or self.password_env:
            return read_secret("mqtt.password", file=self.password_file, variable=self.password_env)
        return self.password.value


@dataclass(frozen=True, kw_only=True)
class WebhookSettings(Settings):
    url: Secret = define_setting(Secret(), "Receives a JSON POST at the start and end of each event. Off if empty.")
    token: Secret = define_setting(Secret(), "Sent as `Authorization: Bearer`.")
    timeout_s: float = define_setting(5.0, "Timeout of one request.", minimum=0.1, maximum=60)

    def __post_init__(self) -> None:
        super().__post_init__()
        # The URL is not quoted in the error because its path is often a secret.
        if self.url.value and not re.fullmatch(r"https?://[^/\s]\S*", self.url.value):
            raise SettingError("url", "must start with http:// or https://, name a host and have no spaces")
        if not (self.token.value.isascii() and self.token.value.isprintable()):
            raise SettingError("token", "must be printable ASCII")
