"""The output of layer 3 in both models: the mask, the objects and the feedback labels."""

import cv2
import numpy as np

from stages.components import AREA, BOTTOM, CHARGE_SUM, COMPONENT, END, LEFT, RIGHT, ROW, START, TOP, allocate_runs
from stages.detector_settings import DetectorSettings
from stages.frame import BACKGROUND, FOREGROUND, Array, Frame, FrameGeometry, PlaneSpec, Stage
from stages.jit import kernel
from stages.records import DetectedObject, get_record_dtype

OUTPUT_DTYPES: dict[str, type[np.generic]] = {"mask": np.uint8, "object_labels": np.uint16, "feedback": np.uint8}


@kernel
def describe_objects(components: Array, labels: Array, geometry: Array, shift: Array, objects: Array) -> int:
    """Fill `objects` from the FOREGROUND components and return their count.

    `geometry` is (source width, source height, scale); `shift` is added to the components' positions.
    """
    source_width, source_height, scale = geometry[0], geometry[1], geometry[2]
    object_count = 0
    for index in range(len(components)):
        if labels[index] == FOREGROUND:
            component, record = components[index], objects[object_count]
            record.x, record.y = (component[LEFT] + shift[0]) * scale, (component[TOP] + shift[1]) * scale
            record.width = min((component[RIGHT] + shift[0]) * scale, source_width) - record.x
            record.height = min((component[BOTTOM] + shift[1]) * scale, source_height) - record.y
            record.area = component[AREA] * scale * scale
            record.charge = component[CHARGE_SUM] / component[AREA]
            record.velocity_x = record.velocity_y = np.nan
            record.motion_class_count = 0
            object_count += 1
    return object_count


@kernel
def paint_runs(runs: Array, labels: Array, shift: Array, mask: Array, object_labels: Array, feedback: Array) -> None:
    """Paint each run, displaced by `shift`, into cleared planes according to its component's label."""
    object_numbers, object_count = np.zeros(labels.size, np.uint16), 0
    for index in range(labels.size):
        if labels[index] == FOREGROUND and object_count < 65535:
            object_count += 1
            object_numbers[index] = object_count
    for index in range(len(runs)):
        label, number = labels[runs[index, COMPONENT]], object_numbers[runs[index, COMPONENT]]
        row, start, end = runs[index, ROW] + shift[1], runs[index, START] + shift[0], runs[index, END] + shift[0]
        if label != BACKGROUND:
            feedback[row, start:end].fill(label)
        if label == FOREGROUND:
            mask[row, start:end].fill(255)
            object_labels[row, start:end].fill(number)


def rasterize_exclusions(settings: DetectorSettings, geometry: FrameGeometry) -> Array:
    """Return a plane that is 0 inside the exclusion polygons and 255 elsewhere."""
    included = np.full(geometry.shape, 255, np.uint8)
    size = np.array([geometry.source_width, geometry.source_height]) / geometry.scale
    for polygon in settings.exclusions:
        cv2.fillPoly(included, [np.rint(np.array(polygon) * size).astype(np.int32)], (0,))
    return included


class SilhouetteStage(Stage):
    """Base of both models' fusion stages."""

    def __init__(self, settings: DetectorSettings, geometry: FrameGeometry, default_min_area: float = 0) -> None:
        self._geometry = np.array([geometry.source_width, geometry.source_height, geometry.scale])
        self._min_area = (default_min_area if settings.min_area is None else settings.min_area) / geometry.scale**2
        self._max_area = (settings.max_area or np.inf) / geometry.scale**2
        self._included = rasterize_exclusions(settings, geometry) if settings.exclusions else None
        self._run_buffer = allocate_runs(geometry.shape)

    @classmethod
    def get_output_planes(cls, geometry: FrameGeometry) -> dict[str, PlaneSpec]:
        return {name: PlaneSpec(geometry.shape, dtype) for name, dtype in OUTPUT_DTYPES.items()}

    def _clear_silhouettes(self, frame: Frame) -> None:
        for name in OUTPUT_DTYPES:
            frame.planes[name].fill(0)

    def _write_silhouettes(self, frame: Frame, runs: Array, components: Array, labels: Array, shift: Array) -> None:
        self._clear_silhouettes(frame)
        paint_runs(runs, labels, shift, *(frame.planes[name] for name in OUTPUT_DTYPES))
        objects = np.empty(len(components), get_record_dtype(DetectedObject))
        object_count = describe_objects(components, labels, self._geometry, shift, objects)
        frame.set_records(DetectedObject, objects[:object_count])
