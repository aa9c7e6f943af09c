"""The color wheel for flow fields."""

import cv2
import numpy as np

from stages.frame import Array

_MIN_SPEED = 0.05  # Slower vectors are noise, and do not set the scale.
_SATURATED_PERCENTILE = 98  # Of the speeds, so that a few outliers do not desaturate the image.


def render_flow(flow: Array) -> Array:
    """Return a BGR image: hue is direction (red is right), saturation is speed, and black is unknown."""
    is_known = ~np.isnan(flow[..., 0])
    velocity_x, velocity_y = cv2.split(np.where(np.isnan(flow), np.float32(0), flow))
    speed, angle = cv2.cartToPolar(velocity_x, velocity_y, angleInDegrees=True)
    moving_speeds = speed[speed > _MIN_SPEED]
    saturated_speed = float(np.percentile(moving_speeds, _SATURATED_PERCENTILE)) if moving_speeds.size else 1.0
    hue = cv2.convertScaleAbs(angle, alpha=255 / 360)
    saturation = cv2.convertScaleAbs(speed, alpha=255 / saturated_speed)
    return cv2.cvtColor(cv2.merge([hue, saturation, is_known * np.uint8(255)]), cv2.COLOR_HSV2BGR_FULL)
