"""Completion as a function of a text, in which | marks the cursor."""

import random
from pathlib import Path

import pytest

import dmql
from dmql.catalog.names import Names
from dmql.language import grammar
from dmql.shell.completion import complete
from dmql.tasks import all_tasks

SETUP = """
CREATE TABLE baskets AS FROM (VALUES (1, 'a'), (1, 'b'), (2, 'a'), (2, 'b')) t(basket, item);
CREATE TABLE stores(store_id INT, city TEXT, state TEXT);
CREATE TABLE sales(store_id INT, amount DOUBLE);
CREATE SCHEMA other; CREATE TABLE other.odd("my ""big"" one" INT, "order" INT);
DEFINE HIERARCHY place ON stores AS [city, state];
DEFINE DIMENSION store FROM stores AS (store_id, city, state);
DEFINE CUBE shop [store] FROM sales: revenue = sum(amount);
MINE ASSOCIATIONS AS bundles RELATED TO item FROM baskets GROUP BY basket WITH count 1;
"""
RULES = "MINE ASSOCIATIONS RELATED TO item FROM baskets "


@pytest.fixture(scope="module")
def names():
    with dmql.connect() as con:
        con.execute(SETUP)
        return con.names()


def completions(text, names, earlier=""):
    cursor = f"{text}|".index("|")
    return complete(text.replace("|", ""), cursor, names, earlier)


def words(text, names, earlier=""):
    return [own.text for own in completions(text, names, earlier)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("SELECT 1; MIN", ["MINE"]),
        ("mine closed seq", ["closed sequences"]),
        ("MINE ITEMSETS RELATED ", ["RELATED TO"]),
        ("MINE ITEMSETS related\n  t", ["related to"]),
        (RULES + "GROUP ", ["GROUP BY"]),
        (RULES + "WITH max_le", ["max_length"]),
        (RULES + "WITH length", ["min_length", "max_length"]),
        (RULES + "WITH min_length 2, length", ["max_length"]),
        (RULES + "ORDER BY li", ["lift"]),
        (RULES + "DISPLAY AS cr", ["crosstab"]),
        (RULES + "USI", []),
        (RULES + "FRO", []),
        (RULES + "b JOIN stores s ON s.", ["store_id", "city", "state"]),
        ("MINE CLUSTERS USI", ["USING"]),
        ("MINE CLUSTERS USING dbs", ["dbscan"]),
        ("MINE CLUSTERS USING dbscan WITH ep", ["eps"]),
        ("MINE CLUSTERS WITH ep", []),
        ("MINE CLUSTERS WITH scale = ", ["true", "false"]),
        ("MINE CLUSTERS WITH distance = ma", ["manhattan"]),
        ("MINE CLUSTERS AS ", []),
        ("MINE ITEMSETS RELATED TO city AT st", ["state"]),
        ("MINE ITEMSETS RELATED TO bask| FROM stores", []),
        ("APPLY ", ["bundles"]),
        ("APPLY bundles ", ["TO"]),
        ("APPLY bundles TO baskets WITH to", ["top"]),
        ("EXPORT MODEL ", ["bundles"]),
        ("USE HIERARCHY ", ["place"]),
        ("SHOW HI", ["HIERARCHIES"]),
        ("DROP CUBE s", ["shop"]),
        ("DEFINE CUBE big [", ["store"]),
        ("EXPLAIN MINE ITEMSETS WITH min_l", ["min_length"]),
        ("CREATE TABLE t AS MINE ITEMSETS WITH min_l", ["min_length"]),
        ("SELECT * FROM (MINE ITEMSETS WITH min_l|) LIMIT 1", ["min_length"]),
        ("SELECT * FROM (MINE ITEMS", ["ITEMSETS"]),
        ("SELECT antec| FROM (MINE ASSOCIATIONS FROM baskets)", ["antecedent"]),
        ("SELECT * FROM other.", ["odd"]),
        ("SELECT * FROM sales, sto", ["stores"]),
        ("SELECT o.| FROM other.odd AS o", ['"my ""big"" one"', '"order"']),
        ('SELECT "my ""b| FROM other.odd', ['"my ""big"" one"']),
        ("SELECT * FROM sales ORDER ", ["BY"]),
        ("IMPORT BA", ["BASKETS"]),
        ("IMPORT 'a.xlsx' WITH she", ["sheet"]),
        ("HELP dbs", ["dbscan"]),
        ("HELP cyclic r", ["cyclic rules"]),
        ("SELECT 'sto", []),
        ("SELECT 1 -- FROM sto", []),
        ("SELECT 1 /* FROM sto", []),
    ],
)
def test_all_that_is_offered(names, text, expected):
    assert words(text, names) == expected


@pytest.mark.parametrize(
    ("text", "first"),
    [
        ("", ["MINE"]),
        ("MINE ITEMSETS RELATED TO | FROM baskets", ["basket", "item"]),
        ("MINE ITEMSETS RELATED TO cit", ["city"]),
        ("MINE ITEMSETS RELATED TO amount FROM s", ["shop", "sales", "stores"]),
        ("COMPUTE CUBE shop BY ", ["store", "store_id", "city", "state", "revenue"]),
        ("select * f", ["from"]),
        ("SELECT count(|) FROM sales", ["store_id", "amount"]),
        ("DROP ", ["MODEL"]),
    ],
)
def test_what_comes_first(names, text, first):
    assert words(text, names)[: len(first)] == first


def test_navigation_takes_the_columns_of_the_earlier_query(names):
    assert words("SLICE ite", names, RULES) == ["item"]
    assert words("SLICE ite", names, "COMPUTE CUBE shop BY city") == []


def test_a_phrase_replaces_all_of_its_words(names):
    [completion] = completions("MINE ITEMSETS RELATED T", names)
    assert completion.start == len("MINE ITEMSETS ")


@pytest.mark.usefixtures("in_empty_folder")
def test_paths(names):
    Path("data").mkdir()
    for name in ("data/ann's.csv", "data/.hidden", "days.csv"):
        Path(name).touch()
    assert words("IMPORT 'da", names) == ["days.csv'", "data/"]
    assert words("IMPORT BASKETS da", names) == ["'days.csv'", "'data/"]
    assert words("SELECT * FROM 'data/", names) == ["data/ann''s.csv'"]
    assert words("IMPORT 'nowhere/", names) == []


def test_every_declaration_and_statement_is_offered():
    names = Names()
    assert set(grammar.keywords("statement")) <= set(words("", names))
    for task in all_tasks().values():
        assert task.is_statement or task.names[0] in words(f"MINE {task.names[0][:3]}", names)
        assert {own.name for own in task.options} <= set(words(f"{task.title} WITH ", names))
        for method in task.methods:
            assert method.name in words(f"{task.title} USING ", names)
            offered = words(f"{task.title} USING {method.name} WITH ", names)
            assert offered == [own.name for own in (*task.options, *method.options)]


def test_any_text_and_cursor_is_answered(names):
    chance = random.Random(1)
    statements = [SETUP, *(task.example for task in all_tasks().values())]
    for _ in range(400):
        text = list(chance.choice(statements))
        for _ in range(chance.randrange(3)):
            text.insert(chance.randint(0, len(text)), chance.choice("()[]'\"“;.,*\n\0漢 "))
        cursor = chance.randint(0, len(text))
        for completion in complete("".join(text), cursor, names):
            assert 0 <= completion.start <= cursor
            assert completion.text


def test_reading_names_leaves_a_transaction_and_a_broken_view_alone(con):
    con.execute("CREATE TABLE gone(a INT); CREATE VIEW broken AS FROM gone; DROP TABLE gone")
    con.execute("BEGIN; CREATE TABLE kept AS SELECT 1 AS a; DEFINE DIMENSION kept AS (a)")
    assert words("FROM ", con.names()) == ["broken", "kept"]
    assert len(con.execute("COMMIT; FROM kept")) == 1


def test_names_are_read_again_only_after_a_change(con):
    con.execute(SETUP)
    names = con.names()
    con.execute("FROM stores; COMPUTE CUBE shop BY city; ROLL UP ON store")
    assert con.names() is names
    con.execute("BEGIN; DROP MODEL bundles")
    assert words("APPLY ", con.names()) == []
    con.execute("ROLLBACK")
    assert words("APPLY ", con.names()) == ["bundles"]
