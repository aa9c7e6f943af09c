"""The public flow function. Its kernels load on the first call."""

from typing import Any

import numpy as np

from stages.flow.settings import PaperFlowSettings
from stages.frame import Array
lazy from stages.flow.fast import estimate_fast_flow
lazy from stages.flow.paper import estimate_paper_flow


def _validate_frame(name: str, frame: Array) -> None:
    if not isinstance(frame, np.ndarray):
        raise TypeError(f"{name} must be a NumPy array; got {type(frame).__name__}")
    if frame.dtype != np.uint8 or frame.ndim != 2 or not frame.size:
        raise ValueError(f"{name} must be a non-empty gray uint8 image; got dtype {frame.dtype}, shape {frame.shape}")


def estimate_flow(previous_frame: Array, current_frame: Array, method: str = "fast", **settings: Any) -> Array:
    """Return each pixel's motion from `previous_frame` to `current_frame`, both gray uint8.

    The result is float32 of shape (height, width, 2): x and y in pixels, NaN where unknown. `method` is "fast" or
    "paper"; `settings` are the fields of `PaperFlowSettings`, for the latter.
    """
    _validate_frame("previous_frame", previous_frame)
    _validate_frame("current_frame", current_frame)
    if previous_frame.shape != current_frame.shape:
        sizes = (f"{frame.shape[1]}x{frame.shape[0]}" for frame in (previous_frame, current_frame))
        raise ValueError(f"the frames must have the same size; got {' and '.join(sizes)}")
    if method == "paper":
        return estimate_paper_flow(previous_frame, current_frame, PaperFlowSettings(**settings)).flow
    if method != "fast":
        raise ValueError(f"method must be fast or paper; got {method!r}")
    if settings:
        raise ValueError(f"the fast method has no settings; got {', '.join(settings)}")
    return estimate_fast_flow(np.ascontiguousarray(previous_frame), np.ascontiguousarray(current_frame))
