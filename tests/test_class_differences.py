"""MINE CLASS DIFFERENCES, against SciPy's test of each set's table."""

from itertools import combinations

import numpy as np
import pyarrow as pa
import pytest
from scipy.stats import chi2_contingency

import dmql

STATEMENT = "MINE CLASS DIFFERENCES ANALYZE y RELATED TO a, b, c, d FROM t"


def planted(con, size=900, seed=0):
    """a follows the class, b and c do so only together, and d is noise."""
    random = np.random.default_rng(seed)
    y = random.integers(3, size=size)
    b, d = random.random((2, size)) < 0.5
    a, c = random.random(size) < 0.3 + 0.2 * y, b ^ (random.random(size) < 0.8 - 0.3 * y)
    columns = {"a": a, "b": b, "c": c, "d": d}
    con.register("t", pa.table({**columns, "y": y, "half": np.arange(size) % 2}))
    flags = {f"{n}={str(v).lower()}": own == v for n, own in columns.items() for v in (True, False)}
    return flags, y


def table_of(flags, items, y, among=()):
    held, within = (np.all([y >= 0, *(flags[i] for i in own)], axis=0) for own in (items, among))
    return np.array([np.bincount(y[own & within], minlength=3) for own in (held, ~held)])


@pytest.mark.parametrize("seed", range(3))
def test_every_set_that_passes_is_found_with_its_statistics(con, seed):
    flags, y = planted(con, seed=seed)
    expected = {}
    for items in (own for n in (1, 2, 3) for own in combinations(sorted(flags), n)):
        if len({item[0] for item in items}) < len(items):
            continue
        table = table_of(flags, items, y)
        supports = table[0] / table.sum(axis=0)
        tables = [table, *(table_of(flags, items, y, set(items) - {item}) for item in items)]
        if np.ptp(supports) >= 0.1 and all(chi2_contingency(own).pvalue <= 0.01 for own in tables):
            test = chi2_contingency(table)
            expected[items] = [np.ptp(supports), *test[:2], supports.argmax(), *supports]
    found = {
        tuple(row["items"]): [
            *(row[name] for name in ("difference", "chi_squared", "p_value", "highest")),
            *dict(row["supports"]).values(),
        ]
        for row in con.execute(f"{STATEMENT} WITH difference = 10%, p_value = 1%").to_pylist()
    }
    assert found.keys() == expected.keys()
    for items, numbers in found.items():
        assert numbers == pytest.approx(expected[items])


def test_by_default_it_finds_what_was_planted_and_no_more(con):
    planted(con)
    found = con.execute(STATEMENT)["items"].to_pylist()
    assert {"".join(item[0] for item in items) for items in found} == {"a", "bc", "abc"}


def test_a_partition_is_mined_as_if_alone(con):
    planted(con)
    parted = con.execute(f"SELECT * EXCLUDE (half) FROM ({STATEMENT} PARTITION BY half) WHERE half")
    assert parted.to_pylist() == con.execute(f"{STATEMENT} WHERE half = 1").to_pylist() != []


def test_too_many_classes_are_refused(con):
    with pytest.raises(dmql.Error, match="101 classes"):
        con.execute(
            "MINE STUCCO ANALYZE y RELATED TO a "
            "FROM (SELECT i % 101 AS y, i % 2 AS a FROM range(999) AS r(i))"
        )


def test_the_rows_behind_a_set_are_those_of_the_compared_classes(con):
    flags, y = planted(con)
    con.execute("MINE STUCCO FOR low WHERE y = 0 VERSUS high WHERE y = 2 RELATED TO a FROM t")
    assert len(con.execute("DRILL THROUGH ROW 1")) == (flags["a=false"] & (y != 1)).sum()


def test_a_partition_is_not_corrected_for_the_items_of_others(con):
    """A p of 0.002 passes among 2 items, and not among 2,000."""
    con.execute("""
        CREATE TABLE t AS
        SELECT 0 AS part, i % 2 AS y, (i < 40 + 40 * (i % 2))::VARCHAR AS a FROM range(200) r(i)
        UNION ALL SELECT 1, i % 2, 'name ' || i FROM range(2000) r(i)
    """)
    found = con.execute("MINE STUCCO ANALYZE y RELATED TO a FROM t PARTITION BY part")
    test = chi2_contingency([[20, 40], [80, 60]], correction=False)
    assert found["p_value"].to_pylist() == pytest.approx([test.pvalue] * 2)
