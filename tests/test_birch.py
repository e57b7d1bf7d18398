"""BIRCH's subclusters, against scikit-learn's."""

import numpy as np
import pytest
from sklearn.cluster import Birch

from dmql.kernels.points.birch import subclusters


def in_order(means):
    return means[np.lexsort(means.T)]


@pytest.mark.parametrize(
    ("size", "width", "radius"), [(1, 2, 1), (900, 1, 0.01), (2_000, 3, 0.4), (4_000, 5, 0.2)]
)
def test_subclusters_are_scikit_learns(size, width, radius):
    points = np.random.default_rng(size).normal(size=(size, width))
    peer = Birch(threshold=radius, n_clusters=None, compute_labels=False).fit(points)
    found = subclusters(points.T.copy(), radius).T
    np.testing.assert_allclose(in_order(found), in_order(peer.subcluster_centers_), atol=1e-9)


def test_far_from_the_origin_they_are_the_same():
    points = np.random.default_rng(0).normal(size=(2, 500))
    near, far = subclusters(points, 0.3), subclusters(points + 1e9, 0.3) - 1e9
    np.testing.assert_allclose(far, near, atol=1e-5)


@pytest.mark.parametrize("step", [1.0, 1e300])
def test_without_a_radius_each_distinct_point_is_one(step):
    values = np.arange(-2_000.0, 2_000) * step
    assert sorted(subclusters(values[None], 0)[0]) == list(values)


def test_copies_are_one_subcluster():
    assert subclusters(np.full((2, 300), 0.1), 0).tolist() == [[0.1], [0.1]]
