"""Times the spatial statements against GeoPandas, SciPy, pyfim and kmedoids.

Each job is timed warm, from DuckDB tables to the result, as the best of the repeats, and the
answers are compared. The exit status is 1 if a target is missed or the answers differ.
"""

import argparse
import sys
from functools import partial

import numpy as np
import pyarrow as pa

import dmql
from tests.benchmarks.measure import best_time, timed
from tests.benchmarks.report import print_header, print_row, verdict

TARGET, MOST_GROWTH = 2, 1.5
RADIUS, SUPPORT, CONFIDENCE = 400, 0.02, 0.3

# A plane in metres, with 100 objects and 5 features a square km at any size.
TABLES = """
    CREATE OR REPLACE MACRO draw(a, b) AS hash(a * 16 + b) % 1000003 / 1000003;
    CREATE OR REPLACE TABLE homes AS
    SELECT range AS id, 'style ' || hash(range) % 4 AS style,
           draw(range, 1) * {side} AS x, draw(range, 2) * {side} AS y FROM range({rows});
    CREATE OR REPLACE TABLE spots AS
    SELECT range AS id, 'kind ' || floor(draw(range, 3) ** 2 * 12)::INT AS kind,
           draw(range, 4) * {side} AS x, draw(range, 5) * {side} AS y FROM range({rows} // 20);
    CREATE OR REPLACE TABLE areas AS
    SELECT id, kind, 'POLYGON ((' || array_to_string(
        [round(x + (60 + 20 * (n % 2) + id % 90) * cos(n % 16 * pi() / 8), 1) || ' ' ||
         round(y + (60 + 20 * (n % 2) + id % 90) * sin(n % 16 * pi() / 8), 1) FOR n IN range(17)],
        ', ') || '))' AS shape
    FROM spots
"""


def frames(con, features):
    import geopandas as gpd

    homes, others = (con.execute(f"FROM {name}").to_pandas() for name in ("homes", features))
    if "shape" in others:
        shapes = gpd.GeoSeries.from_wkt(others.pop("shape"))
    else:
        shapes = gpd.points_from_xy(others.x, others.y)
    spots = gpd.points_from_xy(homes.x, homes.y)
    return gpd.GeoDataFrame(homes, geometry=spots), gpd.GeoDataFrame(others, geometry=shapes)


def near_by_geopandas(con, features):
    """The homes' styles; and of each pair, the home and the feature's kind."""
    homes, others = frames(con, features)
    # Asking with the features is the quicker way round.
    found, rows = homes.sindex.query(others.geometry, predicate="dwithin", distance=RADIUS)
    return homes["style"].factorize()[0], rows, others["kind"].factorize()[0][found]


def near_by_scipy(con, features):
    from scipy.spatial import KDTree

    homes, others = (con.execute(f"FROM {name}").to_pandas() for name in ("homes", features))
    trees = (KDTree(own[["x", "y"]].to_numpy(), balanced_tree=False) for own in (homes, others))
    pairs = next(trees).sparse_distance_matrix(next(trees), RADIUS, output_type="ndarray")
    return homes["style"].factorize()[0], pairs["i"], others["kind"].factorize()[0][pairs["j"]]


def peer_rules(near, con, features):
    import fim

    styles, rows, kinds = near(con, features)
    masks = 1 << styles
    np.bitwise_or.at(masks, rows, 16 << kinds)
    distinct, counts = np.unique(masks, return_counts=True)
    baskets = {
        tuple(bit for bit in range(16) if mask >> bit & 1): count
        for mask, count in zip(distinct.tolist(), counts.tolist(), strict=True)
    }
    least = -int(np.ceil(SUPPORT * len(masks)))
    found = fim.fpgrowth(
        baskets, "r", supp=least, conf=100 * CONFIDENCE, zmin=2, report="a", mode="o"
    )
    return sorted(count for *_, count in found)


def our_rules(con, features):
    found = con.execute(f"""
        MINE SPATIAL RULES RELATED TO style FROM homes
        WITH features = {features}, predicate = close_to, radius = {RADIUS},
             support = {SUPPORT}, confidence = {CONFIDENCE}, max_consequent = 1""")
    return sorted(found["count"].to_pylist())


def peer_nearest(con, features):
    homes, others = frames(con, features)
    found = homes.sjoin_nearest(others, distance_col="distance")
    return round(found["distance"].groupby(level=0).first().mean(), 6)


def our_nearest(con, features):
    found = con.execute(f"MINE NEIGHBOURS FROM homes WITH features = {features}, k = 1")
    return round(found["distance"].to_numpy().mean(), 6)


def peer_inside(con, features):
    homes, others = frames(con, features)
    return len(others.sjoin(homes, predicate="covers"))


def our_inside(con, features):
    statement = f"MINE NEIGHBOURS FROM homes WITH features = {features}, predicate = inside"
    return len(con.execute(statement))


RULES_BY_GEOPANDAS = {"GeoPandas, pyfim": partial(peer_rules, near_by_geopandas)}
RULES_BY_SCIPY = {"SciPy, pyfim": partial(peer_rules, near_by_scipy)}
JOBS = [
    ("rules, point features", "spots", our_rules, RULES_BY_GEOPANDAS | RULES_BY_SCIPY),
    ("rules, polygons", "areas", our_rules, RULES_BY_GEOPANDAS),
    ("nearest polygon", "areas", our_nearest, {"GeoPandas": peer_nearest}),
    ("point in polygon", "areas", our_inside, {"GeoPandas": peer_inside}),
]


def relations(con, sizes, repeat, most_peer_rows):
    print_header("Job", "Objects", "dmql (s)", "Peers (s)", "Ratio", "Target")
    missed, paces = False, {}
    for rows in sizes:
        con.execute(TABLES.format(rows=rows, side=100 * rows**0.5))
        for name, features, ours, peers in JOBS:
            first, answer = timed(ours, con, features)
            seconds = min(first, best_time(repeat, ours, con, features))
            paces.setdefault(name, []).append(seconds / rows)
            if rows > most_peer_rows:
                print_row(name, f"{rows:,}", f"{seconds:.3f}", "-", "-", "-")
                continue
            runs = {
                n: [timed(job, con, features) for _ in range(repeat)] for n, job in peers.items()
            }
            best = {n: min(time for time, _ in own) for n, own in runs.items()}
            ratio, agrees = (
                min(best.values()) / seconds,
                all(o[0][1] == answer for o in runs.values()),
            )
            missed |= not agrees or ratio < TARGET
            times = "; ".join(f"{time:.3f} ({peer})" for peer, time in best.items())
            judged = verdict(ratio >= TARGET) if agrees else "ANSWERS DIFFER"
            print_row(name, f"{rows:,}", f"{seconds:.3f}", times, f"{ratio:.1f}x", judged)
    print()
    for name, own in paces.items() if sizes[1:] else ():
        growth = own[-1] / own[-2]
        missed |= growth > MOST_GROWTH
        judged = verdict(growth <= MOST_GROWTH)
        print(f"- {name}: {growth:.2f}x the time an object at the last step, {judged}.")
    return missed


def clusters(con, sizes):
    """No library has the other four methods, so only their growth is shown."""
    import kmedoids
    from scipy.spatial.distance import cdist

    def blobs(rows):
        random = np.random.default_rng(0)
        x, y = random.normal(size=(2, rows)) + 8.0 * random.integers(4, size=(2, rows))
        con.register("blobs", pa.table({"x": x, "y": y}))

    def medoids_by_peer():
        points = con.execute("FROM blobs").to_pandas().to_numpy()
        return kmedoids.fasterpam(cdist(points, points), 16, random_state=0).loss

    print()
    print_header("Method", *(f"{rows:,} rows (s)" for rows in sizes), "Clusters, of 16")
    for method in ("clarans WITH k = 16", "sting", "wavecluster", "bang", "dbclasd"):
        statement, cells = f"MINE CLUSTERS FROM blobs USING {method}", []
        for rows in (1_000, *sizes):  # The first only warms up.
            blobs(rows)
            cells.append(timed(con.execute, statement))
        times, found = (f"{s:.2f}" for s, _ in cells[1:]), (str(len(own)) for _, own in cells[1:])
        print_row(method.split()[0], *times, ", ".join(found))

    blobs(10_000)
    ours, found = timed(
        con.execute, "MINE CLUSTERS FROM blobs USING clarans WITH k = 16, scale false"
    )
    peer, least = timed(medoids_by_peer)
    points, centres = (
        own.select(["x", "y"]).to_pandas() for own in (con.execute("FROM blobs"), found)
    )
    cost = cdist(points, centres).min(axis=1).sum() / least
    print(
        f"\n- clarans on 10,000 rows: {ours:.2f} s, against {peer:.2f} s for FasterPAM "
        f"({peer / ours:.1f}x, {verdict(peer / ours >= TARGET)}), at {cost:.4f} times its cost."
    )
    return peer / ours < TARGET


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["relations", "clusters"])
    parser.add_argument("--rows", type=int, nargs="+", default=[10_000, 100_000, 1_000_000])
    parser.add_argument("--most-peer-rows", type=int, default=1_000_000)
    parser.add_argument("--repeat", type=int, default=2)
    options, missed = parser.parse_args(), False
    with dmql.connect() as con:
        if "relations" in options.parts:
            missed |= relations(con, options.rows, options.repeat, options.most_peer_rows)
        if "clusters" in options.parts:
            missed |= clusters(con, options.rows)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
