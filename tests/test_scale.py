"""Mining beyond the memory limit must give the table that mining in memory gives."""

import errno
import io
import pickle
import tempfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dmql
from dmql.engines.disk_chunks import DiskChunks
from dmql.planner import scan
from dmql.planner.budget import Budget
from tests import test_sequences as sequences
from tests.benchmarks import datasets
from tests.oracles import strategies
from tests.oracles.strategies import noted

KINDS = ["", "CLOSED", "MAXIMAL"]
BASKETS = "RELATED TO item FROM t GROUP BY basket"
EVENTS = f"{BASKETS} SEQUENCE BY time"
SHARDS = st.sampled_from([1, 150, 400, 2000, 10**6])


@contextmanager
def streaming(shard, chunk=10**6, most=10**9, first_chunks=3, workers=1):
    """Holds nothing, and passes functions and answers as another process would get them."""
    calls, plain_add, plain_map, plain_deal = [], DiskChunks.add, DiskChunks.map, DiskChunks.deal

    def copied(value):
        return pickle.loads(pickle.dumps(value))

    def noted_add(chunks, batches):
        calls.append(batches)
        return plain_add(chunks, batches)

    def pickling_map(chunks, function):
        return map(copied, plain_map(chunks, copied(function)))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Budget, "of", lambda _: Budget(0, chunk, shard, most, 2, workers))
        patch.setattr(scan, "FIRST_CHUNKS", first_chunks)
        patch.setattr(DiskChunks, "add", noted_add)
        patch.setattr(DiskChunks, "map", pickling_map)
        patch.setattr(DiskChunks, "deal", lambda own, function: plain_deal(own, copied(function)))
        yield
    assert calls, "nothing was streamed"


def assert_streams_alike(con, statement, shard, **budget):
    expected, notices = con.execute(statement), con.notices
    with streaming(shard, **budget):
        streamed = con.execute(statement)
    assert streamed.equals(expected, check_metadata=True)
    assert con.notices == notices
    return expected


@pytest.mark.parametrize("kind", KINDS)
@given(source=strategies.sources(), shard=SHARDS, data=st.data())
def test_itemsets(shared, kind, source, shard, data):
    search = data.draw(strategies.searches(source.items))
    shared.register("t", source.table)
    statement = strategies.itemsets_statement(source.clauses(), search, kind)
    assert_streams_alike(shared, noted(statement), shard)


@given(source=strategies.sources(), shard=SHARDS, data=st.data())
def test_rules(shared, source, shard, data):
    search = data.draw(strategies.searches(source.items))
    options = data.draw(strategies.rule_options(source.items))
    shared.register("t", source.table)
    statement = strategies.rules_statement(source.clauses(), search, options)
    assert_streams_alike(shared, noted(statement), shard)


@given(
    sequences.databases(items="abcd"),
    st.sampled_from([*(f"{kind} SEQUENCES" for kind in KINDS), "SEQUENCE RULES"]),
    sequences.LIMITS,
    sequences.SHAPES,
    st.sampled_from(["WITH count 2", "WITH count 3", "WITH count 2 LIMIT 4"]),
    SHARDS,
)
def test_sequences(shared, database, kind, limits, shape, tail, shard):
    sequences.load(shared, database)
    statement = f"MINE {kind} {sequences.SOURCE} {sequences.written(limits | shape)} {tail}"
    assert_streams_alike(shared, noted(statement), shard)


MEDIUM = {
    "sparse": (datasets.quest(3000, 200, 60), 12, 150_000),
    "skewed": (datasets.zipf(3000, 500), 15, 120_000),
    "dense": (datasets.categorical(1500, 14), 150, 40_000),
    "repeated": (datasets.near_duplicates(2000, 14), 200, 40_000),
}


@pytest.mark.parametrize("name", MEDIUM)
@pytest.mark.parametrize(
    "statement",
    [
        *(f"MINE {kind} ITEMSETS {BASKETS} WITH count {{}}" for kind in KINDS),
        f"MINE CLOSED ITEMSETS {BASKETS} WITH count {{}} WITH max_length = 3",
        f"MINE MAXIMAL ITEMSETS {BASKETS} WITH count {{}} WITH containing = ({{common}})",
        f"MINE ASSOCIATIONS {BASKETS} WITH count {{}} WITH consequent = ({{common}})",
        f"MINE CLOSED ITEMSETS {BASKETS} WITH min_length = 2 LIMIT 300",
        f"MINE ITEMSETS {BASKETS}",
    ],
)
def test_many_ties_keep_their_order(shared, name, statement):
    table, count, shard = MEDIUM[name]
    shared.register("t", datasets.shuffled(table))
    common = ", ".join(map(str, np.argsort(-np.bincount(table["item"]))[:30:3]))
    assert len(assert_streams_alike(shared, statement.format(count, common=common), shard))


def events(size=6000):
    """Odd keys, NULLs, ties and levels."""
    return f"""
        CREATE OR REPLACE TABLE e AS
        SELECT nullif(hash(range) % {size // 7}, 5) AS basket,
            CASE WHEN range % 50 > 0 THEN 'i' || floor(sqrt(hash(range, 1) % 150))::INT END AS item,
            nullif(hash(range, 2) % 13, 12)::INT AS time, hash(range, 3) % 2 = 0 AS flag,
            ['east', 'west', NULL][1 + (hash(basket, 4) % 3)::INT] AS shop
        FROM range({size});
        CREATE OR REPLACE TABLE kinds AS SELECT 'i' || range AS item, 'k' || range % 3 AS kind
        FROM range(11);
        CREATE OR REPLACE TABLE l AS SELECT list(item ORDER BY time, item) AS items,
            [items[:2], items[3:]] AS visits, any_value(shop) AS shop FROM e GROUP BY basket;
        DEFINE HIERARCHY goods ON kinds AS [item, kind]"""


@pytest.fixture(scope="module")
def shop():
    with dmql.connect(threads=2) as con:
        con.execute(events())
        yield con


ROWS = "FROM e GROUP BY basket"
TIMED = f"RELATED TO item {ROWS} SEQUENCE BY"


@pytest.mark.parametrize(
    "statement",
    [
        f"MINE ITEMSETS RELATED TO item {ROWS} PARTITION BY shop WITH support 4%",
        f"MINE ITEMSETS RELATED TO item, flag, shop {ROWS} WITH support 10%",
        f"MINE ITEMSETS RELATED TO item {ROWS}::VARCHAR, flag WITH count 5",
        f"MINE ITEMSETS RELATED TO item {ROWS}::DECIMAL(30, 1) WITH count 9",
        f"MINE ASSOCIATIONS RELATED TO item {ROWS} / 3",
        "MINE ITEMSETS RELATED TO item, time, flag FROM e PARTITION BY shop WITH count 9",
        "MINE MAXIMAL ITEMSETS RELATED TO items, shop FROM l WITH count 20",
        f"USE HIERARCHY goods FOR item MINE ITEMSETS RELATED TO item {ROWS} WITH count 30",
        f"USE HIERARCHY goods FOR item MINE CLOSED ITEMSETS RELATED TO item {ROWS} WITH count 30",
        "USE HIERARCHY goods FOR items MINE ASSOCIATIONS RELATED TO items FROM l WITH count 90",
        f"MINE SEQUENCES {TIMED} time",
        f"MINE SEQUENCES {TIMED} time LIMIT 70",
        f"MINE CLOSED SEQUENCES {TIMED} time, flag PARTITION BY shop WITH support 5%",
        f"MINE MAXIMAL SEQUENCES {TIMED} time / 10 - 0.5 WITH max_gap = 0.3 WITH count 20",
        f"MINE SEQUENCES {TIMED} DATE '2020-01-31' + 9 * time WITH max_span = INTERVAL 1 MONTH "
        "WITH count 20",
        f"USE HIERARCHY goods FOR item MINE CLOSED SEQUENCES {TIMED} time WITH count 150",
        "MINE SEQUENCES RELATED TO items FROM l WITH count 20 WITH max_gap = 2",
        "MINE SEQUENCES RELATED TO visits FROM l PARTITION BY shop WITH count 20",
        f"MINE SEQUENCE RULES {TIMED} time",
        f"MINE SEQUENCE RULES {TIMED} time WITH count 60 WITH ordered = false",
    ],
)
def test_every_shape_of_source(shop, statement):
    assert len(assert_streams_alike(shop, statement, 200_000, chunk=100_000))


def test_explain_streams_nothing(small):
    steps = small.execute(f"EXPLAIN MINE ITEMSETS {BASKETS}")
    assert "Number the baskets and items." in steps[-1].to_pylist()


def test_rows_that_are_all_left_out(shop):
    for kind in ("ITEMSETS", "SEQUENCES SEQUENCE BY time"):
        statement = f"MINE {kind} RELATED TO item FROM e WHERE basket IS NULL GROUP BY basket"
        assert not len(assert_streams_alike(shop, f"{statement} PARTITION BY shop", 1000))


@pytest.fixture
def small(tmp_path):
    """600,000 rows, and a limit that they exceed."""
    with dmql.connect(threads=2, memory_limit="16MB") as con:
        con.execute(f"""
            SET temp_directory = '{tmp_path}';
            CREATE VIEW t AS SELECT range % 100000 AS basket, range // 100000 AS time,
                (basket + time) % 10 AS item FROM range(600000)""")
        yield con


@pytest.fixture
def files(monkeypatch):
    opened, plain = [], tempfile.TemporaryFile

    def recording(**options):
        file = plain(**options)
        if options.get("prefix") == "dmql-":  # Numba makes some too.
            opened.append((file, options["dir"]))
        return file

    monkeypatch.setattr(tempfile, "TemporaryFile", recording)
    return opened


def assert_all_gone(files, folder):
    assert files
    assert all(file.closed and place == folder for file, place in files)
    assert not list(folder.iterdir())


def test_the_memory_limit_makes_it_stream(small, files, tmp_path):
    # Each basket holds six neighbours on a ring of ten, and rises through them.
    itemsets = small.execute(f"MINE CLOSED ITEMSETS {BASKETS} WITH count 1")
    arcs = [(size, 70_000 - 10_000 * size) for size in range(1, 7)] * 10
    opposites = [(2, 20_000)] * 5
    assert sorted((row["length"], row["count"]) for row in itemsets.to_pylist()) == sorted(
        arcs + opposites
    )
    found = small.execute(f"MINE MAXIMAL SEQUENCES {EVENTS} WITH count 10000")
    assert found["sequence"].to_pylist() == [[[(n + k) % 10] for k in range(6)] for n in range(10)]
    assert_all_gone(files, tmp_path)


def test_parts_that_fit_are_mined_in_memory(small):
    for kind in (f"ITEMSETS {BASKETS}", f"SEQUENCES {EVENTS}"):
        found = small.execute(f"MINE {kind} PARTITION BY basket % 10 AS ring WITH support 100%")
        assert found["count"].to_pylist() == [10_000] * 10 * (2**6 - 1)


def test_an_error_leaves_no_file(small, files, tmp_path):
    with pytest.raises(dmql.Error, match="more than 20 itemsets"):
        small.execute(f"MINE ITEMSETS {BASKETS} WITH count 1 WITH max_patterns = 20")
    with pytest.raises(dmql.Error, match="a late row"):
        small.execute(
            "MINE ITEMSETS RELATED TO item FROM t "
            "WHERE CASE WHEN basket + time > 100003 THEN error('a late row') ELSE true END "
            "GROUP BY basket"
        )
    assert_all_gone(files, tmp_path)


@pytest.mark.parametrize("writes", [1, 8, 70, 140])
def test_an_interrupt_leaves_no_file(small, files, tmp_path, monkeypatch, writes):
    plain, calls = DiskChunks.add, iter(range(1, 10**6))

    def interrupting(chunks, dealt):
        if next(calls) == writes:
            small.interrupt()
        plain(chunks, dealt)

    monkeypatch.setattr(DiskChunks, "add", interrupting)
    with pytest.raises(dmql.InterruptError):
        small.execute(f"MINE ITEMSETS {BASKETS} WITH count 1")
    assert_all_gone(files, tmp_path)
    assert small.execute("SELECT 7")[0].to_pylist() == [7]


def test_a_full_disk_is_a_clear_error(small, monkeypatch, tmp_path):
    class Full(io.BytesIO):
        def write(self, _):
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(tempfile, "TemporaryFile", lambda **_: io.BufferedRandom(Full()))
    with pytest.raises(dmql.Error, match=f"cannot be kept in {Path(tmp_path)}: No space left"):
        small.execute(f"MINE ITEMSETS {BASKETS}")


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        (f"MINE ITEMSETS ANALYZE sum(time) {BASKETS}", "The rows do not fit"),
        (f"MINE ITEMSETS {BASKETS} PARTITION BY basket % 5000", "5,000 partitions are too many"),
        (f"MINE PATHS {EVENTS}", "The rows do not fit"),
        (f"MINE ITEMSETS {BASKETS} > 0", "The rows of one group do not fit"),
        ("MINE ITEMSETS RELATED TO basket * 6 + time FROM t GROUP BY basket", "The distinct items"),
    ],
)
def test_what_cannot_stream_is_refused(small, statement, message):
    with pytest.raises(dmql.Error, match=message):
        small.execute(statement)


def test_a_refusal_keeps_the_open_transaction(small):
    small.execute("BEGIN; CREATE TABLE kept AS SELECT 7")
    with pytest.raises(dmql.Error, match="The rows do not fit"):
        small.execute(f"MINE PATHS {EVENTS}")
    assert small.execute("COMMIT; FROM kept")[0].to_pylist() == [7]


def test_a_temp_directory_that_is_not_there_is_not_made(small, files, tmp_path):
    small.execute(f"SET temp_directory = '{tmp_path / 'later'}'")
    small.execute(f"MINE ITEMSETS {BASKETS} WITH count 60000")
    assert_all_gone(files, tmp_path)


def test_one_unit_beyond_the_limit_is_refused(shared):
    shared.register("t", datasets.categorical(4000, 20))
    refusal = pytest.raises(dmql.Error, match="The baskets of one item do not fit")
    with streaming(20_000, chunk=20_000, most=50_000), refusal:
        shared.execute(f"MINE ITEMSETS {BASKETS} WITH count 100")


def test_candidates_that_explode_are_refused(shared):
    # No two sequences share an item, but in pieces each is frequent by itself.
    rows = np.arange(4 * 30)
    shared.register("t", pa.table({"basket": rows // 30, "time": rows, "item": rows // 2}))
    statement = f"MINE SEQUENCES {EVENTS} WITH count 2"
    assert not len(shared.execute(statement))
    with streaming(1, most=10**6), pytest.raises(dmql.Error, match="so do the candidates"):
        shared.execute(statement)


def test_a_trial_count_with_too_many_candidates_is_passed_over(shared):
    # At a count of 20 there are 2**24 patterns. Higher counts prove that this is too many.
    sizes = [*range(1, 19), *[24] * 20]
    lists = [list(range(size)) for size in sizes]
    shared.register("t", pa.table({"items": lists}))
    assert_streams_alike(shared, "MINE SEQUENCES RELATED TO items FROM t", 10**6, most=10**8)
