"""Every kind and method meets degenerate tables, every type, and awkward names and values.

A seeded share of the types is tried, and for a method a share of the tables, as it reads them by
its kind's code. `pytest --hypothesis-profile thorough` tries them all.
"""

import random
import re
from contextlib import suppress
from dataclasses import replace
from itertools import product

import duckdb
import pytest

import dmql
from dmql.engines.sql_errors import SqlError
from dmql.help import kinds
from dmql.help.topic import topics_of
from dmql.language.quoting import mask
from dmql.sql import literal, quote_name
from dmql.tasks import all_tasks
from tests.hostile.outcomes import (
    IS_THOROUGH,
    columns_of,
    first_table,
    named_in,
    noting,
    outcome,
    small_demo,
    source_of,
    stored_as,
)

AWKWARD = """ se'l"ect; -- {0} $1 ? %s 茶\\ ع"""
TYPES = duckdb.sql("FROM test_all_types()").columns
NUMBERS = re.compile("INT|DOUBLE|FLOAT|DECIMAL")
USABLE = [own for task in all_tasks().values() if task.apply for own in topics_of(task)]

each_kind = pytest.mark.parametrize("topic", kinds(), ids=lambda topic: topic.title)
pytestmark = pytest.mark.usefixtures("in_empty_folder")


@pytest.fixture(scope="module")
def shop():
    with small_demo(100, threads=1) as con:
        yield con


@pytest.fixture(scope="module")
def tables(shop):
    return columns_of(shop)


def some(cases, topic, of_a_kind=None, of_a_method=None):
    """A seeded sample of so many. None stands for all."""
    cases, count = list(cases), of_a_method if topic.is_method else of_a_kind
    return cases if IS_THOROUGH or not count else random.Random(topic.title).sample(cases, count)


def spoilt(topic, tables, column=lambda name, _: name, rest=""):
    """The example, after its tables have been made anew from one expression for each column."""
    views = (
        f"CREATE TEMP TABLE {table} AS SELECT "
        + ", ".join(f"{column(quote_name(n), kind)} AS {quote_name(n)}" for n, kind in own.items())
        + f" FROM whole.{table} {rest};"
        for table, own in named_in(topic.example, tables).items()
    )
    return "".join(views) + topic.example


def parted(topic, part):
    table = first_table(topic.example)
    return (
        f"CREATE TEMP TABLE {table} AS SELECT *, {part} AS part FROM whole.{table}; "
        f"{topic.example.removesuffix(';')} PARTITION BY part"
    )


def is_key(name):
    return name.endswith('_id"')


def with_infinities(name, kind):
    if is_key(name) or not NUMBERS.search(kind):
        return name
    odd = "['nan', 'inf', '-inf', '1e308', '-1e308', '5e-324']::DOUBLE[]"
    return f"coalesce(({odd})[1 + rowid % 13], {name})"


SPOILINGS = {
    "no rows": {"rest": "LIMIT 0"},
    "one row": {"rest": "LIMIT 1"},
    "two rows": {"rest": "LIMIT 2"},
    "all NULL": {"column": lambda name, kind: name if is_key(name) else f"NULL::{kind}"},
    "some NULL": {"column": lambda name, _: f"if(hash(rowid, '{name}') % 3 = 0, NULL, {name})"},
    "constant": {"column": lambda name, _: name if is_key(name) else f"min({name}) OVER ()"},
    "NaN and infinity": {"column": with_infinities},
    "awkward values": {
        "column": lambda name, kind: (
            f"if(hash({name}) % 3 = 0, {name} || {literal(AWKWARD)}, {name})"
            if kind == "VARCHAR"
            else name
        )
    },
}


@each_kind
def test_degenerate_tables(shop, tables, topic):
    for name, spoiling in some(SPOILINGS.items(), topic, of_a_method=5):
        with noting(f"With {name}."):
            result = outcome(shop, spoilt(topic, tables, **spoiling))
            assert not isinstance(result, dmql.InterruptError)
            # DuckDB's own aggregates refuse some of those.
            assert name == "NaN and infinity" or not isinstance(result, SqlError), result


@each_kind
def test_partitions_of_one_row_and_of_many(shop, tables, topic):
    script = parted(topic, "CASE WHEN rowid = 0 THEN 0 WHEN rowid % 3 > 0 THEN 1 END")
    odd = random.Random(topic.title).choice(["part", "[part]", "{'a': part}", "to_days(part)"])
    before, _, statement = script.rpartition(";")
    scripts = (
        script.removesuffix("part") + odd,
        f"{before}; EXPLAIN {statement}",
        f"{before}; DELETE FROM {first_table(topic.example)}; {statement}",
    )
    for script in some(scripts, topic, of_a_method=1):
        result = outcome(shop, script)
        assert not isinstance(result, SqlError | dmql.InterruptError), result


@pytest.mark.parametrize("topic", USABLE, ids=lambda topic: topic.title)
def test_a_stored_result_meets_degenerate_tables(shop, tables, topic):
    stored, source = stored_as("m", topic.example), source_of(topic.example)
    with suppress(dmql.Error):
        shop.execute(stored)
    uses = product((f"APPLY m TO {source}", f"EVALUATE m ON {source}"), SPOILINGS.items())
    for use, (name, spoiling) in some(uses, topic, of_a_method=3):
        with noting(f"{use}, with {name}."):
            result = outcome(shop, spoilt(replace(topic, example=use), tables, **spoiling))
            assert not isinstance(result, dmql.InterruptError)
            assert name == "NaN and infinity" or not isinstance(result, SqlError), result
    shop.execute("DROP MODEL IF EXISTS m")


def retyped(topic, tables):
    """Each type in each column that a kind's example mines, and in one of a method's."""
    chance = random.Random(topic.title)
    columns = {name: own for own in named_in(topic.example, tables).values() for name in own}
    named = list(named_in(re.sub(r"USING \(\w+\)", "", topic.example), columns))
    for kind in TYPES:
        is_each = named and not topic.is_method
        for chosen in named if is_each else [chance.choice(named or list(columns))]:
            yield chosen, kind
        if not topic.is_method:
            yield "part", kind


def with_type(topic, tables, chosen, kind):
    """The column holds the type's least value, its greatest, and NULL."""
    values = f'(SELECT list("{kind}") FROM test_all_types())[1 + rowid % 3]'
    if chosen == "part":
        return parted(topic, values)
    return spoilt(topic, tables, lambda name, _: values if name == quote_name(chosen) else name)


@each_kind
def test_other_types(shop, tables, topic):
    for chosen, kind in some(retyped(topic, tables), topic, of_a_kind=3, of_a_method=1):
        with noting(f"With {chosen} as {kind}."):
            result = outcome(shop, with_type(topic, tables, chosen, kind))
            assert not isinstance(result, dmql.InterruptError)


@each_kind
def test_awkward_names_change_nothing(shop, tables, topic):
    masked = mask(topic.example)
    names = {*tables, *(name for own in tables.values() for name in own)}
    # A word that is also an option, a level or a function keeps its name.
    words = [word for word in re.finditer(r"\w+", masked) if word[0] in names]
    other = r"(?:WITH|,) {0} =|AT {0}\b|\b{0}\(|'[^']*{0}=|AS {0}\b"
    names -= {name for name in names if re.search(other.format(name), topic.example)}
    names -= {"longitude", "latitude", "shape", "kind"}  # Spatial statements go by these.

    def renamed(name):
        return quote_name(f"{name[0]}{AWKWARD}{name}" if name in names else name)

    example = topic.example
    for word in reversed([word for word in words if word[0] in names]):
        example = example[: word.start()] + renamed(word[0]) + example[word.end() :]
    copies = "".join(
        f"CREATE TEMP TABLE {renamed(table)} AS SELECT "
        f"{', '.join(f'{quote_name(name)} AS {renamed(name)}' for name in own)} FROM whole.{table};"
        for table, own in named_in(topic.example, tables).items()
    )
    plain, awkward = outcome(shop, topic.example), outcome(shop, copies + example)
    if isinstance(plain, dmql.Error):
        assert type(awkward) is type(plain)
    else:
        assert not isinstance(awkward, dmql.Error), awkward
        assert awkward.shape == plain.shape
