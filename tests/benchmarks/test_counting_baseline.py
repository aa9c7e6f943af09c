"""The counting scores, and the committed baseline that they must hold."""

import json
from pathlib import Path

import numpy as np
import pytest

from benchmarks.counting import score_clip_crossings, score_clip_identities
from benchmarks.counting_scores import Passage, compute_idf1, score_crossings
from benchmarks.footage import Clip
from stages.chain import ChainSettings

BASELINE = json.loads((Path(__file__).parent / "counting_baseline.json").read_text())


def test_crossing_f1_holds_the_baseline(shared_directory):
    scores = {
        name: score_clip_crossings(Clip(shared_directory / "footage" / name), ChainSettings(), ["liac"])[0].f1
        for name in BASELINE["crossing_f1"]
    }
    assert np.mean([*scores.values()]) >= np.mean([*BASELINE["crossing_f1"].values()]) - BASELINE["tolerance"], scores


@pytest.mark.parametrize(("name", "expected"), BASELINE["idf1"].items())
def test_idf1_holds_the_baseline(shared_directory, name, expected):
    (score,) = score_clip_identities(Clip(shared_directory / "footage" / name), ChainSettings(), ["liac"])
    assert score >= expected - BASELINE["tolerance"]


@pytest.mark.parametrize(
    ("counts", "labels", "expected_f1"),
    [
        pytest.param([(0, True, 22)], [(0, True, 10)], 1, id="12 frames apart"),
        pytest.param([(0, True, 23)], [(0, True, 10)], 0, id="13 frames apart"),
        pytest.param([(0, False, 10)], [(0, True, 10)], 0, id="other direction"),
        pytest.param([(1, True, 10)], [(0, True, 10)], 0, id="other line"),
        pytest.param([(0, True, 10), (0, True, 11)], [(0, True, 10)], 2 / 3, id="one to one"),
        pytest.param([(0, True, 20), (0, True, 31)], [(0, True, 10), (0, True, 21)], 1, id="not greedy"),
        pytest.param([(0, True, 10), (0, True, 50)], [(0, True, 10), (0, True, 50, True)], 1, id="doubtful counted"),
        pytest.param([(0, True, 10)], [(0, True, 15), (0, True, 10, True)], 1, id="doubtful missed"),
    ],
)
def test_crossings_pair_with_labels(counts, labels, expected_f1):
    score = score_crossings([Passage(*row) for row in counts], [Passage(*row) for row in labels])
    assert score.f1 == pytest.approx(expected_f1)


def test_idf1_credits_only_the_longer_identity_and_boxes_that_overlap_by_half():
    true_boxes = np.array([(frame, 7, 0, 0, 10, 10) for frame in range(10)], float)
    boxes = np.array([(frame, 1 + (frame >= 7), 4 if frame == 0 else 3, 0, 10, 10) for frame in range(10)], float)
    assert compute_idf1(boxes, true_boxes) == pytest.approx(0.6)
