"""CLARANS, STING, WaveCluster, BANG and DBCLASD.

s-set1 is from Fränti and Virmajoki, t4.8k from Karypis's CLUTO, and the airports from the FAA.
"""

from itertools import combinations

import numpy as np
import pyarrow as pa
import pytest
import pywt
from scipy import ndimage
from scipy.spatial.distance import cdist
from sklearn.metrics import adjusted_rand_score

import dmql
from dmql.tasks.clusters.cells import Signal, packed
from dmql.tasks.clusters.methods.wavecluster import LOW_PASS
from tests.test_clusters_known_answers import agreement, load

BY_AREA = ["sting", "wavecluster", "bang", "dbclasd"]


def labels(con, how, points, names="xyz"):
    con.register("t", pa.table(dict(zip(names, points.T, strict=False))))
    con.execute(f"MINE CLUSTERS AS m FROM t USING {how}")
    return con.execute("APPLY m TO t")["cluster"].fill_null(0).to_numpy()


@pytest.mark.parametrize("method", ["clarans", *BY_AREA])
def test_the_defaults_find_the_fifteen_clusters_of_s_set1(con, method):
    load(con, "s-set1.arff")
    assert len(con.execute(f"MINE CLUSTERS AS m RELATED TO x, y FROM t USING {method}")) == 15
    assert agreement(con) > 0.9


@pytest.mark.parametrize("method", BY_AREA)
def test_the_defaults_find_the_six_shapes_of_t4(con, method):
    load(con, "cluto-t4-8k.arff")
    assert len(con.execute(f"MINE CLUSTERS AS m RELATED TO x, y FROM t USING {method}")) == 6
    assert agreement(con) > 0.85


@pytest.mark.parametrize("method", BY_AREA)
def test_squares_of_unequal_density_and_a_far_row(con, method):
    random = np.random.default_rng(7)
    squares = [random.random((1500, 2)), random.random((600, 2)) * 1.4 + [1.7, 0], [[1e5, 1e5]]]
    points = np.vstack(squares)
    found = labels(con, f"{method} WITH scale = false", points)
    assert adjusted_rand_score(np.repeat([1, 2, 0], [1500, 600, 1]), found) > 0.97
    assert found[-1] == 0
    order = random.permutation(len(points))
    assert (labels(con, f"{method} WITH scale = false", points[order]) == found[order]).all()


@pytest.mark.parametrize("method", ["clarans WITH k = 3", *BY_AREA])
def test_a_cluster_on_the_date_line_or_the_pole_is_one(con, method):
    random = np.random.default_rng(1)
    squares = [random.uniform(-3, 3, (500, 2)) + centre for centre in ([180, 50], [150, 60])]
    cap = np.column_stack([random.uniform(-180, 180, 500), 90 - 3 * np.sqrt(random.random(500))])
    points = np.vstack([*squares, cap])
    points[:, 0] = (points[:, 0] + 180) % 360 - 180
    found = labels(con, method, points, ["lon", "lat"])
    assert adjusted_rand_score(np.repeat([0, 1, 2], 500), found) > 0.97


@pytest.mark.parametrize("seed", range(3))
def test_clarans_reaches_the_best_medoids_of_a_few_rows(con, seed):
    points = np.random.default_rng(seed).random((16, 2))
    con.register("t", pa.table({"x": points[:, 0], "y": points[:, 1]}))
    found = con.execute("MINE CLUSTERS FROM t USING clarans WITH k = 3, scale false, restarts 20")
    cost = cdist(points, np.column_stack([found["x"], found["y"]])).min(axis=1).sum()
    least = min(
        cdist(points, points[[*own]]).min(axis=1).sum() for own in combinations(range(16), 3)
    )
    assert cost == pytest.approx(least)


@pytest.mark.parametrize(("method", "density"), [("sting", 3), ("wavecluster", 3.5)])
def test_a_given_density_gives_the_regions_of_a_dense_array(con, method, density):
    points = np.vstack([np.random.default_rng(5).random((3000, 2)), [[0, 0], [1, 1]]])
    cells = np.minimum(points * 32, 31).astype(int)
    counts = np.zeros((32, 32))
    np.add.at(counts, tuple(cells.T), 1)
    how = f"{method} WITH scale = false, cells = 32, density = {density}"
    if method == "sting":
        band = ndimage.correlate(counts, np.ones((3, 3)), mode="constant") / 9
    else:
        band, cells = counts.reshape(16, 2, 16, 2).mean(axis=(1, 3)), cells // 2
        how += ", wavelet = haar"
    expected, found = ndimage.label(band >= density)[0][tuple(cells.T)], labels(con, how, points)
    assert expected.max() > 5
    assert ((found == 0) == (expected == 0)).all()
    assert adjusted_rand_score(expected, found) == 1


@pytest.mark.parametrize(
    ("wavelet", "name"),
    [("haar", "haar"), ("db2", "db2"), ("cdf22", "bior2.2"), ("spline", "rbio3.1")],
)
def test_the_low_pass_band_is_that_of_pywavelets(wavelet, name):
    counts, taps = np.random.default_rng(0).poisson(1, (8, 8)).astype(float), LOW_PASS[wavelet]
    expected = pywt.dwt2(counts, name, mode="zero")[0] / 2
    signal = Signal.summed(packed(np.indices(counts.shape).reshape(2, -1)), counts.ravel(), 2)
    band = signal.filtered(taps, first=-2 * ((len(taps) - 1) // 2), stride=2)
    places = np.indices(expected.shape).reshape(2, -1)
    assert band.at(packed(places)) == pytest.approx(expected.ravel())


def test_bang_cuts_its_dendrogram_at_k(con):
    random = np.random.default_rng(0)
    points = random.normal(size=(3000, 2)) + np.repeat([[0, 0], [5, 0], [30, 0]], 1000, axis=0)
    for k, truth in [(3, [0, 1, 2]), (2, [0, 0, 2])]:
        found = labels(con, f"bang WITH k = {k}, scale = false", points)
        assert adjusted_rand_score(np.repeat(truth, 1000)[found > 0], found[found > 0]) > 0.9
        assert (found > 0).mean() > 0.9


@pytest.mark.parametrize("method", BY_AREA)
def test_many_dimensions_are_refused(con, method):
    with pytest.raises(dmql.Error, match=f"{method} takes at most 3 dimensions, and these .* 4"):
        labels(con, method, np.random.default_rng(0).random((50, 4)), "abcd")
