"""One-class outliers: the false alarms that are asked for, and reasons that are true."""

import numpy as np
import pyarrow as pa
import pytest

from tests.benchmarks import public


def normal_rows(seed, size):
    """The first two columns go together, as do the next two."""
    random = np.random.default_rng(seed)
    kinds, size_of = random.integers(4, size=(4, size)), random.normal(50, 10, size)
    kinds[1] = kinds[0]
    texts = {f"k{n}": np.array(list("abcd"))[line] for n, line in enumerate(kinds)}
    return pa.table({"x": size_of, "z": size_of + random.normal(0, 2, size), **texts})


@pytest.mark.parametrize("rate", [0.01, 0.1])
def test_new_normal_rows_raise_about_as_many_alarms_as_asked(con, rate):
    con.register("t", normal_rows(0, 3_000))
    con.register("later", normal_rows(1, 5_000))
    con.execute(f"MINE OUTLIERS AS m FROM t USING oclep WITH false_alarms = {rate}, score = 1")
    assert len(con.execute("FROM m")) <= 3_000 * rate
    assert np.mean(con.execute("APPLY m TO later")["score"].to_numpy() >= 1) == pytest.approx(
        rate, rel=0.5
    )


def test_a_reason_is_a_minimal_pattern_that_no_other_row_has(con):
    con.register("normal", normal_rows(0, 2_000).drop_columns(["x", "z"]))
    con.execute("""
        CREATE TABLE t AS SELECT *, 20 + row_number() OVER () % 3 AS n FROM normal UNION ALL
        VALUES ('a', 'b', 'a', 'a', 20), ('c', 'c', 'it''s new', 'a', 21), ('d', 'd', 'a', 'a', 23),
               ('b', 'b', 'a', NULL, 22)
    """)
    found = con.execute("MINE OUTLIERS FROM t USING oclep WITH score = 1")["reason"].to_pylist()
    assert {frozenset(reason.split(" AND ")) for reason in found[:4]} == {
        frozenset(own)
        for own in (["k0 = 'a'", "k1 = 'b'"], ["k2 = 'it''s new'"], ["n = 23"], ["k3 IS NULL"])
    }
    for reason in found[:4]:
        assert len(con.execute(f"FROM t WHERE {reason}")) == 1
    assert (
        con.execute("MINE OUTLIERS FROM t USING oclep")["reason"][-1].as_py() == "nothing unusual"
    )


def test_every_reason_holds_of_its_row(con):
    con.register("t", normal_rows(0, 300))
    con.execute("MINE OUTLIERS AS m FROM t USING oclep LIMIT 40")
    for row in con.execute("SELECT rowid, reason FROM m").to_pylist():
        assert len(con.execute(f"FROM m WHERE rowid = {row['rowid']} AND {row['reason']}")) == 1


def test_edible_mushrooms_alone_show_the_poisonous_ones(con):
    path = public.locate("tables/mushrooms.csv")
    con.execute("CREATE TABLE t AS FROM read_csv(?, all_varchar = true)", [str(path)])
    known = "type = 'e' AND hash(rowid) % 2 = 0"
    con.execute(f"MINE OUTLIERS AS m RELATED TO * EXCLUDE (type) FROM t WHERE {known} USING oclep")
    shares = f"SELECT avg((score >= 1)::INT) FROM (APPLY m TO t WHERE NOT ({known}))"
    edible, poisonous = con.execute(f"{shares} GROUP BY type ORDER BY type")[0].to_pylist()
    assert edible < 0.02 and poisonous > 0.98
