"""The spatial statements against brute force."""

import math
import subprocess
import sys
import threading
from collections import Counter

import duckdb
import numpy as np
import pyarrow as pa
import pytest
import shapely
from scipy import ndimage, stats

import dmql
from tests.benchmarks import public
from tests.oracles import spatial as oracle
from tests.oracles.spatial import haversine, random_shapes, table_of

PLANE = "distance = euclidean"
KINDS = {"lake": "water", "river": "water", "park": "green", "shop": None}


def scatter(con, seed, objects=30, features=20, points=(False, False)):
    """Tables t and f. Gives their shapes, and the features' kinds."""
    ones = random_shapes(seed, objects, only_points=points[0])
    others = random_shapes(seed + 100, features, only_points=points[1])
    kinds = [list(KINDS)[row % len(KINDS)] for row in range(features)]
    con.register("t", table_of(ones, colour=[["red", "blue"][row % 2] for row in range(objects)]))
    con.register("f", table_of(others, kind=kinds, family=[KINDS[kind] for kind in kinds]))
    return ones, others, kinds


def listed(result, count):
    found = [[] for _ in range(count)]
    for row in result.to_pylist():
        found[row["id"]].append((row["distance"], row["neighbour_id"]))
        assert row["rank"] == len(found[row["id"]])
    return found


def assert_same_neighbours(found, expected, *, all_are_listed):
    for own, wanted in zip(found, expected, strict=True):
        assert [d for d, _ in own] == pytest.approx([d for d, _ in wanted], abs=1e-9)
        assert not all_are_listed or {n for _, n in own} == {n for _, n in wanted}


@pytest.mark.parametrize("points", [(False, False), (True, False), (False, True), (True, True)])
@pytest.mark.parametrize("predicate", oracle.PREDICATES)
def test_neighbours(con, predicate, points):
    ones, others, _ = scatter(con, len(predicate), 18, 14, points)
    for radius, k, measure, features in [
        (3, None, "minimum", others),
        (math.inf, 2, "minimum", None),
        (9, 3, "maximum", others),
        (5, None, "centre", None),
    ]:
        options = [PLANE, f"predicate = {predicate}", f"measure = {measure}"]
        options += [f"radius = {radius}"] * (radius < math.inf) + [f"k = {k}"] * bool(k)
        options += ["features = f"] * (features is not None)
        result = con.execute(f"MINE NEIGHBOURS FROM t WITH {', '.join(options)}")
        expected = oracle.neighbours(ones, features, predicate, radius, k, measure)
        assert_same_neighbours(listed(result, len(ones)), expected, all_are_listed=not k)


def many_shapes(seed):
    """More than a leaf of the index holds, with long outlines and areas that overlap."""
    disc = shapely.Point(7, 7).buffer(3, quad_segs=40)
    overlapping = [shapely.box(0, 15, 4, 18), shapely.box(2, 14, 6, 17, ccw=False)]
    unusual = [
        disc.exterior,
        disc.buffer(5) - disc.buffer(4),
        shapely.GeometryCollection(overlapping),
    ]
    return [*random_shapes(seed, 150), *unusual]


@pytest.mark.parametrize(("radius", "k"), [(0.5, None), (math.inf, 1), (math.inf, 20), (0.5, 3)])
def test_many_points_among_many_shapes(con, radius, k):
    spots = np.random.default_rng(0).uniform(-3, 18, (700, 2))
    spots[:300] = spots[:300].round()  # These lie on corners and borders.
    points, others = shapely.points(spots), many_shapes(1)
    con.register("t", table_of(points))
    con.register("f", table_of(others))
    options = [f"radius = {radius}"] * (radius < math.inf) + [f"k = {k}"] * bool(k)
    result = con.execute(f"MINE NEIGHBOURS FROM t WITH features f, {PLANE}, {', '.join(options)}")
    found, apart = listed(result, 700), shapely.distance(points[:, None], others).tolist()
    expected = [sorted((d, n) for n, d in enumerate(row) if d <= radius)[:k] for row in apart]
    assert_same_neighbours(found, expected, all_are_listed=not k)
    covering = [[[n for d, n in own if d == 0] for own in side] for side in (found, expected)]
    assert covering[0] == covering[1]


def shapes_all_over_the_earth(random):
    """From a few km wide to most of a hemisphere."""
    corners = random.uniform([-180, -90], [179, 89], (70, 2))
    ends = np.minimum(corners + 10 ** random.uniform(-1.5, 1.3, (70, 2)), [180, 90])
    lines = shapely.linestrings(np.stack([corners, ends], axis=1)[:30])
    wide = [shapely.box(-180, 80, 180, 90), shapely.box(-170, -60, -20, 30)]
    return [*lines, *shapely.box(*corners[30:].T, *ends[30:].T), *wide]


def distances_on_earth(spots, shapes):
    """By spot and shape, to within 3 km."""
    apart = np.empty((len(spots), len(shapes)))
    for place, shape in enumerate(shapes):
        outline = shapely.get_coordinates(shapely.segmentize(shape, 0.04))
        apart[:, place] = haversine(*spots.T[:, :, None], *outline.T).min(axis=1)
        apart[shapely.intersects_xy(shape, *spots.T), place] = 0
    return apart


def test_points_among_shapes_all_over_the_earth(con):
    random = np.random.default_rng(3)
    others, spots = (
        shapes_all_over_the_earth(random),
        random.uniform([-180, -90], [180, 90], (120, 2)),
    )
    con.register("t", table_of(shapely.points(spots), g=np.sign(spots[:, 0]).tolist()))
    con.register("f", table_of(others))
    apart, earthly = distances_on_earth(spots, others), "features = f, distance = great_circle"
    nearest = con.execute(f"MINE NEIGHBOURS FROM t WITH {earthly}, k = 2")["distance"].to_pylist()
    assert nearest == pytest.approx(np.sort(apart)[:, :2].ravel(), abs=3)
    near = con.execute(f"MINE NEIGHBOURS FROM t WITH {earthly}, radius = '1500 km'")
    pairs = set(zip(near["id"].to_pylist(), near["neighbour_id"].to_pylist(), strict=True))
    surely, maybe = ({*map(tuple, np.argwhere(apart <= most))} for most in (1500, 1503))
    assert surely <= pairs <= maybe
    result = con.execute(f"MINE PROXIMITY FROM t GROUP BY g WITH {earthly}, k = 5")
    means = [np.sort(apart[spots[:, 0] * sign > 0].mean(axis=0))[:5] for sign in (-1, 1)]
    assert result["distance"].to_pylist() == pytest.approx(np.concatenate(means), abs=0.5)


@pytest.mark.parametrize("options", ["k = 3", "radius = 4", "radius = 5, k = 2"])
def test_manhattan_distance(con, options):
    ones, others, _ = scatter(con, 3, points=(True, True))
    result = con.execute(f"MINE NEIGHBOURS FROM t WITH features f, distance manhattan, {options}")
    limits = dict(option.split(" = ") for option in options.split(", "))
    for a, found in zip(ones, listed(result, len(ones)), strict=True):
        apart = sorted((abs(a.x - b.x) + abs(a.y - b.y), n) for n, b in enumerate(others))
        near = [pair for pair in apart if pair[0] <= int(limits.get("radius", 99))]
        assert found == near[: int(limits.get("k", 99))]


@pytest.mark.parametrize(
    ("one", "other", "mean", "tolerance"),
    [
        # The known means for two points of a unit square, of a unit segment, and of a unit disc.
        (shapely.box(0, 0, 1, 1), None, (2 + 2**0.5 + 5 * math.asinh(1)) / 15, 0.02),
        (shapely.LineString([(0, 0), (0.6, 0.8)]), None, 1 / 3, 0.001),
        (shapely.Point(0, 0).buffer(1, quad_segs=30), None, 128 / 45 / math.pi, 0.02),
        (shapely.Point(0, 0), shapely.Point(0, 0).buffer(3, quad_segs=30), 2, 0.02),
        (shapely.MultiPoint([(0, 0), (0, 8)]), shapely.MultiPoint([(3, 4), (0, 0)]), 4.5, 1e-12),
    ],
)
def test_average_distance(con, one, other, mean, tolerance):
    con.register("t", table_of([one, other or one]))
    result = con.execute(f"MINE NEIGHBOURS FROM t WITH measure = average, {PLANE}")
    assert result["distance"].to_pylist() == pytest.approx([mean, mean], rel=tolerance)


def test_points_on_earth_meet_across_the_poles_and_the_date_line(con):
    random = np.random.default_rng(0)
    lon, lat = random.uniform(-180, 360, 400), np.degrees(np.arcsin(random.uniform(-1, 1, 400)))
    con.register("t", pa.table({"id": range(400), "lat": lat, "lon": lon}))
    apart = haversine(lon[:, None], lat[:, None], lon, lat).tolist()
    ranked = [sorted((d, n) for n, d in enumerate(row))[1:] for row in apart]
    near = [[pair for pair in row if pair[0] <= 1609.344] for row in ranked]
    for options, expected in [("k = 3", [row[:3] for row in ranked]), ("radius '1000 mi'", near)]:
        found = listed(con.execute(f"MINE NEIGHBOURS FROM t WITH {options}"), 400)
        assert_same_neighbours(found, expected, all_are_listed=True)


def test_shapes_on_earth_against_their_outlines_in_small_steps(con):
    shapes = [
        shapely.box(175, 60, 186, 68),
        shapely.LineString([(-179, 70), (-172, 75)]),
        shapely.box(-20, 84, -10, 88),
        shapely.LineString([(170, 58), (176, 58)]),
    ]
    random = np.random.default_rng(1)
    lon, lat = random.uniform(160, 200, 60), random.uniform(55, 90, 60)
    con.register("t", pa.table({"id": range(60), "lon": lon, "lat": lat}))
    con.register("f", table_of(shapes))
    apart = np.empty((60, 4))
    for number, shape in enumerate(shapes):
        steps = shapely.get_coordinates(shapely.segmentize(shape, 0.002)).T
        least = haversine(lon[:, None], lat[:, None], *steps).min(axis=1)
        apart[:, number] = np.where(shapely.intersects_xy(shape, lon, lat), 0, least)
    assert (apart == 0).any()
    for options, radius, k in [("radius = '700 km'", 700, 4), ("k = 2", math.inf, 2)]:
        found = listed(con.execute(f"MINE NEIGHBOURS FROM t WITH features = f, {options}"), 60)
        for own, row in zip(found, apart.tolist(), strict=True):
            wanted = sorted((d, n) for n, d in enumerate(row) if d <= radius)[:k]
            assert [n for _, n in own] == [n for _, n in wanted]
            assert [d for d, _ in own] == pytest.approx([d for d, _ in wanted], abs=0.005)


def test_airports(con):
    """The FAA's locations. Published great-circle tables give 3,974 km from LAX to JFK."""
    con.register("t", public.locate("points/airports.csv"))
    [found] = con.execute("""
        WITH two AS (FROM t WHERE iata IN ('LAX', 'JFK'))
        FROM (MINE NEIGHBOURS RELATED TO iata FROM two WHERE iata = 'LAX')""").to_pylist()
    assert (found["distance"], found["direction"]) == (pytest.approx(3974, abs=1), "NE")
    lon, lat = (own.to_numpy() for own in con.execute("SELECT longitude, latitude FROM t").columns)
    pairs = sum((haversine(x, y, lon, lat) <= 30).sum() - 1 for x, y in zip(lon, lat, strict=True))
    assert len(con.execute("MINE NEIGHBOURS FROM t WITH radius = '30 km'")) == pairs


@pytest.mark.parametrize("points", [(False, False), (True, True)])
@pytest.mark.parametrize("is_of_itself", [False, True])
def test_surroundings(con, points, is_of_itself):
    ones, others, kinds = scatter(con, 5, points=points)
    objects, features = (others, None) if is_of_itself else (ones, others)
    source = "f WITH" if is_of_itself else "t WITH features = f,"
    plain = con.execute(f"MINE SURROUNDINGS FROM {source} radius = 2").to_pylist()
    rich = con.execute(f"MINE SURROUNDINGS ANALYZE sum(id) AS s FROM {source} radius 2, steps 2")
    links = oracle.neighbours(others, None, radius=2)
    every = oracle.neighbours(objects, features)
    for number, (row, more) in enumerate(zip(plain, rich.to_pylist(), strict=True)):
        near = {n for d, n in every[number] if d <= 2}
        farther = near | {n for own in near for _, n in links[own]}
        farther -= {number} if is_of_itself else set()
        assert (more["s"], more["s_2_steps"]) == tuple(
            sum(s) if s else None for s in (near, farther)
        )
        for kind in KINDS:
            least = min(d for d, n in every[number] if kinds[n] == kind)
            assert row[f"{kind}_distance"] == pytest.approx(least)
            assert (
                row[f"{kind}_count"] == more[f"{kind}_count"] == sum(kinds[n] == kind for n in near)
            )
            assert more[f"{kind}_count_2_steps"] == sum(kinds[n] == kind for n in farther)


def rules_of(result):
    return {
        (frozenset(row["antecedent"]), frozenset(row["consequent"])): (row["count"], row["lift"])
        for row in result.to_pylist()
    }


@pytest.mark.parametrize("points", [(False, False), (True, False), (True, True)])
@pytest.mark.parametrize("count", [2, 7])
def test_rules_are_those_of_baskets_made_by_brute_force(con, points, count):
    ones, others, kinds = scatter(con, 8, 40, 10, points)
    predicates, baskets = ["close_to", "inside"], [{f"colour={c}"} for c in ["red", "blue"] * 20]
    for predicate in predicates:
        for basket, near in zip(
            baskets, oracle.neighbours(ones, others, predicate, 2), strict=True
        ):
            names = {name for _, n in near for name in (kinds[n], KINDS[kinds[n]]) if name}
            basket |= {f"{predicate}={name}" for name in names}

    def follows(item, looser):
        (one, kind), (other, wider) = item.split("="), looser.split("=")
        is_under = wider in (kind, KINDS.get(kind))
        return item != looser and is_under and other in (one, "close_to") and one != "colour"

    con.register("b", pa.table({"items": [sorted(own) for own in baskets]}))
    limits = f"count = {count}, confidence = 40%, max_length = 3"
    expected = {
        sides: measures
        for sides, measures in rules_of(con.execute(f"MINE RULES FROM b WITH {limits}")).items()
        if not any(follows(a, b) for a in sides[0] | sides[1] for b in sides[0] | sides[1])
    }
    result = con.execute(f"""
        MINE SPATIAL RULES RELATED TO colour FROM t
        WITH features = f, kind = (kind, family), radius = 2, predicate = (close_to, inside),
             {limits}
    """)
    assert expected or count > 2
    assert rules_of(result) == expected
    for row in range(min(3, len(result))):
        assert len(con.execute(f"DRILL THROUGH ROW {row + 1}")) == result["count"][row].as_py()


@pytest.mark.parametrize(("kinds", "radius"), [(5, 0.02), (70, 0.1), (300, 0.1), (40, 2)])
def test_rows_are_close_to_the_kinds_of_other_rows(con, kinds, radius):
    random = np.random.default_rng(kinds)
    (x, y), kind = random.random((2, 900)).round(2), random.integers(kinds, size=900)
    kind[0] = kinds  # It has no other of its own kind.
    con.register("t", pa.table({"x": x, "y": y, "kind": kind}))
    result = con.execute(f"""
        MINE SPATIAL RULES FROM t WITH radius = {radius}, count = 1, confidence = 0, bins = none,
        max_length = 2, antecedent = kind""")
    is_near = (np.hypot(x - x[:, None], y - y[:, None]) <= radius + 1e-9) & ~np.eye(900, dtype=bool)
    expected = Counter(
        (f"kind={own}", f"close_to={other}")
        for own, near in zip(kind, is_near, strict=True)
        for other in set(kind[near])
    )
    assert {
        (*r["antecedent"], *r["consequent"]): r["count"] for r in result.to_pylist()
    } == expected


def test_a_rare_kind_gets_no_exact_test(con, monkeypatch):
    from dmql.planner.spatial.search import Search

    tested, passing = [], Search.passing
    monkeypatch.setattr(Search, "passing", lambda *a: (tested.append(len(a[-1])), passing(*a))[1])
    con.register("t", table_of(shapely.points(np.arange(100), 0), colour=["red"] * 100))
    boxes = [shapely.box(0, -1, 59, 1), shapely.box(70, -1, 74, 1)]
    con.register("f", table_of(boxes, kind=["park", "pond"]))
    result = con.execute("MINE SPATIAL RULES FROM t WITH features f, predicate inside, support 10%")
    assert result["count"].to_pylist() == [60, 60]
    assert sum(tested) == 60


@pytest.mark.parametrize("points", [False, True])
def test_proximity(con, points):
    random = np.random.default_rng(2)
    group = np.arange(900) % 3
    spots = random.normal(size=(900, 2)) * [2, 1] + group[:, None] * 5
    others = shapely.points(random.uniform(0, 14, (300, 2))) if points else many_shapes(4)
    con.register("t", pa.table({"g": group, "x": spots[:, 0], "y": spots[:, 1]}))
    con.register("f", table_of(others))
    result = con.execute("MINE PROXIMITY FROM t GROUP BY g WITH features = f, k = 4, radius = 2")
    apart, rows = shapely.distance(shapely.points(spots)[:, None], others), result.to_pylist()
    least = [np.sort(apart[group == g].sum(axis=0))[:4] for g in range(3)]
    assert result["total"].to_pylist() == pytest.approx(np.concatenate(least))
    for row in rows:
        own = apart[group == row["g"], row["id"]]
        assert (row["distance"], row["share"]) == pytest.approx((own.mean(), (own <= 2).mean()))
        assert row["groups"] == sum(other["id"] == row["id"] for other in rows)


@pytest.mark.parametrize("distance", ["euclidean", "manhattan"])
def test_proximity_of_groups_of_every_size(con, distance):
    random = np.random.default_rng(5)
    group = np.arange(40).repeat(np.arange(1, 41) ** 2 // 8 + 1)
    spots = random.uniform(0, 50, (40, 2))[group] + random.standard_cauchy((len(group), 2))
    others = random.uniform(0, 50, (200, 2))
    con.register("t", pa.table({"g": group, "x": spots[:, 0], "y": spots[:, 1]}))
    con.register("f", table_of(shapely.points(others)))
    result = con.execute(f"MINE PROXIMITY FROM t GROUP BY g WITH features f, distance {distance}")
    apart = np.linalg.norm(spots[:, None] - others, 1 if distance == "manhattan" else 2, axis=2)
    totals = np.array([apart[group == g].sum(axis=0) for g in range(40)])
    assert result["id"].to_pylist() == totals.argsort()[:, :3].ravel().tolist()
    assert result["total"].to_pylist() == pytest.approx(np.sort(totals)[:, :3].ravel(), rel=1e-12)


def test_an_edge_that_bows_out_of_its_box_is_still_found(con):
    con.register("f", table_of([shapely.box(0, 49, 0.09, 50)]))
    home = "(SELECT 0.045 AS lon, 50.1 AS lat)"
    result = con.execute(f"MINE PROXIMITY FROM {home} WITH features = f")
    assert result["total"].to_pylist() == pytest.approx([haversine(0, 50, 0, 50.1)], abs=0.005)


def test_trends_are_scipys_regressions(con):
    ones, others, kinds = scatter(con, 6)
    result = con.execute("MINE SPATIAL TRENDS ANALYZE id FROM t WITH features = f, radius = 4")
    assert len(result) == len(KINDS)
    assert result["r2"].to_pylist() == sorted(result["r2"].to_pylist(), reverse=True)
    for row in result.to_pylist():
        own = [shape for shape, kind in zip(others, kinds, strict=True) if kind == row["feature"]]
        apart = shapely.distance(np.array(ones)[:, None], own).min(axis=1)
        line = stats.linregress(apart[apart <= 4], np.flatnonzero(apart <= 4))
        assert [row[name] for name in ("slope", "intercept", "correlation")] == pytest.approx(
            line[:3]
        )
        assert row["count"] == (apart <= 4).sum()


@pytest.mark.parametrize("as_squares", [False, True])
def test_alike_cells_merge_as_scipy_labels_them(con, as_squares):
    grid = np.random.default_rng(3).integers(3, size=(12, 12))
    x, y = np.indices(grid.shape).reshape(2, -1)
    shapes = shapely.box(x, y, x + 1, y + 1) if as_squares else shapely.points(x, y)
    con.register("t", table_of(shapes, soil=grid.ravel()))
    radius = "" if as_squares else ", radius = 1.5"
    result = con.execute(f"MINE REGIONS RELATED TO soil FROM t WITH dominant = nonspatial{radius}")
    expected = Counter(
        (soil, size)
        for soil in range(3)
        for size in np.bincount(ndimage.label(grid == soil, np.ones((3, 3)))[0].ravel())[1:]
    )
    assert (
        Counter(zip(*result.select(["soil", "count"]).to_pydict().values(), strict=True))
        == expected
    )
    if as_squares:
        assert (
            shapely.area(shapely.from_wkt(result["shape"])).tolist() == result["count"].to_pylist()
        )
    assert len(con.execute("DRILL THROUGH ROW 2")) == result["count"][1].as_py()


def test_a_quad_tree_describes_the_rows_in_its_boxes(con):
    x, y, v = np.random.default_rng(4).exponential(size=(3, 500))
    con.register("t", pa.table({"x": x, "y": y, "v": v}))
    result = con.execute("MINE REGIONS ANALYZE max(v) RELATED TO v FROM t WITH regions = 20")
    assert 17 < len(result) <= 20
    assert sum(result["count"].to_pylist()) == 500
    for row in result.to_pylist():
        own = v[shapely.intersects_xy(shapely.from_wkt(row["shape"]), x, y)]
        assert [row["count"], row["v"], row["max(v)"]] == pytest.approx(
            [len(own), own.mean(), own.max()]
        )


@pytest.mark.parametrize("predicate", oracle.PREDICATES)
def test_conditions(con, predicate):
    ones, others, _ = scatter(con, 9, 40, 3)
    verb = "WITHIN 2 OF" if predicate == "close_to" else predicate.replace("_", " ")
    radius = 2 if predicate == "close_to" else math.inf

    def kept(source, test):
        found = con.execute(
            f"MINE ITEMSETS RELATED TO t.id FROM {source} WHERE {test} WITH count 1"
        )
        return {items[0] for items in found["items"].to_pylist()}

    def expected(features):
        near = oracle.neighbours(ones, features, predicate, radius)
        return {
            n
            for n, own in enumerate(near)
            if len(own) >= (predicate != "disjoint" or len(features))
        }

    assert kept("t", f"shape {verb} f") == expected(others)
    assert kept("t", f"shape NOT {verb} (SELECT shape FROM f)") == set(range(40)) - expected(others)
    assert kept("t", f"shape {verb} '{others[0].wkt}'") == expected(others[:1])
    assert kept("t, f", f"f.id = 1 AND t.shape {verb} f.shape") == expected(others[1:2])


STATEMENTS = [
    "NEIGHBOURS FROM t WITH k = 2",
    "NEIGHBOURS FROM t WITH features = f, predicate = west_of, radius = 3",
    "SURROUNDINGS ANALYZE count(*) FROM t WITH k = 2, steps = 2",
    "SURROUNDINGS FROM t WITH features = f, radius = (1, 2)",
    "PROXIMITY FROM t GROUP BY colour WITH features = f",
    "SPATIAL RULES FROM t WITH features = f",
    "SPATIAL RULES FROM t WITH kind = colour",
    "SPATIAL TRENDS ANALYZE id FROM t WITH features = f",
    "REGIONS FROM t WITH regions = 5",
    "REGIONS FROM t GROUP BY colour",
    "REGIONS FROM t WITH features = f",
    "REGIONS RELATED TO colour FROM t WITH dominant = nonspatial",
]


@pytest.mark.parametrize("points", [False, True])
@pytest.mark.parametrize("statement", STATEMENTS)
def test_row_order_changes_nothing_and_each_partition_is_mined_alone(con, statement, points):
    scatter(con, 11, 40, 12, (points, points))
    mine = f"MINE {statement} WITH {PLANE}"
    con.execute("CREATE TABLE both_ AS SELECT *, id % 3 AS part FROM t")
    rows = con.execute(mine).to_pylist()
    assert rows
    shuffled = "WITH t AS (FROM t ORDER BY hash(id)), f AS (FROM f ORDER BY hash(id))"
    assert con.execute(f"{shuffled} FROM ({mine})").to_pylist() == rows
    if "RULES" in statement or "nonspatial" in statement:  # One radius is chosen for all.
        mine += ", radius = 2"
    parted = con.execute(f"WITH t AS (FROM both_) FROM ({mine} PARTITION BY part) WHERE part = 1")
    alone = con.execute(f"WITH t AS (FROM t WHERE id % 3 = 1) FROM ({mine})")
    assert parted.drop_columns("part").to_pylist() == alone.to_pylist()


AWKWARD = {
    "no rows": "SELECT 1 AS id, 'a' AS colour, 1.5 AS x, 2 AS y WHERE false",
    "no shapes": "SELECT 1 AS id, 'a' AS colour, 'POINT (1 2)' AS shape WHERE false",
    "one row": "SELECT 1 AS id, 'a' AS colour, 1.5 AS x, 2 AS y",
    "one place": "SELECT range AS id, NULL::TEXT AS colour, 1 AS x, 2 AS y FROM range(70)",
    "no place": "SELECT range AS id, 'a' AS colour, NULL::DOUBLE AS x, 2 AS y FROM range(5)",
    "NaN and infinity": "SELECT unnest('[nan, inf, -inf, 1, 2, 9, NULL]'::DOUBLE[]) AS x, x AS id,"
    " 1 AS y, x > 1 AS colour",
    "odd shapes": "SELECT unnest(['POINT EMPTY', '', NULL, 'POINT (nan 1)', 'POINT Z (1 2 3)',"
    " 'POLYGON ((0 0, 2 2, 2 0, 0 2, 0 0))', 'LINESTRING (1 1, 1 1)', 'MULTIPOINT (EMPTY, (3 3))',"
    " 'POLYGON ((0 0, 1 1, 2 2, 0 0))', 'GEOMETRYCOLLECTION (POLYGON EMPTY, POINT (5 5),"
    " MULTILINESTRING ((0 0, 4 1)))']) AS shape, length(shape) AS id, id % 2 AS colour",
    "odd names and types": "SELECT range::HUGEINT AS id, ['p', 'q'][1 + range % 2]::ENUM('p', 'q')"
    ' AS colour, [range % 2] AS "it\'s ""a""", {\'s\': range % 2} AS rank, uuid() AS region,'
    " to_days(range % 3) AS distance, 1 AS count, 'k' AS kind,"
    " ('POINT (' || range || ' 1)')::GEOMETRY AS g FROM range(9)",
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("table", AWKWARD)
@pytest.mark.hostile
def test_awkward_tables(con, table):
    con.execute(f"CREATE TABLE t AS {AWKWARD[table]}; CREATE TABLE f AS FROM t")
    for statement in STATEMENTS:
        result = con.execute(f"MINE {statement} WITH {PLANE}")
        assert len(result) or con.notices
        assert not len(result) or len(con.execute("DRILL THROUGH ROW 1"))
        assert len(con.execute(f"EXPLAIN MINE {statement}"))


def test_a_borrowed_connection_is_left_as_it_was():
    database = duckdb.connect()
    database.sql("CREATE TABLE t AS SELECT range AS x, 0 AS y FROM range(5)")
    listing = (
        "SELECT (SELECT count(*) FROM duckdb_functions()), (SELECT count(*) FROM duckdb_views())"
    )
    before = database.sql(listing).fetchall()
    with dmql.connect(database) as con:
        box = "'POLYGON ((0 -1, 2 -1, 2 1, 0 1, 0 -1))'"
        assert len(con.execute(f"MINE NEIGHBOURS FROM t WHERE (x, y) INSIDE {box}")) == 3
        assert database.sql(listing).fetchall() == before


def test_points_need_no_shapely_and_shapes_say_how_to_get_it():
    script = """
import sys, dmql
sys.modules["shapely"] = None
con = dmql.connect()
con.execute("CREATE TABLE t AS SELECT range AS lon, 0 AS lat, range % 2 AS kind FROM range(9)")
con.execute("MINE NEIGHBOURS FROM t; MINE SPATIAL RULES FROM t; MINE SURROUNDINGS FROM t")
try:
    con.execute("MINE NEIGHBOURS FROM t WITH features = 'POINT (1 2)'")
except dmql.Error as error:
    print(error.message, error.hint)
"""
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert "needs shapely" in run.stdout
    assert "[spatial]" in run.stdout


@pytest.mark.parametrize("location", ["x, y", "'LINESTRING (' || x || ' 0, 1 1)' AS shape"])
def test_too_many_pairs_are_refused(con, location):
    rows = f"(SELECT {location} FROM (SELECT range AS x, 0 AS y FROM range(8000)))"
    with pytest.raises(dmql.Error, match="more than 50,000,000 pairs"):
        con.execute(f"MINE NEIGHBOURS FROM {rows} WITH radius = 9999")


def test_a_long_search_can_be_interrupted(con):
    discs = shapely.buffer(shapely.points(np.arange(1200), 0), 1, quad_segs=2)
    con.register("t", table_of(discs))
    stopper = threading.Timer(0.3, con.interrupt)
    stopper.start()
    with pytest.raises(dmql.Error, match="interrupted"):
        con.execute("MINE NEIGHBOURS FROM t WITH radius = 9999, measure = average")
    stopper.join()


def test_a_map_keeps_proportions_on_earth(con):
    """At 60 degrees north, two degrees of longitude are as long as one of latitude."""
    con.register("t", table_of([shapely.box(10, 59.5, 12, 60.5)], name=["'] + alert(1) + ['"]))
    con.execute("FROM t")
    chart = con.chart("map")
    [layer] = chart.spec["layer"]
    [drawn] = layer["data"]["values"]
    west, south, east, north = shapely.geometry.shape(drawn["outline"]).bounds
    assert east - west == pytest.approx(north - south)
    assert "alert" in drawn["tip"]
    assert "alert" not in str(layer["encoding"])
