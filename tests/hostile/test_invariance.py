"""A result stays the same under what should not matter to it.

By default each kind meets a seeded share of the changes. `--hypothesis-profile thorough` tries them
all, and every method.
"""

import math
import random
import re

import pyarrow.compute as pc
import pytest

import dmql
from dmql.help import kinds
from tests.hostile.outcomes import (
    IS_THOROUGH,
    columns_of,
    first_table,
    named_in,
    outcome,
    small_demo,
    stored_as,
)

# These draw rows by their place, break ties by it, or list rows in it. See docs/language.md.
GO_BY_PLACE = re.compile(
    "CLUSTERS|OUTLIERS|COUNTERFACTUALS|IMPUTATION|USING (forest|mlp|perceptron|rbf)"
)
# All partitions share these ones' levels or ranges.
SHARE_RANGES = re.compile("GENERALIZE|RELEVANCE|SPATIAL RULES")


@pytest.fixture(scope="module")
def shop():
    with small_demo(threads=1) as con:
        yield con


def is_close(one, other):
    if isinstance(one, float) and isinstance(other, float):
        are_nan = math.isnan(one) and math.isnan(other)
        return are_nan or math.isclose(one, other, rel_tol=1e-7, abs_tol=1e-9)
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(is_close, one, other))
    return one == other


def assert_same(found, expected):
    assert not isinstance(found, dmql.Error), found
    assert not isinstance(expected, dmql.Error), expected
    assert found.column_names == expected.column_names
    for name, one, other in zip(found.column_names, found.columns, expected.columns, strict=True):
        assert is_close(one.to_pylist(), other.to_pylist()), name


def shuffled(shop, example):
    copies = (
        f"CREATE TEMP TABLE {table} AS FROM whole.{table} ORDER BY hash(rowid);"
        for table in named_in(example, columns_of(shop))
    )
    return outcome(shop, "".join(copies) + example), outcome(shop, example)


def on_more_threads(shop, example):
    shop.execute("SET threads = 5; PRAGMA verify_parallelism")  # Even for so few rows.
    found = outcome(shop, example)
    shop.execute("SET threads = 1; PRAGMA disable_verify_parallelism")
    return found, outcome(shop, example)


def as_a_partition(shop, example):
    table = first_table(example)
    example = example.replace("store_id = 1", "store_id <= 2")
    rows = (
        f"SELECT *, dense_rank() OVER (ORDER BY #1) % 2 AS part FROM whole.{table} ORDER BY rowid"
    )
    both = outcome(shop, f"CREATE TEMP TABLE {table} AS {rows}; {example} PARTITION BY part")
    one = f"CREATE TEMP TABLE {table} AS SELECT * EXCLUDE part FROM ({rows}) WHERE part = 1"
    return both.filter(pc.field("part") == 1).drop_columns("part"), outcome(
        shop, f"{one}; {example}"
    )


def as_a_subquery(shop, example):
    before, _, statement = example.rpartition(";")
    return outcome(shop, f"{before}; FROM ({statement})"), outcome(shop, example)


def stored(shop, example):
    before, _, statement = example.rpartition(";")
    return outcome(shop, f"{before}; {stored_as('m', statement)}; FROM m"), outcome(shop, example)


def cases():
    for topic in kinds():
        example = topic.example.removesuffix(";")
        can_part = not re.search(r"FROM \(|;", example) and not SHARE_RANGES.search(topic.title)
        changes = [
            *[shuffled] * (not GO_BY_PLACE.search(topic.title)),
            on_more_threads,
            *[as_a_partition] * can_part,
            as_a_subquery,
            *[stored] * ("MINE" in example),
        ]
        if not IS_THOROUGH:
            changes = random.Random(topic.title).sample(changes, 0 if topic.is_method else 2)
        for change in changes:
            yield pytest.param(example, change, id=f"{topic.title}, {change.__name__}")


@pytest.mark.parametrize(("example", "change"), list(cases()))
def test_the_result_is_the_same(shop, example, change):
    assert_same(*change(shop, example))
