"""The live flow stage."""

import numpy as np

from stages.flow.classes import MAX_CLASS_COUNT
from stages.flow.grids import build_grid_pyramid
from stages.flow.pyramid import Pyramid
from stages.flow.records import CELL_SIZE, MotionClass
from stages.flow.settings import FlowSettings
from stages.flow.silhouettes import StageInput, describe_objects
from stages.frame import Frame, FrameGeometry, PlaneSpec, Stage
from stages.records import DetectedObject, RecordArray, get_record_dtype, pack_records

MIN_OBJECT_AREA = 24  # In analysis pixels.
MAX_OBJECT_COUNT = 500  # Only the largest are measured, which bounds the cost of a frame full of noise.
UNIT_BUDGET = 900  # Per frame, shared equally by the objects.
MIN_UNIT_COUNT, MAX_UNIT_COUNT = 96, 800  # Per object.


class FlowStage(Stage):
    """Gives each object a velocity and its motion classes.

    Once per frame (Δt) the previous frame's classes seed the units; `inner_iterations` epochs (ΔT) then train them.
    """

    def __init__(self, settings: FlowSettings, geometry: FrameGeometry) -> None:
        self._settings, self._scale = settings, geometry.scale
        self._previous_pyramid: Pyramid = ()
        self._previous_timestamp = np.inf
        self._previous_classes = pack_records(MotionClass, [])

    @classmethod
    def get_output_planes(cls, geometry: FrameGeometry) -> dict[str, PlaneSpec]:
        return {"flow": PlaneSpec((*(-(-size // CELL_SIZE) for size in geometry.shape), 2), np.float32)}

    def process_frame(self, frame: Frame) -> None:
        objects = frame.get_records(DetectedObject)
        pyramid = build_grid_pyramid(frame.planes["luma"])
        classes = np.empty(MAX_CLASS_COUNT * min(len(objects), MAX_OBJECT_COUNT), get_record_dtype(MotionClass))
        class_count = 0
        frame.planes["flow"].fill(np.nan)
        if (duration := frame.timestamp - self._previous_timestamp) > 0:
            inputs = StageInput(
                current=pyramid,
                previous=self._previous_pyramid,
                previous_classes=self._previous_classes,
                labels=frame.planes["object_labels"],
                scale=self._scale,
                duration=float(duration),
                epoch_count=int(self._settings.inner_iterations),
                min_area=self._get_min_area(objects),
                max_unit_count=min(max(UNIT_BUDGET // (len(objects) or 1), MIN_UNIT_COUNT), MAX_UNIT_COUNT),
            )
            class_count = describe_objects(inputs, objects, frame.planes["flow"], classes)
        self._previous_pyramid, self._previous_timestamp = pyramid, frame.timestamp
        self._previous_classes = classes[:class_count]
        frame.set_records(MotionClass, self._previous_classes.copy())

    def _get_min_area(self, objects: RecordArray) -> int:
        min_area = MIN_OBJECT_AREA * self._scale**2
        if len(objects) <= MAX_OBJECT_COUNT:
            return min_area
        return max(min_area, int(np.sort(objects["area"])[-MAX_OBJECT_COUNT - 1]) + 1)
