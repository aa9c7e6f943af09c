"""A motion and traffic sensor for fixed cameras."""

from stages.counting.results import CrossingResult, MovementResult, ZoneOccupancyResult, ZoneVisitResult
from stages.counting.settings import Calibration, Line, Zone
from stages.detector import Detector, Result
from stages.flow.records import MotionClass
from stages.records import DetectedObject, Track
from stages.settings import SettingError
lazy from stages.flow.classes import group_motion_classes
lazy from stages.flow.estimate import estimate_flow
lazy from stages.parts import ObjectPart

__all__ = [
    "Calibration",
    "CrossingResult",
    "DetectedObject",
    "Detector",
    "Line",
    "MotionClass",
    "MovementResult",
    "ObjectPart",
    "Result",
    "SettingError",
    "Track",
    "Zone",
    "ZoneOccupancyResult",
    "ZoneVisitResult",
    "estimate_flow",
    "group_motion_classes",
]
