import numpy as np
import pytest

from stages.flow.classes import NO_CLASS, cluster_velocities, group_motion_classes


@pytest.mark.parametrize(
    "centers", [[(0, 0)], [(1, 0), (-1, 0)], [(4, 0), (6, 0)], [(12, 0), (15, 0)], [(0, 0), (0, 2), (2, 0), (9, 9)]]
)
def test_prototypes_are_the_mean_size_and_scatter_of_each_group(centers):
    generator = np.random.default_rng(0)
    groups = generator.integers(0, len(centers), 200)
    velocities = (np.array(centers)[groups] + generator.normal(0, 0.1, (200, 2))).astype(np.float32)
    prototypes, labels = cluster_velocities(velocities, 0.6)
    assert len(prototypes) == len(set(zip(groups, labels, strict=True))) == len(centers)
    for label, prototype in enumerate(prototypes):
        members = velocities[labels == label].astype(float)
        assert prototype == pytest.approx(
            [*members.mean(axis=0), len(members), members.var(axis=0).sum() * len(members)]
        )


def test_velocities_spread_by_perspective_are_one_class():
    velocities = np.column_stack([np.zeros(100), np.linspace(7, 11, 100)]).astype(np.float32)
    assert set(cluster_velocities(velocities, 0.6)[1]) == {0}


def test_outliers_have_no_class():
    velocities = np.float32([(1, 1)] * 50 + [(-7, 3)] * 2)
    assert cluster_velocities(velocities, 0.6)[1].tolist() == [0] * 50 + [NO_CLASS] * 2


def test_a_class_is_connected_and_uniform():
    flow = np.full((10, 40, 2), np.nan, np.float32)
    flow[:, :10], flow[:, 10:20], flow[:, 30:] = (1, 0), (0, 2), (1, 0)
    expected = np.repeat([0, 1, NO_CLASS, 2], 10)
    assert (group_motion_classes(flow) == expected).all()


def test_a_field_without_vectors_has_no_class():
    assert (group_motion_classes(np.full((4, 5, 2), np.nan, np.float32)) == NO_CLASS).all()
