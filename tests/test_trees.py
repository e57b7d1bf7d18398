"""What a tree prints, what it predicts and what it exports all agree."""

import datetime
import math
from decimal import Decimal

import duckdb
import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import ensemble
from threadpoolctl import threadpool_limits

import dmql
from dmql.display import render
from tests.benchmarks import public

TREES = ["tree", "tree WITH prune = false", "rules", "id3", "c4.5", "cart"]
ENSEMBLES = ["forest WITH trees = 4", "boosting WITH trees = 3"]
MOMENT = datetime.datetime(2024, 2, 29)
COLUMNS = [
    (pa.float64(), [-1e308, 0.1, 0.3, 0.1 + 0.2, 1.0, math.nextafter(1, 2), 1e308, 1.7e308]),
    (pa.float32(), [1e-5, 0.1, 1.7, 1.75, 2.0**24, 2.0**24 + 2, 2.0**24 + 4, 3e38]),
    (pa.int64(), [-3, -2, 0, 16777216, 16777217, 2**53 - 1, 2**53]),
    (pa.decimal128(9, 2), list(map(Decimal, ["0.10", "0.11", "19.99"]))),
    (pa.string(), ["", " ", "it's", "a, b", "NULL", "茶", '"); --', *"uvwxyz"]),
    (pa.bool_(), [False, True]),
    (pa.date32(), [datetime.date(1969, 12, 31), MOMENT.date(), datetime.date(2024, 3, 1)]),
    (pa.timestamp("us"), [MOMENT + datetime.timedelta(seconds=s) for s in (0, 1e-6, 2, 9e5)]),
    (pa.time64("us"), [datetime.time(0), datetime.time(9, 30), datetime.time(23, 59, 59, 5)]),
]
NAMES = ["x", "two words", 'a"b', "order"]


@st.composite
def tables(draw):
    """Rows to learn from, and the same followed by others."""
    size, others = draw(st.integers(1, 25)), 25
    kinds = draw(st.lists(st.sampled_from(COLUMNS), min_size=1, max_size=3))
    columns = {}
    for name, (kind, values) in zip(draw(st.permutations(NAMES)), kinds, strict=False):
        seen = st.sampled_from(values + [None] * draw(st.integers(0, 2)))
        own = draw(st.lists(seen, min_size=size, max_size=size))
        columns[name] = pa.array(own + ([*values, None] * others)[:others], kind)
    classes = st.integers(0, draw(st.integers(1, 3)))
    labels = draw(st.lists(classes, min_size=size, max_size=size))
    table = pa.table({**columns, "y": labels + [0] * others})
    return table[:size], table


def exported_predictions(con, table):
    [[expression]] = con.execute("EXPORT MODEL m AS SQL").to_pydict().values()
    with duckdb.connect() as plain:
        return plain.from_arrow(table).select(expression).to_arrow_table()[0].to_pylist()


def mine(con, kind, method, known, everything):
    con.register("known", known)
    con.register("everything", everything)
    names = ", ".join('"' + name.replace('"', '""') + '"' for name in known.column_names[:-1])
    return con.execute(f"MINE {kind} AS m ANALYZE y RELATED TO {names} FROM known USING {method}")


@pytest.mark.parametrize("method", TREES)
@settings(max_examples=settings().max_examples // 10)
@given(tables())
def test_rules_predictions_and_exports_agree(method, table):
    known, everything = table
    with dmql.connect() as con:
        rules = mine(con, "CLASSIFICATION", method, known, everything).to_pylist()
        applied = con.execute("APPLY m TO everything")
        assert exported_predictions(con, everything) == applied["prediction"].to_pylist()
        con.register("applied", applied)
        earlier = ["false"]
        for rule in (rule for rule in rules if rule["count"]):
            test = " AND ".join(rule["conditions"]) or "true"
            counts = f"SELECT count(*), avg((y = {rule['prediction']})::INT) FROM known"
            counted = con.execute(f"{counts} WHERE {test}")
            assert [own[0].as_py() for own in counted] == [rule["count"], rule["confidence"]]
            first = f"({' OR '.join(earlier)}) IS NOT TRUE" if method == "rules" else "true"
            found = con.execute(f"SELECT DISTINCT prediction FROM applied WHERE {test} AND {first}")
            assert set(found[0].to_pylist()) <= {rule["prediction"]}
            earlier.append(test)
        assert method == "rules" or sum(rule["count"] for rule in rules) == len(known)


@pytest.mark.parametrize(
    ("kind", "method"),
    [
        *(("CLASSIFICATION", method) for method in ENSEMBLES),
        *(("PREDICTION", method) for method in TREES[:2] + ENSEMBLES),
    ],
)
@settings(max_examples=settings().max_examples // 12)
@given(table=tables())
def test_exports_of_ensembles_and_of_numbers(kind, method, table):
    with dmql.connect() as con:
        mine(con, kind, method, *table)
        applied = con.execute("APPLY m TO everything")
        assert exported_predictions(con, table[1]) == pytest.approx(
            applied["prediction"].to_pylist()
        )
    if kind == "CLASSIFICATION":
        for row in applied.to_pylist():
            shares = [share for _, share in row["probabilities"]]
            assert sum(shares) == pytest.approx(1)
            assert row["probability"] == max(shares)


def noisy(size, seed=0):
    """The class and the number follow from `a`, `b` and `shop`; `idle` is noise."""
    random = np.random.default_rng(seed)
    a, b, idle = random.normal(size=(3, size))
    shop = random.integers(30, size=size)
    number = a * b + shop % 3 + random.normal(scale=0.3, size=size)
    columns = {"a": pa.array(a, mask=a > 2), "b": b, "idle": idle, "shop": shop.astype(str)}
    return pa.table({**columns, "number": number, "y": np.digitize(number, [0.5, 1.5])})


@pytest.mark.parametrize("method", TREES + ENSEMBLES)
def test_same_predictions_after_reopening_and_on_other_threads(method, tmp_path):
    statement = f"MINE CLASSIFICATION AS m ANALYZE y RELATED TO a, b, shop FROM t USING {method}"
    answers = []
    for threads, mines in ((1, True), (1, False), (3, True)):
        with dmql.connect(tmp_path / "models.duckdb", threads=threads) as con:
            con.register("t", noisy(12_000))
            con.register("others", noisy(500, seed=1))
            answers.append(con.execute(f"{statement * mines}; APPLY m TO others"))
    assert answers[0] == answers[1] == answers[2]


@pytest.mark.parametrize("method", TREES)
def test_the_order_of_the_rows_makes_no_difference(con, method):
    con.register("t", noisy(12_000))
    statement = "MINE CLASSIFICATION ANALYZE y RELATED TO a, b, shop FROM ({}) USING " + method
    first, second = (con.execute(statement.format(f"FROM t ORDER BY {by}")) for by in "ab")
    assert first == second


def test_rules_give_each_training_row_the_class_of_the_tree(con):
    con.register("t", noisy(3_000))
    statement = "MINE CLASSIFICATION AS m ANALYZE y RELATED TO a, b, shop FROM t USING"
    lengths, predictions = [], []
    for method in ("tree", "rules"):
        lengths.append(sum(map(len, con.execute(f"{statement} {method}")["conditions"])))
        predictions.append(con.execute("APPLY m TO t")["prediction"])
    assert predictions[0] == predictions[1]
    assert lengths[1] < lengths[0]


@pytest.mark.parametrize(
    "kind",
    [
        "CLASSIFICATION ANALYZE y",
        "PREDICTION ANALYZE number",
        "CLASSIFICATION ANALYZE hash(number) % 70",
    ],
)
def test_noise_gives_no_split(con, kind):
    con.register("t", noisy(5_000))
    attributes = "idle, (hash(idle) % 1000)::VARCHAR AS code"
    assert len(con.execute(f"MINE {kind} RELATED TO {attributes} FROM t")) == 1


@pytest.mark.parametrize("method", ["forest", "boosting"])
@pytest.mark.parametrize("target", ["y", "y > 0", "number"])
def test_ensembles_are_as_good_as_scikit_learn(con, method, target):
    name = {"forest": "RandomForest", "boosting": "HistGradientBoosting"}[method]
    kind, role = (
        ("PREDICTION", "Regressor") if target == "number" else ("CLASSIFICATION", "Classifier")
    )
    arrays = {}
    for seed, part in enumerate(("known", "others")):
        con.register("t", noisy(1_500, seed))
        columns = f"a, b, idle, shop::INT % 3 AS shop, {target} AS target"
        table = con.execute(f"CREATE TABLE {part} AS SELECT {columns} FROM t; FROM {part}")
        arrays[part] = np.column_stack(table.columns[:-1]), table["target"].to_numpy()
    with threadpool_limits(1):
        peer = getattr(ensemble, name + role)(random_state=0).fit(*arrays["known"])
        expected = peer.score(*arrays["others"])
    importances = con.execute(
        f"MINE {kind} AS m ANALYZE target RELATED TO * FROM known USING {method}"
    )
    metric = "r2" if target == "number" else "accuracy"
    assert metric_of(con, "others", metric) > expected - 0.03
    assert importances["attribute"][-1].as_py() == "idle"


def metric_of(con, source, metric="accuracy"):
    query = f"SELECT value FROM (EVALUATE m ON {source}) WHERE metric = '{metric}'"
    return con.execute(query)[0][0].as_py()


def located(name):
    return str(public.locate(f"tables/{name}"))


@pytest.mark.parametrize(("method", "least"), [("tree", 0.85), ("rules", 0.85), ("boosting", 0.87)])
def test_adult(con, method, least):
    """Becker and Kohavi's census extract, with its own test rows."""
    for part in ("train", "test"):
        con.execute(
            f"""CREATE TABLE {part} AS SELECT * REPLACE (rtrim(column14, '.') AS column14)
            FROM read_csv(?, header = false, nullstr = ['?', ' ?'], comment = '|')""",
            [located(f"adult-{part}.csv.gz")],
        )
    con.execute(f"MINE CLASSIFICATION AS m ANALYZE column14 RELATED TO * FROM train USING {method}")
    assert metric_of(con, "test") >= least


@pytest.mark.parametrize("fold", range(3))
def test_mushrooms(con, fold):
    """Schlimmer's table, with a third held out."""
    con.execute("CREATE TABLE t AS FROM read_csv(?)", [located("mushrooms.csv")])
    con.execute(
        f"MINE CLASSIFICATION AS m ANALYZE type RELATED TO * FROM t WHERE rowid % 3 <> {fold}"
    )
    assert metric_of(con, f"t WHERE rowid % 3 = {fold}") == 1


def shown(display, rules):
    conditions, predictions = zip(*rules, strict=True)
    table = pa.table({"conditions": conditions, "prediction": predictions})
    return "".join(render(table, "table", display=display)).splitlines()[2:-1]


def test_display_as_tree():
    rules = [(["a", "b", "c"], 1), (["a", "b", "d\x1b"], 2), (["a", "e"], 3), (["f"], 4)]
    assert [" ".join(line.split()) for line in shown("tree", rules)] == [
        *("a", "├─ b", "│ ├─ c 1", "│ └─ d\\u001b 2", "└─ e 3", "f 4")
    ]


def test_display_as_rules():
    rules = [(["a", "b"], "yes"), ([], "no")]
    assert shown("rules", rules) == ["a AND b => yes", "otherwise => no"]


def test_long_conditions_wrap_between_values():
    values = ", ".join(f"'two  spaces {n}'" for n in range(20))
    lines = shown("rules", [([f"x IN ({values})"], "yes")])
    assert max(map(len, lines)) <= 80
    assert " ".join(map(str.strip, lines)) == f"x IN ({values}) => yes"


def test_trees_that_draw_a_part_of_the_rows_draw_from_them_all(con, monkeypatch):
    monkeypatch.setattr("dmql.tasks.shared.supervised.methods.forest._ENOUGH_DRAWS", 100)
    con.execute("""
        CREATE TABLE t AS SELECT range AS x, range // 500 AS y FROM range(2000);
        MINE PREDICTION AS m ANALYZE y RELATED TO x FROM t USING forest WITH trees = 50
    """)
    applied = con.execute("APPLY m TO (FROM t WHERE x % 500 = 250)")
    assert applied["prediction"].to_pylist() == pytest.approx([0, 1, 2, 3])
