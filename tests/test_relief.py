"""MINE RELIEF, against its definition and on planted structure."""

import numpy as np
import pyarrow as pa
import pytest

import dmql


def weights(con, clauses=""):
    found = con.execute(f"MINE RELIEF ANALYZE y {clauses}").to_pydict()
    return dict(zip(found["attribute"], found["weight"], strict=True))


@pytest.mark.parametrize("k", [1, 3])
def test_weights_follow_the_definition(con, k):
    random = np.random.default_rng(k)
    a, b, y = random.normal(size=40), random.random(40) * 900, random.integers(3, size=40)
    c = random.choice(["p", "q", "r", None], 40).tolist()
    con.register("t", pa.table({"a": a, "b": b, "c": c, "y": y}))

    def gaps(i, j):
        return *(min(4 * abs(x[i] - x[j]) / np.ptp(x), 1) for x in (a, b)), c[i] != c[j]

    expected = np.zeros(3)
    for i in range(40):
        for sign, is_alike in ((-1, True), (1, False)):
            side = [gaps(i, j) for j in range(40) if j != i and (y[i] == y[j]) == is_alike]
            last = sorted(map(sum, side))[k - 1]
            tied = np.mean([own for own in side if np.isclose(sum(own), last)], axis=0)
            nearer = [own for own in side if sum(own) < last - 1e-9]
            expected += (
                sign * np.mean(nearer + [tied] * (k - len(nearer)), axis=0) / sum(y == y[i]) / 3
            )
    found = weights(con, f"RELATED TO a, b, c FROM t WITH k = {k}")
    assert [found[name] for name in "abc"] == pytest.approx(expected)


def test_it_finds_a_pair_that_tells_only_together_in_any_order_of_rows(con):
    con.execute(
        "CREATE TABLE t AS SELECT i % 2 AS a, i // 2 % 2 AS b, i // 4 % 3 AS c, a = b AS y "
        "FROM range(600) AS r(i)"
    )
    assert weights(con, "FROM t") == pytest.approx({"a": 0.5, "b": 0.5, "c": 0})
    assert set(weights(con, "FROM t WITH weight = 0.1")) == {"a", "b"}
    turned = "FROM (FROM t ORDER BY c, b) WITH sample = 50"
    assert weights(con, "FROM t WITH sample = 50") == weights(con, turned)


def test_too_many_comparisons_are_refused(con):
    rows = "(SELECT i % 7 AS a, i % 2 AS y FROM range(200000) AS r(i))"
    with pytest.raises(dmql.Error, match="pairs of values"):
        weights(con, f"FROM {rows} WITH sample = 200000")
