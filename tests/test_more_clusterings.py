"""COALA, DIANA, genetic, k-modes, ISODATA, bond energy and agreement, against slow twins."""

from itertools import combinations, permutations, product

import networkx as nx
import numpy as np
import pyarrow as pa
import pytest
from scipy.spatial.distance import cdist
from sklearn import metrics

SEEDS = range(4)


def register(con, points, **more):
    columns = {f"x{n}": line for n, line in enumerate(points.T)}
    con.register("t", pa.table({"id": np.arange(len(points)), **columns, **more}))
    return ", ".join(columns)


def labels_by(con, points, clauses, **more):
    columns = register(con, points, **more)
    con.execute(f"MINE CLUSTERS AS m RELATED TO {columns} FROM t {clauses} WITH scale = false")
    return con.execute("SELECT cluster FROM (APPLY m TO t) ORDER BY id")[0].to_numpy()


def groups(labels):
    return {frozenset(np.flatnonzero(labels == label).tolist()) for label in set(labels)}


def blobs(seed, centres, size=30):
    planted = np.arange(len(centres)).repeat(size)
    return np.array(centres)[planted] + np.random.default_rng(seed).normal(
        size=(len(planted), 2)
    ), planted


@pytest.mark.parametrize(("seed", "quality"), [(0, 0), (1, 0.3), (2, 0.6), (3, 1)])
def test_coala_merges_as_its_rule_says(con, seed, quality):
    points = np.random.default_rng(seed).random((24, 2))
    known, apart = (points[:, 0] * 3).astype(int), cdist(points, points)
    clusters = [[row] for row in range(len(points))]
    while len(clusters) > 3:
        pairs = sorted((apart[np.ix_(a, b)].mean(), a, b) for a, b in combinations(clusters, 2))
        unlike = [pair for pair in pairs if not set(known[pair[1]]) & set(known[pair[2]])]
        _, a, b = unlike[0] if unlike and pairs[0][0] / unlike[0][0] >= quality else pairs[0]
        clusters = [own for own in clusters if own not in (a, b)] + [a + b]
    found = labels_by(con, points, f"ANALYZE old USING coala WITH quality = {quality}", old=known)
    assert groups(found) == set(map(frozenset, clusters))


def test_coala_finds_the_other_way_to_halve_four_blobs(con):
    points, planted = blobs(0, [(0, 0), (0, 16), (20, 0), (20, 16)])
    assert groups(labels_by(con, points, "WITH k = 2")) == groups(planted // 2)
    assert groups(labels_by(con, points, "USING coala WITH k = 2")) == groups(planted % 2)


@pytest.mark.parametrize("seed", SEEDS)
def test_diana_splits_as_its_rule_says(con, seed):
    points = np.random.default_rng(seed).random((20, 3))
    apart, clusters, diameters = cdist(points, points), [list(range(20))], []
    for k in range(2, 21):
        old = max(clusters, key=lambda own: apart[np.ix_(own, own)].max())
        diameters.append(apart[np.ix_(old, old)].max())
        clusters.append(new := [])
        while len(old) > 1:
            gains = [
                apart[row, old].sum() / (len(old) - 1) - (apart[row, new].mean() if new else 0)
                for row in old
            ]
            if max(gains) <= 0:
                break
            new.append(old.pop(np.argmax(gains)))
        if k in (2, 5, 11):
            found = labels_by(con, points, f"USING diana WITH k = {k}")
            assert groups(found) == set(map(frozenset, clusters))
    merges = con.execute(
        "MINE CLUSTERS FROM (SELECT x0, x1, x2 FROM t) USING diana "
        "WITH dendrogram = true, scale = false"
    )
    assert merges["distance"].to_pylist() == pytest.approx(diameters[::-1])


def test_breeding_finds_what_its_first_generation_does_not(con):
    points, planted = blobs(0, list(product(range(0, 60, 12), repeat=2)), 12)
    assert groups(labels_by(con, points, "USING genetic WITH k = 25")) == groups(planted)
    lone = labels_by(con, points, "USING genetic WITH k = 25, generations = 1")
    assert groups(lone) != groups(planted)


@pytest.mark.parametrize("start", [1, 4, 20])
def test_isodata_splits_and_merges_its_way_to_the_blobs(con, start):
    points, planted = blobs(1, [(0, 0), (0, 15), (15, 0), (15, 15), (40, 7), (60, 7)])
    assert groups(
        labels_by(con, points, f"USING isodata WITH radius = 2.5, k = {start}")
    ) == groups(planted)


@pytest.mark.parametrize("seed", SEEDS)
def test_kmodes_has_the_fewest_mismatches(con, seed):
    rows = np.random.default_rng(seed).choice(list("abc"), (25, 3))
    labels = labels_by(con, rows, "USING kmodes WITH k = 2")
    modes = np.array(
        [list(row.values()) for row in con.execute("SELECT x0, x1, x2 FROM m").to_pylist()]
    )
    least = min(
        (rows[:, None] != np.array(pair)).sum(axis=2).min(axis=1).sum()
        for pair in combinations(product("abc", repeat=3), 2)
    )
    assert (rows != modes[labels - 1]).sum() == least


@pytest.mark.parametrize("seed", SEEDS)
def test_agreement(con, seed):
    random = np.random.default_rng(seed)
    points, one = random.random((60, 2)), random.integers(3, size=60)
    other = np.where(random.random(60) < 0.6, one, random.integers(4, size=60))
    register(con, points, one=one, other=other)
    found = con.execute("MINE AGREEMENT ANALYZE one, other RELATED TO x0, x1 FROM t WITH bins = 4")

    def profiles(labels):
        lines = (
            (line[labels == c], (line.min(), line.max())) for c in range(4) for line in points.T
        )
        return np.array([np.histogram(own, 4, ends)[0] for own, ends in lines]).reshape(4, -1)

    def similarity(first, second):
        return max(
            (profiles(first) * profiles(second)[list(p)]).sum() for p in permutations(range(4))
        )

    pairs = metrics.pair_confusion_matrix(one, other)
    expected = {
        "adjusted_rand": metrics.adjusted_rand_score(one, other),
        "rand": metrics.rand_score(one, other),
        "jaccard": pairs[1, 1] / (pairs.sum() - pairs[0, 0]),
        "mutual_information": metrics.normalized_mutual_info_score(one, other),
        "purity": sum(np.bincount(other[one == c]).max() for c in range(3)) / 60,
        "matched": max(np.mean(np.array(p)[one] == other) for p in permutations(range(4))),
        "adco": similarity(one, other) / max(similarity(one, one), similarity(other, other)),
        "rows": 60,
    }
    assert dict(zip(*found.to_pydict().values(), strict=True)) == pytest.approx(expected)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("k", [None, 3])
def test_bond_energy(con, seed, k):
    random = np.random.default_rng(seed)
    uses, frequencies = np.eye(12, 7) + (random.random((12, 7)) < 0.25) > 0, random.random(12)
    queries, items = np.nonzero(uses)
    con.register("t", pa.table({"query": queries, "item": items, "times": frequencies[queries]}))
    found = con.execute(
        f"MINE FRAGMENTS ANALYZE times FROM t GROUP BY query {f'WITH k = {k}' * bool(k)}"
    )
    affinities, order = uses.T * frequencies @ uses, [0, 1]
    for item in range(2, 7):
        trials = ([*order[:place], item, *order[place:]] for place in range(item + 1))
        order = max(trials, key=lambda own: (affinities[own[1:]] * affinities[own[:-1]]).sum())
    assert found["item"].to_pylist() == order
    assert np.allclose(found["affinities"].to_pylist(), affinities[np.ix_(order, order)])

    graph = nx.from_numpy_array(affinities[np.ix_(order, order)] * (1 - np.eye(7)))
    cuts = (np.cumsum([1, *flags]) for flags in product((0, 1), repeat=6))
    scores = [nx.community.modularity(graph, groups(own)) for own in cuts if k in (None, own[-1])]
    clusters = found["cluster"].to_numpy()
    assert nx.community.modularity(graph, groups(clusters)) == pytest.approx(max(scores))
    assert k in (None, clusters[-1])
