"""REFRESH after new baskets gives just what a new run does."""

import numpy as np
import pyarrow as pa
import pytest

SOURCE = "RELATED TO item FROM bought GROUP BY basket"
STATEMENTS = [
    f"MINE ITEMSETS {SOURCE} WITH support 1%",
    f"MINE ITEMSETS {SOURCE} WITH count 150 WITH min_length = 2 WITH containing = ('i1', 'i20')",
    f"MINE ASSOCIATIONS {SOURCE} WITH support 1.5% WITH confidence 30%",
    f"MINE NONREDUNDANT ASSOCIATIONS {SOURCE} WITH support 1%, confidence 0, consequent = ('i1')",
    f"MINE ASSOCIATIONS ANALYZE sum(basket % 3) AS n {SOURCE} WITH support 3% WITH confidence 0",
    f"MINE ITEMSETS {SOURCE} PARTITION BY basket % 2 WITH support 2%",
]


def add(con, first, count, planted=()):
    """Baskets of seeded items, with some that are in every one."""
    random = np.random.default_rng(first)
    baskets = np.repeat(np.arange(first, first + count), 8)
    items = np.char.add("i", random.geometric(0.08, len(baskets)).astype(str))
    con.register("drawn", pa.table({"basket": baskets, "item": items}))
    con.execute(f"""
        CREATE TABLE IF NOT EXISTS bought (basket BIGINT, item VARCHAR);
        INSERT INTO bought FROM drawn
        UNION ALL SELECT DISTINCT basket, 'i0' FROM drawn WHERE item = 'i3'
        UNION ALL SELECT DISTINCT basket, unnest({list(planted)}::VARCHAR[]) FROM drawn""")


def refreshed(con, statement):
    """Its notices."""
    result, notices = con.execute("REFRESH MODEL m"), con.notices
    expected = con.execute(statement)
    assert len(expected) > 20
    assert result.equals(expected)
    assert con.execute("FROM m").to_pylist() == expected.to_pylist()
    return " ".join(notices)


@pytest.mark.parametrize("statement", STATEMENTS)
def test_new_baskets_are_counted_by_themselves(con, statement):
    add(con, 0, 30_000)
    assert con.execute(f"{statement} AS m").equals(con.execute(statement))
    assert "Added 0 new baskets" in refreshed(con, statement)
    add(con, 50_000, 100)
    assert "new baskets to the stored counts" in refreshed(con, statement)
    add(con, 40_000, 50)
    assert "new baskets to the stored counts" in refreshed(con, statement)


def test_an_itemset_that_only_the_new_baskets_have(con):
    statement = f"MINE ITEMSETS {SOURCE} WITH support 0.5% WITH max_length = 2"
    add(con, 0, 30_000)
    con.execute(f"{statement} AS m")
    add(con, 30_000, 200, ["a", "z"])
    assert "Added 200 new baskets" in refreshed(con, statement)
    assert con.execute("SELECT count FROM m WHERE items = ['a', 'z']")[0].to_pylist() == [200]


@pytest.mark.parametrize(
    "change",
    [
        "DELETE FROM bought WHERE basket = 7",
        "INSERT INTO bought VALUES (7, 'i30')",
        "UPDATE bought SET item = 'i2' WHERE basket = 7 AND item <> 'i2'",
        "UPDATE bought SET basket = 15 - basket WHERE basket IN (7, 8) AND item > 'i2'",
        "UPDATE bought SET item = upper(item)",
    ],
)
def test_changed_baskets_are_mined_again(con, change):
    add(con, 0, 30_000)
    con.execute(f"{STATEMENTS[0]} AS m; {change}")
    add(con, 30_000, 100)
    assert "Some of the old baskets have changed" in refreshed(con, STATEMENTS[0])
    assert "Added 0 new baskets" in refreshed(con, STATEMENTS[0])


def test_items_of_another_type_are_mined_again(con):
    add(con, 0, 30_000)
    con.execute("ALTER TABLE bought ALTER item TYPE INTEGER USING item[2:]::INTEGER")
    con.execute(f"{STATEMENTS[0]} AS m; ALTER TABLE bought ALTER item TYPE VARCHAR")
    assert "Some of the old baskets have changed" in refreshed(con, STATEMENTS[0])


@pytest.mark.parametrize("kind", ["", "CLOSED"])
def test_many_new_baskets(con, kind):
    statement = f"MINE {kind} ITEMSETS {SOURCE} WITH support 2%"
    add(con, 0, 20_000)
    con.execute(f"{statement} AS m")
    add(con, 20_000, 20_000)
    assert not refreshed(con, statement)
