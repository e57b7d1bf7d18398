"""The chain of nearest neighbours gives SciPy's dendrograms, ties and all."""

import numpy as np
import pytest
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist

from dmql.kernels.linkage import LINKAGES, merged_pairs
from dmql.tasks.clusters.hierarchy import merges_along


@pytest.mark.parametrize("linkage", LINKAGES)
@pytest.mark.parametrize("size", [2, 3, 40, 1_500])
@pytest.mark.parametrize("values", [1, 4, 10**9])
def test_merges_are_scipys(linkage, size, values):
    triangle = pdist(np.random.default_rng(size).integers(values, size=(size, 3)), "cityblock")
    expected = hierarchy.linkage(triangle, linkage)
    merges = merges_along(*merged_pairs(triangle, size, linkage))
    np.testing.assert_array_equal(merges[:, [0, 1, 3]], expected[:, [0, 1, 3]])
    np.testing.assert_allclose(merges[:, 2], expected[:, 2], rtol=1e-12)
