"""Settings of the live flow stage."""

from dataclasses import dataclass

from stages.settings import Settings, define_setting


@dataclass(frozen=True, kw_only=True)
class FlowSettings(Settings):
    """The `[flow]` table."""

    enabled: bool = define_setting(False, "Run the flow stage, which gives each object a velocity and motion classes.")
