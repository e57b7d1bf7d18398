"""Contrasts against brute force, published figures and shuffled labels."""

from fractions import Fraction

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import assume, given, note, settings
from hypothesis import strategies as st

from tests.benchmarks import public
from tests.oracles.compare import assert_same_rows
from tests.oracles.contrasts import contrasts, minimal, p_value

SHARES = st.fractions(0, 1, max_denominator=6)
OPTIONS = st.fixed_dictionaries(
    {"count": st.integers(1, 2)},
    optional={
        "support": SHARES,
        "growth": st.fractions(0, 4, max_denominator=2),
        "difference": SHARES.map(lambda share: share / 2),
        "min_length": st.integers(1, 2),
        "max_length": st.integers(2, 4),
    },
)
MODIFIERS = st.sampled_from(["", "MINIMAL", "JUMPING", "MINIMAL JUMPING"])
LABELLED = st.lists(
    st.tuples(st.sampled_from("xyz"), st.sets(st.sampled_from("abcdef"))), min_size=3, max_size=14
)


def expected_rows(labelled, modifiers, options, containing=None):
    rows = contrasts(labelled, modifiers, options)
    if "MINIMAL" in modifiers:
        rows = minimal(rows, lambda part, whole: set(part) <= set(whole))
    lengths = range(options.get("min_length", 1), options.get("max_length", 99) + 1)
    rows = [r for r in rows if r["length"] in lengths and containing in (None, *r["items"])]
    return sorted(rows, key=lambda r: (-r["difference"], r["length"], r["class"], r["items"]))


def mine(con, labelled, modifiers, options, tail=""):
    labels, baskets = zip(*labelled, strict=True)
    lists = (
        pa.array(map(sorted, baskets))
        if any(baskets)
        else pa.array([[]] * len(labels), pa.list_(pa.string()))
    )
    con.register("t", pa.table({"label": labels, "basket": lists}))
    settings = " ".join(f"WITH {name} = {value}" for name, value in options.items())
    return con.execute(
        f"MINE {modifiers} CONTRASTS ANALYZE label RELATED TO basket FROM t {settings} {tail}"
    )


@settings(max_examples=4 * settings().max_examples)
@given(
    LABELLED, MODIFIERS, OPTIONS, st.none() | st.integers(1, 8), st.sampled_from([None, None, "a"])
)
def test_baskets(shared, labelled, modifiers, options, limit, containing):
    assume(len({label for label, _ in labelled}) > 1)
    tail = f"WITH containing = '{containing}'" * bool(containing) + f" LIMIT {limit}" * bool(limit)
    note(tail)
    result = mine(shared, labelled, modifiers, options, tail)
    assert_same_rows(result, expected_rows(labelled, modifiers, options, containing)[:limit])


@pytest.mark.parametrize("modifiers", ["", "MINIMAL"])
@pytest.mark.parametrize("limit", [None, 30])
def test_sparse_baskets(shared, modifiers, limit):
    """Enough items and baskets to be kept as lists."""
    random = np.random.default_rng(1)
    firsts = random.integers(0, 250, 700)
    baskets = [set((first + random.integers(0, 3, 3)).tolist()) for first in firsts]
    labelled = list(zip(random.choice(["x", "y"], 700).tolist(), baskets, strict=True))
    options = {"count": 2, "growth": Fraction(3, 2)}
    result = mine(shared, labelled, modifiers, options, f"LIMIT {limit}" * bool(limit))
    assert_same_rows(result, expected_rows(labelled, modifiers, options)[:limit])


def test_a_longer_pattern_that_just_beats_another_class(shared):
    labelled = [("x", "")] * 6 + [("y", ""), ("z", ""), ("x", "b"), ("y", "b")] + [("x", "ab")] * 2
    labelled = [(label, set(items)) for label, items in labelled]
    result = mine(shared, labelled, "", {"count": 1}, "LIMIT 2")
    assert_same_rows(result, expected_rows(labelled, "", {"count": 1})[:2])


def test_patterns_longer_than_the_first_stack(shared):
    labelled = [("x", set("abcdefghijk")), ("y", set("abc"))]
    assert_same_rows(mine(shared, labelled, "", {"count": 1}), expected_rows(labelled, "", {}))


@given(LABELLED)
def test_p_values(shared, labelled):
    labels = [label for label, _ in labelled]
    assume(len(set(labels)) > 1)
    rows = mine(shared, labelled, "", {"count": 1}).to_pylist()
    for row in rows[:5]:
        size = labels.count(row["class"])
        expected = p_value(row["count"], size, row["other_count"], len(labels) - size)
        assert row["p_value"] == pytest.approx(expected)
    bounded = mine(shared, labelled, "", {"count": 1, "p_value": 0.11}).to_pylist()
    assert bounded == [row for row in rows if row["p_value"] <= 0.11]


def noise(seed, rows=300):
    random = np.random.default_rng(seed)
    columns = {f"c{n}": random.choice(list("abc"), rows) for n in range(3)}
    columns |= {f"x{n}": random.normal(size=rows) for n in range(3)}
    return columns | {"label": random.choice(["p", "q", "r"], rows, p=[0.6, 0.3, 0.1])}


SIGNIFICANT = "MINE CONTRASTS ANALYZE label FROM t WITH count 1 WITH significance 5%"


def test_shuffled_labels_seldom_give_a_significant_contrast(shared):
    alarms = 0
    for seed in range(60):
        shared.register("t", pa.table(noise(seed)))
        alarms += len(shared.execute(SIGNIFICANT)) > 0
    assert alarms <= 3
    assert len(shared.execute(SIGNIFICANT.replace("significance", "p_value")))


def test_a_planted_range_is_significant(shared):
    columns = noise(0)
    columns["label"][columns["x1"] >= 1] = "r"
    shared.register("t", pa.table(columns))
    first = shared.execute(SIGNIFICANT).to_pylist()[0]
    assert first["class"] == "r"
    assert first["items"][0].startswith("x1=[1, ")


def table(name):
    return f"'{public.locate(f'tables/{name}')}'"


def test_the_published_mushroom_pattern(con):
    """Dong and Li (1999) give 57.6% and 0.2%."""
    [row] = con.execute(
        f"FROM (MINE CONTRASTS ANALYZE type FROM {table('mushrooms.csv')} "
        "WITH support 50% WITH max_length 3) "
        "WHERE items = ['odor=n', 'ring_number=o', 'stalk_surface_below_ring=s']"
    ).to_pylist()
    assert (row["class"], round(row["support"], 3), round(row["other_support"], 3)) == (
        "e",
        0.576,
        0.002,
    )


def test_jumping_patterns_among_two_thousand_genes(con):
    con.execute(f"CREATE TABLE colon AS FROM {table('colon.csv.gz')}")
    rows = con.execute(
        "MINE MINIMAL JUMPING CONTRASTS ANALYZE class FROM colon WITH max_length 3 LIMIT 100"
    ).to_pylist()
    genes = con.execute("FROM colon")
    labels = np.array(genes["class"].to_pylist())

    def holders(items):
        held = np.ones(len(labels), bool)
        for name, bounds in (item.split("=") for item in items):
            values, (low, high) = genes[name].to_numpy(), map(float, bounds[1:-1].split(","))
            held &= (values >= low) & (values < high if bounds[-1] == ")" else values <= high)
        return labels[held].tolist()

    assert len(rows) == 100
    for row in rows:
        assert holders(row["items"]) == [row["class"]] * row["count"]
        for item in row["items"]:
            assert len(set(holders(set(row["items"]) - {item}))) == 2


@pytest.mark.parametrize("limit", [1, 12, 200])
def test_the_best_among_sparse_baskets_of_many_classes(shared, limit):
    random = np.random.default_rng(2)
    baskets = [set((400 ** random.random(3)).astype(int).tolist()) for _ in range(1500)]
    labelled = list(zip(random.choice(list("vwxyzzzz"), 1500).tolist(), baskets, strict=True))
    result = mine(shared, labelled, "", {}, f"LIMIT {limit}")
    assert_same_rows(result, expected_rows(labelled, "", {})[:limit])


def test_a_wide_table_can_be_explored_with_no_threshold(con):
    values = np.random.default_rng(0).choice(["lo", "hi"], (400, 40))
    columns = {f"g{n}": own for n, own in enumerate(values)}
    con.register("t", pa.table(columns | {"label": (values[3] == "hi") & (values[7] == "hi")}))
    first = con.execute("MINE CONTRASTS ANALYZE label FROM t").to_pylist()[0]
    assert (first["items"], first["difference"]) == (["g3=hi", "g7=hi"], 1)
