"""OpenCV's background subtractors with the usual clean-up: median, closing and contours."""

import cv2
import numpy as np

from stages.frame import Array

PEER_NAMES = ("MOG2", "KNN")
SHADOW_VALUE = 127


class OpenCvDetector:
    def __init__(self, name: str = "MOG2") -> None:
        self._subtractor = getattr(cv2, f"createBackgroundSubtractor{name}")()
        self._closing_kernel = np.ones((5, 5), np.uint8)

    def process_frame(self, image: Array) -> tuple[Array, list[tuple[int, ...]]]:
        """Return the mask and the objects' boxes."""
        mask = cv2.threshold(self._subtractor.apply(image), SHADOW_VALUE, 255, cv2.THRESH_BINARY)[1]
        mask = cv2.morphologyEx(cv2.medianBlur(mask, 5), cv2.MORPH_CLOSE, self._closing_kernel)
        contours, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        return mask, [tuple(cv2.boundingRect(contour)) for contour in contours]
