"""The mask score, and the committed baseline that it must hold."""

import json
from pathlib import Path
from statistics import mean

import numpy as np

from benchmarks.footage import Clip
from benchmarks.segmentation import MaskScore, score_clip

BASELINE = json.loads((Path(__file__).parent / "segmentation_baseline.json").read_text())


def test_f_measure_holds_the_baseline(shared_directory):
    expected = BASELINE["f_measure"]
    scores = {name: score_clip(Clip(shared_directory / "footage" / name), [*expected]) for name in expected["liac"]}
    for segmenter, expected_scores in expected.items():
        changes = {name: scores[name][segmenter].f_measure - value for name, value in expected_scores.items()}
        assert mean(changes.values()) >= -BASELINE["tolerance"], (segmenter, changes)
        assert min(changes.values()) >= -BASELINE["clip_tolerance"], (segmenter, changes)


def test_shadows_are_background_and_other_labels_are_not_scored():
    score = MaskScore()
    score.add_frame(np.array([255, 255, 0, 255, 255, 255, 0, 0]), np.array([255, 255, 255, 0, 50, 170, 85, 0]))
    assert score.f_measure == 4 / 7
