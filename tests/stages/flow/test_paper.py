import cv2
import numpy as np
import pytest

from stages.flow.classes import group_motion_classes
from stages.flow.estimate import estimate_flow
from stages.flow.local_estimates import COMPLETE, NO_ESTIMATE, PARTIAL, compute_gradients, estimate_local_motion
from stages.flow.paper import estimate_paper_flow, train_neural_gas
from stages.flow.settings import PaperFlowSettings
from tests.support.motion import create_eight_squares, create_texture, quantize_image, read_flow_pair


def compute_errors(flow, truth):
    return np.linalg.norm(flow - truth, axis=2)


def estimate_reference_motion(gradients, y, x, settings):
    """Equations 3 to 5 with NumPy's condition number and pseudo-inverse."""
    own = gradients[:, y, x]
    if np.hypot(*own[:2]) < settings.min_gradient or abs(own[2]) < settings.min_temporal_difference:
        return NO_ESTIMATE, None
    systems = [np.array([own, gradients[:, y + dy, x + dx]]) for dy, dx in ((0, 1), (1, 0), (1, 1), (1, -1))]
    best = min(systems, key=lambda system: np.linalg.cond(system[:, :2]))
    velocity = -np.linalg.pinv(best[:, :2]) @ best[:, 2]
    if np.hypot(*velocity) > settings.max_speed:
        return NO_ESTIMATE, None
    return COMPLETE if np.linalg.cond(best[:, :2]) <= settings.max_condition_number else PARTIAL, velocity


def test_gradients_of_a_moving_ramp():
    y, x = np.indices((8, 9), np.uint8)
    gradients = compute_gradients(3 * x + 5 * y + 20, 3 * x + 5 * y + 13)
    assert (gradients == np.reshape([3, 5, -7], (3, 1, 1))).all()


def test_local_estimates_match_the_reference():
    texture = create_texture((24, 25), 0)
    frames = quantize_image(texture[:, 1:]), quantize_image(texture[:, :-1], 2)
    settings = PaperFlowSettings(min_gradient=5.1, min_temporal_difference=1)
    flow, kinds = estimate_local_motion(*frames, settings)
    gradients = compute_gradients(*frames).astype(float)
    for y, x in np.ndindex(22, 21):
        kind, velocity = estimate_reference_motion(gradients, y, x + 1, settings)
        assert kinds[y, x + 1] == kind
        assert kind == NO_ESTIMATE or flow[y, x + 1] == pytest.approx(velocity, abs=1e-4)
    assert set(kinds.ravel()) == {NO_ESTIMATE, PARTIAL, COMPLETE}


def test_training_matches_equation_7():
    generator = np.random.default_rng(0)
    weights = generator.normal(size=(101, 4)) * (40, 30, 1, 2)
    samples, expected, variances = weights[generator.permutation(60)], weights.copy(), weights.var(axis=0)
    for sample, rate, extent in zip(samples, np.geomspace(0.3, 0.05, 60), np.geomspace(0.1, 0.03, 60), strict=True):
        distances = np.sqrt(((expected - sample) ** 2 / variances).sum(axis=1))
        ranks = (distances - distances.min()) / np.ptp(distances)
        expected[:, 2:] += rate * np.exp(-ranks / extent)[:, None] * (sample - expected)[:, 2:]
    assert np.abs(expected - weights).max() > 0.1
    np.testing.assert_allclose(train_neural_gas(weights, samples), expected[:, 2:], atol=0.002)


@pytest.mark.parametrize(("side", "gap"), [(6, 8), (10, 12), (20, 40), (40, 20)])
def test_eight_squares_give_eight_classes_and_no_vector_on_the_background(side, gap):
    previous, current, truth, squares = create_eight_squares(side, gap)
    flow = estimate_flow(previous, current, "paper")
    assert np.isnan(flow[squares < 0]).all()
    assert np.isnan(flow[cv2.erode(previous & current, np.ones((5, 5))) > 0]).all()
    assert np.nanmean(compute_errors(flow, truth)) < 0.1
    classes = group_motion_classes(flow)
    assert classes.max() == 7
    assert len(set(zip(squares[classes >= 0], classes[classes >= 0], strict=True))) == 8


def test_training_recovers_the_edges_from_the_aperture_problem():
    previous, current, truth, _ = create_eight_squares(20)
    local_flow, kinds = estimate_local_motion(previous, current, PaperFlowSettings())
    assert compute_errors(local_flow, truth)[kinds == PARTIAL].mean() > 0.45
    assert compute_errors(estimate_flow(previous, current, "paper"), truth)[kinds == PARTIAL].mean() < 0.1


def test_gaussian_initialization_is_worse():
    previous, current, truth, _ = create_eight_squares()
    flow = estimate_flow(previous, current, "paper", initialization="gaussian")
    assert np.nanmean(compute_errors(flow, truth)) > 0.2


def test_the_seed_determines_the_result():
    frames = create_eight_squares()[:2]
    first, second, other = (estimate_flow(*frames, "paper", seed=seed).tobytes() for seed in (1, 1, 2))
    assert first == second != other


def test_a_velocity_component_without_variance_stays_finite():
    weights = np.array([[0, 0, 1, 0], [5, 0, 1, 0], [9, 0, 1, 0]], float)
    np.testing.assert_allclose(train_neural_gas(weights, weights), weights[:, 2:])


def test_yosemite_has_the_papers_sizes(shared_directory):
    previous, current, truth = read_flow_pair(shared_directory / "flow/Yosemite")
    result = estimate_paper_flow(previous, current, PaperFlowSettings())
    assert np.nanmean(compute_errors(result.flow, truth)) <= 0.5
    assert (result.complete_count, result.unit_count) == pytest.approx((6304, 20033), rel=0.1)


def test_a_large_pair_is_refused():
    frames = np.random.default_rng(0).integers(0, 256, (2, 480, 640), np.uint8)
    with pytest.raises(ValueError, match="use the fast method"):
        estimate_flow(*frames, "paper")
