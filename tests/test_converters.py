"""Converter sets against trying every change in SQL, and concordance against its parts."""

from itertools import combinations

import numpy as np
import pyarrow as pa
import pytest

import dmql
from dmql.tasks.converters import search

TABLE = """
CREATE TABLE t AS
SELECT range AS id, 'v' || hash(range, 1) % 3 AS a, (hash(range, 2) % 5)::INT AS b,
       hash(range, 3) % 2 = 0 AS c, (hash(range, 4) % 4)::INT AS fixed,
       (a = 'v1')::INT * 2 + b + 2 * c::INT + fixed + (hash(range, 5) % 3)::INT > 7 AS y
FROM range(300);
MINE CLASSIFICATION AS m ANALYZE y FROM t USING {}
"""
ALL_CHANGES = """
SELECT id, a, b, c, was, probabilities[true] AS chance, prediction FROM (APPLY m TO (
    SELECT id, fixed, {'a': t.a, 'b': t.b, 'c': t.c} AS was, v.*
    FROM (APPLY m TO t) AS t, (SELECT DISTINCT a, b, c FROM t) AS v WHERE NOT prediction))
"""
ASKED = "RELATED TO a, b, c FROM t USING m WITH prediction = true"


def written(row, name):
    return f"{name} = {row[name]!r}".replace("True", "true").replace("False", "false")


@pytest.mark.parametrize("method", ["tree", "logistic", "cpar"])
def test_each_row_gets_its_least_change(con, method):
    con.execute(TABLE.format(method))
    options = {}
    for row in con.execute(ALL_CHANGES).to_pylist():
        own, was = options.setdefault(row["id"], {}), row["was"]
        changed = [name for name in "abc" if row[name] != was[name]]
        if row["prediction"]:
            cost = sum(abs(row["b"] - was["b"]) / 5 if name == "b" else 1 for name in changed)
            own[tuple(written(row, name) for name in changed)] = len(changed), cost, -row["chance"]
    result = con.execute(f"MINE COUNTERFACTUALS {ASKED}").to_pylist()
    assert sorted(row["id"] for row in result) == sorted(options)
    assert len({row["length"] for row in result}) > 1
    for row in result:
        if own := options[row["id"]]:
            numbers = pytest.approx((row["length"], row["distance"], -row["probability"]))
            assert min(own.values()) == numbers and own[tuple(row["changes"])] == numbers
        else:
            assert row["changes"] is row["length"] is row["probability"] is None


@pytest.mark.parametrize("method", ["tree", "logistic"])
def test_the_changes_that_convert_most_rows(con, method):
    con.execute(TABLE.format(method))
    counts, rows = {}, con.execute(ALL_CHANGES).to_pylist()
    sets = [names for length in (1, 2, 3) for names in combinations("abc", length)]
    for row in rows:
        for names in sets:
            if all(row[name] == row["was"][name] for name in "abc" if name not in names):
                key = names, tuple(written(row, name) for name in names)
                counts[key] = counts.get(key, 0) + row["prediction"]
    best = {names: max(n for (own, _), n in counts.items() if own == names) for names in sets}
    expected = {
        names: most
        for names, most in best.items()
        if most > max((n for own, n in best.items() if {*own} < {*names}), default=0)
    }
    result = con.execute(f"MINE CONVERTERS {ASKED}").to_pylist()
    found = {
        (tuple(c[0] for c in row["changes"]), tuple(row["changes"])): row["count"] for row in result
    }
    assert {names: count for (names, _), count in found.items()} == expected
    assert found.items() <= counts.items()
    assert result[0]["share"] == result[0]["count"] / len({row["id"] for row in rows})
    assert len(con.execute("DRILL THROUGH ROW 2")) == result[1]["count"]


def test_among_many_attributes_the_promising_ones_are_followed(con):
    values = np.random.default_rng(0).integers(10, size=(3_000, 30))
    columns = {f"x{n}": line for n, line in enumerate(values.T)}
    con.register("t", pa.table(columns | {"y": values[:, [4, 17, 29]].sum(axis=1) > 22}))
    con.execute("MINE CLASSIFICATION AS m ANALYZE y FROM t USING logistic")
    result = con.execute("MINE CONVERTERS FROM t WHERE x0 + x1 = 0 USING m WITH prediction = true")
    [best, *_] = (row for row in result.to_pylist() if row["length"] == 3)
    assert [change.split()[0] for change in best["changes"]] == ["x4", "x17", "x29"]
    assert best["share"] == 1
    assert any("most promising" in notice for notice in con.notices)


def test_too_many_trials_are_refused(con, monkeypatch):
    con.execute(TABLE.format("tree"))
    monkeypatch.setattr(search, "MOST_VALUES", 100)
    with pytest.raises(dmql.Error, match="too much"):
        con.execute(f"MINE COUNTERFACTUALS {ASKED}")


LABS = """
CREATE TABLE labs AS
SELECT range % 3 AS lab, {columns},
       (CASE lab WHEN 2 THEN g6 + g7 ELSE g0 + g1 END) > 100 AS ill
FROM range(900)
""".format(columns=", ".join(f"(hash(range * 8 + {n}) % 100)::DOUBLE AS g{n}" for n in range(8)))


def test_concordance_finds_the_laboratory_that_disagrees(con):
    con.execute(LABS)
    sets = " VERSUS ".join(f"{name} WHERE lab = {n}" for n, name in enumerate("abc"))
    result = con.execute(f"MINE CONCORDANCE ANALYZE ill FOR {sets} FROM labs USING bayes")
    figures = {tuple(row.values())[:3]: row for row in result.to_pylist()}
    assert [figures["overlap", *pair]["value"] for pair in ("ab", "ac", "bc")] == [1, 0, 0]
    assert figures["transfer", "a", "b"]["value"] == pytest.approx(1, abs=0.06)
    lost = figures["transfer", "a", "c"]
    assert lost["value"] < 0.65 < lost["baseline"] - 5 * lost["deviation"]

    con.execute("MINE CLASSIFICATION AS m ANALYZE ill FROM labs WHERE lab = 0 USING bayes")
    across = con.execute("EVALUATE m ON labs WHERE lab = 2")["value"][0].as_py()
    assert figures["accuracy", "a", "c"]["value"] == pytest.approx(across)
    assert lost["value"] == pytest.approx(across / figures["accuracy", "c", "c"]["value"])
