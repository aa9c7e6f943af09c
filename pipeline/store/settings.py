"""The `[retention]` table."""

from dataclasses import dataclass

from stages.settings import Settings, define_setting


@dataclass(frozen=True, kw_only=True)
class RetentionSettings(Settings):
    """Limits on the detail and media of live cameras. Interval totals and results from recordings are exempt."""

    max_age_days: float = define_setting(30.0, "Age at which live detail and media are deleted; 0 for none.", minimum=0)
    max_size_gb: float = define_setting(
        10.0, "Size of the database and live media above which the oldest live data is deleted; 0 for none.", minimum=0
    )
