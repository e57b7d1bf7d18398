"""Methods and metrics against scikit-learn, SciPy and brute force."""

from collections import Counter
from fractions import Fraction
from itertools import combinations

import numpy as np
import pyarrow as pa
import pytest
from scipy import stats
from sklearn import metrics
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.naive_bayes import CategoricalNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor, NearestCentroid
from sklearn.preprocessing import scale

RANDOM = np.random.default_rng(0)
POINTS = RANDOM.normal(size=(600, 3)) * [1, 10, 0.1] + [0, 50, 3]
AMOUNTS = POINTS @ [1, 0.1, 5] + RANDOM.normal(size=600)
CLASSES = np.digitize(AMOUNTS, [19.3, 20.7])
NEW = POINTS[:200] + RANDOM.normal(size=(200, 3)) * [1, 10, 0.1]


@pytest.fixture
def mine(con):
    def mine(kind, clauses, target, points=POINTS, new=NEW):
        con.register("t", pa.table({"y": target, **dict(zip("abc", points.T, strict=True))}))
        con.register("new", pa.table(dict(zip("abc", new.T, strict=True))))
        model = con.execute(f"MINE {kind} AS m ANALYZE y FROM t USING {clauses}")
        return model, con.execute("APPLY m TO new")

    return mine


def chances(applied):
    return np.array([[p for _, p in row] for row in applied["probabilities"].to_pylist()])


def test_linear_regression_and_its_errors(con):
    x = POINTS[:, 1]
    con.register("t", pa.table({"x": x, "y": AMOUNTS}))
    line, peer = (
        con.execute("MINE PREDICTION ANALYZE y FROM t USING linear"),
        stats.linregress(x, AMOUNTS),
    )
    assert line["coefficient"].to_pylist() == pytest.approx([peer.intercept, peer.slope])
    assert line["std_error"].to_pylist() == pytest.approx([peer.intercept_stderr, peer.stderr])
    assert line["p_value"][1].as_py() == pytest.approx(peer.pvalue, rel=1e-6, abs=0)


def test_least_squares_over_many_batches_and_powers_of_years(con):
    con.execute("""
        CREATE TABLE t AS SELECT 1990 + range % 30 AS x, (x - 2000) ^ 3 + 7 AS y FROM range(150000);
        MINE PREDICTION AS m ANALYZE y RELATED TO x, x ^ 2, x ^ 3 FROM t USING linear
    """)
    assert con.execute("APPLY m TO (SELECT 2030 AS x)")["prediction"][0].as_py() == pytest.approx(
        27007
    )


def test_ridge(mine):
    model, _ = mine("PREDICTION", "linear WITH penalty = 50", AMOUNTS)
    expected = Ridge(50).fit(scale(POINTS), AMOUNTS).coef_ / POINTS.std(axis=0)
    assert model["coefficient"].to_pylist()[1:] == pytest.approx(expected)


def test_a_radial_network_is_a_ridge_regression_on_its_units(mine):
    model, applied = mine("PREDICTION", "rbf WITH units = 30, width = 9, scale = false", AMOUNTS)
    centres = np.array([model[name].to_pylist()[1:] for name in "abc"]).T
    known, new = (metrics.pairwise.rbf_kernel(own, centres, 9**-2) for own in (POINTS, NEW))
    expected = Ridge(1e-4, solver="svd").fit(known, AMOUNTS).predict(new)
    assert applied["prediction"].to_pylist() == pytest.approx(expected)


@pytest.mark.parametrize("target", [CLASSES, CLASSES > 0], ids=["three", "two"])
def test_logistic_regression(mine, target):
    _, applied = mine("CLASSIFICATION", "logistic WITH penalty = 0, weights = balanced", target)
    peer = LogisticRegression(C=np.inf, solver="newton-cg", tol=1e-10, class_weight="balanced")
    assert chances(applied) == pytest.approx(peer.fit(POINTS, target).predict_proba(NEW), abs=1e-5)


def test_neighbours_and_centroids(mine):
    points, new = scale(POINTS), (NEW - POINTS.mean(axis=0)) / POINTS.std(axis=0)
    votes = KNeighborsClassifier(7).fit(points, CLASSES).predict_proba(new)
    assert chances(mine("CLASSIFICATION", "knn WITH k = 7", CLASSES)[1]) == pytest.approx(votes)
    means = KNeighborsRegressor(7).fit(points, AMOUNTS).predict(new)
    assert mine("PREDICTION", "knn WITH k = 7", AMOUNTS)[1][
        "prediction"
    ].to_pylist() == pytest.approx(means)
    nearest = NearestCentroid().fit(points, CLASSES).predict(new)
    assert mine("CLASSIFICATION", "centroid", CLASSES)[1]["prediction"].to_pylist() == list(nearest)


def test_naive_bayes(mine):
    codes = (scale(POINTS) > 0).astype(int) + (scale(POINTS) > 1)
    _, applied = mine("CLASSIFICATION", "bayes", CLASSES, codes.astype(str), codes.astype(str))
    assert chances(applied) == pytest.approx(
        CategoricalNB().fit(codes, CLASSES).predict_proba(codes)
    )

    by_class = [POINTS[own == CLASSES] for own in range(3)]
    joint = np.array(
        [len(p) * stats.norm.pdf(NEW, p.mean(0), p.std(0, ddof=1)).prod(1) for p in by_class]
    )
    assert chances(mine("CLASSIFICATION", "bayes", CLASSES)[1]) == pytest.approx(
        (joint / joint.sum(0)).T
    )


def test_cross_validated_bayes_counts_as_sql_does(con):
    con.register(
        "t",
        pa.table(
            {"n": range(30), "x": POINTS[:30, 0], "c": POINTS[:30, 1] > 50, "y": CLASSES[:30]}
        ),
    )
    mine = "MINE CLASSIFICATION AS m ANALYZE y RELATED TO x, c FROM t USING bayes"
    held_out = [con.execute(f"{mine} WHERE n <> {n} APPLY m TO t WHERE n = {n}") for n in range(30)]
    area = metrics.roc_auc_score(
        CLASSES[:30], chances(pa.concat_tables(held_out)), multi_class="ovr"
    )
    assert con.execute(f"{mine} EVALUATE m WITH folds = 30")["value"][2].as_py() == pytest.approx(
        area
    )


def test_metrics(mine, con):
    _, applied = mine("CLASSIFICATION", "knn WITH k = 4", CLASSES, new=POINTS)
    found = {
        (r["metric"], r["class"]): r["value"] for r in con.execute("EVALUATE m ON t").to_pylist()
    }
    predicted = applied["prediction"].to_numpy()
    by_class = metrics.precision_recall_fscore_support(CLASSES, predicted)
    for own in range(3):
        scores = [found[name, str(own)] for name in ("precision", "recall", "f1", "roc_area")]
        area = metrics.roc_auc_score(own == CLASSES, chances(applied)[:, own])
        assert scores == pytest.approx([*(line[own] for line in by_class[:3]), area])
    confusion = [[found[f"predicted {said}", str(own)] for said in range(3)] for own in range(3)]
    assert confusion == metrics.confusion_matrix(CLASSES, predicted).tolist()


def random_table(seed):
    random = np.random.default_rng(seed)
    points = random.integers(3, size=(40, 3))
    target = (points[:, 0] + (points[:, 1] > 0) + (random.random(40) < 0.2)) % 3
    rows = [frozenset(enumerate(point)) for point in points.tolist()]
    patterns = {frozenset(p) for row in rows for n in (1, 2, 3) for p in combinations(row, n)}
    holders = {p: [at for at, row in enumerate(rows) if p <= row] for p in patterns}
    return points.astype(str), target.tolist(), holders


def spelled(pattern):
    return [f"{'abc'[column]} = '{value}'" for column, value in sorted(pattern)]


@pytest.mark.parametrize("seed", range(8))
def test_cba(mine, seed):
    points, target, holders = random_table(seed)
    ranked = sorted(
        (-Fraction(hits, len(rows)), -hits, len(pattern), own, sorted(pattern), rows)
        for pattern, rows in holders.items()
        for own, hits in Counter(target[at] for at in rows).items()
        if hits >= 2 and 2 * hits >= len(rows)
    )

    def default_errors(rows):
        return len(rows) - max(Counter(target[at] for at in rows).values(), default=0)

    left, rules, mistakes = set(range(40)), [], 0
    errors = [default_errors(left)]
    for *_, own, pattern, rows in ranked:
        if any(target[at] == own for at in left.intersection(rows)):
            mistakes += sum(target[at] != own for at in left.intersection(rows))
            left -= set(rows)
            rules.append((spelled(pattern), own))
            errors.append(mistakes + default_errors(left))

    model, applied = mine("CLASSIFICATION", "cba WITH support = 5%", target, points, points)
    found = list(zip(*model.select(["conditions", "prediction"]).to_pydict().values(), strict=True))
    assert found[:-1] == rules[: errors.index(min(errors))]
    assert np.sum(applied["prediction"].to_numpy() != target) == min(errors)


@pytest.mark.parametrize("seed", range(8))
def test_caep(mine, seed):
    points, target, holders = random_table(seed)
    scores = np.zeros((40, 3))
    for own, size in Counter(target).items():
        strengths = {}
        for pattern, rows in holders.items():
            hits = sum(target[at] == own for at in rows)
            support, other = Fraction(hits, size), Fraction(len(rows) - hits, 40 - size)
            if support >= Fraction(1, 10) and support >= 2 * other:
                strengths[pattern] = support * support / (support + other)
        for pattern, strength in strengths.items():
            if not any(smaller < pattern for smaller in strengths):
                scores[holders[pattern], own] += float(strength)
        scores[:, own] /= (
            np.median(scores[np.equal(target, own), own])
            or scores[np.equal(target, own), own].max()
            or 1
        )
    _, applied = mine(
        "CLASSIFICATION", "caep WITH support = 10%, growth = 2", target, points, points
    )
    is_scored = scores.any(axis=1)
    shares = scores[is_scored] / scores[is_scored].sum(axis=1, keepdims=True)
    assert chances(applied)[is_scored] == pytest.approx(shares, abs=1e-4)


@pytest.mark.parametrize("seed", range(8))
def test_prism_gives_each_combination_of_values_one_of_its_commonest_classes(mine, seed):
    points, target, _ = random_table(seed)
    _, applied = mine("CLASSIFICATION", "prism", target, points, points)
    for point, said in zip(points, applied["prediction"].to_pylist(), strict=True):
        counts = Counter(np.array(target)[(points == point).all(axis=1)])
        assert counts[said] == max(counts.values())
