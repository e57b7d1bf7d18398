"""Clusters and outliers in public data sets.

s-set1 is from Fränti and Virmajoki, t4.8k from Karypis's CLUTO, and cardio from the ODDS library
(Rayana) and UCI, as are the mushrooms.
"""

import numpy as np
import pyarrow as pa
import pytest
from sklearn.metrics import adjusted_rand_score, roc_auc_score

from tests.benchmarks import public


def load(con, name):
    path = public.locate(f"points/{name}")
    if path.suffix == ".csv":
        con.register("t", path)
        return
    lines = path.read_text().partition("@DATA")[2].split()
    xs, ys, labels = zip(*(line.split(",") for line in lines), strict=True)
    con.register("t", pa.table({"x": [*map(float, xs)], "y": [*map(float, ys)], "label": labels}))


def agreement(con):
    applied = con.execute("APPLY m TO t")
    return adjusted_rand_score(applied["label"], applied["cluster"].fill_null(0))


@pytest.mark.parametrize("seed", range(5))
def test_fifteen_clusters_are_found_in_s_set1(con, seed):
    load(con, "s-set1.arff")
    assert len(con.execute(f"MINE CLUSTERS AS m RELATED TO x, y FROM t WITH seed = {seed}")) == 15
    assert agreement(con) > 0.99


def test_dbscan_on_t4(con):
    load(con, "cluto-t4-8k.arff")
    statement = "MINE CLUSTERS RELATED TO x, y FROM t USING dbscan WITH eps = 10, min_points = 20"
    assert len(con.execute(statement)) == 6
    assert con.notices == ["Left out 653 rows as noise."]
    assert con.execute(statement.replace("eps", "radius")).equals(con.execute(statement))


@pytest.mark.parametrize("name", ["s-set1.arff", "cluto-t4-8k.arff"])
def test_a_chosen_eps_is_useful_and_can_be_written_out(con, name):
    load(con, name)
    statement = "MINE CLUSTERS AS m RELATED TO x, y FROM t USING dbscan"
    chosen, options = con.execute(statement), con.notices[0].removeprefix("Chose ").rstrip(".")
    assert agreement(con) > 0.85
    assert con.execute(f"{statement} WITH {options}").to_pydict() == chosen.to_pydict()


@pytest.mark.parametrize("seed", range(5))
def test_outliers_in_cardio(con, seed):
    load(con, "cardio.csv")
    found = con.execute(f"MINE OUTLIERS AS m RELATED TO * EXCLUDE (label) FROM t WITH seed {seed}")
    area = roc_auc_score(found["label"], found["score"])
    assert area >= 0.9
    measured = con.execute("EVALUATE m WITH label = label")["value"].to_pylist()
    assert measured == pytest.approx([area, np.mean(found["label"][:176]), 176, 1831], abs=1e-4)


def test_rock_tells_edible_mushrooms_from_poisonous(con):
    con.register("t", public.locate("tables/mushrooms.csv"))
    found = con.execute("MINE CLUSTERS AS m RELATED TO * EXCLUDE (type) FROM t USING rock")
    counts = "SELECT cluster, count(*) AS n FROM (APPLY m TO t) WHERE cluster > 0 GROUP BY 1, type"
    alike = con.execute(f"SELECT max(n) FROM ({counts}) GROUP BY cluster")[0].to_numpy()
    assert len(found) <= 20
    assert alike.sum() > 0.85 * 8124  # One cluster of all would have 52% of the commoner type.
