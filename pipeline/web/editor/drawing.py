"""What the editor draws for one camera."""

from dataclasses import asdict
from typing import Any, Self

from pydantic import BaseModel, ConfigDict

from pipeline.config.schema import CameraConfig
from pipeline.errors import UserError
from pipeline.events.records import compute_digest
from stages.counting.settings import CountingSettings
from stages.settings import SettingError

type Points = list[tuple[float, float]]


class StrictModel(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class LineDrawing(StrictModel):
    name: str
    points: Points
    leg: str | None = None


class ZoneDrawing(StrictModel):
    name: str
    points: Points


class CalibrationDrawing(StrictModel):
    image_points: Points = []
    ground_points: Points = []
    lines: list[str] = []
    distance_m: float | None = None


class Drawing(StrictModel):
    """Image positions are fractions of the frame."""

    lines: list[LineDrawing] = []
    zones: list[ZoneDrawing] = []
    exclusions: list[Points] = []
    calibration: CalibrationDrawing | None = None
    speed_unit: str = "km/h"

    @classmethod
    def from_settings(cls, counting: dict[str, Any], exclusions: Any) -> Self:
        """Return the drawing in `counting`, which is `asdict` of a CountingSettings."""
        return cls(exclusions=exclusions, **{key: counting[key] for key in cls.model_fields if key in counting})

    @classmethod
    def from_camera(cls, camera: CameraConfig) -> Self:
        return cls.from_settings(asdict(camera.counting), camera.detector.exclusions)

    def check_shapes(self) -> None:
        """Raise UserError unless the lines, zones and calibration are valid."""
        try:
            CountingSettings(**self.model_dump(exclude={"exclusions"}))
        except SettingError as error:
            raise UserError(str(error)) from None

    def get_revision(self) -> str:
        return compute_digest(self.model_dump_json())
