"""The merges are SciPy's. Only centroid linkage breaks ties in its own way."""

from itertools import product

import numpy as np
import pytest
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist

from dmql.kernels.points.linkage import merged_pairs
from dmql.tasks.clusters.hierarchy import merges_along


@pytest.mark.parametrize("size", [2, 3, 40, 1_500])
@pytest.mark.parametrize(
    ("linkage", "values"),
    [*product(["complete", "average", "ward"], [1, 4, 10**9]), ("centroid", 10**9)],
)
def test_merges_are_scipys(linkage, size, values):
    triangle = pdist(np.random.default_rng(size).integers(values, size=(size, 3)), "cityblock")
    expected = hierarchy.linkage(triangle, linkage)
    merges = merges_along(*merged_pairs(triangle, size, linkage))
    np.testing.assert_array_equal(merges[:, [0, 1, 3]], expected[:, [0, 1, 3]])
    np.testing.assert_allclose(merges[:, 2], expected[:, 2], rtol=1e-12)


@pytest.mark.parametrize("values", [1, 3, 6])
def test_among_ties_the_nearest_centroids_merge(values):
    points = np.random.default_rng(values).integers(values, size=(60, 3))
    members = {row: [row] for row in range(len(points))}
    merges = merges_along(*merged_pairs(pdist(points), len(points), "centroid"))
    for number, (one, other, height, _) in enumerate(merges, len(points)):
        means = {name: points[rows].mean(axis=0) for name, rows in members.items()}
        assert height == pytest.approx(pdist(list(means.values())).min(), abs=1e-7)
        assert height == pytest.approx(np.linalg.norm(means[one] - means[other]), abs=1e-7)
        members[number] = members.pop(one) + members.pop(other)
