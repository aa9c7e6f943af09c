"""The adaptive model's constants. One set serves all footage."""

from typing import NamedTuple

from stages.records import RecordArray, pack_records


class Tuning(NamedTuple):
    # Layer 0
    gradient_scale: float = 128.0
    gradient_bias: float = 100.0
    # Layer 1, background model
    luma_min_tolerance: float = 3.0
    luma_core_factor: float = 1.5
    luma_tail_factor: float = 0.2
    edge_factor: float = 0.1
    chroma_min_tolerance: float = 1.5
    chroma_core_factor: float = 1.0
    chroma_tail_factor: float = 0.3
    gradient_min_tolerance: float = 1.0
    gradient_core_factor: float = 1.5
    gradient_tail_factor: float = 0.2
    foreground_period: float = 21.0
    bootstrap_s: float = 0.5
    bootstrap_growth: float = 0.12
    youth: float = 6.0
    luma_max_tolerance: float = 35.0
    chroma_max_tolerance: float = 16.0
    gradient_max_tolerance: float = 16.0
    restless_period: float = 5.0

    # Layer 1, charge
    bright_gain: float = 4.0
    dark_gain: float = 4.0
    luma_relative_tolerance: float = 0.02
    luma_light_factor: float = 0.7
    chroma_light_factor: float = 20.0
    gradient_light_factor: float = 5.0
    chroma_max_charge: float = 200.0
    shadow_gain: float = 0.8
    shadow_min_ratio: float = 0.6
    shadow_outline_factor: float = 0.5
    deep_shadow_gain: float = 0.3
    deep_shadow_outline_factor: float = 0.55
    deep_shadow_offset: float = 0.02

    chroma_gain: float = 6.0
    gradient_gain: float = 11.0
    gradient_max_charge: float = 190.0

    # Layer 3
    fusion_iterations: float = 2.0
    closing_size: float = 3.0
    bridging_width: float = 19.0
    bridging_height: float = 15.0
    weak_threshold: float = 20.0
    rim_size: float = 7.0
    rim_iterations: float = 2.0
    rim_threshold: float = 105.0
    rim_min_difference: float = 5.0
    rim_relative_difference: float = 0.08

    min_peak_charge: float = 180.0
    min_texture_change: float = 25.0
    ghost_edge_ratio: float = 0.9
    min_new_edge_fraction: float = 0.17
    edge_contrast: float = 6.0
    ghost_max_motion: float = 0.1
    color_threshold: float = 120.0

    birth_motion: float = 0.7


TUNING = Tuning()


def pack_tuning() -> RecordArray:
    """Return the constants as a one-record array, which kernels accept at no dispatch cost."""
    return pack_records(Tuning, [TUNING])
