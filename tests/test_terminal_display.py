"""Results as a terminal shows them."""

import random

import pyarrow as pa
import pytest
from wcwidth import wcswidth

from dmql.display.terminal import Screen, screen_lines

WIDE = Screen(120, 50)
CUBE = "COMPUTE CUBE BY region, plan ANALYZE count(*) AS n FROM customers"
TREE = "MINE CLASSIFICATION ANALYZE churned RELATED TO plan, support_calls FROM customers"


@pytest.fixture
def shown(shop):
    def shown(statement, screen=WIDE):
        [result] = shop.results(statement)
        return screen_lines(result.table, result.display, screen)

    return shown


def test_rules_read_as_rules_unless_a_table_is_asked_for(shown):
    rules = "MINE ASSOCIATIONS RELATED TO item FROM baskets GROUP BY basket WITH support 4%"
    assert all(" => " in line for line in shown(rules)[2:-1])
    assert all(line.startswith("[") for line in shown(f"{rules} DISPLAY AS table")[2:-1])


def test_sequences_have_arrows_unless_a_table_is_asked_for(shown):
    rows = "FROM (VALUES ([['a'], ['b', 'c'], ['x→y']]), (NULL)) t(sequence)"
    assert shown(rows)[2:-1] == ["a → {b, c} → 'x→y'", "NULL"]
    assert shown(f"{rows} DISPLAY AS table")[2] == "[[a], [b, c], ['x→y']]"


def test_counts_among_metrics_have_no_decimals(shown):
    rows = "FROM (VALUES ('accuracy', 0.8611::DOUBLE), ('rows', 32561)) t(metric, value)"
    assert [line.split()[1] for line in shown(rows)[2:-1]] == ["0.8611", "32561"]


def test_a_narrow_screen_keeps_the_rule_and_what_ranks_it(shown):
    rules = "MINE ASSOCIATIONS RELATED TO item FROM baskets GROUP BY basket WITH support 4%"
    lines = shown(rules, Screen(70, 50))
    assert lines[0].split() == ["antecedent", "consequent", "confidence", "lift"]
    assert "no room for count, support, leverage, conviction" in " ".join(" ".join(lines).split())


def test_a_tree_is_drawn_and_a_list_of_rules_is_not(shown):
    assert any(line.startswith("└─ plan = ") for line in shown(TREE))
    assert shown(f"{TREE} USING rules")[-2].startswith("otherwise => ")


def test_a_look_never_reorders_rows_or_loses_a_column(shown):
    leaves = "FROM (VALUES (['a', 'x'], 1), (['a', 'y'], 3), (['b'], 2)) t(conditions, prediction)"
    assert shown(leaves)[0].startswith("tree")
    assert shown(f"{leaves} ORDER BY prediction")[2:-1] == [
        "a AND x => 1",
        "b => 2",
        "a AND y => 3",
    ]
    turned = shown(f"SELECT prediction, conditions, count FROM ({TREE})")
    assert turned[0].split() == ["prediction", "conditions", "count"]
    unknown = "FROM (VALUES (['a'], 1), (NULL, 2), ([NULL], 3)) t(conditions, prediction)"
    assert shown(unknown)[3].split() == ["NULL", "2"]


def test_a_cuboid_is_a_crosstab_of_the_same_numbers(shown, shop):
    counts = """SELECT region, count(*) FILTER (plan = 'monthly'), count(*) FILTER (plan = 'yearly')
        FROM customers GROUP BY ALL ORDER BY ALL"""
    heading, _, *rows, footer = shown(CUBE)
    assert heading.split() == ["region", "monthly", "yearly"]
    expected = [list(map(str, row.values())) for row in shop.execute(counts).to_pylist()]
    assert [row.split() for row in rows] == expected
    assert footer == "(4 rows; n, with plan across)"


@pytest.mark.parametrize(
    "statement",
    [
        f"{CUBE} ORDER BY n",
        f"{CUBE} DISPLAY AS table",
        "COMPUTE CUBE BY country, store ANALYZE count(*) FROM stores",
    ],
)
def test_a_ranked_or_sparse_cuboid_stays_a_list(shown, statement):
    assert shown(statement)[-1] == "(8 rows)"


def test_bars_are_in_proportion(shown):
    counts = "FROM (VALUES ('a', 80), ('b', 42), ('c', 0), ('d', NULL)) t(k, count)"
    assert [line[10:] for line in shown(counts)[2:-1]] == ["█" * 20, "█" * 10 + "▌", "", ""]
    assert "█" not in "".join(shown(counts.replace("42", "-42")))
    assert "█" not in "".join(shown(counts.replace("count", "zip")))


def test_a_long_table_shows_its_ends_and_a_mined_one_its_best(shown):
    lines = shown("FROM range(1000)", Screen(80, 15))
    assert " ".join(lines[2:-1]).split() == ["0", "1", "2", "3", "…", "996", "997", "998", "999"]
    assert shown("FROM range(40)", Screen(80, 15))[-1] == "(40 rows)"
    itemsets = "MINE ITEMSETS RELATED TO item FROM baskets GROUP BY basket WITH support 1%"
    assert shown(itemsets, Screen(80, 15))[-1].endswith("the first 8 are shown)")


def test_one_wide_row_is_turned_and_one_value_is_whole(shown):
    lines = shown("FROM customers LIMIT 1", Screen(40, 24))
    assert [line.split()[0] for line in lines[2:5]] == ["customer_id", "age", "income"]
    assert shown("SELECT repeat('ab ', 99) || 'c'", Screen(40, 24))[2] == "ab " * 99 + "c"


def test_a_pager_gets_every_cell_in_full():
    table = pa.table({"a": ["x" * 300] * 100, "b": range(100)})
    lines = screen_lines(table, None, Screen(40, 24), rows=1000)
    assert [line.split() for line in lines[2:-1]] == [["x" * 300, str(n)] for n in range(100)]


def test_no_line_is_wider_than_the_screen_or_drives_it():
    chance = random.Random(1)

    def text():
        pieces = ["a", "word ", "漢字", "é", "e\u0301", "🙂", "\x1b[2J", "\n", "\u202e", " "]
        return "".join(chance.choices(pieces, k=chance.choice([0, 1, 3, 10, 60])))

    for _ in range(25):
        rows, width = chance.choice([0, 1, 3, 30]), chance.choice([8, 20, 50, 80])
        cells = [
            [text() if is_text else chance.random() for _ in range(rows)]
            for is_text in chance.choices([True, False], k=chance.randint(2, 9))
        ]
        table = pa.table(cells, names=[text() for _ in cells])
        for line in screen_lines(table, None, Screen(width, 24)):
            assert 0 <= wcswidth(line) <= width, line
            assert not {"\x1b", "\n", "\u202e"} & set(line)


def test_a_summary_too_wide_for_the_screen_becomes_two_tables(shown):
    lines = shown("MINE SUMMARY FROM customers", Screen(80, 50))
    assert max(map(wcswidth, lines)) <= 80
    general, statistics = lines[: lines.index("")], lines[lines.index("") + 1 :]
    assert general[0].split() == ["attribute", "type", "missing", "distinct", "description"]
    assert statistics[0].split()[1:] == ["mean", "deviation", "min", "q1", "median", "q3", "max"]
    assert statistics[3].split() == ["age", "47.87", "17.55", "18", "33", "48", "63", "77"]


def test_a_histogram_has_bars(shown):
    assert "█" in shown("MINE HISTOGRAM RELATED TO age FROM customers")[3]
