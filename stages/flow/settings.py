"""Settings of the live flow stage and of the `paper` method."""

from dataclasses import dataclass

from stages.settings import Settings, define_setting


@dataclass(frozen=True, kw_only=True)
class FlowSettings(Settings):
    """The `[flow]` table."""

    enabled: bool = define_setting(False, "Run the flow stage, which gives each object a velocity and motion classes.")
    inner_iterations: int = define_setting(2, "Neural Gas epochs (ΔT) per frame.", minimum=1, maximum=16)


@dataclass(frozen=True, kw_only=True)
class PaperFlowSettings(Settings):
    """Parameters of the `paper` method. The paper gives no values for them."""

    min_gradient: float = define_setting(15.0, "Smaller gradients count as zero (gray levels per pixel).", minimum=0)
    min_temporal_difference: float = define_setting(0.0, "Pixels that change less get no vector.", minimum=0)
    max_condition_number: float = define_setting(2.2, "Largest condition number of a complete estimate.", minimum=1)
    max_speed: float = define_setting(8.0, "Faster local estimates are dropped (pixels per frame).", minimum=0)
    epoch_count: int | None = define_setting(
        None, "Passes over H_c. By default 2, or up to 20 for a small H_c.", minimum=0, maximum=100
    )
    initialization: str = define_setting(
        "opportunistic", "Initial velocities: the local estimates, or random.", choices=("opportunistic", "gaussian")
    )
    seed: int = define_setting(0, "Seed of the training order and of the Gaussian initialization.", minimum=0)
