"""The script that liac is compared with: cv2.VideoCapture, resize, MOG2, median, closing and contours."""

import argparse
import sys
import time

import cv2

from benchmarks.peers import OpenCvDetector
from stages.frame import Array

MAX_ANALYSIS_WIDTH = 640
ANALYSIS_SIZE = 640, 360
MAX_BACKLOG_S = 0.5  # As in liac: an older frame is decoded, and then dropped.


def process_image(detector: OpenCvDetector, image: Array) -> None:
    detector.process_frame(cv2.resize(image, ANALYSIS_SIZE) if image.shape[1] > MAX_ANALYSIS_WIDTH else image)


def process_recording(path: str) -> None:
    """Use OpenCV's default threads, which are all cores."""
    capture, detector = cv2.VideoCapture(path), OpenCvDetector()
    while (image := capture.read()[1]) is not None:
        process_image(detector, image)


def process_live(path: str, duration_s: float) -> None:
    """Play `path` at its frame rate once a line arrives on standard input; print the fraction of frames dropped."""
    cv2.setNumThreads(1)
    capture, detector = cv2.VideoCapture(path, cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1]), OpenCvDetector()
    frame_rate = capture.get(cv2.CAP_PROP_FPS)
    process_image(detector, capture.read()[1])
    print("ready", flush=True)
    start_time = float(sys.stdin.readline())
    frame_count, dropped_count = round(duration_s * frame_rate), 0
    for index in range(frame_count):
        lag_s = time.monotonic() - (start_time + index / frame_rate)
        time.sleep(max(-lag_s, 0))
        if lag_s > MAX_BACKLOG_S:
            capture.grab()
            dropped_count += 1
        else:
            process_image(detector, capture.read()[1])
    print(dropped_count / frame_count)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path")
    parser.add_argument("--live", type=float, metavar="SECONDS")
    arguments = parser.parse_args()
    if arguments.live:
        process_live(arguments.path, arguments.live)
    else:
        process_recording(arguments.path)
