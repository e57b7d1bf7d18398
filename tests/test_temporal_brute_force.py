"""Episodes and rules about time against their twins in tests/oracles."""

import datetime
import math
import random
from fractions import Fraction
from itertools import combinations

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chi2_contingency

import dmql
from dmql.kernels.patterns import Allowance
from dmql.tasks.shared.temporal import recurring
from tests.oracles import clicks, temporal
from tests.oracles.timed import DAYS, ITEMS, WHOLE, load, logs, options, scales, tuples

EVENTS = "RELATED TO item FROM log GROUP BY key SEQUENCE BY time"
FIRST_DAY = datetime.date(2024, 2, 25)

confidences = st.sampled_from(["0", "0.4", "0.5", "0.75", "1"])
kinds = st.sampled_from(["SERIAL", "PARALLEL"])
calendar_scales = st.sampled_from([WHOLE, DAYS])


@pytest.fixture(scope="module")
def con():
    with dmql.connect() as connection:
        connection.execute("SET TimeZone = 'Europe/Berlin'")
        yield connection


def by_sides(table, *names):
    rows = tuples(table, "antecedent", "consequent", *names)
    found = {(tuple(left), tuple(right)): tuple(rest) for left, right, *rest in rows}
    assert len(found) == len(rows), "a rule is listed twice"
    return found


def elements(episode, kind):
    return [[item] for item in episode] if kind == "SERIAL" else [list(episode)]


def flat(sequence):
    return tuple(item for element in sequence for item in element)


def in_windows(rows, scale, kind, width, step):
    """The clauses for these windows, those windows, and how many of them hold each episode."""
    windows = temporal.windows(clicks.sequences(rows).values(), width, step)
    clauses = f"{EVENTS} {options(window=scale.length(width), step=scale.length(step))}"
    return clauses, len(windows), temporal.episodes(windows, kind == "SERIAL")


@given(logs(keys=2), scales, kinds, st.integers(0, 5), st.integers(1, 3), st.data())
def test_episodes(con, rows, scale, kind, width, step, data):
    count, least = data.draw(st.integers(1, 5)), data.draw(st.integers(1, 2))
    most, limit = (data.draw(st.none() | st.integers(2, n)) for n in (3, 9))
    needed = data.draw(st.sampled_from([None, "'b'"]))
    load(con, rows, scale)
    clauses, total, counts = in_windows(rows, scale, kind, width, step)
    chosen = options(count=count, min_length=least, max_length=most, containing=needed)
    found = con.execute(f"MINE {kind} EPISODES {clauses} {chosen} {f'LIMIT {limit}' * bool(limit)}")
    expected = [
        (elements(episode, kind), len(episode), held, held / total)
        for episode, held in sorted(counts.items(), key=lambda own: (-own[1], len(own[0]), own[0]))
        if held >= count
        and least <= len(episode) <= (most or 99)
        and (not needed or "b" in episode)
    ]
    assert tuples(found) == expected[:limit]


@given(logs(keys=2), scales, kinds, st.integers(1, 4), st.integers(1, 2), st.data())
def test_the_rows_behind_an_episode(con, rows, scale, kind, width, step, data):
    load(con, rows, scale)
    clauses, _, _ = in_windows(rows, scale, kind, width, step)
    if found := tuples(con.execute(f"MINE {kind} EPISODES {clauses} WITH count = 1")):
        row = data.draw(st.integers(1, len(found)))
        episode, expected = flat(found[row - 1][0]), set()
        for key, own in clicks.sequences(rows).items():
            timed = [(time, (time, items)) for time, items in own]
            for window in temporal.windows([timed], width, step):
                if episode in temporal.episodes([[items for _, items in window]], kind == "SERIAL"):
                    expected |= {(key, time, item) for time, _ in window for item in episode}
        behind = tuples(con.execute(f"DRILL THROUGH ROW {row}"), "key", "tick", "item")
        assert sorted(behind) == sorted(row for row in rows if row in expected)


@given(logs(keys=2), kinds, st.integers(1, 4), st.integers(1, 3), confidences, st.booleans())
def test_episode_rules_and_their_predictions(con, rows, kind, width, count, confidence, is_fine):
    load(con, rows)
    clauses, total, counts = in_windows(rows, WHOLE, kind, width, 1)
    expected = {}
    for episode, both in counts.items():
        if kind == "SERIAL":
            splits = [(episode[:cut], episode[cut:]) for cut in range(1, len(episode))]
        else:
            lefts = (left for left in temporal.subsets(episode) if left != episode)
            splits = [(left, tuple(item for item in episode if item not in left)) for left in lefts]
        for left, right in splits:
            if both >= max(count, Fraction(confidence) * counts[left]):
                lift = both * total / counts[left] / counts[right]
                expected[left, right] = (
                    both,
                    pytest.approx(both / counts[left]),
                    pytest.approx(lift),
                )
    # Stretching time multiplies every count, here to past 32 bits.
    scale = 10**10 if is_fine else 1
    if is_fine:
        clauses = f"{EVENTS} * {scale} WITH window = {(width + 1) * scale - 1}, step = 1"
    chosen = options(count=count * scale, confidence=confidence)
    found = con.execute(f"MINE {kind} EPISODE RULES AS model {clauses} {chosen}")
    rules = tuples(found, "antecedent", "consequent", "count", "confidence", "lift")
    assert len(rules) == len(expected)
    assert {(flat(a), flat(b)): (n / scale, *rest) for a, b, n, *rest in rules} == expected

    best = {}
    for key, own in clicks.sequences(rows).items():
        last = [items for time, items in own if time >= own[-1][0] - width]
        held = temporal.episodes([last], kind == "SERIAL")
        for left, right, _, sure, _ in rules:
            for item in right[0] * (flat(left) in held):
                best[key, item] = max(best.get((key, item), 0), sure)
    predicted = tuples(con.execute("APPLY model TO log"), "key", "item", "confidence")
    assert {(key, item): sure for key, item, sure in predicted} == best


@given(logs(keys=2), kinds, st.integers(1, 4))
def test_episode_rules_with_no_threshold_are_not_redundant(con, rows, kind, width):
    def sureness(thresholds):
        found = con.execute(f"MINE {kind} EPISODE RULES {EVENTS} WITH window = {width}{thresholds}")
        rules = tuples(found, "antecedent", "consequent", "confidence")
        return {(flat(left), flat(right)): sure for left, right, sure in rules}

    load(con, rows)
    found = sureness("")
    # The least count that is chosen is one more than the windows of a single event.
    every = sureness(f", count = {width + 2}, confidence = 10%, max_consequent = 1")
    assert found == {
        (left, right): sure
        for (left, right), sure in every.items()
        if all(
            every.get((part, right), 0) < sure
            for size in range(1, len(left))
            for part in combinations(left, size)
        )
    }


@given(logs(items=ITEMS[:3]), calendar_scales, st.integers(1, 3), st.integers(1, 3), confidences)
def test_intertransaction_rules(con, rows, scale, width, count, confidence):
    load(con, rows, scale)
    chosen = options(window=scale.length(width), count=count, confidence=confidence)
    found = con.execute(f"MINE INTERTRANSACTION RULES {EVENTS} {chosen}")
    baskets = temporal.enlarged_baskets(rows, width)
    expected = {}
    for sides, (both, given_left) in temporal.rules(baskets, count, confidence).items():
        left, right = ([offset for _, offset in side] for side in sides)
        if min(left) == 0 and max(left) < min(right):
            spelled = tuple(tuple(f"{item}@{offset}" for item, offset in side) for side in sides)
            expected[spelled] = (both, both / len(baskets), both / given_left)
    assert by_sides(found, "count", "support", "confidence") == expected


def baskets_by_time(rows):
    baskets = {}
    for key, time, item in rows:
        if None not in (key, time):
            baskets.setdefault(time, {}).setdefault(key, set()).update({item} - {None})
    return {time: list(own.values()) for time, own in baskets.items()}


def lasting(periods, others, support, count, confidence, mismatches):
    """By rule: its count, the periods that it holds in, its mismatches, and its share of others."""
    is_share = isinstance(mismatches, str)
    allowed = math.floor(Fraction(mismatches) * len(periods)) if is_share else mismatches
    elsewhere = temporal.misses(others, support, count, confidence)
    return {
        rule: (
            sum({*rule[0], *rule[1]} <= basket for own in periods for basket in own),
            len(periods) - missed,
            missed,
            (len(others) - elsewhere.get(rule, len(others))) / len(others) if others else None,
        )
        for rule, missed in temporal.misses(periods, support, count, confidence).items()
        if missed <= allowed
    }


def rows_of(table, **labels):
    keep = [all(row[name] == value for name, value in labels.items()) for row in table.to_pylist()]
    own = table.filter(pa.array(keep, pa.bool_()))
    return by_sides(own, "count", "periods", "mismatches", "elsewhere")


def assert_ranked(found, total):
    """By the G statistic, as SciPy computes it."""
    statistics = []
    for held, missed, share in tuples(found, "periods", "mismatches", "elsewhere"):
        others = total - held - missed
        elsewhere = round((share or 0) * others)
        sign = held * others - elsewhere * (held + missed)
        table = [[held, missed], [elsewhere, others - elsewhere]]
        test = sign and chi2_contingency(table, correction=False, lambda_="log-likelihood")[0]
        statistics.append(math.copysign(test, sign))
    assert statistics == pytest.approx(sorted(statistics, reverse=True))


@st.composite
def shops(draw):
    """Enough baskets for rules to recur, and at times for a period to fill several words."""
    chance = random.Random(draw(st.integers(0, 999)))
    sizes = draw(st.sampled_from([(0, 1, 2, 3), (2, 4, 5), (0, 63, 64, 65, 700)]))
    rows = [
        (key, time, item)
        for time in range(-3, draw(st.integers(-3, 14)))
        for key in range(chance.choice(sizes))
        for item in ITEMS[:3]
        if chance.random() < 0.55 + 0.3 * (time % 2)
    ]
    thresholds = {
        "support": draw(st.sampled_from(["0", "0.25", "0.4", "0.5"])),
        "count": draw(st.integers(1, 2)),
        "confidence": draw(confidences),
        "mismatches": draw(st.sampled_from([0, 1, 3, "0.25"])),
    }
    return [*rows, *draw(logs(max_size=4))], thresholds


@given(shops(), calendar_scales, st.integers(1, 4))
def test_cyclic_rules(con, shop, scale, longest):
    rows, thresholds = shop
    load(con, rows, scale)
    found = con.execute(f"MINE CYCLIC RULES {EVENTS} {options(max_cycle=longest, **thresholds)}")
    periods, held, total = baskets_by_time(rows), {}, 0
    for cycle, offset in ((c, o) for c in range(1, longest + 1) for o in range(c)):
        times = sorted(time for time in periods if time % cycle == offset)
        if len(times) > 1:
            others = [own for time, own in periods.items() if time not in times]
            held[cycle, offset] = lasting([periods[time] for time in times], others, **thresholds)
            wider = [held[d, offset % d] for d in range(1, cycle) if cycle % d == 0]
            expected = {
                r: v for r, v in held[cycle, offset].items() if all(r not in w for w in wider)
            }
            start = times[0] if scale is WHOLE else FIRST_DAY + datetime.timedelta(times[0])
            assert rows_of(found, cycle=cycle, start=start) == expected
            total += len(expected)
    assert len(found) == total
    assert_ranked(found, len(periods))


@given(shops(), calendar_scales)
def test_calendric_rules_for_calendars_that_overlap(con, shop, scale):
    rows, thresholds = shop
    load(con, rows, scale)
    calendars = "FOR early WHERE tick < 5 VERSUS odd WHERE tick % 2 <> 0 AND key > 0"
    found = con.execute(f"MINE CALENDRIC RULES {calendars} {EVENTS} {options(**thresholds)}")
    for name, test in (("early", lambda _, t: t < 5), ("odd", lambda key, t: t % 2 and key > 0)):
        own = baskets_by_time([row for row in rows if None not in row[:2] and test(*row[:2])])
        others = [baskets for time, baskets in baskets_by_time(rows).items() if time not in own]
        assert rows_of(found, calendar=name) == lasting([*own.values()], others, **thresholds)


@pytest.mark.parametrize("crowded", [False, True])
@pytest.mark.parametrize(
    "wanted", ["support = 10%, lift = 1.1", "support = 15%, containing = (2), confidence = 40%"]
)
def test_calendars_of_one_period_have_their_own_associations(con, monkeypatch, wanted, crowded):
    """Searched together, or one by one where they have many patterns."""
    if crowded:
        monkeypatch.setattr(recurring, "_FEW_PATTERNS", 1)
    con.execute(
        "CREATE OR REPLACE TABLE orders AS FROM range(150) AS k(key), range(5) AS i(item) "
        "WHERE hash(key, item // 2) % 10 + hash(item, key) % 4 < 7"
    )
    calendars, baskets = {"few": "key < 30", "odd": "key % 2 = 1"}, "RELATED TO item GROUP BY key"
    listed = " VERSUS ".join(f"{name} WHERE {test}" for name, test in calendars.items())
    found = con.execute(
        f"MINE CALENDRIC RULES FOR {listed} {baskets} FROM orders SEQUENCE BY 0 * key WITH {wanted}"
    )
    for name, test in calendars.items():
        own = con.execute(f"MINE ASSOCIATIONS {baskets} FROM orders WHERE {test} WITH {wanted}")
        measures = own.column_names[2:]
        ours = found.filter(pa.array([row == name for row in found["calendar"].to_pylist()]))
        assert by_sides(ours, *measures) == by_sides(own, *measures) != {}


values = st.sampled_from([0, 1, 2, 0, 1, 2, None])
snapshots = st.lists(st.tuples(st.integers(0, 2), st.integers(0, 3), *[values] * 3), max_size=12)


@given(
    snapshots, st.sets(st.sampled_from([*temporal.TRENDS]), min_size=1), st.booleans(), confidences
)
def test_trend_dependencies(con, rows, trends, by_key, confidence):
    names = ("key", "time", "x", "y", "z")
    columns = {name: pa.array([row[n] for row in rows], pa.int64()) for n, name in enumerate(names)}
    con.register("states", pa.table(columns))
    found = con.execute(
        f"MINE TREND DEPENDENCIES RELATED TO x, y, z FROM states {'GROUP BY key' * by_key} "
        f"SEQUENCE BY time {options(count=2, confidence=confidence, trends=sorted(trends))}"
    )
    baskets = temporal.trend_baskets(rows, names[2:], trends, by_key)
    baskets = [basket | {"key=same"} if by_key else basket for basket in baskets]
    assert by_sides(found, "count", "support", "confidence") == {
        (left, right): (both, both / len(baskets), both / given_left)
        for (left, right), (both, given_left) in temporal.rules(baskets, 2, confidence).items()
        if len({item.split("=")[0] for item in left + right}) == len(left + right)
        and ("key=same" not in left + right or left == ("key=same",))
    }


@pytest.mark.parametrize(
    ("kind", "events", "window", "total"),
    [("SERIAL", 6, 6, sum(6**n for n in range(1, 8))), ("PARALLEL", 18, 0, 2**18 - 1)],
)
def test_episodes_that_just_fit_are_not_refused_on_an_estimate(con, kind, events, window, total):
    stream = f"FROM range(9) AS t(time), range({events}) AS e(event) SEQUENCE BY time"
    limits = options(window=window, count=1, max_patterns=total + 1)
    assert len(con.execute(f"MINE {kind} EPISODES {stream} {limits}")) == total


def test_twice_too_many_episodes_are_refused_before_they_are_listed(con, monkeypatch):
    spent = []
    monkeypatch.setattr(Allowance, "spend", lambda _, patterns, __: spent.append(patterns))
    stream = "FROM range(9) AS t(time), range(6) AS e(event) SEQUENCE BY time"
    limits = options(window=6, count=1, max_patterns=sum(6**n for n in range(1, 8)) // 2)
    with pytest.raises(dmql.Error, match="max_patterns"):
        con.execute(f"MINE EPISODES {stream} {limits}")
    assert spent
