"""Scores of crossings and identities against labels."""

import json
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from benchmarks.footage import Clip
from stages.counting.settings import Line
from stages.frame import Array

MAX_FRAME_DIFFERENCE = 12
MIN_BOX_OVERLAP = 0.5
MOTION_VECTORS = {"up": (0, -1), "down": (0, 1), "left": (-1, 0), "right": (1, 0)}


class Passage(NamedTuple):
    """A counted or labelled crossing."""

    line_index: int
    is_forward: bool
    frame_index: int  # In the original clip.
    is_doubtful: bool = False


class CrossingScore(NamedTuple):
    match_count: int
    false_counts: list[Passage]
    missed_labels: list[Passage]

    @property
    def f1(self) -> float:
        return 2 * self.match_count / (2 * self.match_count + len(self.false_counts) + len(self.missed_labels))


def read_crossing_labels(clip: Clip) -> tuple[list[Line], list[Passage]]:
    """Return the lines, mirrored for a flipped clip, and their labels."""
    lines, labels = [], []
    for index, line in enumerate(json.loads((clip.directory / "crossings.json").read_text())["lines"]):
        (x0, y0), (x1, y1) = line["points"]
        # Swapping the ends of a mirrored line keeps each vehicle's direction.
        points = ((1 - x1, y1), (1 - x0, y0)) if clip.variant == "flipped" else ((x0, y0), (x1, y1))
        lines.append(Line(name=line["name"], points=points))
        for label in line["crossings"]:
            dx, dy = MOTION_VECTORS[label["moving"]]
            labels.append(Passage(index, dy * (x1 - x0) > dx * (y1 - y0), label["frame"], label["doubtful"]))
    return lines, labels


def score_crossings(counts: list[Passage], labels: list[Passage]) -> CrossingScore:
    """Pair counts with labels one to one, maximizing the certain pairs first and the doubtful pairs second."""
    gains = np.zeros((len(counts), len(labels)))
    for row, count in enumerate(counts):
        for column, label in enumerate(labels):
            difference = abs(count.frame_index - label.frame_index)
            if count[:2] == label[:2] and difference <= MAX_FRAME_DIFFERENCE:
                gains[row, column] = (1e4 if label.is_doubtful else 1e8) - difference**2
    pairs = {row: column for row, column in zip(*linear_sum_assignment(-gains), strict=True) if gains[row, column]}
    return CrossingScore(
        sum(not labels[column].is_doubtful for column in pairs.values()),
        [count for row, count in enumerate(counts) if row not in pairs],
        [label for column, label in enumerate(labels) if column not in pairs.values() and not label.is_doubtful],
    )


def compute_idf1(boxes: Array, true_boxes: Array) -> float:
    """Return the IDF1 of Ristani et al. Both arrays have MOTChallenge rows: frame, ID, x, y, width, height."""
    if not len(boxes):
        return 0.0
    rows, columns = (np.unique(array[:, 1], return_inverse=True)[1] for array in (boxes, true_boxes))
    match_counts = np.zeros((rows.max() + 1, columns.max() + 1))
    for frame_number in np.unique(true_boxes[:, 0]):
        is_present, is_truly_present = boxes[:, 0] == frame_number, true_boxes[:, 0] == frame_number
        first, second = boxes[is_present, None, 2:6], true_boxes[None, is_truly_present, 2:6]
        ends = np.minimum(first[..., :2] + first[..., 2:], second[..., :2] + second[..., 2:])
        intersection = np.maximum(ends - np.maximum(first[..., :2], second[..., :2]), 0).prod(axis=2)
        union = first[..., 2:].prod(axis=2) + second[..., 2:].prod(axis=2) - intersection
        match_counts[np.ix_(rows[is_present], columns[is_truly_present])] += intersection >= MIN_BOX_OVERLAP * union
    return float(2 * match_counts[linear_sum_assignment(-match_counts)].sum() / (len(boxes) + len(true_boxes)))
