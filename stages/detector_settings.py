"""The `[detector]` settings."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

from stages.settings import SettingError, Settings, define_setting

type Polygon = tuple[tuple[float, float], ...]

MAX_POLYGON_POINTS = 256


class LayerParameters(NamedTuple):
    """The parameters of the paper, which both models have."""

    band_count: int
    discharge_step: int
    recharge_step: int
    permanence_threshold: int
    charge_threshold: int
    object_threshold: int
    inner_iterations: int

    @property
    def band_tolerance(self) -> int:
        """The largest difference of two gray levels in one band, for the adaptive model's overlapping bands."""
        return 255 // self.band_count


MODEL_DEFAULTS = {
    "adaptive": LayerParameters(6, 128, 16, 0, 0, 110, 6),
    "published": LayerParameters(8, 64, 32, 100, 150, 200, 8),
}


DEFAULT_ANALYSIS_SIZES = {"adaptive": 480, "published": 640}


def _define_model_setting(description: str, minimum: int = 0, maximum: int = 255) -> Any:
    return define_setting(None, f"{description} The default depends on `model`.", minimum=minimum, maximum=maximum)


def _parse_polygon(key: str, points: Polygon) -> Polygon:
    try:
        polygon = tuple((float(x), float(y)) for x, y in points)
    except TypeError, ValueError:
        raise SettingError(key, f"must be a list of [x, y] points; got {points!r}") from None
    if not 3 <= len(polygon) <= MAX_POLYGON_POINTS:
        raise SettingError(key, f"must have 3 to {MAX_POLYGON_POINTS} points; got {len(polygon)}")
    if not all(0 <= value <= 1 for point in polygon for value in point):
        raise SettingError(key, f"must be in fractions of the frame, from 0 to 1; got {points!r}")
    return polygon


@dataclass(frozen=True, kw_only=True)
class DetectorSettings(Settings):
    model: str = define_setting("adaptive", "The motion model.", choices=tuple(MODEL_DEFAULTS))
    band_count: int | None = _define_model_setting("Number of gray-level bands.", 1, 256)
    discharge_step: int | None = _define_model_setting("Charge lost per frame while a pixel's band is unchanged.")
    recharge_step: int | None = _define_model_setting("Charge gained from an active neighbor in the same band.")
    permanence_threshold: int | None = _define_model_setting("Lower bound of layer 1's output.")
    charge_threshold: int | None = _define_model_setting("Lower bound of layer 2's output.")
    object_threshold: int | None = _define_model_setting("Charge above which a pixel is part of a silhouette.")
    inner_iterations: int | None = _define_model_setting("Iterations of neighbor exchange (ΔT) per frame.", 0, 256)
    min_area: int | None = define_setting(
        None, "Smallest object in source pixels. Default: 0.02% of the frame; no limit in `published`.", minimum=0
    )
    max_area: int | None = define_setting(None, "Largest object in source pixels. Default: no limit.", minimum=1)
    exclusions: tuple[Polygon, ...] = define_setting(
        (), "Polygons of [x, y] points, in fractions of the frame, inside which nothing is detected."
    )
    history_s: float = define_setting(
        8.0, "Seconds of video that the `adaptive` background model spans.", minimum=0.5, maximum=3600
    )
    max_analysis_size: int = _define_model_setting(
        "Frames are reduced by an integer factor until neither side exceeds this.", 32, 8192
    )
    feedback_delay: int = define_setting(
        8, "Frames between labelling a frame and updating the background model from it.", minimum=1, maximum=32
    )

    def __post_init__(self) -> None:
        if self.max_analysis_size is None and self.model in tuple(MODEL_DEFAULTS):
            object.__setattr__(self, "max_analysis_size", DEFAULT_ANALYSIS_SIZES[self.model])
        super().__post_init__()
        if (self.min_area or 0) > (self.max_area or math.inf):
            raise SettingError("min_area", f"must not exceed max_area ({self.max_area}); got {self.min_area}")
        polygons = (_parse_polygon(f"exclusions[{index}]", points) for index, points in enumerate(self.exclusions))
        object.__setattr__(self, "exclusions", tuple(polygons))

    @property
    def layers(self) -> LayerParameters:
        """The paper's parameters, with the model's defaults for those that are not set."""
        values = {name: getattr(self, name) for name in LayerParameters._fields}
        return MODEL_DEFAULTS[self.model]._replace(**{k: int(v) for k, v in values.items() if v is not None})
