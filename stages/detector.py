"""The whole chain behind one call per frame."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from difflib import get_close_matches
from functools import cached_property
from typing import Any

import numpy as np

from stages.chain import Chain, ChainSettings
from stages.counting.records import Crossing, Movement, ZoneOccupancy, ZoneVisit
from stages.counting.results import CrossingResult, MovementResult, ZoneOccupancyResult, ZoneVisitResult, create_results
from stages.counting.settings import CountingSettings
from stages.detector_settings import DetectorSettings
from stages.flow.records import MotionClass
from stages.flow.settings import FlowSettings
from stages.frame import Array, Frame
from stages.records import DetectedObject, Scene, Track, unpack_records
from stages.tracking.settings import TrackingSettings
lazy from stages.parts import ObjectPart, find_parts
lazy from stages.scaling import upscale_mask


def _define_records[R](record_type: type[R]) -> cached_property[list[R]]:
    """Return a property that converts a result's records on first use."""
    return cached_property(lambda result: unpack_records(record_type, result._frame.get_records(record_type)))


def _define_counts[R](result_type: type[R], record_type: type) -> cached_property[list[R]]:
    """Return a property that converts a result's counting records on first use, with names in place of indexes."""
    return cached_property(
        lambda result: create_results(result_type, result._frame.get_records(record_type), result._counting)
    )


@dataclass(eq=False, repr=False)
class Result:
    """What one frame produced, in source pixels. It stays valid after later frames."""

    mask: Array  # uint8, 0 or 255.
    _frame: Frame
    _counting: CountingSettings

    objects = _define_records(DetectedObject)
    motion_classes = _define_records(MotionClass)
    tracks = _define_records(Track)
    crossings = _define_counts(CrossingResult, Crossing)
    movements = _define_counts(MovementResult, Movement)
    zone_visits = _define_counts(ZoneVisitResult, ZoneVisit)
    zone_occupancies = _define_counts(ZoneOccupancyResult, ZoneOccupancy)

    @property
    def is_scene_changed(self) -> bool:
        return bool(self._frame.get_records(Scene)["is_changed"].any())


def _get_keys(settings_type: type) -> list[str]:
    return [setting.name for setting in fields(settings_type)]


def _parse_stage_option(option: bool | Mapping[str, Any]) -> dict[str, Any]:
    return {"enabled": True, **option} if isinstance(option, Mapping) else {"enabled": option}


def _validate_image(image: Array) -> Array:
    if not isinstance(image, np.ndarray):
        raise TypeError(f"frame must be a NumPy array; got {type(image).__name__}")
    if image.dtype != np.uint8 or image.ndim < 2 or image.shape[2:] not in ((), (1,), (3,)) or not image.size:
        raise ValueError(
            f"frame must be uint8 with shape (height, width) or (height, width, 3); got {image.dtype} {image.shape}"
        )
    return np.ascontiguousarray(image[..., 0] if image.shape[2:] == (1,) else image)


class Detector:
    """Segments, tracks and counts the frames of one fixed camera.

    `tracking` and `flow` take a bool or the keys of their config table. The other keywords are the `[detector]` keys
    and a camera's `lines`, `zones` and `calibration`.
    """

    def __init__(
        self, *, tracking: bool | Mapping[str, Any] = True, flow: bool | Mapping[str, Any] = False, **keys: Any
    ) -> None:
        counting_keys = _get_keys(CountingSettings)
        _reject_unknown_keys(keys, [*_get_keys(DetectorSettings), *counting_keys, "tracking", "flow"])
        counting = {key: keys.pop(key) for key in counting_keys if key in keys}
        self.settings = ChainSettings(
            detector=DetectorSettings(**keys),
            flow=FlowSettings(**_parse_stage_option(flow)),
            tracking=TrackingSettings(**_parse_stage_option(tracking)),
            counting=CountingSettings(**counting),
        )
        self._chain: Chain | None = None
        self._frame = Frame(-1, -math.inf, {})
        self._shape = (0, 0)

    def process_frame(self, frame: Array, timestamp: float) -> Result:
        """Process a uint8 gray or BGR image taken at `timestamp` seconds."""
        image = _validate_image(frame)
        if not math.isfinite(timestamp) or timestamp < self._frame.timestamp:
            raise ValueError(
                f"timestamp must be finite and not decrease; got {timestamp} after {self._frame.timestamp}"
            )
        if self._chain is None:
            self._shape = image.shape[:2]
            self._chain = Chain(self.settings, self.settings.get_geometry(image.shape[1], image.shape[0]))
        elif image.shape[:2] != self._shape:
            raise ValueError(f"frame shape changed from {self._shape} to {image.shape[:2]}; use a new Detector")
        self._frame = self._chain.process_image(image, float(timestamp))
        return self._create_result(upscale_mask(self._frame.planes["mask"], self._chain.geometry))

    def flush(self) -> Result:
        """End the stream: return the crossings, movements and zone visits of the open tracks, and start afresh."""
        if self._chain is not None:
            self._frame = self._chain.flush()
        result = self._create_result(np.zeros(self._shape, np.uint8))
        self._chain, self._frame = None, Frame(-1, -math.inf, {})
        return result

    def get_layers(self) -> dict[str, Array]:
        """Return copies of the last frame's `band`, `permanence` and `charge` planes, at the analysis size."""
        if self._chain is None:
            raise RuntimeError("no frame has been processed")
        return {name: self._frame.planes[name].copy() for name in ("band", "permanence", "charge")}

    def find_parts(self) -> list[ObjectPart]:
        """Return layer 2's object parts in the last frame."""
        planes, layers = self.get_layers(), self.settings.detector.layers
        bands, threshold = planes["band"], layers.charge_threshold
        if self.settings.detector.model == "adaptive":  # Its bands are gray levels, and its charge has no floor.
            bands, threshold = bands.astype(int) * layers.band_count // 256, max(threshold, layers.object_threshold)
        return find_parts(bands, planes["charge"], threshold, self.settings.get_geometry(*self._shape[::-1]).scale)

    def _create_result(self, mask: Array) -> Result:
        return Result(
            mask, Frame(self._frame.index, self._frame.timestamp, {}, self._frame.records), self.settings.counting
        )


def _reject_unknown_keys(keys: Mapping[str, Any], known_keys: Sequence[str]) -> None:
    for key in keys.keys() - known_keys:
        suggestions = "".join(f"; did you mean {match}?" for match in get_close_matches(key, known_keys, 1))
        raise TypeError(f"unknown Detector keyword {key}{suggestions}")
