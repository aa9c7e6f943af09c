"""Settings of the tracking stage: the `[tracking]` table."""

from dataclasses import dataclass

from stages.settings import Settings, define_setting


@dataclass(frozen=True, kw_only=True)
class TrackingSettings(Settings):
    enabled: bool = define_setting(True, "Track objects. Lines and zones need tracks.")
    stationary_timeout_s: float = define_setting(
        300.0, "Seconds after which a stopped object ends its track and becomes background.", minimum=1, maximum=86400
    )
    occlusion_timeout_s: float = define_setting(
        2.0, "Seconds for which a track is extrapolated while its object is not visible.", minimum=0, maximum=60
    )
    max_track_count: int = define_setting(
        512,
        "Maximum number of simultaneous tracks per camera; further objects are not tracked.",
        minimum=1,
        maximum=4096,
    )
