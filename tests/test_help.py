"""HELP, and the examples that it shares with the reference."""

from contextlib import suppress

import pytest

import dmql
from dmql.help import kinds, topics
from dmql.shell.cli import main


def help_on(words):
    return dmql.query(f"HELP {words}")["help"][0].as_py()


@pytest.mark.usefixtures("in_empty_folder")
@pytest.mark.parametrize("topic", topics(), ids=lambda topic: topic.title)
def test_a_topic_shows_an_example_that_runs(shop, topic):
    assert topic.example.splitlines()[-1] in help_on(topic.title)
    shop.execute("BEGIN")
    try:
        table = shop.execute(topic.example)
    finally:
        with suppress(dmql.Error):
            shop.execute("ROLLBACK")
    if topic in kinds():
        assert table.num_rows


def test_the_index_leads_only_to_topics():
    index = help_on("")
    assert "EPISODE RULES" in index
    for line in index.splitlines():
        if "?" in line:
            assert "Example" in help_on(line.partition("HELP")[2])


@pytest.mark.parametrize(
    ("words", "first_line"),
    [
        ("association rules", "MINE ASSOCIATIONS"),
        ("FIND closed itemset", "MINE ITEMSETS"),
        ("'k-means'", "MINE CLUSTERS USING kmeans"),
        ("prediction using tree", "MINE PREDICTION USING tree"),
        ("drill-down", "ROLL UP"),
        ("max_gap", "WITH max_gap = ..."),
        ("information gain", "These topics speak of information gain:"),
    ],
)
def test_words_find_their_topic(words, first_line):
    assert help_on(words).splitlines()[0] == first_line


def test_a_slip_gets_the_nearest_topic():
    with pytest.raises(dmql.Error, match="Did you mean ASSOCIATIONS"):
        help_on("asociations")


def test_help_prints_as_plain_text(capsys):
    assert main(["-c", "help explain"]) == 0
    assert capsys.readouterr().out.startswith("EXPLAIN\n  Lists")
