"""Killed processes, full disks, locks, threads and long sessions.

For a long run of kills: `KILLS=200 pytest tests/hostile/test_faults.py -k kill`.
"""

import gc
import os
import random
import subprocess
import sys
import threading
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from pathlib import Path

import pyarrow as pa
import pytest

import dmql
from dmql.kernels import workers

pytestmark = [
    pytest.mark.usefixtures("in_empty_folder"),
    pytest.mark.skipif(os.name != "posix", reason="needs signals and resource limits"),
]

ROWS = 6_000
ITEMSETS = "MINE ITEMSETS {} RELATED TO item FROM lines GROUP BY basket WITH count = 2"


def version(number):
    """Statements that leave every stored thing with this number in it."""
    return [
        f"IMPORT 'lines{number}.csv' AS lines WITH replace = true",
        f"DEFINE HIERARCHY sizes FOR basket ON lines AS {{0 .. {ROWS}}} < size{number}",
        f"MINE PREDICTION AS guess ANALYZE version RELATED TO item FROM 'lines{number}.csv'",
        "REFRESH MODEL sets",
    ]


def stored(con):
    """The version that each thing is in, read in two ways where it is stored in two places."""
    [lines] = con.execute("SELECT version, count(*) AS n FROM lines GROUP BY ALL").to_pylist()
    assert lines["n"] == ROWS
    [guess] = con.execute("FROM guess")["prediction"].to_pylist()
    assert con.execute("APPLY guess TO lines LIMIT 1")["prediction"].to_pylist() == [guess]
    assert f"lines{guess:.0f}.csv" in str(con.execute("SHOW MODELS").to_pylist())
    [size] = con.execute("COMPUTE CUBE lines BY basket AT level1").column(0).to_pylist()
    sets = con.execute("FROM sets")
    number = int(sets["items"][0][0].as_py()[0])
    expected = ITEMSETS.format("").replace("FROM lines", f"FROM 'lines{number}.csv'")
    assert sets.to_pylist() == con.execute(expected).to_pylist()
    return [lines["version"], int(size[-1]), int(guess), number]


@pytest.fixture
def database(in_empty_folder):
    with dmql.connect("shop.duckdb") as con:
        for number in range(3):
            con.execute(
                f"COPY (SELECT range // 5 AS basket, '{number}x' || hash(range) % 30 AS item, "
                f"{number} AS version FROM range({ROWS})) TO 'lines{number}.csv'"
            )
        con.execute(";".join([*version(0)[:-1], ITEMSETS.format("AS sets")]))
    return "shop.duckdb"


def python(program):
    command = [sys.executable, "-c", f"import dmql\n{program}"]
    root = {"PYTHONPATH": str(Path(dmql.__file__).parents[1])}
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen(command, env=os.environ | root, text=True, **pipes)


def test_a_kill_leaves_the_old_state_or_the_new(database):
    chance = random.Random(0)
    statements = [own for number in (1, 2, 0) for own in version(number)]
    program = f"""
con = dmql.connect({database!r})
con.execute("SET checkpoint_threshold = '300kB'")
while True:
    for statement in {statements!r}:
        con.execute(statement)
        print(flush=True)"""
    for _ in range(int(os.environ.get("KILLS", 4))):
        with python(program) as child:
            done = chance.randrange(4, 8)
            for _ in range(done):
                assert child.stdout.readline(), child.stderr.read()
            time.sleep(chance.uniform(0, 0.1))
            child.kill()
            done += len(child.stdout.readlines())
        with dmql.connect(database) as con:
            found = stored(con)

        def state(count):
            return [((count - 1 - place) // 4 + 1) % 3 for place in range(4)]

        assert found in (state(done), state(done + 1))


@pytest.mark.parametrize("room", [0, 20_000])
def test_a_full_disk_is_an_error_that_loses_nothing(database, room):
    program = f"""
import resource
con = dmql.connect({database!r})
con.execute({ITEMSETS.format("")!r} + "; APPLY guess TO lines; FROM (EVALUATE guess)")
resource.setrlimit(resource.RLIMIT_FSIZE, ({room}, {room}))
for statement in {[version(1)[0], ITEMSETS.format("AS sets").replace("= 2", "= 1")]!r}:
    try:
        con.execute(statement)
    except dmql.Error as error:
        print(repr(error.message))
con.close()"""
    with python(program) as child:
        out, err = child.communicate()
    assert (child.returncode, out.count("File too large")) == (0, 2), out + err
    with dmql.connect(database) as con:
        assert stored(con) == [0, 0, 0, 0]


def test_a_locked_database_is_named(database):
    with python(f"con = dmql.connect({database!r}); print(flush=True); input()") as child:
        child.stdout.readline()
        with pytest.raises(dmql.Error, match=rf"{database} is open in another program"):
            dmql.connect(database)
        child.communicate("\n")
    with dmql.connect(database) as con:
        assert stored(con) == [0, 0, 0, 0]


def test_a_read_only_database_is_left_as_it_was(database):
    before = Path(database).read_bytes()
    with dmql.connect(database, read_only=True) as con:
        con.execute(";".join(version(1)))
        assert stored(con) == [1, 1, 1, 1]
    assert Path(database).read_bytes() == before


def test_threads_with_a_connection_each_get_their_own_answers(database):
    start = threading.Barrier(4)

    def mine(number):
        own = ITEMSETS.replace("FROM lines", f"FROM 'lines{number % 3}.csv'")
        with dmql.connect(database) as con:
            start.wait()
            for _ in range(4):
                con.execute(own.format(f"AS sets{number}"))
                con.execute(f"DEFINE HIERARCHY h{number} ON lines AS [item, version]")
            return con.execute(f"FROM sets{number}").to_pylist(), own.format("")

    with ThreadPoolExecutor(4) as pool:
        for rows, statement in pool.map(mine, range(4)):
            assert rows == dmql.query(statement).to_pylist()


def test_many_statements_leave_nothing_behind(database):
    """For a thousand and more: `ROUNDS=200 pytest tests/hostile/test_faults.py -k many`."""
    statements = [
        *version(0),
        f"SELECT count(*) FROM ({ITEMSETS.format('')})",
        "MINE CLUSTERS RELATED TO basket FROM lines WITH k = 2",
        "MINE ITEMSETS RELATED TO nothing FROM lines",
    ]
    objects = (
        "SELECT (SELECT count(*) FROM duckdb_tables()) + (SELECT count(*) FROM duckdb_views())"
    )

    def held_after(rounds):
        for statement in statements * rounds:
            try:
                con.execute(statement)
            except dmql.Error:
                assert "nothing" in statement
        gc.collect()
        counts = con.execute(objects)[0][0].as_py(), threading.active_count()
        return counts, tracemalloc.get_traced_memory()[0] + pa.total_allocated_bytes()

    with dmql.connect(database) as con:
        held_after(1)
        tracemalloc.start()
        try:
            counts, size = held_after(2)
            later_counts, later_size = held_after(int(os.environ.get("ROUNDS", 10)))
        finally:
            tracemalloc.stop()
    assert later_counts == counts
    assert later_size - size < 300_000


def test_a_dropped_connection_lets_go_of_its_file_and_its_thread(database):
    con = dmql.connect(database)
    con.execute(ITEMSETS.format(""))
    [thread] = [own for own in threading.enumerate() if own is con._worker._thread]
    del con
    gc.collect()
    thread.join(30)
    assert not thread.is_alive()
    with python(f"dmql.connect({database!r})") as child:
        assert child.wait() == 0


def test_an_interrupt_lets_a_library_finish_its_import(monkeypatch):
    stop = threading.Event()
    monkeypatch.setattr("builtins.stop_now", stop.set, raising=False)
    monkeypatch.syspath_prepend(Path.cwd())
    Path("slow_library.py").write_text("import time\nstop_now()\ntime.sleep(0.3)\nwhole = True")

    def work():
        import_module("slow_library")
        for _ in range(3_000):
            time.sleep(0.01)

    with workers.working(1, stop), pytest.raises(workers.StoppedError):
        workers.abandonable(work)
    assert sys.modules.pop("slow_library").whole
