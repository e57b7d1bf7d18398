"""The parts of the shell that need no terminal."""

import json
from threading import Event

import pytest

from dmql.display.terminal import Screen
from dmql.kernels.workers import Meter, Units, parallel_map, working
from dmql.shell import history
from dmql.shell.entries import is_ready, tidied
from dmql.shell.highlighting import styled
from dmql.shell.history import PrivateHistory
from dmql.shell.progress import Estimate, frame
from dmql.shell.suggestions import suggestions


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("SELECT 1", False),
        ("SELECT 1; -- done", True),
        ("SELECT 1; SELECT 2", False),
        ("SELECT 1\n", True),
        ("SELECT ';", False),
        ("SELECT 'a\n", False),
        ("SELECT 'a\n\n", True),
        ("SELECT ‘a;’", False),
        ("help lift", True),
        (".timer off", True),
        ("helpers", False),
    ],
)
def test_when_enter_runs_the_text(text, expected):
    assert is_ready(text) is expected


@pytest.mark.parametrize(
    ("before", "pasted", "expected"),
    [
        ("", "SELECT ‘it’s’ AS “a b”", "SELECT 'it’s' AS \"a b\""),
        ("", "SELECT 'he said “no”' -- ‘x’", "SELECT 'he said “no”' -- ‘x’"),
        ("SELECT '", "‘x’", "‘x’"),
        ("MINE ITEMSETS WHERE a = ", "“x”", "“x”"),
        ("", "dmql> SELECT 1\r\n  ... + 2;", "SELECT 1\n+ 2;"),
    ],
)
def test_pasted_text_is_tidied(before, pasted, expected):
    assert tidied(pasted, before) == expected


def test_highlighting_marks_keywords_but_not_columns_named_like_them():
    text = "mine closed itemsets related to add, row from t /* where */ WITH support 5%"
    pieces = list(styled(text))
    assert "".join(piece for _, piece in pieces) == text
    assert [(style, piece.strip()) for style, piece in pieces if style] == [
        ("keyword", "mine closed itemsets"),
        ("keyword", "related to"),
        ("keyword", "from"),
        ("comment", "/* where */"),
        ("keyword", "WITH"),
        ("number", "5%"),
    ]


@pytest.mark.parametrize(
    "entry",
    [
        "DEFINE WAREHOUSE w AS 'postgresql://ann:hunter2@db/shop';",
        "DEFINE WAREHOUSE w AS\n‘mysql://ann:hunter2@db/shop’",
        "DEFINE WAREHOUSE w AS 'sc://spark/;token=hunter2';",
        "DEFINE WAREHOUSE w AS 'postgresql://db/shop?password=hunter2",
        "ATTACH 'host=db password=hunter2' AS pg (TYPE postgres);",
        "ATTACH 'a.db' (ENCRYPTION_KEY 'hunter2');",
        "CREATE PERSISTENT SECRET s (TYPE s3, KEY_ID 'a', SECRET 'hunter2');",
        "SET s3_secret_access_key = 'hunter2';",
        "SET http_proxy_password TO 'hunter2';",
    ],
)
def test_no_password_is_saved(tmp_path, entry):
    kept = PrivateHistory(tmp_path / "new" / "history")
    kept.append_string(entry)
    kept.append_string("SELECT password FROM users;")
    saved = (tmp_path / "new" / "history").read_text()
    assert "hunter2" not in saved
    assert "SELECT password FROM users;" in saved


def test_a_long_or_damaged_history_is_cut_back(tmp_path, monkeypatch):
    monkeypatch.setattr(history, "MOST_ENTRIES", 3)
    file = tmp_path / "history"
    file.write_bytes("".join(f"{json.dumps(str(n))}\n" for n in range(9)).encode() + b'"cut \xff')
    assert list(PrivateHistory(file, ["offer"]).load_history_strings()) == ["offer", "8", "7"]
    assert len(file.read_bytes().splitlines()) == 3


def test_a_history_that_cannot_be_written_is_noted_once(tmp_path, capsys):
    (tmp_path / "file").touch()
    kept = PrivateHistory(tmp_path / "file" / "history")
    kept.append_string("SELECT 1;")
    kept.append_string("SELECT 2;")
    assert kept.get_strings() == ["SELECT 1;", "SELECT 2;"]
    assert capsys.readouterr().err.count("History is not saved") == 1


def test_the_meter_follows_the_outermost_loop():
    meter = Meter()
    with working(1, Event(), meter):
        assert parallel_map(lambda _: meter.share(), range(4)) == [0, 0.25, 0.5, 0.75]
        assert meter.share() is None
        for number in Units(range(5)):
            assert parallel_map(lambda _: meter.share(), range(3)) == [number / 5] * 3
            if number == 2:
                break
        assert meter.share() is None


def test_the_estimate_starts_again_with_each_step():
    estimate = Estimate()
    readings = [(0, None), (1, 0.25), (3, 0.5), (4, 0.0), (4.5, 0.1), (8, 0.5), (9, None)]
    lefts = [estimate.seconds_left(*reading) for reading in readings]
    assert lefts == [None, None, 4, None, None, 4, None]


def test_the_bar_never_wraps():
    assert frame(6, 0.5, 70, Screen(80, 24))[2:] == (
        f"6 s  {'━' * 12}{'─' * 12}  50%  about 1 min 10 s left in this step"
    )
    for width in range(1, 80):
        for share in (None, 0, 1):
            assert len(frame(4000, share, 70, Screen(width, 24))) < width


@pytest.mark.parametrize(
    ("columns", "first"),
    [
        (
            'i // 3 AS "Invoice No", i // 40 AS order_day, \'p\' || i % 7 AS "select", '
            "'d' || i % 7 AS description",
            'MINE ASSOCIATIONS RELATED TO description FROM "my table" GROUP BY "Invoice No";',
        ),
        (
            "i AS order_id, i % 3 AS tier, i * 1.5 AS spend, i > 50 AS churned",
            'MINE CLASSIFICATION ANALYZE churned RELATED TO * FROM "my table";',
        ),
        (
            'i AS id, i * 1.5 AS "from", sqrt(i) AS y',
            'MINE CLUSTERS RELATED TO "from", y FROM "my table";',
        ),
        (
            "i // 4 AS visitor, to_timestamp(i) AS time, 'p' || i % 6 AS page",
            'MINE PATHS RELATED TO page FROM "my table" GROUP BY visitor SEQUENCE BY time '
            "WITH min_length = 2;",
        ),
        (
            "i * 77 AS SKU, i * 1.5 AS x, sqrt(i) AS y",
            'MINE CLUSTERS RELATED TO x, y FROM "my table";',
        ),
        ("NULL AS nothing, [i] AS list", 'MINE SUMMARY FROM "my table";'),
    ],
)
def test_suggestions_suit_the_columns_and_run(con, columns, first):
    con.execute(f'CREATE TABLE "my table" AS SELECT {columns} FROM range(120) t(i)')
    offered = suggestions(con, con.names())
    assert offered[0] == first
    assert all(len(con.execute(statement)) for statement in offered)
