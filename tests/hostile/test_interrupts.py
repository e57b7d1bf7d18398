"""Ctrl-C at any moment of any statement leaves a connection that works, and nothing half done."""

import random
import signal
import time
from contextlib import suppress

import pytest

from dmql.help import kinds
from tests.hostile.outcomes import IS_THOROUGH, noting, small_demo, stored_as

TOPICS = [own for own in kinds() if own.example.count("MINE ") == 1 and not own.is_method]
NAMES = "SELECT table_name FROM duckdb_tables() UNION SELECT view_name FROM duckdb_views() "
NAMES += "WHERE NOT internal"


@pytest.fixture
def alarm_is_ctrl_c():
    usual = signal.signal(signal.SIGALRM, signal.default_int_handler)
    yield
    signal.setitimer(signal.ITIMER_REAL, 0)
    signal.signal(signal.SIGALRM, usual)


def is_cut_short(con, statement, seconds):
    is_done = False
    with suppress(KeyboardInterrupt):
        signal.setitimer(signal.ITIMER_REAL, seconds)
        con.execute(statement)
        is_done = True
        signal.setitimer(signal.ITIMER_REAL, 0)
    return not is_done


def names_in(con):
    return set(con.execute(NAMES)[0].to_pylist())


@pytest.mark.usefixtures("alarm_is_ctrl_c", "in_empty_folder")
def test_ctrl_c_at_random_moments():
    chance, cut_short = random.Random(0), 0
    with small_demo() as con:
        # The first model makes the catalog's tables.
        con.execute("MINE CLASSIFICATION AS first ANALYZE churned FROM customers")
        before = names_in(con)
        for topic in TOPICS if IS_THOROUGH else chance.sample(TOPICS, 5):
            statement = stored_as("m", topic.example)
            expected = con.execute(statement).shape
            start = time.perf_counter()
            con.execute(f"DROP MODEL m; {statement}; DROP MODEL m")
            usual = time.perf_counter() - start
            for _ in range(10 if IS_THOROUGH else 4):
                with noting(f"In {topic.title}."):
                    cut_short += is_cut_short(con, statement, 1e-5 + usual * chance.random())
                    if "m" in con.execute("SHOW MODELS")["name"].to_pylist():
                        assert con.execute("FROM m").shape == expected
                        con.execute("DROP MODEL m")
                    assert names_in(con) == before
                    con.execute("BEGIN; ROLLBACK")  # No transaction was left open.
            assert con.execute(topic.example).shape == expected
    print(cut_short, "statements were cut short")
    assert cut_short
