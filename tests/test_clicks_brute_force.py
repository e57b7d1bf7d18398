"""Sessions, funnels, transitions and paths against their twins in tests/oracles, and plain SQL."""

import math
from collections import Counter
from fractions import Fraction
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dmql
from tests.benchmarks import public
from tests.benchmarks.sessions import BY_HAND, FINGERPRINT, MINED
from tests.oracles import clicks
from tests.oracles.timed import ITEMS, load, logs, options, scales, tuples

EVENTS = "RELATED TO item FROM log GROUP BY key SEQUENCE BY time"
WILDCARDS = {
    "": range(1),
    "*": range(99),
    "*{1}": range(1, 2),
    "*{0,1}": range(2),
    "*{1, 2}": range(1, 3),
    "*{2,}": range(2, 99),
    "*{,1} *{1}": range(1, 3),
}


@pytest.fixture(scope="module")
def con():
    with dmql.connect() as connection:
        connection.execute("SET TimeZone = 'Europe/Berlin'")
        yield connection


def lengths(least, most):
    return st.none() | st.integers(least, most)


def spelled(scale, **limits):
    return options(**{n: scale.length(v) for n, v in limits.items() if v is not None})


@given(logs(), scales, lengths(1, 4), lengths(1, 6), st.data())
def test_sessions(con, rows, scale, timeout, duration, data):
    rows = [(key, time, item or "") for key, time, item in rows]
    timeout = timeout or (None if duration else 2)
    load(con, rows, scale)
    limits = spelled(scale, timeout=timeout, duration=duration)
    found = con.execute(f"MINE SESSIONS FROM log GROUP BY key SEQUENCE BY time {limits}")
    expected = clicks.sessions(rows, timeout, duration)
    assert tuples(found, "key", "tick", "item", "session", "position") == expected
    if expected:
        row = data.draw(st.integers(1, len(expected)))
        behind = tuples(con.execute(f"DRILL THROUGH ROW {row}"), "key", "tick", "item")
        assert sorted(behind) == [r[:3] for r in expected if r[3] == expected[row - 1][3]]


@settings(max_examples=2 * settings().max_examples)
@given(logs(items=ITEMS[:3]), scales, lengths(0, 1), lengths(1, 5), lengths(2, 8), st.data())
def test_funnels(con, rows, scale, min_gap, max_gap, max_span, data):
    step = st.sets(st.sampled_from(ITEMS[:3]), min_size=1, max_size=2)
    steps = data.draw(st.lists(step, min_size=1, max_size=4))
    inner, outer = st.sampled_from(["*", *WILDCARDS]), st.just("") | st.sampled_from([*WILDCARDS])
    wildcards = [data.draw(own) for own in (outer, *[inner] * (len(steps) - 1), outer)]
    skips = [WILDCARDS[w or "*" * (n in (0, len(steps)))] for n, w in enumerate(wildcards)]
    template = " ".join(f"{w} {sorted(step)}" for w, step in zip(wildcards, steps, strict=False))
    limits = {"min_gap": min_gap, "max_gap": max_gap, "max_span": max_span}
    load(con, rows, scale)
    found = con.execute(
        f"MINE PATHS MATCHING {template} {wildcards[-1]} {EVENTS} {spelled(scale, **limits)}"
    )
    sequences = clicks.sequences(rows)
    reached = [
        {
            key
            for key, own in sequences.items()
            if clicks.matches(own, steps[:n], skips[: n + (n == len(steps))], **limits)
        }
        for n in range(1, len(steps) + 1)
    ]
    counts = [len(sequences), *map(len, reached)]
    assert tuples(found, "step", "count", "conversion") == [
        (n, counts[n], counts[n] / counts[n - 1] if counts[n - 1] else None)
        for n in range(1, len(counts))
    ]
    assert set(con.execute(f"DRILL THROUGH ROW {len(steps)}")["key"].to_pylist()) == reached[-1]


@given(logs(), logs(), scales, st.sampled_from([0, 1, "0.1"]), st.booleans(), st.booleans())
def test_transitions_and_their_scores(con, rows, others, scale, smoothing, entries, exits):
    load(con, rows, scale)
    chosen = options(smoothing=smoothing, entries=entries, exits=exits)
    found = tuples(con.execute(f"MINE TRANSITIONS AS model {EVENTS} {chosen}"))
    model = clicks.transitions(clicks.sequences(rows).values(), smoothing, entries, exits)
    order = sorted(model, key=lambda m: (-model[m][0], m[0] or "z", m[1] or "z"))
    assert found == [(*m, model[m][0], pytest.approx(float(model[m][1]))) for m in order]

    def probability(move):
        if move in model or not smoothing or not model:
            return model.get(move, (0, 0))[1]
        seen = sum(count for (source, _), (count, _) in model.items() if source == move[0])
        return Fraction(smoothing) / (seen + Fraction(smoothing) * len({t for _, t in model}))

    load(con, others, scale)
    moves = {k: clicks.moves(own, entries, exits) for k, own in clicks.sequences(others).items()}
    assert tuples(con.execute("APPLY model TO log"), "key", "transitions", "probability") == [
        (key, len(own), pytest.approx(float(math.prod(map(probability, own))), rel=1e-9, abs=0))
        for key, own in moves.items()
    ]


@given(logs(), scales, st.data())
def test_the_rows_behind_a_transition(con, rows, scale, data):
    load(con, rows, scale)
    found = tuples(con.execute(f"MINE TRANSITIONS {EVENTS} WITH entries = true, exits = true"))
    if found:
        row = data.draw(st.integers(1, len(found)))
        source, target = found[row - 1][:2]
        expected = set()
        for key, own in clicks.sequences(rows).items():
            padded = [(None, {None}), *own, (None, {None})]
            for (early, sources), (late, targets) in pairwise(padded):
                if source in sources and target in targets:
                    expected |= {(key, early, source), (key, late, target)}
        behind = tuples(con.execute(f"DRILL THROUGH ROW {row}"), "key", "tick", "item")
        assert Counter(behind) == Counter(r for r in rows if r in expected and None not in r)


@given(logs(times=30, max_size=40), scales)
def test_forward_references(con, rows, scale):
    load(con, rows, scale)
    assert tuples(con.execute(f"MINE FORWARD REFERENCES {EVENTS}")) == [
        (key, number, path, len(path))
        for key, own in clicks.sequences(rows).items()
        for number, path in enumerate(
            clicks.forward_references([page for _, pages in own for page in sorted(pages)]), 1
        )
    ]


@settings(max_examples=2 * settings().max_examples)
@given(
    logs(items=ITEMS[:3], times=20, max_size=30),
    st.sampled_from(["", "CLOSED", "MAXIMAL"]),
    st.sampled_from(["sessions", "references", "clicks"]),
    st.integers(1, 3),
)
def test_paths(con, rows, kind, counting, count):
    rows = list({row[:2]: row for row in rows}.values())
    walks = [[page for _, [page] in own] for own in clicks.sequences(rows).values()]
    if counting == "references":
        walks = [path for walk in walks for path in clicks.forward_references(walk)]
    counts = Counter()
    for walk in walks:
        counts.update(clicks.runs(walk) if counting == "clicks" else set(clicks.runs(walk)))
    total = sum(map(len, walks)) if counting == "clicks" else len(walks)
    frequent = {path: held for path, held in counts.items() if held >= count}
    covered = {
        part
        for path, held in frequent.items()
        for part in clicks.runs(path)
        if kind and part != path and (kind == "MAXIMAL" or frequent[part] == held)
    }
    load(con, rows)
    found = con.execute(f"MINE {kind} PATHS {EVENTS} {options(count=count, counting=counting)}")
    assert tuples(found) == [
        ([[page] for page in path], len(path), held, held / total)
        for path, held in sorted(frequent.items(), key=lambda own: (-own[1], len(own[0]), own[0]))
        if path not in covered
    ]


@pytest.mark.parametrize(
    "statement",
    [
        "MINE SESSIONS WITH timeout = 2",
        "MINE TRANSITIONS WITH smoothing = 1",
        "MINE FORWARD REFERENCES",
        "MINE PATHS WITH counting = references, count = 1",
        "MINE EPISODES WITH window = 2, support = 10%",
        "MINE PARALLEL EPISODE RULES WITH window = 2, count = 1",
        "MINE INTERTRANSACTION RULES WITH window = 1, count = 1",
        "MINE CYCLIC RULES WITH count = 1, mismatches = 3, max_cycle = 2",
        "MINE PATHS MATCHING 'a' * 'b'",
    ],
)
@settings(max_examples=settings().max_examples // 6)
@given(rows=logs(keys=4))
def test_each_partition_is_mined_by_itself(con, statement, rows):
    load(con, rows)
    found = con.execute(f"{statement} {EVENTS} PARTITION BY key % 2 AS side")
    assert tuples(found) == [
        (side, *row)
        for side in sorted({key % 2 for key in clicks.sequences(rows)})
        for row in tuples(con.execute(f"{statement} {EVENTS} WHERE key % 2 = {side}"))
    ]


def test_a_real_log_against_window_queries(con):
    path = public.locate("sequences/weblog.csv")
    con.execute("CREATE TEMP TABLE clicks AS FROM read_csv(?)", [str(path)])
    mined, by_hand = (con.execute(FINGERPRINT.format(query)) for query in (MINED, BY_HAND))
    assert tuples(mined) == tuples(by_hand)

    visits = f"FROM ({MINED}) GROUP BY session SEQUENCE BY position"
    moves = con.execute(f"""
        SELECT page, lead(page) OVER (PARTITION BY session ORDER BY position) AS next
        FROM ({MINED}) QUALIFY next IS NOT NULL""")
    transitions = tuples(con.execute(f"MINE TRANSITIONS {visits}"))
    assert {(page, to): count for page, to, count, _ in transitions} == Counter(tuples(moves))
