"""Clusters and outliers against slow, obvious twins, and against SciPy and scikit-learn."""

from itertools import combinations

import numpy as np
import pyarrow as pa
import pytest
from scipy.cluster import hierarchy
from scipy.spatial.distance import cdist
from sklearn import cluster, metrics, mixture, neighbors

from dmql.kernels.points import kdtree
from dmql.kernels.points.neighbours import count_within, nearest
from tests.benchmarks.clusters import assert_same_partition, blobs, squared_error

SEEDS = range(12)


def scattered(seed, most=900):
    """Odd seeds give whole numbers, which are full of ties and copies."""
    random = np.random.default_rng(seed)
    shape = random.integers(5, most), random.integers(1, 7)
    if seed % 2:
        return random.integers(0, random.integers(2, 25), shape).astype(float)
    return random.normal(scale=4, size=shape)


def load(con, points):
    con.register("t", pa.table({f"x{n}": line for n, line in enumerate(points.T)}))
    return points


def labels(con, how):
    con.execute(f"MINE CLUSTERS AS m FROM t {how} WITH scale = false")
    return con.execute("APPLY m TO t")["cluster"].fill_null(0).to_numpy()


def scores(con, how):
    con.execute(f"MINE OUTLIERS AS m FROM t {how}")
    return con.execute("APPLY m TO t")["score"].to_numpy()


@pytest.mark.parametrize("seed", SEEDS)
def test_neighbour_searches(seed):
    points = scattered(seed)
    queries = points[::3] + seed % 3
    trees = [kdtree.build(np.ascontiguousarray(own.T)) for own in (points, queries)]
    distances = cdist(queries, points)
    assert np.array_equal(nearest(*trees, 5).rows, distances.argsort(kind="stable")[:, :5])
    assert np.array_equal(count_within(*trees, 5, len(points)), (distances <= 5).sum(axis=1))


@pytest.mark.parametrize("seed", range(14))
def test_dbscan(con, seed):
    points, eps, least = load(con, scattered(seed, 3000)), 1 + seed % 3, 1 + seed % 7
    found = labels(con, f"USING dbscan WITH eps = {eps}, min_points = {least}")
    peer = cluster.DBSCAN(eps, min_samples=least).fit(points)
    cores = peer.core_sample_indices_
    assert np.array_equal(found == 0, peer.labels_ < 0)
    if len(cores):
        assert_same_partition(found[cores], peer.labels_[cores])
        distances = cdist(points[found > 0], points[cores])
        own = np.where(found[found > 0, None] == found[cores], distances, np.inf)
        assert np.array_equal(own.min(axis=1), distances.min(axis=1))


def test_dbscan_does_not_depend_on_the_order_of_rows(con):
    points = np.random.default_rng(0).integers(0, 40, (1500, 2)).astype(float)
    results = []
    for ordered in (points, points[::-1]):
        load(con, ordered)
        results.append(con.execute("MINE CLUSTERS FROM t USING dbscan WITH eps 1, min_points 6"))
    assert results[0].to_pydict() == results[1].to_pydict()


def test_neighbours_among_many_flags():
    random = np.random.default_rng(0)
    flags = [np.eye(count)[random.integers(count, size=1200)] for count in (70, 3, 50)]
    points = np.column_stack([*flags, random.integers(0, 3, 1200)])
    tree = kdtree.build(np.ascontiguousarray(points.T))
    expected = cdist(points, points).argsort(kind="stable")[:, :5]
    assert np.array_equal(nearest(tree, tree, 5).rows, expected)


def test_dbscan_on_a_sphere(con):
    places = load(con, np.random.default_rng(0).uniform((-90, -180), (90, 180), (2000, 2)))
    found = labels(con, "USING dbscan WITH eps = '400 km', min_points = 4")
    peer = cluster.DBSCAN(400 / 6371.0088, min_samples=4, metric="haversine")
    cores = peer.fit(np.radians(places)).core_sample_indices_
    assert_same_partition(found[cores], peer.labels_[cores])
    assert np.array_equal(found == 0, peer.labels_ < 0)


@pytest.mark.parametrize("seed", SEEDS[::2])
def test_kmeans_from_the_first_rows_is_lloyds(con, seed):
    points = load(con, scattered(seed))
    peer = cluster.KMeans(4, init=points[:4], tol=0).fit_predict(points)
    assert_same_partition(labels(con, "WITH k = 4, start = first"), peer)


@pytest.mark.parametrize(("rows", "k"), [(300, 7), (3_000, 25), (20_000, 12)])
def test_kmeans_matches_the_best_of_ten_starts(con, rows, k):
    points = load(con, blobs(rows, 3, 20, 10))
    peer = cluster.KMeans(k, n_init=10, random_state=0).fit(points)
    assert squared_error(points, labels(con, f"WITH k = {k}")) <= 1.01 * peer.inertia_


@pytest.mark.parametrize("seed", SEEDS)
def test_no_swap_improves_pam(con, seed):
    points = load(con, scattered(seed, 60))
    k = min(3, len(np.unique(points, axis=0)))
    result = con.execute(f"MINE CLUSTERS FROM t USING pam WITH k = {k}, scale = false")
    medoids = np.column_stack(result.columns[2:-1])
    cost = cdist(points, medoids).min(axis=1).sum()
    for leaving in range(k):
        for coming in points:
            swapped = np.vstack([np.delete(medoids, leaving, axis=0), coming])
            assert cdist(points, swapped).min(axis=1).sum() >= cost - 1e-9


@pytest.mark.parametrize("seed", SEEDS[::2])
def test_links(con, seed):
    points = load(con, scattered(seed, 200))
    for method, linkage in [("mst", "single"), ("complete", "complete"), ("ward", "ward")]:
        merges = hierarchy.linkage(points, linkage)
        expected = hierarchy.fcluster(merges, 4, "maxclust")
        assert_same_partition(labels(con, f"USING {method} WITH k = 4"), expected)
        shown = con.execute(
            f"MINE CLUSTERS FROM t USING {method} WITH scale false, dendrogram true"
        )
        assert shown["distance"].to_pylist() == pytest.approx(merges[:, 2])
        assert shown["count"].to_pylist() == merges[:, 3].tolist()


def merged(size, k, cost):
    """Merges the cheapest pair until k clusters are left, working out every cost anew."""
    clusters = [[row] for row in range(size)]
    while len(clusters) > k:
        one, other = min(combinations(clusters, 2), key=lambda pair: cost(*pair))
        one += other
        clusters.remove(other)
    return [next(n for n, own in enumerate(clusters) if row in own) for row in range(size)]


@pytest.mark.parametrize("seed", range(4))
def test_cure(con, seed):
    points = load(con, np.random.default_rng(seed).random((30, 2)))

    def representatives(rows):
        own = points[rows]
        chosen = own[[cdist(own, [own.mean(axis=0)]).argmax()]]
        while len(chosen) < min(3, len(own)):
            chosen = np.vstack([chosen, own[cdist(own, chosen).min(axis=1).argmax()]])
        return (chosen + own.mean(axis=0)) / 2

    groups = np.array(merged(30, 3, lambda *pair: cdist(*map(representatives, pair)).min()))
    gaps = [cdist(points, representatives(groups == n)).min(axis=1) for n in range(3)]
    found = labels(con, "USING cure WITH k = 3, representatives = 3, shrink = 0.5")
    assert_same_partition(found, np.argmin(gaps, axis=0))


@pytest.mark.parametrize("seed", range(4))
def test_rock(con, seed):
    sets = np.unique(np.random.default_rng(seed).random((30, 12)) < 0.45, axis=0)
    load(con, sets.astype(int))
    near = (1 - cdist(sets, sets, "jaccard") >= 0.33).astype(int)
    links, power = near @ near, 1 + 2 * 0.67 / 1.33

    def cost(one, other):
        expected = (len(one) + len(other)) ** power - len(one) ** power - len(other) ** power
        return -links[np.ix_(one, other)].sum() / expected

    found = labels(con, "USING rock WITH k = 4, theta = 0.33")
    assert_same_partition(found, merged(len(sets), 4, cost))


def test_em_separates_what_kmeans_cannot(con):
    random, truth = np.random.default_rng(0), np.arange(1000) % 2
    points = random.normal(size=(1000, 2)) * np.where(truth[:, None], 3, 0.2)
    points[truth == 0] += (6, 0)
    load(con, points)
    peer = mixture.GaussianMixture(2, random_state=0).fit_predict(points)
    assert metrics.adjusted_rand_score(labels(con, "USING em WITH k = 2"), peer) > 0.98
    assert metrics.adjusted_rand_score(labels(con, "WITH k = 2"), truth) < 0.8


@pytest.mark.parametrize("method", ["birch", "clara", "cure", "em", "som"])
def test_clear_clusters_are_found_in_many_rows(con, method):
    truth = np.arange(12_000) % 4
    noise = np.random.default_rng(0).normal(size=(len(truth), 2))
    load(con, 20 * np.column_stack([truth % 2, truth // 2]) + noise)
    assert_same_partition(labels(con, f"USING {method} WITH k = 4"), truth)


def test_a_map_keeps_neighbours_together(con):
    load(con, np.random.default_rng(0).random((2000, 2)) * (5, 3))
    nodes = con.execute("MINE CLUSTERS FROM t USING som WITH grid = (3, 5), scale = false")
    assert abs(np.corrcoef(nodes["grid_column"], nodes["x0"])[0, 1]) > 0.98
    assert abs(np.corrcoef(nodes["grid_row"], nodes["x1"])[0, 1]) > 0.98


@pytest.mark.parametrize("seed", SEEDS[:4])
def test_evaluation(con, seed):
    points = load(con, scattered(seed))
    found = labels(con, "WITH k = 3")
    silhouette, error = con.execute("EVALUATE m")["value"].to_pylist()[:2]
    assert silhouette == pytest.approx(metrics.silhouette_score(points, found))
    assert error == pytest.approx(squared_error(points, found))


@pytest.mark.parametrize("seed", SEEDS)
def test_outlier_scores(con, seed):
    points = load(con, scattered(seed))
    distances = cdist(points, points)
    assert scores(con, "USING knn WITH k 3, scale false") == pytest.approx(np.sort(distances)[:, 3])
    far = (distances > 6).sum(axis=1) / (len(points) - 1)
    assert scores(con, "USING distance WITH radius = 6") == pytest.approx(far)
    deviations = np.abs(points - points.mean(axis=0)) / points.std(axis=0, ddof=1)
    assert scores(con, "USING zscore") == pytest.approx(deviations.max(axis=1))
    if seed % 2 == 0:
        precision = np.linalg.inv(np.atleast_2d(np.cov(points.T)))
        tilted = cdist(points, [points.mean(axis=0)], "mahalanobis", VI=precision)[:, 0]
        assert scores(con, "USING mahalanobis") == pytest.approx(tilted)
        factors = -neighbors.LocalOutlierFactor(4).fit(points).negative_outlier_factor_
        assert scores(con, "USING lof WITH k = 4, scale = false") == pytest.approx(factors)


@pytest.mark.parametrize("kind", ["one wild value", "between clusters", "against a correlation"])
def test_the_default_finds_planted_outliers(con, kind):
    random = np.random.default_rng(0)
    points = random.normal(size=(3000, 8))
    if kind == "one wild value":
        points[0, 5] = 8
    elif kind == "between clusters":
        points[1:] += 6 * np.where(np.arange(2999) % 2, 1, -1)[:, None]
    else:
        points = points / 10 + random.normal(size=(3000, 1))
        points[0] = [1, -1] * 4
    load(con, points)
    assert scores(con, "").argmax() == 0
