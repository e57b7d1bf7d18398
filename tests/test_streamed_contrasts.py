"""Contrasts among rows that lie in chunks, against brute force and against those in memory."""

import pytest
from hypothesis import assume, given, note, settings
from hypothesis import strategies as st

import dmql
from tests import test_contrasts as contrasts
from tests import test_sequences as sequences
from tests.oracles.compare import assert_same_rows
from tests.test_scale import assert_streams_alike, events, streaming


@pytest.fixture(scope="module")
def shared():
    with dmql.connect(threads=2) as con:
        con.execute(events())
        yield con


@settings(max_examples=2 * settings().max_examples)
@given(
    contrasts.LABELLED,
    contrasts.MODIFIERS,
    contrasts.OPTIONS,
    st.none() | st.integers(1, 8),
    st.sampled_from([None, None, "a"]),
    st.sampled_from([1, 3]),
)
def test_baskets(shared, labelled, modifiers, options, limit, containing, workers):
    assume(len({label for label, _ in labelled}) > 1)
    tail = f"WITH containing = '{containing}'" * bool(containing) + f" LIMIT {limit}" * bool(limit)
    note(tail)
    with streaming(10**6, workers=workers):
        result = contrasts.mine(shared, labelled, modifiers, options, tail)
    expected = contrasts.expected_rows(labelled, modifiers, options, containing)
    assert_same_rows(result, expected[:limit])


@given(
    sequences.databases(3),
    sequences.LIMITS,
    st.sampled_from(["", "MINIMAL", "MINIMAL JUMPING"]),
    st.sampled_from(["WITH count 1", "WITH count 2 WITH min_length = 2", "LIMIT 4"]),
)
def test_sequences(shared, database, limits, modifiers, tail):
    sequences.load(shared, database)
    source = f"{sequences.SOURCE} {sequences.written(limits)}"
    assert_streams_alike(shared, f"MINE {modifiers} CONTRASTS ANALYZE key % 2 {source} {tail}", 400)


ITEMS = "RELATED TO item FROM e GROUP BY basket"


@pytest.mark.parametrize(
    "statement",
    [
        f"MINE CONTRASTS ANALYZE item > 'i8' {ITEMS}",
        f"MINE CONTRASTS ANALYZE flag {ITEMS} PARTITION BY shop LIMIT 20",
        f"MINE MINIMAL CONTRASTS ANALYZE shop {ITEMS} WITH count 3 WITH growth 2 WITH p_value 0.1",
        f"MINE CONTRASTS FOR early WHERE time < 4 VERSUS late WHERE time > 9 {ITEMS} WITH count 9",
        "MINE CONTRASTS ANALYZE item > 'i5' RELATED TO item, time, shop FROM e "
        "WITH significance 5% WITH count 5",
        f"USE HIERARCHY goods FOR item MINE MINIMAL CONTRASTS ANALYZE shop {ITEMS} WITH count 9",
        f"MINE CONTRASTS ANALYZE item > 'i5' {ITEMS} SEQUENCE BY time PARTITION BY shop "
        "WITH count 20 WITH significance 5%",
        "MINE MINIMAL CONTRASTS ANALYZE shop RELATED TO items FROM l WITH count 9 WITH max_gap = 2",
    ],
)
def test_every_shape_of_source(shared, statement):
    assert len(assert_streams_alike(shared, statement, 900_000, workers=2))


def test_an_item_with_too_many_baskets(shared):
    with streaming(1000), pytest.raises(dmql.Error, match="baskets of one item do not fit"):
        shared.execute(f"MINE CONTRASTS ANALYZE shop {ITEMS} WITH count 9")
