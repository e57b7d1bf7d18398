"""The statements that describe, clean and compare rows, against peers and brute force."""

import random
from fractions import Fraction
from itertools import combinations

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import stats
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist
from sklearn.decomposition import PCA

import dmql
from dmql.kernels import overlaps
from dmql.tasks.shared.profiling.columns import Columns

approx = pytest.approx


@pytest.fixture(scope="module")
def frame():
    rng, size = np.random.default_rng(0), 400
    x, kind = rng.normal(size=size), rng.integers(0, 4, size)
    columns = {
        "x": x,
        "y": 1e6 + x + kind + rng.exponential(size=size),
        "z": rng.poisson(3, size).astype(float),
        "kind": np.array(list("abcd"))[kind],
        "shade": np.array(list("pqr"))[(kind + (rng.random(size) < 0.6)) % 3],
    }
    whole = pd.DataFrame(columns)
    return whole.mask(rng.random(whole.shape) < [0, 0.1, 0.2, 0.05, 0])


def rows_of(statement, **tables):
    return dmql.query(statement, **tables).to_pylist()


def test_a_summary_agrees_with_pandas(frame):
    for row in rows_of("MINE SUMMARY ANALYZE * FROM t PARTITION BY shade", t=frame):
        column = frame[frame.shade == row["shade"]][row["attribute"]]
        known = column.dropna()
        assert (row["missing"], row["distinct"]) == (column.isna().sum(), known.nunique())
        assert row["mode_count"] == known.value_counts().max()
        if row["attribute"] == "kind":
            assert row["mode"] == known.mode()[0]
            continue
        names = ("count", "mean", "deviation", "min", "q1", "median", "q3", "max")
        assert [row[name] for name in names] == approx(known.describe().tolist(), rel=1e-9)
        assert (row["skewness"], row["zeros"]) == (approx(known.skew()), (known == 0).sum())
        inside = known[known.between(row["lower_fence"], row["upper_fence"])]
        assert (row["lower_whisker"], row["upper_whisker"]) == (inside.min(), inside.max())
        assert row["outliers"] == len(known) - len(inside)
        left_out = [np.delete(known.values, n).std(ddof=1) for n in range(len(known))]
        assert row["deviation_error"] == approx(np.std(left_out) * (len(known) - 1) ** 0.5)


@pytest.mark.parametrize(
    "statement",
    [
        "MINE SUMMARY ANALYZE * FROM t PARTITION BY shade",
        "MINE HISTOGRAM RELATED TO y, kind FROM t PARTITION BY shade",
        "MINE CHI SQUARED ANALYZE z RELATED TO shade, kind FROM t",
    ],
)
def test_rows_counted_by_sql_give_the_same(frame, monkeypatch, statement):
    fetched = dmql.query(statement, t=frame)
    monkeypatch.setattr(Columns, "is_better_counted", lambda *_: True)
    assert dmql.query(statement, t=frame).equals(fetched)


def test_a_histogram_agrees_with_numpy(frame):
    known = frame[["x", "y"]].dropna()
    rows = rows_of("MINE HISTOGRAM FROM t WITH bins = 7 FOR x WITH bins = 5 FOR y", t=known)
    expected = np.histogram2d(known.x, known.y, [7, 5])[0]
    assert [row["count"] for row in rows] == expected.reshape(-1).tolist()


def test_the_ranges_of_a_level_come_in_order(con, frame):
    con.register("t", frame)
    con.execute("MINE HISTOGRAM RELATED TO x FROM t")
    starts = [float(own[1:].split(",")[0]) for own in con.execute("ROLL UP ON x")[0].to_pylist()]
    assert len(starts) > 2
    assert starts == sorted(starts)


def test_a_cube_keeps_namesakes_apart(con):
    cities = con.execute("""
        CREATE TABLE shop AS
        FROM (VALUES (1, 'Portland', 'ME'), (2, 'Portland', 'OR')) AS t(id, city, state);
        CREATE TABLE sale AS SELECT unnest([1, 2, 2]) AS id;
        DEFINE DIMENSION shop AS (id, city, state);
        DEFINE HIERARCHY place ON shop AS [city, state];
        DEFINE CUBE sale [shop]: n = count(*);
        MINE HISTOGRAM RELATED TO city FROM sale
    """)
    assert cities["count"].to_pylist() == [2, 1]
    assert con.execute("DRILL THROUGH ROW 2")["id"].to_pylist() == [1]


@pytest.mark.parametrize(
    ("statement", "name", "title"),
    [
        ("SUMMARY ANALYZE whiskers FROM t PARTITION BY kind", "box plot", "Quartiles"),
        ("HISTOGRAM RELATED TO y FROM t", "histogram", "Count by y"),
        ("HISTOGRAM RELATED TO kind FROM t", "bar", "Count by kind"),
        ("CHI SQUARED RELATED TO kind, shade FROM t WITH cells = true", "heat map", "Residual by"),
        ("CORRELATIONS FROM t", "heat map", "Correlations"),
        ("CORRELATIONS ANALYZE x FROM t", "bar", "Correlations with x"),
        ("CORRELATIONS FROM t", "scatter matrix", "The numbers of the first pairs"),
        ("PCA FROM t", "heat map", "Loadings"),
        ("PCA AS p FROM t; APPLY p TO t", "scatter", "The first two components"),
    ],
)
def test_results_have_their_charts(con, frame, statement, name, title):
    con.register("t", frame)
    con.execute(f"MINE {statement}")
    assert title in str(con.chart(name).spec)


def test_chi_squared_agrees_with_scipy(frame):
    [row] = rows_of("MINE CHI SQUARED RELATED TO kind, shade FROM t", t=frame)
    table = pd.crosstab(frame.kind, frame.shade)
    peer = stats.chi2_contingency(table)
    assert (row["chi_squared"], row["p_value"], row["freedom"]) == approx(peer[:3], rel=1e-9, abs=0)
    assert row["effect"] == approx(stats.contingency.association(table))


@pytest.mark.parametrize("method", ["pearson", "spearman"])
def test_correlations_agree_with_scipy(frame, method):
    rows = rows_of(f"MINE CORRELATIONS FROM t USING {method} WITH adjusted = false", t=frame)
    assert len(rows) == 10
    for row in rows:
        both = frame[[row["attribute"], row["other"]]].dropna()
        first, second = (both[name] for name in both)
        if row["measure"] == "cramers_v":
            table = pd.crosstab(first, second)
            peer = stats.contingency.association(table), stats.chi2_contingency(table).pvalue
        elif row["measure"] == "correlation_ratio":
            numbers = first.rank() if method == "spearman" else first - first.mean()
            between = numbers.groupby(second).transform("mean").var()
            test = stats.f_oneway(*(own for _, own in numbers.groupby(second)))
            peer = (between / numbers.var()) ** 0.5, test.pvalue
        else:
            peer = getattr(stats, f"{method}r")(first, second)
        assert (row["correlation"], row["p_value"]) == approx(tuple(peer), rel=1e-6, abs=0)
        assert row["count"] == len(both)


def test_categories_of_many_values_do_not_correlate_by_chance():
    from statsmodels.formula.api import ols

    rng = np.random.default_rng(0)
    pages, sides = rng.integers(150, size=600), rng.integers(2, size=600)
    numbers = pages % 2 + rng.normal(size=600)
    table = pd.DataFrame({"page": pages.astype(str), "side": sides.astype(str), "x": numbers})
    table["twin"] = table.page
    rows = rows_of("MINE CORRELATIONS ANALYZE page RELATED TO side, x, twin FROM t", t=table)
    found = {row["other"]: row["correlation"] for row in rows}
    assert found["x"] ** 2 == approx(ols("x ~ page", table).fit().rsquared_adj)
    assert found["twin"] == approx(1)
    assert found["side"] < 0.2 < 0.45 < stats.contingency.association(pd.crosstab(pages, sides))


def trigrams(row):
    return {
        (place, f" {word} "[at : at + 3])
        for place, text in enumerate(row)
        for word in text.split()
        for at in range(len(word))
    }


@pytest.mark.parametrize("least", ["0.3", "0.5", "0.6", "0.75", "1"])
@pytest.mark.parametrize("is_blocked", [False, True])
def test_near_duplicates_are_linked_rows_that_are_like_their_first(least, is_blocked):
    rng = random.Random(least)
    seeds = ["".join(rng.choices("abcdef ", k=rng.choice([2, 6, 14, 90]))) for _ in range(60)]

    def mistyped(text):
        return "".join(rng.choice("abc ") if rng.random() < 0.06 else own for own in text)

    rows = [(mistyped(rng.choice(seeds)), rng.choice(["ab", "ab c", ""])) for _ in range(200)]
    blocks, sets = [rng.randrange(2) * is_blocked for _ in rows], list(map(trigrams, rows))
    links = np.zeros((len(rows), len(rows)))
    for a, b in combinations(range(len(rows)), 2):
        is_near = len(sets[a] & sets[b]) >= Fraction(least) * len(sets[a] | sets[b])
        links[a, b] = links[b, a] = is_near and bool(sets[a]) and blocks[a] == blocks[b]
    labels = connected_components(links, directed=False)[1]
    table = pd.DataFrame(rows, columns=["a", "b"]).assign(block=blocks, n=range(len(rows)))
    found = dmql.query(
        f"MINE DUPLICATES RELATED TO a, b FROM t PARTITION BY block WITH {least}, count = 1",
        t=table,
    ).to_pandas()
    groups = [own.n.tolist() for _, own in found.groupby(["block", "duplicate"])]
    assert sorted(n for group in groups for n in group) == list(range(len(rows)))
    assert all(links[group[0], group[1:]].all() for group in groups)
    firsts = [group[0] for group in groups]
    assert not links[np.ix_(firsts, firsts)].any()
    for label in set(labels):
        members = np.flatnonzero(labels == label).tolist()
        first = min(members, key=rows.__getitem__)
        if links[first].sum() == len(members) - 1:
            assert members in map(sorted, groups)
    heads = {n: group[0] for group in groups for n in group}
    for n, similarity in zip(found.n, found.similarity, strict=True):
        either = len(sets[n] | sets[heads[n]])
        assert similarity == approx(len(sets[n] & sets[heads[n]]) / either if either else 1)


def test_near_duplicates_past_the_limit_are_refused(monkeypatch):
    monkeypatch.setattr(overlaps, "MOST_EFFORT", 100)
    with pytest.raises(dmql.Error, match="nearly every pair"):
        dmql.query("MINE NEAR DUPLICATES RELATED TO bin(i) FROM range(2000) AS t(i)")


def test_em_gives_the_closed_form_for_one_gappy_column():
    """With y missing by x alone, the likeliest guess is the regression on the complete rows."""
    rng = np.random.default_rng(1)
    x = rng.normal(size=(300, 2))
    y = x @ [2, -1] + 3 * rng.normal(size=300)
    gaps, design = (x[:, 0] > 0.3) & (x[:, 0] < 1.5), np.c_[np.ones(300), x]
    table = pd.DataFrame({"a": x[:, 0], "b": x[:, 1], "y": np.where(gaps, np.nan, y)})
    filled = dmql.query("MINE IMPUTATION FROM t USING em", t=table)["y"].to_numpy()
    expected = design @ np.linalg.lstsq(design[~gaps], y[~gaps])[0]
    assert filled == approx(np.where(gaps, expected, y), abs=1e-3)


@pytest.mark.parametrize("method", ["em", "knn"])
def test_models_recover_planted_values(con, method):
    rng = np.random.default_rng(2)
    kind = rng.integers(0, 3, 600)
    corners = np.array([[0, 0, 9], [9, 0, 0], [0, 9, 0]])[kind] + rng.normal(0, 0.3, (600, 3))
    truth = pd.DataFrame(corners, columns=list("abc")).assign(kind=np.array(list("pqr"))[kind])
    table = truth.mask(rng.integers(0, 12, (600, 1)) == np.arange(4))
    con.register("t", table)
    filled = con.execute(f"MINE IMPUTATION AS m FROM t USING {method}").to_pandas()
    assert filled.kind.tolist() == truth.kind.tolist()
    assert np.abs(filled[list("abc")] - corners).to_numpy().max() < 1.5
    applied = con.execute("APPLY m TO t").to_pandas()
    pd.testing.assert_frame_equal(applied, filled)


def test_medians_agree_with_pandas(frame):
    typical = {**frame.median(numeric_only=True), "kind": frame.kind.mode()[0]}
    filled = dmql.query("MINE IMPUTATION FROM t", t=frame).to_pandas().drop(columns="filled")
    pd.testing.assert_frame_equal(filled, frame.fillna(typical), check_dtype=False, rtol=1e-14)


@pytest.mark.parametrize(("size", "width"), [(200, 5), (6, 9)])
@pytest.mark.parametrize("scale", [True, False])
def test_components_agree_with_scikit_learn(con, size, width, scale):
    rng = np.random.default_rng(3)
    points = rng.normal(size=(size, width)) @ rng.normal(size=(width, width)) + 1000
    con.register("t", pd.DataFrame(points).add_prefix("c"))
    found = con.execute(f"MINE PRINCIPAL COMPONENTS AS p FROM t WITH scale = {scale}").to_pandas()
    points = stats.zscore(points, ddof=1) if scale else points
    peer = PCA(min(size - 1, width), svd_solver="full").fit(points)
    assert found.variance.values == approx(peer.explained_variance_)
    assert found.share.values == approx(peer.explained_variance_ratio_)
    assert found.iloc[:, 4:].values == approx(peer.components_, abs=1e-8)
    scores = con.execute("APPLY p TO t").to_pandas().iloc[:, width:].values
    assert scores == approx(peer.transform(points), abs=1e-7)
    sql = con.execute("EXPORT MODEL p AS SQL")["sql"][0].as_py()
    assert np.array(con.execute(f"SELECT {sql} FROM t")[0].to_pylist()) == approx(scores, abs=1e-7)
    enough = np.count_nonzero(peer.explained_variance_ratio_.cumsum() < 0.9) + 1
    assert len(con.execute(f"MINE PCA FROM t WITH scale = {scale}, share = 90%")) == enough


def assert_nearest(found, measure, expected, k):
    """`expected` has a distance for each pair of rows, which `n` numbers."""
    np.fill_diagonal(expected, np.inf)
    own, other = found["n"].to_numpy(), found["other_n"].to_numpy()
    assert len(set(zip(own, other, strict=True))) == len(own)
    assert measure == approx(expected[own, other], abs=1e-9)
    assert measure == approx(np.sort(expected)[:, :k].reshape(-1), abs=1e-9)


@pytest.mark.parametrize("width", [3, 12])
@pytest.mark.parametrize(
    ("method", "metric"),
    [
        ("euclidean WITH scale = false", "euclidean"),
        ("manhattan WITH scale = false", "cityblock"),
        ("cosine", "cosine"),
        ("pearson", "correlation"),
    ],
)
def test_nearest_points_agree_with_scipy(method, metric, width):
    points = np.random.default_rng(4).integers(0, 2, (150, width)) + np.arange(width) * 0.3
    table = pd.DataFrame(points).add_prefix("c")
    table.insert(0, "n", range(150))
    found = dmql.query(f"MINE NEAREST ROWS RELATED TO * EXCLUDE (n) FROM t USING {method}", t=table)
    measure = found.columns[-1].to_numpy()
    distances = 1 - measure if "similarity" in found.column_names else measure
    assert_nearest(found, distances, cdist(points, points, metric), 5)


@pytest.mark.parametrize("method", ["jaccard", "dice", "cosine", "pearson"])
def test_nearest_sets_agree_with_scipy(method):
    flags = np.random.default_rng(5).random((120, 200)) < 0.03
    flags[:, 0] = True
    flags = flags[:, flags.any(axis=0)]
    table = pa.table({"n": range(120), "items": [np.flatnonzero(own) for own in flags]})
    found = dmql.query(f"MINE NEAREST ROWS RELATED TO items FROM t USING {method}", t=table)
    expected = cdist(flags, flags, "correlation" if method == "pearson" else method)
    assert_nearest(found, 1 - found["similarity"].to_numpy(), expected, 5)


def edit_distance(first, second, substitution):
    line = list(range(len(second) + 1))
    for row, symbol in enumerate(first, 1):
        last, line = line, [row]
        for at, other in enumerate(second):
            change = last[at] + substitution * (symbol != other)
            line.append(min(change, last[at + 1] + 1, line[at] + 1))
    return line[-1]


@pytest.mark.parametrize(("method", "substitution"), [("edit", 2), ("levenshtein", 1)])
def test_edit_distances_agree_with_the_whole_table(method, substitution):
    rng = random.Random(6)
    lengths = [0, 1, 5, 9, 63, 64, 65, 127, 128, 129, 200]
    words = ["".join(rng.choices("abé日", k=length)) for length in lengths] + ["a" * 130]
    table = pa.table({"n": range(len(words)), "word": words})
    found = dmql.query(
        f"MINE NEAREST ROWS RELATED TO word FROM t USING {method} WITH k = 99", t=table
    )
    expected = np.array([[edit_distance(a, b, substitution) for b in words] for a in words], float)
    assert_nearest(found, found["distance"].to_numpy(), expected, len(words) - 1)


@pytest.mark.parametrize(
    "statement",
    [
        "MINE SUMMARY ANALYZE * FROM t",
        "MINE HISTOGRAM RELATED TO kind, y FROM t",
        "MINE NEAR DUPLICATES RELATED TO kind, z FROM t",
        "MINE NEAREST ROWS RELATED TO kind, z FROM t USING manhattan",
    ],
)
def test_the_order_of_rows_does_not_matter(frame, statement):
    shuffled = frame.sample(frac=1, random_state=0).reset_index(drop=True)
    assert dmql.query(statement, t=shuffled).equals(dmql.query(statement, t=frame))


AWKWARD = {
    '"a""b\'c"': "i::UTINYINT",
    "count": "['nan', 'inf', '-0.0', '1e308', '-1e308', NULL, '5e-324'][i + 1]::DOUBLE",
    "tiny": "i * 5e-324",
    "huge": "(2 ** 100)::HUGEINT + i % 3",
    "nothing": "NULL::INT",
    "same": "'k'",
    "flag": "nullif(i, 2) % 2 = 0",
    "member": "['x', 'y'][i % 3]::ENUM('y', 'x')",
    "items": "if(i > 0, [i, NULL], NULL)",
    "record": "if(i > 0, {'x': i % 2}, NULL)",
    "uid": "if(i > 0, md5((i % 2)::VARCHAR)::UUID, NULL)",
    "span": "to_days(nullif(i, 1)::INT)",
    "day": "if(i = 0, 'infinity'::DATE, DATE '1700-01-01' + nullif(i, 1)::INT * 900000)",
    "instant": "TIMESTAMPTZ '2020-01-01 00:00:00+00' + to_hours(nullif(i, 1))",
}


@pytest.fixture(scope="module")
def awkward():
    with dmql.connect() as con:
        columns = ", ".join(f"{sql} AS {name}" for name, sql in AWKWARD.items())
        con.execute(f"CREATE TABLE t AS SELECT i, i % 2 AS part, {columns} FROM range(7) AS r(i)")
        yield con


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize(
    "statement",
    [
        "SUMMARY ANALYZE * RELATED TO {}",
        "HISTOGRAM RELATED TO {}",
        "HISTOGRAM RELATED TO {}, i WITH bins = 3",
        "CHI SQUARED RELATED TO {}, i WITH cells = true",
        "CORRELATIONS RELATED TO {}, i USING spearman",
        "CORRELATIONS RELATED TO {}, i",
        "DUPLICATES RELATED TO {}",
        "NEAR DUPLICATES RELATED TO {}",
        "IMPUTATION RELATED TO {}, i USING mean",
        "IMPUTATION RELATED TO {}, i USING em",
        "IMPUTATION RELATED TO {}, i USING knn",
        "PRINCIPAL COMPONENTS RELATED TO {}, i",
        "NEAREST ROWS RELATED TO {}",
        "NEAREST ROWS RELATED TO {} USING jaccard",
        "NEAREST ROWS RELATED TO {} USING edit",
    ],
)
@pytest.mark.hostile
def test_awkward_columns_give_a_result_or_an_error(awkward, statement):
    for name in AWKWARD:
        mine = f"MINE {statement.format(name)} FROM t"
        try:
            rows = len(awkward.execute(mine))
        except dmql.Error as error:
            assert any(cause in error.message for cause in ("too large", "needs another")), mine
            continue
        if rows:
            awkward.execute(f"DRILL THROUGH ROW {rows}")
    mine = f"MINE {statement.format('flag')} FROM t"
    assert len(awkward.execute(f"EXPLAIN {mine} PARTITION BY part"))
    for rows in ("WHERE false", "WHERE false PARTITION BY part", "PARTITION BY i"):
        try:
            awkward.execute(f"{mine} {rows}")
        except dmql.Error as error:
            assert "rows" in error.message
