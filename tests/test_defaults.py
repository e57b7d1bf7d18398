"""Statements with no thresholds lead with what was planted, and not with copies or coincidences."""

from fractions import Fraction

import numpy as np
import pyarrow as pa
import pytest

import dmql
from tests.benchmarks import public
from tests.oracles.contrasts import contrasts
from tests.series import load

EVENTS = "RELATED TO x::INT FROM s GROUP BY id SEQUENCE BY t WITH bins = none"


def people(con, size):
    """`married` tells the classes apart, `graduate` adds to it, and `local` hardly does."""
    random = np.random.default_rng(0)
    rich = random.random(size) < 0.5
    chances = {"married": (0.8, 0.3), "graduate": (0.5, 0.2), "local": (0.97, 0.9)}
    columns = {name: random.random(size) < np.where(rich, *own) for name, own in chances.items()}
    con.register("t", pa.table({**columns, "rich": rich}))


@pytest.mark.parametrize("kind", ["CONTRASTS", "CLASS DIFFERENCES"])
def test_an_item_that_adds_little_makes_no_new_finding(con, kind):
    people(con, 20_000)
    found = con.execute(f"MINE {kind} ANALYZE rich FROM t")["items"].to_pylist()
    assert ["graduate=true", "married=true"] in found
    assert [own for own in found if "local=true" in own] == [["local=true"]]
    every = con.execute(f"MINE {kind} ANALYZE rich FROM t WITH difference = 5%")
    assert ["local=true", "married=true"] in every["items"].to_pylist()


@pytest.mark.parametrize("seed", range(6))
def test_distinct_contrasts_against_brute_force(con, seed):
    random = np.random.default_rng(seed)
    labels = random.choice(list("xyz"), 40).tolist()
    baskets = [sorted(set(random.choice(list("abcdef"), 5).tolist())) for _ in labels]
    con.register("t", pa.table({"label": labels, "basket": baskets}))
    found = con.execute("MINE CONTRASTS ANALYZE label RELATED TO basket FROM t").to_pylist()
    least = Fraction(2, max(map(labels.count, "xyz")))
    every = contrasts(list(zip(labels, map(set, baskets), strict=True)), "", {"count": 2})
    kept = []
    for row in sorted(every, key=lambda own: own["length"]):
        parts = [k for k in kept if k["class"] == row["class"] and {*k["items"]} < {*row["items"]}]
        if Fraction(row["count"], labels.count(row["class"])) >= least and all(
            own["other_count"]
            and 4 * row["count"] * own["other_count"] >= 5 * own["count"] * row["other_count"]
            for own in parts
        ):
            kept.append(row)
    assert 0 < len(kept) < len(every)
    assert sorted((own["class"], own["items"]) for own in found) == sorted(
        (own["class"], list(own["items"])) for own in kept
    )


@pytest.mark.parametrize("size", [500, 5000])
def test_a_real_contrast_brings_no_noise_with_it(con, size):
    random = np.random.default_rng(0)
    columns = dict(zip("abcdef", random.integers(4, size=(6, size)).astype(str), strict=True))
    rich = random.random(size) < 0.5
    married = random.random(size) < np.where(rich, 0.7, 0.3)
    con.register("t", pa.table({**columns, "married": married, "rich": rich}))
    found = con.execute("MINE CONTRASTS ANALYZE rich FROM t")["items"].to_pylist()
    assert found
    assert all("married" in " ".join(items) for items in found)


def test_classes_that_do_not_differ_have_no_contrasts(con):
    random = np.random.default_rng(0)
    baskets = random.integers(300, size=(2000, 6)).tolist()
    con.register("t", pa.table({"label": np.arange(2000) % 2, "basket": baskets}))
    assert len(con.execute("MINE CONTRASTS ANALYZE label RELATED TO basket FROM t")) == 0
    assert "that chance explains" in con.notices[-1]


@pytest.mark.parametrize(
    ("kind", "clauses", "sides"),
    [
        ("SEQUENCE RULES", "SEQUENCE BY t", {(1, 2)}),
        ("EPISODE RULES", "SEQUENCE BY t WITH window = 2", {(1, 2)}),
    ],
)
def test_what_three_crawlers_share_is_no_rule(con, kind, clauses, sides):
    habit, others = [[1, 2]] * 30, [[page] for page in range(100, 500)]
    load(con, *habit, *others, *[list(range(10, 15))] * 3)
    found = con.execute(f"MINE {kind} RELATED TO x::INT FROM s GROUP BY id {clauses}").to_pydict()
    pairs = zip(*(np.ravel(found[side]) for side in ("antecedent", "consequent")), strict=True)
    assert set(pairs) == sides


def test_few_baskets_give_no_rule_that_is_rare_and_lucky(con):
    noise = np.random.default_rng(0).integers(100, 200, size=(300, 3)).tolist()
    con.register("t", pa.table({"basket": [*noise, *[[1, 2]] * 4]}))
    found = con.execute("MINE ASSOCIATIONS FROM t")
    assert sorted(np.ravel(found["antecedent"].to_pylist())) == [1, 2]
    assert "that chance explains" in con.notices[-1]


@pytest.mark.parametrize("kind", ["ASSOCIATIONS", "SEQUENCE RULES"])
def test_a_perfect_rule_of_six_cases_leads(con, kind):
    load(con, *np.random.default_rng(0).integers(12, size=(600, 2)), *[[20, 21]] * 6)
    order = "SEQUENCE BY t" * (kind == "SEQUENCE RULES")
    found = con.execute(
        f"MINE {kind} RELATED TO x::INT FROM s GROUP BY id {order} WITH bins = none"
    )
    assert (found["count"][0].as_py(), found["lift"][0].as_py()) == (6, pytest.approx(101))


def test_a_rare_final_state_is_never_left(con):
    """Of 200 loans, two default. Each of the 1,000 steps from 0 is a month."""
    load(con, *[[0] * 6] * 198, *[[0] * 5 + [1]] * 2)
    for rest, share in {
        ", steps = 120": 1 - 0.998**120,
        "": 1,
        ", start = 1, steps = 1": 1,
    }.items():
        found = con.execute(f"MINE STATE PROBABILITIES {EVENTS}{rest}").to_pydict()
        assert found["probability"][found["state"].index(1)] == pytest.approx(share)


@pytest.mark.parametrize("ends", [[200] + [201] * 99, list(range(200, 300))])
def test_final_states_among_many_keep_their_shares(con, ends):
    pages = np.random.default_rng(0).integers(120, size=(2000, 5))
    load(con, *np.column_stack([pages, np.tile(ends, 20)]))
    found = con.execute(f"MINE STATE PROBABILITIES {EVENTS}").to_pydict()
    assert found["probability"][found["state"].index(200)] == pytest.approx(0.01)


def test_a_short_run_of_rare_symbols_gets_a_hidden_state(con):
    random = np.random.default_rng(0)
    symbols = 2 * random.integers(2, size=10_000).repeat(20) + random.integers(2, size=200_000)
    symbols[50_000:50_400] = 9
    load(con, *symbols.reshape(-1, 1000))
    for seed in range(3):
        found = con.execute(f"MINE HIDDEN STATES {EVENTS}, k = 3, seed = {seed}").to_pylist()
        emitted = [row for row in found if row["kind"] == "emission" and row["target"] == "9"]
        assert max(row["probability"] for row in emitted) > 0.99


def test_a_network_outlasts_its_first_plateau(con):
    x = np.random.default_rng(0).uniform(-1, 1, (2, 2100))
    con.register("t", pa.table({"a": x[0], "b": x[1], "odd": np.floor(3 * x[0]) % 2 == 1}))
    for seed in range(3):
        con.execute(
            f"MINE CLASSIFICATION AS m{seed} ANALYZE odd FROM t USING mlp WITH seed = {seed}"
        )
        scored = con.execute(f"APPLY m{seed} TO t")
        assert np.mean(np.equal(scored["odd"], scored[3])) > 0.95


def test_among_many_states_a_chain_starts_again_where_one_sequence_stopped(con):
    """A ring of 100 states. 100 is a dead end, and 101 follows only itself."""
    sequences = [[n, (n + 1) % 100] for n in range(100)] + [[0, 100], [1, 101, 101]]
    load(con, *sequences)
    starts, moves = np.bincount([own[0] for own in sequences], minlength=102), np.zeros((102, 102))
    for own in sequences:
        np.add.at(moves, (own[:-1], own[1:]), 1)

    def long_run(moves):
        chances = moves / moves.sum(axis=1, keepdims=True)
        return starts / 102 @ np.linalg.matrix_power(chances, 2**20)

    for rest, last_rows in {"": starts / 102, ", smoothing = 0": np.eye(102)[100:]}.items():
        found = con.execute(f"MINE STATE PROBABILITIES {EVENTS}{rest}").to_pydict()
        expected = long_run(np.vstack([moves[:100], moves[100:] + last_rows]))
        spread = np.bincount(found["state"], found["probability"])
        assert spread == pytest.approx(expected, abs=1e-9)


def test_the_long_run_of_a_web_log_is_led_by_its_busy_pages(con):
    con.register("log", public.locate("sequences/weblog.csv"))
    events = "RELATED TO page FROM log GROUP BY visitor SEQUENCE BY time"
    found = con.execute(f"MINE STATE PROBABILITIES {events} LIMIT 4")
    busiest = con.execute("SELECT page FROM log GROUP BY page ORDER BY count(*) DESC LIMIT 7")
    assert set(found["state"].to_pylist()) < set(busiest["page"].to_pylist())


def test_a_rule_of_five_days_in_seven_keeps_its_cycles(con):
    days = np.arange(70).repeat(4)
    con.register(
        "t",
        pa.table({"day": days, "basket": [["a", "b"][: 1 + (d % 7 < 5)] for d in days.tolist()]}),
    )
    found = con.execute("MINE CYCLIC RULES FROM t SEQUENCE BY day WITH max_cycle = 7").to_pylist()
    assert {(row["cycle"], row["start"]) for row in found} == {(7, day) for day in range(5)}


@pytest.mark.parametrize(
    ("kind", "column", "fridays"), [("CALENDRIC", "calendar", "Friday"), ("CYCLIC", "cycle", 7)]
)
def test_only_a_habit_keeps_to_a_calendar(con, kind, column, fridays):
    """Twelve items are bought at random, and two more on Fridays."""
    bought = np.random.default_rng(0).random((365 * 40, 14)) < 0.3
    days = np.datetime64("2024-01-01") + np.arange(len(bought)) // 40
    bought[:, 12:] = (np.is_busday(days, "Fri") & (np.arange(len(days)) % 2 == 0))[:, None]
    baskets, items = bought.nonzero()
    con.register("t", pa.table({"id": baskets, "item": items.astype(str), "day": days[baskets]}))
    found = con.execute(f"MINE {kind} RULES RELATED TO item FROM t GROUP BY id SEQUENCE BY day")
    rules = [row for row in found.to_pylist() if row["elsewhere"] is not None]
    assert rules[0][column] == fridays
    assert all({"12", "13"} & {*row["antecedent"], *row["consequent"]} for row in rules)


def test_an_episode_that_nearly_fills_its_window_makes_a_rule(con):
    times = [100 * n + offset for n in range(10) for offset in (0, 8)]
    con.register("t", pa.table({"time": times, "event": ["overheat", "shutdown"] * 10}))
    found = con.execute("MINE EPISODE RULES FROM t SEQUENCE BY time WITH window = 10").to_pylist()
    assert [(row["consequent"], row["count"]) for row in found] == [([["shutdown"]], 10 * 3)]


def test_a_two_by_two_table_has_negative_rules(con):
    """The games and videos of Han, Kamber and Pei."""
    cells = np.repeat([[1, 1], [1, 0], [0, 1], [0, 0]], [4000, 2000, 3500, 500], axis=0) > 0
    con.register("t", pa.table({"game": cells[:, 0], "video": cells[:, 1]}))
    found = con.execute("MINE NEGATIVE RULES FROM t WITH confidence = 30%").to_pylist()
    lifts = {(*row["antecedent"], *row["consequent"]): row["lift"] for row in found}
    assert lifts["game=true", "not video=true"] == pytest.approx((2000 / 6000) / (2500 / 10000))


def test_noise_does_not_fill_the_exceptions_of_a_large_cube(con):
    values = np.random.default_rng(0).normal(100, 1, (60, 50))
    values[7, 9] += 8
    rows, columns = (own.ravel().astype(str) for own in np.indices(values.shape))
    con.register("t", pa.table({"a": rows, "b": columns, "x": values.ravel()}))
    found = con.execute("MINE EXCEPTIONS ANALYZE sum(x) FROM t")["items"].to_pylist()
    assert found[0] == ["a=7", "b=9"]
    assert len(found) <= 4  # At 2.5, about 37 cells of noise would pass.


def test_a_real_trend_comes_before_steeper_noise(con):
    shops, times = (own.ravel() for own in np.indices((150, 12)))
    noise = np.random.default_rng(0).normal(size=len(shops))
    values = np.where(shops == 5, 0.5 * times + 0.1 * noise, 10 * noise)
    con.register("t", pa.table({"shop": shops.astype(str), "month": times, "x": values}))
    statement = "MINE TRENDS ANALYZE avg(x) RELATED TO shop FROM t SEQUENCE BY month"
    assert con.execute(statement)["items"][0].as_py() == ["shop=5"]
    assert abs(con.execute(f"{statement} WITH count = 1")["slope"][0].as_py()) > 1


@pytest.mark.parametrize("months", [2, 4])
def test_the_steepest_trend_leads_where_none_is_sure(con, months):
    shops, times = (own.ravel() for own in np.indices((150, months)))
    noise = np.array([1, -1, -1, 1])[times] * (1 + shops % 2 * 9)
    values = np.where(shops == 5, 30, 0.1) * times + noise
    con.register("t", pa.table({"shop": shops.astype(str), "month": times, "x": values}))
    found = con.execute("MINE TRENDS ANALYZE avg(x) RELATED TO shop FROM t SEQUENCE BY month")
    assert (np.diff(np.abs(found["slope"])) < 1e-9).all()
    assert not con.notices


@pytest.mark.parametrize("measure", ["avg(failed)", "sum(failed)", "sum(failed) / sum(load)"])
def test_only_a_real_gradient_is_listed(con, measure):
    random = np.random.default_rng(0)
    line, shift, part = (random.integers(n, size=20_000) for n in (2, 4, 6))
    failed = random.random(20_000) < np.where(part == 3, 0.1, 0.02)
    columns = {"line": line.astype(str), "shift": shift.astype(str), "part": part.astype(str)}
    con.register("t", pa.table({**columns, "failed": failed * 1, "load": random.random(20_000)}))
    found = con.execute(f"MINE GRADIENTS ANALYZE {measure} RELATED TO line, shift, part FROM t")
    higher = [row["other_items"] for row in found.to_pylist() if row["relation"] == "sibling"]
    assert ["part=3"] in higher
    assert all("part=3" in items for items in higher)


def test_rounding_makes_no_anomalies(con):
    readings = np.random.default_rng(0).normal(20, 0.03, (2, 1000)).round(1)
    readings[1, 500] = 20.6
    load(con, *readings)
    found = con.execute("MINE ANOMALIES ANALYZE x FROM s SEQUENCE BY t PARTITION BY id")
    assert found.select(["id", "t"]).to_pylist() == [{"id": 1, "t": 500}]


def test_a_chosen_eps_keeps_rings_whole(con):
    from sklearn.datasets import make_circles

    for seed in range(5):
        points, _ = make_circles(1500, noise=0.04, factor=0.5, random_state=seed)
        con.register("t", pa.table({"x": points[:, 0], "y": points[:, 1]}))
        assert len(con.execute("MINE CLUSTERS FROM t USING dbscan")) == 2


def test_rock_parts_baskets_that_have_no_clear_clusters(con):
    con.register("t", public.locate("groceries/baskets.csv"))
    found = con.execute("MINE CLUSTERS RELATED TO list(item) FROM t GROUP BY basket USING rock")
    assert found["count"][0].as_py() < 9835 * 0.7


def test_dbscan_takes_eps_or_radius_but_not_both(con):
    load(con, [1, 2, 3])
    with pytest.raises(dmql.Error, match="radius is the same as eps"):
        con.execute("MINE CLUSTERS RELATED TO x FROM s USING dbscan WITH eps = 1, radius = 2")


def test_a_forgotten_group_by_is_named(con):
    load(con, [1, 2], [1, 2])
    assert len(con.execute("MINE ASSOCIATIONS RELATED TO x FROM s")) == 0
    assert "Add GROUP BY" in con.notices[-1]
