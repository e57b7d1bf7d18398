"""Correlated itemsets and negative rules, against brute force, noise and planted structure."""

import numpy as np
import pyarrow as pa
import pytest

import dmql
from dmql.tasks.correlated_itemsets import search as correlated_search
from dmql.tasks.negative_rules import search as negative_search
from tests.oracles import dependence as oracle

KINDS = ("CORRELATED ITEMSETS", "NEGATIVE RULES")


def register(con, flags):
    baskets = [{f"i{item}" for item in np.flatnonzero(row)} for row in flags]
    con.register("t", pa.table({"items": pa.array(map(sorted, baskets), pa.list_(pa.string()))}))
    return baskets


def tangled(con, seed):
    """The last items depend on pairs and triples of the others, and mostly on no single one."""
    random = np.random.default_rng(seed)
    flags = random.random((400, 7)) < [0.5, 0.5, 0.5, 0.3, 0.7, 0, 0]
    flags[:, 5] = flags[:, : 2 + seed % 2].sum(axis=1) % 2
    flags[:, 6] = flags[:, 4] & ~flags[:, 3] & (flags[:, 0] | (seed > 1))
    return register(con, flags ^ (random.random(flags.shape) < 0.08))


@pytest.mark.parametrize("seed", range(4))
def test_correlated_itemsets(con, seed):
    expected = oracle.correlated(tangled(con, seed), 0.01, 1 + seed)
    result = con.execute(
        f"MINE CORRELATED ITEMSETS FROM t WITH p_value = 1%, expected = {1 + seed}"
    )
    found = {tuple(row["items"]): (row["count"], row["chi_squared"]) for row in result.to_pylist()}
    assert found == {items: pytest.approx(numbers) for items, numbers in expected.items()}
    assert max(map(len, found)) > 2
    assert (np.diff(result["p_value"].to_numpy().astype(np.float32)) >= 0).all()


def test_pairs_in_sparse_baskets_with_repeats(con):
    flags = np.random.default_rng(0).random((3_000, 400)) < 0.5 / np.arange(1, 401)
    baskets, items = np.tile(np.nonzero(flags), 2)
    con.register("t", pa.table({"basket": baskets, "item": items}))
    flags = flags[flags.any(axis=1)].astype(float)
    both, shares = flags.T @ flags, flags.mean(axis=0)
    rarer = np.minimum(shares, 1 - shares)
    tested = np.argwhere(np.triu(np.outer(rarer, rarer) * len(flags) >= 2, 1)).tolist()
    result = con.execute("""
        MINE CORRELATED ITEMSETS RELATED TO item FROM t GROUP BY basket
        WITH p_value = 1, expected = 2
    """)
    found = sorted((*row["items"], row["count"]) for row in result.to_pylist())
    assert found == [(a, b, both[a, b]) for a, b in tested]


@pytest.mark.parametrize("seed", range(4))
def test_negative_rules(con, seed):
    expected = oracle.negative_rules(tangled(con, seed), 20, 0.6, 0.05)
    result = con.execute(
        "MINE NEGATIVE RULES FROM t WITH count = 20, confidence = 60%, p_value = 5%"
    )
    rows = result.to_pylist()
    found = {
        (frozenset(row["antecedent"]), *row["consequent"]): (row["count"], row["confidence"])
        for row in rows
    }
    assert found == expected and len(rows) == len(found)
    assert max(len(left) for left, _ in found) > 1
    for number in (1, len(rows)):
        assert len(con.execute(f"DRILL THROUGH ROW {number}")) == rows[number - 1]["count"]


@pytest.mark.parametrize("kind", KINDS)
def test_noise_seldom_gives_anything(con, kind):
    """Many pairs are expected about five times, where Pearson's statistic alone misleads."""
    alarms = 0
    for seed in range(12):
        register(con, np.random.default_rng(seed).random((2_000, 60)) < 0.055)
        alarms += len(con.execute(f"MINE {kind} FROM t")) > 0
    assert alarms <= 1


@pytest.mark.parametrize("kind", KINDS)
def test_row_order_and_threads_change_nothing(kind):
    results = []
    for threads, order in ((1, "ASC"), (3, "DESC")):
        with dmql.connect(threads=threads) as con:
            tangled(con, 0)
            results.append(con.execute(f"MINE {kind} FROM (FROM t ORDER BY items {order})"))
    assert len(results[0]) and results[0].equals(results[1])


@pytest.mark.parametrize(
    "value",
    ["n", "n / 4", "n::DECIMAL(4, 1)", "DATE '2024-01-01' + n", "n = 1", "'not ' || n", "{'a': n}",
     "TIMESTAMP '2024-01-01' + to_milliseconds(n)", "n::VARCHAR::BLOB", "n::HUGEINT",
     "TIME '10:00' + to_minutes(n)", "to_days(n)", "['', 'not '][n + 1]"],
)  # fmt: skip
@pytest.mark.filterwarnings("error")
def test_items_of_any_type(con, value):
    con.execute(f"""
        CREATE TABLE t AS SELECT range AS "the ""key", {value} AS "it's"
        FROM (SELECT range, (range % 2)::INT AS n FROM range(100))
    """)
    source = 'RELATED TO "it\'s" FROM t GROUP BY "the ""key"'
    assert con.execute(f"MINE CORRELATED ITEMSETS {source}")["count"].to_pylist() == [0]
    assert con.execute(f"MINE NEGATIVE RULES {source}")["count"].to_pylist() == [50] * 4
    assert len(con.execute("DRILL THROUGH ROW 1")) == len(con.execute("DRILL THROUGH ROW 4")) == 50


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "rows",
    ["SELECT 1 AS a, 2 AS b WHERE false", "SELECT 1 AS a, 2 AS b",
     "SELECT NULL::INT AS a, 2 AS b FROM range(50)",
     "SELECT ('[nan, inf]'::DOUBLE[])[range % 2 + 1] AS a, 2 AS b FROM range(50)"],
)  # fmt: skip
@pytest.mark.filterwarnings("error")
def test_tables_with_nothing_to_find(con, kind, rows):
    for clause in ("", "PARTITION BY b"):
        assert len(con.execute(f"MINE {kind} FROM ({rows}) {clause}")) == 0
        assert con.notices
    assert len(con.execute(f"EXPLAIN MINE {kind} FROM ({rows})"))


def test_searches_past_their_limits_are_refused(con, monkeypatch):
    tangled(con, 0)
    monkeypatch.setattr(correlated_search, "MOST_TESTED", 20)
    monkeypatch.setattr(negative_search, "MOST_CELLS", 20)
    for kind in KINDS:
        with pytest.raises(dmql.Error, match="more than 20 "):
            con.execute(f"MINE {kind} FROM t")


def people(con):
    """Men seldom travel first class. Most people left `pet` empty, and those are the children."""
    random = np.random.default_rng(0)
    is_man, has_answered = random.random((2, 2_000)) < [[0.5], [0.4]]
    is_first = random.random(2_000) < np.where(is_man, 0.05, 0.5)
    columns = {
        "sex": pa.array(np.where(is_man, "M", "F"), mask=random.random(2_000) < 0.02),
        "class": np.where(is_first, "1st", random.choice(["2nd", "3rd"], 2_000)),
        "pet": pa.array(random.choice(["y", "n"], 2_000), mask=~has_answered),
        "age": np.where(has_answered, random.choice(["young", "old"], 2_000), "child"),
    }
    con.register("people", pa.table(columns))


def test_lacking_one_of_two_values_is_no_negative_rule(con):
    people(con)
    found = con.execute("MINE NEGATIVE RULES FROM people WITH support = 5%")
    absent = {item.split("=")[0] for item in found["absent"].to_pylist()}
    assert absent == {"class", "pet", "age"}
    rules = [(row["antecedent"], row["consequent"]) for row in found.to_pylist()]
    assert (["sex=M"], ["not class=1st"]) in rules
    assert any(notice.startswith("No value of sex is") for notice in con.notices)


def test_one_of_two_values_is_absent_if_it_is_named(con):
    people(con)
    found = con.execute("MINE NEGATIVE RULES FROM people WITH support = 5%, consequent = sex")
    rules = [(row["antecedent"], row["consequent"]) for row in found.to_pylist()]
    assert (["class=1st"], ["not sex=M"]) in rules
