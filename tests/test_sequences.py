"""Sequences, their rules and their contrasts against brute force and known answers."""

from fractions import Fraction
from itertools import combinations

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import assume, given, note, settings
from hypothesis import strategies as st

from tests.benchmarks import public
from tests.oracles import sequences as oracle
from tests.oracles.compare import assert_same_rows
from tests.oracles.contrasts import contrasts, minimal

SOURCE = "RELATED TO item FROM events GROUP BY key SEQUENCE BY time"
VALUES = {
    "min_gap": st.integers(0, 2),
    "max_gap": st.integers(1, 4),
    "window": st.integers(0, 2),
    "max_span": st.integers(1, 5),
    "contiguous": st.just(True),
}
EVERY_COMBINATION = [own for size in range(6) for own in combinations(VALUES, size)]
LIMITS = st.just({}) | st.fixed_dictionaries({}, optional=VALUES)
KINDS = st.sampled_from(["", "CLOSED", "MAXIMAL"])


def databases(elements=4, items="abc"):
    def of(widest):
        element = st.sets(st.sampled_from(items), min_size=1, max_size=widest)
        sequence = st.dictionaries(
            st.integers(0, 7), element, min_size=1, max_size=elements + 2 - widest
        )
        return st.lists(sequence.map(lambda own: sorted(own.items())), min_size=2, max_size=5)

    return st.integers(1, 2).flatmap(of)


def load(con, sequences, name="events"):
    rows = [
        {"key": key, "time": time, "item": item}
        for key, sequence in enumerate(sequences)
        for time, items in sequence
        for item in sorted(items)
    ]
    con.register(
        name, pa.Table.from_pylist(rows).take(np.random.default_rng(0).permutation(len(rows)))
    )


def written(options):
    text = " ".join(f"WITH {name} = {value!r}" for name, value in options.items())
    note(text)
    return text


@pytest.mark.parametrize("names", EVERY_COMBINATION, ids="-".join)
@settings(max_examples=settings().max_examples // 6)
@given(data=st.data(), sequences=databases(3), kind=KINDS, count=st.integers(1, 2))
def test_every_combination_of_limits(shared, names, data, sequences, kind, count):
    limits = data.draw(st.fixed_dictionaries({name: VALUES[name] for name in names}))
    load(shared, sequences)
    result = shared.execute(f"MINE {kind} SEQUENCES {SOURCE} {written(limits)} WITH count {count}")
    found = oracle.frequent(sequences, count, limits)
    assert_same_rows(result, oracle.sequence_rows(found, len(sequences), kind, limits))


SHAPES = st.fixed_dictionaries(
    {},
    optional={
        "min_length": st.integers(1, 2),
        "max_length": st.integers(2, 4),
        "containing": st.just("b"),
        "excluding": st.just("c"),
        "repeats": st.just(False),
    },
)


@settings(max_examples=3 * settings().max_examples)
@given(
    databases(items="abcd"), KINDS, LIMITS, SHAPES, st.integers(2, 3), st.none() | st.integers(1, 9)
)
def test_constraints_and_limit(shared, sequences, kind, limits, shape, count, limit):
    load(shared, sequences)
    tail = f"{written(limits | shape)} WITH count {count}" + f" LIMIT {limit}" * bool(limit)
    result = shared.execute(f"MINE {kind} SEQUENCES {SOURCE} {tail}")
    excluded = {shape.get("excluding")}
    sequences = [[(t, own - excluded) for t, own in s if own - excluded] for s in sequences]
    found = oracle.frequent(sequences, count, limits)
    if "repeats" in shape:
        found = {p: own for p, own in found.items() if len(set().union(*p)) == oracle.length(p)}
    rows = oracle.sequence_rows(found, len(sequences), kind, limits)
    lengths = range(shape.get("min_length", 1), shape.get("max_length", 99) + 1)
    rows = [r for r in rows if r["length"] in lengths]
    rows = [
        r for r in rows if any(shape.get("containing") in [None, *own] for own in r["sequence"])
    ]
    assert_same_rows(result, rows[:limit])


@given(databases(2), KINDS, LIMITS)
def test_across_levels(shared, sequences, kind, limits):
    parents = {"a": "x", "b": "x", "c": "y"}
    load(shared, sequences)
    result = shared.execute(f"""
        CREATE OR REPLACE TABLE kinds AS
        SELECT unnest({list(parents)}) AS item, unnest({list(parents.values())}) AS kind;
        DEFINE HIERARCHY goods ON kinds AS [item, kind] USE HIERARCHY goods FOR item
        MINE {kind} SEQUENCES {SOURCE} {written(limits)} WITH count 2""")
    expanded = [
        [
            (t, {f"item={i}" for i in own} | {f"kind={parents[i]}" for i in own})
            for t, own in sequence
        ]
        for sequence in sequences
    ]

    def clashes(element):
        return any(
            {f"item={item}", f"kind={kind}"} <= set(element) for item, kind in parents.items()
        )

    found = oracle.frequent(expanded, 2, limits, clashes)
    assert_same_rows(result, oracle.sequence_rows(found, len(sequences), kind, limits))


@settings(max_examples=2 * settings().max_examples)
@given(databases(4), LIMITS, st.sampled_from(["CLOSED", "MAXIMAL"]))
def test_twins_whose_patterns_mostly_lie_in_longer_ones(shared, sequences, limits, kind):
    sequences = [sequences[0], *sequences[:3]]
    load(shared, sequences)
    result = shared.execute(f"MINE {kind} SEQUENCES {SOURCE} {written(limits)} WITH count 2")
    found = oracle.frequent(sequences, 2, limits)
    assume(len(found) < 120)
    assert_same_rows(result, oracle.sequence_rows(found, len(sequences), kind, limits))


@pytest.mark.parametrize("kind", ["", "CLOSED", "MAXIMAL"])
@pytest.mark.parametrize("times", [30, 8])
def test_both_searches_agree_on_more_items_than_a_table_takes(shared, kind, times):
    random = np.random.default_rng(times)
    columns = random.integers(0, [[300], [times], [90]], (3, 6000))
    shared.register("events", pa.table(dict(zip(["key", "time", "item"], columns, strict=True))))
    statement = f"MINE {kind} SEQUENCES {SOURCE} WITH count 2"
    result = shared.execute(statement)
    assert len(result) > 20_000
    assert result.equals(shared.execute(f"{statement} WITH max_span = 99"))


@settings(max_examples=2 * settings().max_examples)
@given(databases(3), LIMITS, st.booleans(), st.booleans(), st.sampled_from([0, 0.5, 1]))
def test_rules(shared, sequences, limits, is_ordered, is_nonredundant, confidence):
    load(shared, sequences)
    options = written(limits | {"count": 2, "confidence": confidence, "ordered": is_ordered})
    result = shared.execute(
        f"MINE {'NONREDUNDANT' * is_nonredundant} SEQUENCE RULES {SOURCE} {options}"
    )
    found = oracle.frequent(sequences, 2, limits)
    assume(len(found) < 40)
    rules = oracle.rules(found, 2, limits, is_ordered)
    confidences = {(a, b): Fraction(n, len(found[a])) for (a, b), n in rules.items()}
    expected = {
        (a, b): (rules[a, b], float(own), float(own * len(sequences) / len(found[b])))
        for (a, b), own in confidences.items()
        if own >= confidence
        and not (
            is_nonredundant
            and any(
                d == b
                and c != a
                and other >= own
                and oracle.is_within((*c, "$"), (*a, "$"), limits)
                for (c, d), other in confidences.items()
            )
        )
    }
    assert len(result) == len(expected)
    for row in result.to_pylist():
        sides = tuple(tuple(map(tuple, row[side])) for side in ("antecedent", "consequent"))
        assert (row["count"], row["confidence"], row["lift"]) == pytest.approx(expected[sides])
    assert np.all(np.diff(result["lift"]) <= 0)


@given(databases(3), databases(3), LIMITS, st.integers(1, 3))
def test_predictions(shared, sequences, others, limits, top):
    assume("window" not in limits)
    load(shared, sequences)
    load(shared, others, "others")
    rules = shared.execute(
        f"MINE SEQUENCE RULES AS r {SOURCE} {written(limits)} WITH count 1 WITH confidence 0"
    )
    expected = []
    for key, sequence in enumerate(others):
        best, now = {}, sequence[-1][0]
        for rule in rules.to_pylist():
            if any(
                now - sequence[match[-1][0]][0] <= limits.get("max_gap", 99)
                and now - sequence[match[0][0]][0] <= limits.get("max_span", 99)
                and (match[-1][1] == len(sequence) - 1 or "contiguous" not in limits)
                for match in oracle.matches(sequence, rule["antecedent"], limits)
            ):
                for item in rule["consequent"][0]:
                    best[item] = max(best.get(item, 0), rule["confidence"])
        expected += [(key, own) for own in sorted(best.values(), reverse=True)[:top]]
    result = shared.execute(f"APPLY r TO others WITH top = {top}").to_pylist()
    assert [(row["key"], row["confidence"]) for row in result] == expected


@given(databases(3), databases(3), LIMITS)
def test_features_and_drill_through(shared, sequences, others, limits):
    load(shared, sequences)
    load(shared, others, "others")
    patterns = shared.execute(
        f"MINE SEQUENCES AS p {SOURCE} {written(limits)} WITH count 1 LIMIT 12"
    )["sequence"].to_pylist()
    features = shared.execute("APPLY p TO others")
    assert features.column_names == ["key", *(" -> ".join(map(", ".join, p)) for p in patterns)]
    for pattern, column in zip(patterns, features.columns[1:], strict=True):
        assert column.to_pylist() == [bool(oracle.matches(own, pattern, limits)) for own in others]
    keys = shared.execute(f"DRILL THROUGH p ROW {len(patterns)}")["key"].to_pylist()
    assert set(keys) == {
        n for n, own in enumerate(sequences) if oracle.matches(own, patterns[-1], limits)
    }


@settings(max_examples=2 * settings().max_examples)
@given(
    databases(3),
    LIMITS,
    st.sampled_from(["", "MINIMAL", "MINIMAL JUMPING"]),
    st.none() | st.integers(1, 6),
)
def test_contrasts(shared, sequences, limits, modifiers, limit):
    load(shared, sequences)
    tail = written(limits) + (f" LIMIT {limit}" if limit else " WITH count 1")
    result = shared.execute(f"MINE {modifiers} CONTRASTS ANALYZE key % 2 {SOURCE} {tail}")
    labelled = [(key % 2, sequence) for key, sequence in enumerate(sequences)]
    rows = contrasts(labelled, modifiers, {}, lambda own: oracle.frequent([own], 1, limits))
    if "MINIMAL" in modifiers:
        rows = minimal(rows, lambda part, whole: oracle.is_within(part, whole, limits))
    rows.sort(key=lambda r: (-r["difference"], r["length"], r["class"], oracle.steps(r["items"])))
    assert_same_rows(result, rows[:limit])


@pytest.mark.parametrize(
    ("data", "count", "patterns"),
    [
        (public.sign, 146, 9_718),
        (public.sign, 73, 110_417),
        (public.leviathan, 292, 3_698),
        (public.leviathan, 117, 33_387),
    ],
)
def test_number_of_patterns_in_public_data(shared, data, count, patterns):
    shared.register("events", data().rename_columns(["key", "item", "time"]))
    assert len(shared.execute(f"MINE SEQUENCES {SOURCE} WITH count {count}")) == patterns


def test_the_example_of_spade(shared):
    lines = public.locate("sequences/zaki.txt").read_text().splitlines()
    sequences = {}
    for key, time, _, *items in map(str.split, lines):
        sequences.setdefault(key, []).append((int(time), set(items)))
    load(shared, sequences.values())
    result = shared.execute(f"MINE SEQUENCES {SOURCE} WITH support 50%")
    assert_same_rows(
        result, oracle.sequence_rows(oracle.frequent(sequences.values(), 2, {}), 4, "", {})
    )
    assert result["sequence"][-1].as_py() == [["D"], ["B", "F"], ["A"]]
