"""Drivers, gradients, exceptions and trends against sums taken row by row, and planted causes."""

import math
from collections import defaultdict
from itertools import combinations, product

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import dmql
from tests.benchmarks.datasets import planted_facts

DIMENSIONS = "abc"
ROWS = st.lists(
    st.fixed_dictionaries(
        {name: st.sampled_from(["p", "q", "r", None]) for name in DIMENSIONS}
        | {"t": st.integers(0, 3), "x": st.integers(1, 9), "y": st.integers(1, 4)}
    ),
    min_size=2,
    max_size=25,
)
SCHEMA = pa.schema(
    [*((name, pa.string()) for name in DIMENSIONS), *((name, pa.int64()) for name in "txy")]
)


def quotient(rows):
    return np.divide(*np.sum([(r["x"], r["y"]) for r in rows], axis=0)) if rows else None


MEASURES = {
    "count(*)": len,
    "sum(x)": lambda rows: sum(row["x"] for row in rows),
    "2 * sum(x) + count(a)": lambda rows: sum(2 * row["x"] + bool(row["a"]) for row in rows),
    "avg(x)": lambda rows: np.mean([row["x"] for row in rows]) if rows else None,
    "sum(x) / sum(y)": quotient,
    "sum(x) / sum(y) * 100": lambda rows: 100 * quotient(rows) if rows else None,
    "1 + sum(x)::DOUBLE / 2 / nullif(sum(y), 0)": lambda rows: (
        1 + quotient(rows) / 2 if rows else None
    ),
}
ANY_RELATION = "WITH relation = (sibling, ancestor, descendant)"
ANY_MEASURE = st.sampled_from(list(MEASURES))


@pytest.fixture(scope="module")
def mine():
    with dmql.connect() as con:

        def run(kind, measure, rows, tail):
            con.register("t", pa.Table.from_pylist(rows, SCHEMA))
            return con.execute(
                f"MINE {kind} ANALYZE {measure} RELATED TO a, b, c FROM t {tail}"
            ).to_pylist()

        yield run


def segments(rows):
    """The rows of each, by its items."""
    found = defaultdict(list)
    for row, length in product(rows, range(4)):
        for names in combinations(DIMENSIONS, length):
            found[tuple(f"{name}={row[name] or 'NULL'}" for name in names)].append(row)
    return found


def relation(items, others):
    if set(others) < set(items):
        return "ancestor"
    if set(others) > set(items):
        return "descendant"
    is_alike = [item[0] for item in items] == [item[0] for item in others]
    return "sibling" if is_alike and len(set(items) - set(others)) == 1 else None


@given(ROWS, ANY_MEASURE, st.integers(1, 3), st.sampled_from([1.01, 1.51, 3.01]))
def test_gradients(mine, rows, measure, count, ratio):
    values = {
        items: MEASURES[measure](own) for items, own in segments(rows).items() if len(own) >= count
    }
    expected = {
        (items, others, relation(items, others)): (values[items], values[others])
        for items, others in product(values, values)
        if relation(items, others) and values[others] >= ratio * values[items]
    }
    found = mine(
        "GRADIENTS", measure, rows, f"WITH count {count} WITH ratio {ratio} {ANY_RELATION}"
    )
    assert len(found) == len(expected)
    for row in found:
        value, other = expected[tuple(row["items"]), tuple(row["other_items"]), row["relation"]]
        assert (row["value"], row["other_value"], row["ratio"]) == pytest.approx(
            (value, other, other / value)
        )
    assert np.all(np.diff([row["ratio"] for row in found]) < 1e-5)


@given(ROWS, st.sampled_from([*MEASURES, "x"]))
def test_trends(mine, rows, measure):
    expected = {}
    for items, own in segments(rows).items():
        points = [(row["t"], row["x"]) for row in own]
        if measure != "x":
            times = {row["t"] for row in rows}
            points = [(t, MEASURES[measure]([r for r in own if r["t"] == t])) for t in times]
        times, values = np.array([point for point in points if point[1] is not None]).T
        if len(set(times)) > 1:
            r2 = np.corrcoef(times, values)[0, 1] ** 2 if np.ptp(values) > 1e-9 else None
            expected[items] = (*np.polyfit(times, values, 1), r2)
    found = mine("TRENDS", measure, rows, "SEQUENCE BY t WITH count 1")
    assert len(found) == len(expected)
    for row in found:
        line = row["slope"], row["intercept"], row["r2"]
        assert line == pytest.approx(expected[tuple(row["items"])], abs=1e-7)


PERIODS = "FOR now WHERE t >= 2 VERSUS before WHERE t < 2"


def both(rows, measure):
    return [MEASURES[measure]([r for r in rows if (r["t"] >= 2) == now]) for now in (True, False)]


@given(ROWS, ANY_MEASURE)
def test_drivers(mine, rows, measure):
    assume(len({row["t"] >= 2 for row in rows}) == 2)
    (all_now, all_before), cells = both(rows, measure), segments(rows)
    found, is_ratio = mine("DRIVERS", measure, rows, PERIODS), MEASURES[measure]([]) is None
    for row in found:
        now, before = both(cells[tuple(row["items"])], measure)
        assert (row["value"], row["other_value"]) == pytest.approx((now, before))
        if None not in (now, before):
            assert row["change"] == pytest.approx(now - before)
            alike = before + all_now - all_before if is_ratio else before * all_now / all_before
            assert row["unexpected"] == pytest.approx(now - alike, abs=1e-9)
        if not math.isclose(all_now, all_before):
            part = row["mix"] + row["rate"] if is_ratio else row["change"]
            assert row["share"] == pytest.approx(part / (all_now - all_before))
    assert np.all(np.diff([abs(row["unexpected"]) for row in found]) < 1e-6)
    held = [frozenset(map(id, cells[tuple(row["items"])])) for row in found]
    assert len(set(held)) == len(held), "two drivers are the same rows"
    if not is_ratio:
        pairs = [both(own, measure) for own in cells.values()]
        assert bool(found) == any(now * all_before != before * all_now for now, before in pairs)


@given(st.lists(st.integers(-9, 9), min_size=11, max_size=11), st.integers(0, 29), st.booleans())
def test_the_one_cell_off_a_model_is_the_first_exception(mine, effects, place, is_product):
    cells = list(product(effects[:5], effects[5:]))
    fitted = [(a + 20) * (b + 20) if is_product else a + b + 50 for a, b in cells]
    rows = [
        {"a": str(n // 6), "b": str(n % 6), "c": "p", "x": x * (3 if n == place else 1)}
        for n, x in enumerate(fitted)
    ]
    first = next(row for row in mine("EXCEPTIONS", "sum(x)", rows, "") if len(row["items"]) > 1)
    assert first["items"] == [f"a={place // 6}", f"b={place % 6}"]
    assert first["value"] == 3 * fitted[place]
    assert first["expected"] == pytest.approx(fitted[place], rel=1e-3)


@pytest.mark.parametrize("measure", ["sum(amount)", "avg(amount)", "sum(amount) / sum(units)"])
def test_a_planted_segment_comes_first_and_alone(con, measure):
    con.execute(f"CREATE TABLE facts AS {planted_facts(400_000)}")
    source = f"ANALYZE {measure} RELATED TO * EXCLUDE (units) FROM facts"
    drivers = con.execute(
        f"MINE DRIVERS {source} FOR now WHERE period = 1 VERSUS before WHERE period = 0"
    )
    assert drivers["items"].to_pylist() == [["d2=v3", "d5=v1"]]
    exceptions = con.execute(f"MINE EXCEPTIONS {source} WHERE period = 1 LIMIT 1")
    assert exceptions["items"].to_pylist() == [["d2=v3", "d5=v1"]]


def grid(random, shape, filled):
    """Effects of single attributes, and noise of spread 1, in a share of the cells."""
    codes = np.indices(shape).reshape(len(shape), -1)
    codes = codes[:, random.random(codes.shape[1]) < filled]
    effects = (random.normal(0, 10, size)[own] for size, own in zip(shape, codes, strict=True))
    x = sum(effects) + random.normal(size=codes.shape[1])
    return pa.table({**{f"d{n}": own.astype(str) for n, own in enumerate(codes)}, "x": x})


@pytest.mark.parametrize(
    ("shape", "filled"), [((50, 40), 1), ((400, 400), 0.012), ((25, 25, 25), 0.15), ((2, 900), 1)]
)
def test_noise_is_as_surprising_as_a_normal_variable(con, shape, filled):
    """1.24% of it lies beyond 2.5, however sparse the cuboid."""
    cells = grid(np.random.default_rng(0), shape, filled)
    con.register("grid", cells)
    rows = con.execute("MINE EXCEPTIONS ANALYZE sum(x) FROM grid WITH surprise = 2.5").to_pylist()
    sizes = [abs(row["surprise"]) for row in rows if len(row["items"]) == len(shape)]
    assert 0.005 < len(sizes) / len(cells) < 0.025
    assert max(sizes) < 5


def test_cells_that_their_margins_fit_exactly_are_no_exceptions(con):
    """Each shop lies in one town, so the pair says nothing that the shop does not."""
    rows = con.execute(
        "MINE EXCEPTIONS ANALYZE sum(x) FROM (SELECT 's' || i % 60 AS shop, "
        "'t' || i % 60 // 7 AS town, 'p' || hash(i) % 9 AS product, hash(i, 1) % 100 AS x "
        "FROM range(3000) AS r(i)) WITH surprise = 2.5"
    )["items"].to_pylist()
    names = [{item.split("=")[0] for item in items} for items in rows]
    assert {"shop", "product"} in names
    assert not any(own >= {"shop", "town"} for own in names)


def test_noise_is_no_driver_among_few_segments_either(con):
    con.execute(f"CREATE TABLE facts AS {planted_facts(40_000)}")
    drivers = con.execute(
        "MINE DRIVERS ANALYZE sum(amount) FOR now WHERE period = 1 VERSUS before WHERE period = 0 "
        "RELATED TO d2, d5 FROM facts"
    )
    assert drivers["items"].to_pylist() == [["d2=v3", "d5=v1"]]
