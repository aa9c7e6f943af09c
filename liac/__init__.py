"""A motion and traffic sensor for fixed cameras."""

from stages.counting.records import SIZE_CLASS_NAMES, Crossing, Movement, ZoneOccupancy, ZoneVisit
from stages.counting.settings import Calibration, Line, Zone
from stages.detector import Detector, Result
from stages.flow.records import MotionClass
from stages.records import DetectedObject, Track

lazy from stages.flow.estimate import estimate_flow
lazy from stages.parts import ObjectPart

__all__ = [
    "SIZE_CLASS_NAMES",
    "Calibration",
    "Crossing",
    "DetectedObject",
    "Detector",
    "Line",
    "MotionClass",
    "Movement",
    "ObjectPart",
    "Result",
    "Track",
    "Zone",
    "ZoneOccupancy",
    "ZoneVisit",
    "estimate_flow",
]
