"""Patterns across levels and generalized relations, against their definitions."""

from collections import Counter
from fractions import Fraction
from itertools import combinations

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.benchmarks import public
from tests.oracles import eclat
from tests.oracles.compare import assert_same_patterns
from tests.oracles.itemsets import Search, itemset_rows, subsets
from tests.oracles.rules import RuleOptions, rule_rows

CONCEPTS = "abcdefg"


@st.composite
def taxonomies(draw):
    """Each concept's parents, which come earlier in the alphabet, so that there is no cycle."""
    return {
        concept: draw(st.sets(st.sampled_from(CONCEPTS[:place]), max_size=2)) if place else set()
        for place, concept in enumerate(CONCEPTS)
    }


def ancestors(concept, parents):
    return parents[concept].union(*(ancestors(parent, parents) for parent in parents[concept]))


def depth(concept, parents):
    return 1 + max((depth(parent, parents) for parent in parents[concept]), default=0)


@given(
    parents=taxonomies(),
    baskets=st.lists(st.sets(st.sampled_from(CONCEPTS), min_size=1), min_size=1, max_size=8),
    kind=st.sampled_from(["", "CLOSED", "MAXIMAL"]),
    counts=st.tuples(st.integers(1, 3), st.integers(1, 3)),
    longest=st.integers(1, 4),
)
def test_itemsets_across_a_dag(shared, parents, baskets, kind, counts, longest):
    inner = set().union(*parents.values())
    names = {c: f"level{depth(c, parents)}={c}" if c in inner else f"item={c}" for c in CONCEPTS}
    expanded = [basket.union(*(ancestors(c, parents) for c in basket)) for basket in baskets]
    frequent = {
        itemset: count
        for itemset, count in Counter(s for basket in expanded for s in subsets(basket)).items()
        if count >= min(counts[c in inner] for c in itemset)
        and not any(ancestors(c, parents).intersection(itemset) for c in itemset)
    }
    expected = {
        tuple(sorted(map(names.get, itemset))): count
        for itemset, count in frequent.items()
        if len(itemset) <= longest
        and not any(
            set(other) > set(itemset) and (kind == "MAXIMAL" or (kind and frequent[other] == count))
            for other in frequent
        )
    }
    edges = [{"child": c, "parent": p} for c in CONCEPTS for p in parents[c] or [""]]
    shared.register("edges", pa.Table.from_pylist(edges))
    shared.register("t", pa.table({"item": list(map(sorted, baskets))}))
    result = shared.execute(f"""
        DEFINE HIERARCHY h ON edges AS child < parent
        USE HIERARCHY h FOR item MINE {kind} ITEMSETS RELATED TO item FROM t
        WITH count {counts[1]}, count {counts[0]} FOR item, max_length = {longest}""")
    assert_same_patterns(result, itemset_rows(expected, len(baskets)))


def test_groceries_rules_across_levels(con):
    con.register("baskets", public.locate(public.GROCERIES))
    con.register("items", public.locate("groceries/items.csv"))
    paths = {
        row["labels"]: [f"{level}={value}" for level, value in row.items()]
        for row in con.execute("FROM items").to_pylist()
    }
    above = {name: set(path[at + 1 :]) for path in paths.values() for at, name in enumerate(path)}
    lines = con.execute("FROM baskets").to_pylist()
    pairs = {(line["basket"], name) for line in lines for name in paths[line["item"]]}
    counts = {
        itemset: count
        for itemset, count in eclat.frequent_itemsets(pairs, 296).items()
        if all(above[name].isdisjoint(itemset) for name in itemset)
    }
    assert counts["labels=sausage",] < counts["level2=sausage",]
    result = con.execute("""
        DEFINE HIERARCHY goods ON items AS [labels, level2, level1]
        USE HIERARCHY goods FOR item MINE ASSOCIATIONS RELATED TO item FROM baskets GROUP BY basket
        WITH support THRESHOLD = 3% WITH confidence THRESHOLD = 50%""")
    options = RuleOptions(bounds={"confidence": Fraction(1, 2)})
    assert_same_patterns(result, rule_rows(counts, 9_835, Search(thresholds=(296,)), options))


def test_foodmart_totals(con):
    for name in ("product", "product_class", "time_by_day"):
        con.register(name, public.locate(f"foodmart/{name}.csv"))
    con.register("sales", public.locate("foodmart/sales_fact_1997.csv.gz"))
    [row] = con.execute("""
        DEFINE DIMENSION time FROM time_by_day AS (time_id, the_year)
        DEFINE DIMENSION product AS (product_id, product_class(product_class_id, product_family))
        DEFINE CUBE sales [time, product]:
            sum(unit_sales), sum(store_sales), count(DISTINCT customer_id)
        COMPUTE CUBE sales BY the_year, product_family ROLL UP ON product""").to_pylist()
    assert list(row.values()) == [1997, 266_773, pytest.approx(565_238.13), 5_581]


def path_of(leaf):
    return [f"leaf{leaf}", f"group{leaf // 2}", f"top{leaf // 6}"]


def induce(rows, most, most_rows):
    """Each attribute's level, or None where it is removed. The third has no hierarchy."""

    def values(column):
        return {path_of(row[column])[levels[column]] for row in rows}

    def climb(column):
        levels[column] = levels[column] + 1 if levels[column] < 2 and column < 2 else None

    levels = [0, 0, 0]
    for column in range(3):
        while levels[column] is not None and len(values(column)) > most:
            climb(column)
    while len({generalized(row, levels) for row in rows}) > most_rows:
        climb(max((c for c in range(3) if levels[c] is not None), key=lambda c: len(values(c))))
    return levels


def generalized(row, levels):
    return tuple(path_of(v)[at] for v, at in zip(row, levels, strict=True) if at is not None)


some_rows = st.lists(st.tuples(*[st.integers(0, 11)] * 3), min_size=1, max_size=20)


@given(some_rows, some_rows, st.integers(1, 6), st.integers(1, 20), st.integers(0, 30))
def test_comparison(shared, first, second, most, most_rows, noise):
    levels = induce(first, most, most_rows)
    counts = [Counter(generalized(row, levels) for row in rows) for rows in (first, second)]
    expected = {
        (name, *cell, count, count / own.total(), count / (counts[0][cell] + counts[1][cell]))
        for name, own in zip("pq", counts, strict=True)
        for cell, count in own.items()
        if 100 * count >= noise * own.total()
    }
    rows = [
        (name, *(f"leaf{v}" for v in row))
        for name, own in zip("pq", (first, second), strict=True)
        for row in own
    ]
    shared.register("t", pa.table(list(zip(*rows, strict=True)), ["side", "x", "y", "z"]))
    shared.register(
        "paths", pa.table(list(zip(*map(path_of, range(12)), strict=True)), ["a", "b", "c"])
    )
    result = shared.execute(f"""
        DEFINE HIERARCHY tree ON paths AS [a, b, c] USE HIERARCHY tree FOR x, tree FOR y
        MINE COMPARISON FOR p WHERE side = 'p' VERSUS q WHERE side = 'q' RELATED TO x, y, z FROM t
        WITH THRESHOLD {most}, relation THRESHOLD {most_rows}, noise THRESHOLD {noise}%""")
    assert {tuple(row.values()) for row in result.to_pylist()} == expected


@given(
    st.lists(st.floats(allow_nan=False, width=32) | st.integers(-9, 99), min_size=1, max_size=40)
)
def test_the_ranges_of_numbers_nest_and_hold_what_their_labels_say(shared, numbers):
    shared.register("n", pa.table({"x": pa.array(numbers, pa.float64())}))
    edges = []
    for level in range(1, 5):
        cells = shared.execute(
            f"COMPUTE CUBE n BY x AT level{level} ANALYZE count(*), min(x), max(x)"
        )
        assert len(cells) <= 2**level
        assert sum(cells["count"].to_pylist()) == len(numbers)
        for label, _, least, greatest in (row.values() for row in cells.to_pylist()):
            low, high = map(float, label[1:-1].split(", "))
            assert low <= least and (greatest < high or (greatest == high and label[-1] == "]"))
        edges.append({label.partition(",")[0] for label in cells["x"].to_pylist()})
    assert all(coarse <= fine for coarse, fine in combinations(edges, 2))


@given(st.lists(st.integers(0, 60), min_size=3, max_size=9, unique=True))
def test_derived_clusters_have_the_least_squares(shared, numbers):
    def spread(groups):
        return sum((x - Fraction(sum(group), len(group))) ** 2 for group in groups for x in group)

    numbers.sort()
    splits = combinations(range(1, len(numbers)), 2)
    best = min(spread([numbers[:a], numbers[a:b], numbers[b:]]) for a, b in splits)
    shared.register("m", pa.table({"v": numbers}))
    result = shared.execute("""
        DEFINE HIERARCHY bands FOR v ON m AS {b(1), ..., b(3)} := cluster(default, v, 3) < all(v)
        COMPUTE CUBE m BY v AT level1 ANALYZE list(v) AS members""")
    assert spread(result["members"].to_pylist()) == best
