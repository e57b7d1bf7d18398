"""Times clustering and outlier scoring from a DuckDB table, against peers' fits on a ready array.

Each job is timed warm, as the best of the repeats, and the answers' quality is compared. The exit
status is 1 if a target is missed.
"""

import sys
from functools import partial

import numpy as np
import pyarrow as pa

import dmql
from tests.benchmarks.harness import Times, command_line, print_times
from tests.benchmarks.measure import timed

LONG_RUN = 5
"""Seconds past which a job is not repeated."""


def blobs(rows, width, centres, reach):
    random = np.random.default_rng(0)
    middles = random.uniform(-reach, reach, (centres, width))
    return middles[random.integers(centres, size=rows)] + random.normal(size=(rows, width))


def uniform(rows, width):
    return np.random.default_rng(0).random((rows, width))


def squared_error(points, labels):
    sizes = np.bincount(labels).clip(1)
    return sum(((x - (np.bincount(labels, x) / sizes)[labels]) ** 2).sum() for x in points.T)


def assert_same_partition(ours, theirs):
    pairs = len(np.unique(np.column_stack([ours, theirs]), axis=0))
    assert pairs == len(np.unique(ours)) == len(np.unique(theirs)), "the clusters differ"


class Bench:
    def __init__(self, con, rows, repeat):
        self.con, self.rows, self.repeat = con, rows, repeat

    def best(self, function, *arguments):
        runs = [timed(function, *arguments)]
        if runs[0][0] < LONG_RUN:
            runs += [timed(function, *arguments) for _ in range(self.repeat - 1)]
        return min(seconds for seconds, _ in runs), runs[-1][1]

    def load(self, points):
        self.con.register("frame", pa.table({f"x{n}": line for n, line in enumerate(points.T)}))
        self.con.execute("CREATE OR REPLACE TABLE points AS FROM frame")
        return points

    def cluster(self, how):
        """The time to mine, and each row's cluster, with 0 for noise."""
        self.con.execute(f"MINE CLUSTERS AS model FROM points {how}")
        labels = self.con.execute("APPLY model TO points")["cluster"].fill_null(0).to_numpy()
        return self.best(self.con.execute, f"MINE CLUSTERS FROM points {how}")[0], labels

    def fetch(self):
        columns = self.con.execute("FROM points").columns
        return np.column_stack([column.to_numpy() for column in columns])

    def kmeans(self):
        import faiss
        from sklearn.cluster import KMeans

        def by_faiss(singles, **options):
            model = faiss.Kmeans(16, 32, **options)
            model.train(singles)
            return model.assign(singles)[1]

        for name, make in (
            ("32 blobs", lambda: blobs(self.rows, 16, 32, 4)),
            ("200 overlapping blobs", lambda: blobs(self.rows, 16, 200, 2)),
            ("uniform", lambda: uniform(self.rows, 16)),
        ):
            points = self.load(make())
            ours, labels = self.cluster("WITH k = 32, scale = false")
            singles = points.astype(np.float32)
            runs = {
                "scikit-learn": self.best(KMeans(32, random_state=0).fit_predict, points),
                "faiss": self.best(partial(by_faiss, max_points_per_centroid=self.rows), singles),
                "faiss, sampling": self.best(by_faiss, singles),  # 256 rows a centre: its default
            }
            for peer, (theirs, found) in runs.items():
                ratio = squared_error(points, labels) / squared_error(points, found)
                assert ratio <= 1.01, "the squared error is over 1% worse"
                job = f"k-means, {len(points):,} x 16, {name}"
                target = None if "sampling" in peer and ratio < 1 / 1.01 else 2
                yield job, peer, f"{ratio:.3f} of its squared error", Times(ours, theirs, target)

    def dbscan(self):
        import dbscan
        from sklearn.cluster import DBSCAN

        for name, make, eps in (
            ("32 blobs", lambda: blobs(self.rows, 2, 32, 40), 0.05),
            ("uniform", lambda: uniform(self.rows, 2), 2 / self.rows**0.5),
            ("32 blobs", lambda: blobs(self.rows // 5, 5, 32, 20), 0.7),
        ):
            points = self.load(make())
            ours, labels = self.cluster(f"USING dbscan WITH eps = {eps}, min_points = 10")
            job = f"DBSCAN, {len(points):,} x {points.shape[1]}, {name}"
            theirs, model = self.best(DBSCAN(eps, min_samples=10, n_jobs=-1).fit, points)
            cores = model.core_sample_indices_
            assert_same_partition(labels[cores], model.labels_[cores])
            assert np.array_equal(labels == 0, model.labels_ < 0), "the noise differs"
            yield job, "scikit-learn", "the same core clusters", Times(ours, theirs, 5)
            if points.shape[1] == 2:  # In five dimensions, its clusters are not scikit-learn's.
                theirs, (found, is_core) = self.best(dbscan.DBSCAN, points, eps, 10)
                assert_same_partition(labels[is_core], found[is_core])
                yield job, "dbscan", "the same core clusters", Times(ours, theirs, 1)

    def wrapped(self):
        """Here the peer fetches the columns too."""
        from scipy.cluster.hierarchy import fcluster, linkage
        from sklearn.cluster import Birch
        from sklearn.mixture import GaussianMixture

        jobs = {
            "average_link": (100, "", lambda x: fcluster(linkage(x, "average"), 8, "maxclust")),
            "em": (10, "", GaussianMixture(8, random_state=0).fit_predict),
            "birch": (10, ", radius = 3", Birch(threshold=3, n_clusters=8).fit_predict),
        }
        for method, (fewer, options, call) in jobs.items():
            points = self.load(blobs(self.rows // fewer, 8, 8, 10))
            ours, labels = self.cluster(f"USING {method} WITH k = 8, scale = false{options}")
            theirs, found = self.best(lambda call=call: call(self.fetch()))
            ratio = squared_error(points, labels) / squared_error(points, found)
            assert ratio <= 1.01, "the squared error is over 1% worse"
            quality = f"{ratio:.3f} of its squared error"
            job, peer = (
                f"{method}, {len(points):,} x 8",
                "SciPy" if "link" in method else "scikit-learn",
            )
            target = {"as_fast": 2} if method == "birch" else {"most_cost": 1.2}
            yield job, peer, quality, Times(ours, theirs, **target)

    def outliers(self):
        from sklearn.ensemble import IsolationForest
        from sklearn.metrics import roc_auc_score
        from sklearn.neighbors import LocalOutlierFactor

        def forest(points):
            return -IsolationForest(random_state=0).fit(points).score_samples(points)

        def factors(points):
            return -LocalOutlierFactor(n_jobs=-1).fit(points).negative_outlier_factor_

        for method, rows, width, peer, call in (
            ("ensemble", self.rows, 16, "isolation forest", forest),
            ("lof", self.rows // 5, 4, "scikit-learn", factors),
        ):
            points, is_planted = blobs(rows, width, 8, 10), np.arange(rows) < rows // 1000
            points[is_planted] = 20 * uniform(rows // 1000, width)[::-1] - 10
            self.load(points)
            self.con.execute(f"MINE OUTLIERS AS model FROM points USING {method} LIMIT 1")
            scores = self.con.execute("APPLY model TO points")["score"].to_numpy()
            ours = self.best(self.con.execute, f"MINE OUTLIERS FROM points USING {method}")[0]
            theirs, found = self.best(call, points)
            areas = [roc_auc_score(is_planted, own) for own in (scores, found)]
            assert areas[0] >= areas[1] - 0.01, "it finds fewer of the planted outliers"
            quality = "ROC area {:.3f} against {:.3f}".format(*areas)
            yield f"outliers by {method}, {rows:,} x {width}", peer, quality, Times(ours, theirs, 2)


def main():
    parts = ["kmeans", "dbscan", "wrapped", "outliers"]
    parser = command_line(__doc__, parts)
    parser.add_argument("--rows", type=int, default=1_000_000, help="rows in the largest jobs")
    options = parser.parse_args()
    with dmql.connect() as con:
        bench = Bench(con, options.rows, options.repeat)
        rows = (row for part in options.parts for row in getattr(bench, part)())
        return print_times(rows, "Job", "Peer", "Quality")


if __name__ == "__main__":
    sys.exit(main())
