"""Itemsets and rules against the slow, obvious twins in tests/oracles."""

from collections import Counter
from dataclasses import replace
from fractions import Fraction

import pyarrow as pa
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import dmql
from tests.benchmarks import datasets
from tests.oracles import eclat
from tests.oracles.compare import assert_same_patterns, assert_same_rows
from tests.oracles.itemsets import Search, itemset_rows, itemsets
from tests.oracles.recommendations import evaluate, recommend
from tests.oracles.rules import EXTRA_MEASURES, RuleOptions, rule_rows, rules
from tests.oracles.strategies import (
    ALPHABETS,
    itemsets_statement,
    long_tables,
    noted,
    rule_options,
    rules_statement,
    searches,
    sources,
)

KINDS = ["", "CLOSED", "MAXIMAL"]
more_examples = settings(max_examples=2 * settings().max_examples)


@pytest.fixture(scope="module")
def connections():
    with dmql.connect(threads=1) as one, dmql.connect(threads=2) as two:
        yield one, two


@pytest.fixture(scope="module")
def run(connections):
    """Runs a script over the given tables, on one thread and on two, which must agree."""

    def run(script, **tables):
        results = []
        for con in connections:
            for name, table in tables.items():
                con.register(name, table)
            results.append(con.execute(script))
        assert results[0].equals(results[1]), "the result depends on the number of threads"
        return results[0]

    return run


def question(data, items):
    """A random itemset or rule question: its statement for given clauses, and its oracle."""
    search = data.draw(searches(items))
    if data.draw(st.booleans()):
        kind = data.draw(st.sampled_from(KINDS))
        return (
            lambda clauses: noted(itemsets_statement(clauses, search, kind)),
            lambda baskets: itemsets(baskets, search, kind),
        )
    options = data.draw(rule_options(items))
    return (
        lambda clauses: noted(rules_statement(clauses, search, options)),
        lambda baskets: rules(baskets, search, options),
    )


def items_of(pattern):
    return set(pattern.get("items") or pattern["antecedent"] + pattern["consequent"])


def rows_of_baskets_holding(items, source):
    return [row for row in source.table.to_pylist() if items <= source.baskets[row["basket"]]]


@pytest.mark.parametrize("kind", KINDS)
@more_examples
@given(source=sources(), data=st.data())
def test_itemsets(run, kind, source, data):
    search = data.draw(searches(source.items))
    result = run(noted(itemsets_statement(source.clauses(), search, kind)), t=source.table)
    assert_same_rows(result, itemsets(source.baskets, search, kind))


@given(source=sources(), kind=st.sampled_from(KINDS[:2]), limit=st.integers(1, 30), data=st.data())
def test_a_limit_with_no_threshold_gives_the_top_itemsets(run, source, kind, limit, data):
    constraints = data.draw(searches(source.items))
    search = replace(constraints, thresholds=(), own_thresholds={}, limit=limit)
    result = run(noted(itemsets_statement(source.clauses(), search, kind)), t=source.table)
    assert_same_rows(result, itemsets(source.baskets, search, kind))


@more_examples
@given(source=sources(), data=st.data())
def test_rules(run, source, data):
    search, options = data.draw(searches(source.items)), data.draw(rule_options(source.items))
    result = run(noted(rules_statement(source.clauses(), search, options)), t=source.table)
    assert_same_rows(result, rules(source.baskets, search, options))


@more_examples
@given(source=sources(), data=st.data())
def test_rule_options_on_every_itemset(run, source, data):
    search = Search(thresholds=(1,))
    options = replace(data.draw(rule_options(source.items)), analyze=EXTRA_MEASURES)
    result = run(noted(rules_statement(source.clauses(), search, options)), t=source.table)
    assert_same_rows(result, rules(source.baskets, search, options))


@given(alphabet=st.sampled_from(ALPHABETS), data=st.data())
def test_each_partition_is_mined_by_itself(run, alphabet, data):
    # The partitions use the same basket keys, which must not merge their baskets.
    shops = {shop: data.draw(long_tables(alphabet)) for shop in ("east", "west", None)}
    table = pa.concat_tables(
        source.table.append_column("shop", pa.array([shop] * len(source.table), pa.string()))
        for shop, source in reversed(shops.items())
    )
    statement, oracle = question(data, sorted({i for s in shops.values() for i in s.items}))
    result = run(statement("RELATED TO item FROM t GROUP BY basket PARTITION BY shop"), t=table)
    expected = [{"shop": shop, **row} for shop, s in shops.items() for row in oracle(s.baskets)]
    assert result.column_names[0] == "shop"
    assert_same_rows(result, expected)


@given(source=long_tables(), for_rules=st.booleans(), data=st.data())
def test_aggregates_run_over_the_rows_of_the_pattern(run, source, for_rules, data):
    search = data.draw(searches(source.items))
    clauses = f"ANALYZE sum(revenue), max(revenue) AS top, count(revenue) AS n {source.clauses()}"
    if for_rules:
        statement = rules_statement(clauses, search, RuleOptions())
        expected = rules(source.baskets, search, RuleOptions())
    else:
        statement, expected = itemsets_statement(clauses, search), itemsets(source.baskets, search)
    for pattern in expected:
        items = items_of(pattern)
        rows = rows_of_baskets_holding(items, source)
        amounts = [r["revenue"] for r in rows if r["item"] in items and r["revenue"] is not None]
        pattern["sum(revenue)"] = sum(amounts) if amounts else None
        pattern |= {"top": max(amounts, default=None), "n": len(amounts)}
    assert_same_rows(run(noted(statement), t=source.table), expected)


@given(source=long_tables(), stored=st.booleans(), data=st.data())
def test_drill_through_lists_the_baskets_that_hold_the_pattern(connections, source, stored, data):
    statement, oracle = question(data, source.items)
    patterns = oracle(source.baskets)
    assume(patterns)
    number = data.draw(st.integers(1, len(patterns)))
    con = connections[0]
    con.register("t", source.table)
    con.execute(statement(f"AS kept {source.clauses()}" if stored else source.clauses()))
    result = con.execute(f"DRILL THROUGH {'kept' if stored else ''} ROW {number}")
    expected = rows_of_baskets_holding(items_of(patterns[number - 1]), source)
    assert result.column_names == source.table.column_names
    assert Counter(map(repr, result.to_pylist())) == Counter(map(repr, expected))


@st.composite
def rules_and_shoppers(draw):
    """A script that stores the rules `r` from the table `t`, those rules, and other baskets."""
    alphabet = draw(st.sampled_from(ALPHABETS))
    source, shoppers = draw(long_tables(alphabet)), draw(long_tables(alphabet))
    search = Search(thresholds=(draw(st.integers(1, 3)),))
    options = draw(rule_options(source.items))
    statement = rules_statement(f"AS r {source.clauses()}", search, options)
    return noted(statement), source, rules(source.baskets, search, options), shoppers


@given(setting=rules_and_shoppers(), top=st.none() | st.integers(1, 3), keyed=st.booleans())
def test_apply(run, setting, top, keyed):
    statement, source, stored, shoppers = setting
    lists = pa.array(map(sorted, shoppers.baskets), pa.list_(shoppers.table["item"].type))
    apply = "APPLY r TO u GROUP BY basket" if keyed else "APPLY r TO u"
    result = run(
        f"{statement}; {apply}" + (f" WITH top = {top}" if top else ""),
        t=source.table,
        u=shoppers.table if keyed else pa.table({"item": lists}),
    )
    expected, best_antecedents = [], []
    for key, basket in enumerate(shoppers.baskets):
        for rank, (item, best) in enumerate(recommend(stored, basket, top), 1):
            row = {"basket": key} if keyed else {"row": key + 1}
            row |= {"item": item, "rank": rank}
            expected.append(row | {name: best[0][name] for name in ("confidence", "lift")})
            best_antecedents.append([rule["antecedent"] for rule in best])
    assert_same_rows(result, expected)
    for antecedent, best in zip(result["antecedent"].to_pylist(), best_antecedents, strict=True):
        assert antecedent in best


@given(setting=rules_and_shoppers(), top=st.none() | st.integers(1, 3))
def test_evaluate(run, setting, top):
    statement, source, stored, shoppers = setting
    assume(any(len(basket) > 1 for basket in shoppers.baskets))
    script = f"{statement}; EVALUATE r ON u GROUP BY basket" + (f" WITH top = {top}" if top else "")
    metrics = evaluate(stored, shoppers.baskets, top or 5)
    expected = [{"metric": name, "class": None, "value": value} for name, value in metrics.items()]
    assert_same_rows(run(script, t=source.table, u=shoppers.table), expected)


def spread_items(table):
    return table.set_column(1, "item", pa.array(table["item"].to_numpy().astype("int64") << 44))


# Each shape sends the search down another path. Its value is the table's maker and the count.
SHAPES = {
    "over 64 frequent items": (lambda: datasets.uniform(600, 70, 12), 8),
    "over 128 frequent items": (lambda: datasets.long_baskets(300, 400, 40, topics=4), 14),
    "thousands of rare items": (lambda: datasets.quest(3_000, 6_000, 3_000), 8),
    "a few common items among rare ones": (lambda: datasets.zipf(4_000, 3_000, 8, 1.1), 9),
    "dense rows": (lambda: datasets.categorical(2_000, 12, 4), 260),
    "thousands of duplicate baskets": (lambda: datasets.near_duplicates(8_000, 7, 3, 12), 200),
    "300,000 shuffled rows": (lambda: datasets.shuffled(datasets.quest(33_000, 500, 300)), 250),
    "long text items and text keys": (
        lambda: datasets.shuffled(datasets.text_keys(datasets.text_items(datasets.quest(3_000)))),
        13,
    ),
    "widely spaced keys and items": (
        lambda: datasets.shuffled(datasets.wide_keys(spread_items(datasets.zipf(3_000, 300)))),
        25,
    ),
}


@pytest.fixture(scope="module", params=SHAPES)
def shape(request):
    """A table, its threshold, the counts of its frequent itemsets, and its number of baskets."""
    make, min_count = SHAPES[request.param]
    table = make()
    keys, items = table["basket"].to_pylist(), table["item"].to_pylist()
    counts = eclat.frequent_itemsets(zip(keys, items, strict=True), min_count)
    assert max(map(len, counts)) >= 3, "the shape is too sparse to test anything"
    return table, Search(thresholds=(min_count,)), counts, len(set(keys))


MEDIUM_SOURCE = "RELATED TO item FROM t GROUP BY basket"


@pytest.mark.parametrize(
    ("kind", "select"), [("", dict), ("CLOSED", eclat.closed), ("MAXIMAL", eclat.maximal)]
)
def test_itemsets_of_medium_tables(run, shape, kind, select):
    table, search, counts, total = shape
    expected = itemset_rows(select(counts), total)
    assert_same_patterns(run(itemsets_statement(MEDIUM_SOURCE, search, kind), t=table), expected)


def counts_in(result):
    return dict(
        zip(map(tuple, result["items"].to_pylist()), result["count"].to_pylist(), strict=True)
    )


def test_itemsets_of_so_many_dense_rows_that_intersections_stop_early(run):
    table = datasets.categorical(20_000, 11, 5)
    counts = eclat.frequent_itemsets(zip(*table.to_pydict().values(), strict=True), 4_500)
    for kind, select in zip(KINDS, (dict, eclat.closed, eclat.maximal), strict=True):
        result = run(f"MINE {kind} ITEMSETS {MEDIUM_SOURCE} WITH count = 4500", t=table)
        assert_same_patterns(result, itemset_rows(select(counts), 20_000))


def test_a_common_item_beside_more_rare_ones_than_get_bitsets(run):
    baskets = [[0, 2 + n % 1_500, *[1] * (n % 1_500 == 0)] for n in range(9_000)] + [[1]] * 11_000
    maximal = {(0, 1, 2): 6} | {(0, rare): 6 for rare in range(3, 1_502)}
    for kind, expected in ("MAXIMAL", maximal), ("CLOSED", maximal | {(0,): 9_000, (1,): 11_006}):
        statement = f"MINE {kind} ITEMSETS RELATED TO item FROM t WITH count = 3"
        assert counts_in(run(statement, t=pa.table({"item": baskets}))) == expected


def test_all_ties_go_by_their_items_where_the_patterns_are_few(run):
    triples = [[n, 159 - n, 160 + 7 * n % 80] for n in range(80) for _ in range(450 + n % 2)]
    statement = "MINE ITEMSETS RELATED TO item FROM t WITH count = 450"
    found = counts_in(run(statement, t=pa.table({"item": triples})))
    assert Counter(found.values()) == {450: 40 * 7, 451: 40 * 7}
    assert list(found) == sorted(found, key=lambda items: (-found[items], len(items), items))


def test_a_result_of_several_row_groups_is_stored_as_it_is(connections):
    con, source = connections[1], "RELATED TO item FROM t WITH count = 1"
    con.register("t", pa.table({"item": [[f"item {n}" for n in range(17)], ["item 3", "other"]]}))
    mined = con.execute(f"MINE ITEMSETS AS large {source}")
    con.execute(f"CREATE TABLE copied AS MINE ITEMSETS {source}")
    assert len(mined) == 2**17 + 1
    assert con.execute("FROM large").columns == mined.columns == con.execute("FROM copied").columns


@pytest.mark.parametrize("kind", KINDS[:2])
def test_top_itemsets_start_the_whole_result(run, shape, kind):
    table, search, _, _ = shape
    whole = run(itemsets_statement(MEDIUM_SOURCE, search, kind), t=table)
    for limit in (len(whole) // 2, len(whole) - 20):
        top = run(itemsets_statement(MEDIUM_SOURCE, Search(limit=limit), kind), t=table)
        assert top.equals(whole[:limit])


@pytest.mark.parametrize("kind", [*(f"{kind} ITEMSETS" for kind in KINDS), "ASSOCIATIONS"])
def test_the_order_of_rows_does_not_matter(run, shape, kind):
    table, search, _, _ = shape
    statement = f"MINE {kind} {MEDIUM_SOURCE} WITH count = {search.thresholds[0]}"
    assert run(statement, t=table).equals(run(statement, t=datasets.shuffled(table)[::-1]))


@pytest.mark.parametrize(
    "options",
    [
        RuleOptions(bounds={"confidence": Fraction(2, 5)}),
        RuleOptions(bounds={"confidence": Fraction(1, 5)}, nonredundant=True, max_consequent=1),
    ],
    ids=["every split", "non-redundant"],
)
def test_rules_of_medium_tables(run, shape, options):
    table, search, counts, total = shape
    expected = rule_rows(counts, total, search, options)
    assert expected
    assert_same_patterns(run(rules_statement(MEDIUM_SOURCE, search, options), t=table), expected)
