import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from stages.components import COMPONENT, allocate_runs, find_components
from stages.frame import BACKGROUND, FOREGROUND, GHOST
from stages.records import DetectedObject, get_record_dtype
from stages.silhouettes import describe_objects, paint_runs


@st.composite
def draw_masks(draw):
    shape = draw(st.integers(1, 40)), draw(st.integers(1, 100))
    generator = np.random.default_rng(draw(st.integers(0, 1000)))
    return np.where(generator.random(shape) < draw(st.floats(0, 1)), 255, 0).astype(np.uint8)


@given(draw_masks())
def test_components_match_scipy(mask):
    charge = np.random.default_rng(0).integers(0, 256, mask.shape, np.uint8)
    runs, components = find_components(mask, charge, allocate_runs(mask.shape))
    labels, _ = ndimage.label(mask)
    expected = [
        [columns.start, rows.start, columns.stop, rows.stop, (labels == number).sum(), charge[labels == number].sum()]
        for number, (rows, columns) in enumerate(ndimage.find_objects(labels), 1)
    ]
    assert components.tolist() == expected
    assert all((labels[row, start:end] == component + 1).all() for row, start, end, component in runs)


def test_a_checkerboard_fits_the_run_table():
    mask = (np.indices((9, 11)).sum(axis=0) % 2 == 0) * np.uint8(255)
    runs, _ = find_components(mask, mask, allocate_runs(mask.shape))
    assert runs[:, COMPONENT].tolist() == list(range(50))


@given(draw_masks())
def test_painting_and_records_follow_the_labels_and_the_shift(mask):
    runs, components = find_components(mask, mask, allocate_runs(mask.shape))
    labels = np.resize(np.array([FOREGROUND, GHOST, BACKGROUND], np.uint8), len(components))
    shift, padding = np.array([2, 1]), ((1, 0), (2, 0))
    expected_feedback = np.pad(np.append(BACKGROUND, labels)[ndimage.label(mask)[0]], padding)
    expected_numbers, expected_count = ndimage.label(expected_feedback == FOREGROUND)
    painted, numbers, feedback = (np.zeros(expected_feedback.shape, dtype) for dtype in ("u1", "u2", "u1"))
    paint_runs(runs, labels, shift, painted, numbers, feedback)
    np.testing.assert_array_equal(feedback, expected_feedback)
    np.testing.assert_array_equal(numbers, expected_numbers)
    np.testing.assert_array_equal(painted, 255 * (expected_numbers > 0))

    objects = np.empty(len(components), get_record_dtype(DetectedObject))
    assert describe_objects(components, labels, np.array([1000, 1000, 3]), shift, objects) == expected_count
    for record, (rows, columns) in zip(objects.tolist(), ndimage.find_objects(expected_numbers), strict=False):
        expected_box = columns.start, rows.start, columns.stop - columns.start, rows.stop - rows.start
        assert record[:4] == tuple(3 * value for value in expected_box)
        assert record[5] == 255
