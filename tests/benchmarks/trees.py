"""Times trees against scikit-learn and LightGBM, and compares their accuracy on held-out rows.

dmql is timed from a DuckDB table to the result, and each peer's `fit` from a ready array. Each time
is the best of the repeats, warm. The exit status is 1 if a target is missed.
"""

import sys

import numpy as np
import pyarrow as pa
from lightgbm import LGBMClassifier
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

import dmql
from tests.benchmarks.harness import Times, command_line, print_times
from tests.benchmarks.measure import best_time, timed

COLUMNS = 20
HELD_OUT = 200_000
DEPTH = 10
POINTS_ALLOWED = 0.3
SLOW_SECONDS = 15
"""A run that takes longer is not repeated."""


class Bench:
    def __init__(self, con, rows, repeat):
        self.con, self.repeat = con, repeat
        points, labels = make_classification(
            rows + HELD_OUT, COLUMNS, n_informative=10, random_state=0
        )
        self.train, self.test = (points[:rows], labels[:rows]), (points[rows:], labels[rows:])
        for name, (own, classes) in {"train": self.train, "test": self.test}.items():
            columns = {f"x{n}": column for n, column in enumerate(own.T)}
            con.register("incoming", pa.table({**columns, "y": classes}))
            con.execute(f"CREATE TABLE {name} AS FROM incoming")
        con.execute("MINE CLASSIFICATION ANALYZE y RELATED TO * FROM (FROM train LIMIT 20000)")

    def best(self, function, *arguments):
        first = timed(function, *arguments)[0]
        if first > SLOW_SECONDS or self.repeat == 1:
            return first
        return min(first, best_time(self.repeat - 1, function, *arguments))

    def race(self, job, clauses, peer, target):
        statement = f"MINE CLASSIFICATION AS m ANALYZE y RELATED TO * FROM train {clauses}"
        ours = self.best(self.con.execute, statement)
        [[accuracy]] = self.con.execute(
            "SELECT avg((prediction = y)::INT) FROM (APPLY m TO test)"
        ).columns
        theirs = self.best(peer.fit, *self.train)
        score, peers = accuracy.as_py(), peer.score(*self.test)
        times = Times(ours, theirs, target, is_as_good=100 * (peers - score) <= POINTS_ALLOWED)
        return job, f"{score:.2%}", f"{peers:.2%}", times

    def scikit_learn(self):
        peer = DecisionTreeClassifier(max_depth=DEPTH, random_state=0)
        return self.race("One tree, scikit-learn", f"WITH max_depth = {DEPTH}", peer, 20)

    def lightgbm(self):
        peer = LGBMClassifier(
            n_estimators=1, max_depth=DEPTH, num_leaves=2**DEPTH, learning_rate=1, verbose=-1
        )
        return self.race("One tree, LightGBM", f"WITH max_depth = {DEPTH}", peer, 1)

    def boosting(self):
        peer = LGBMClassifier(max_depth=6, num_leaves=64, verbose=-1)
        return self.race("100 boosted trees, LightGBM", "USING boosting", peer, 1)

    def forest(self):
        peer = RandomForestClassifier(10, min_samples_leaf=20, n_jobs=-1, random_state=0)
        clauses = "USING forest WITH trees = 10, min_leaf = 20"
        return self.race("A forest of 10, scikit-learn", clauses, peer, 2)

    def apply(self, rows):
        sample = "(FROM train LIMIT 100000)"
        self.con.execute(f"""
            CREATE TABLE many AS SELECT train.* EXCLUDE (y) FROM train, range({rows}) LIMIT {rows};
            MINE CLASSIFICATION AS m ANALYZE y RELATED TO * FROM {sample} WITH max_depth = {DEPTH}
        """)
        peer = DecisionTreeClassifier(max_depth=DEPTH, random_state=0)
        peer.fit(*(own[:100_000] for own in self.train))

        def fetch_and_predict():
            table = self.con.execute("FROM many")
            points = np.empty((COLUMNS, len(table)), np.float32)
            for line, column in zip(points, table.columns, strict=True):
                np.concatenate([chunk.to_numpy() for chunk in column.chunks], out=line)
            peer.predict(points.T)

        # In turns and twice as often, since whichever runs first pays for gigabytes of new pages.
        jobs = (lambda: len(self.con.execute("APPLY m TO many")), fetch_and_predict)
        times = [[timed(job)[0] for job in jobs] for _ in range(2 * self.repeat)]
        return f"APPLY to {rows:,} rows, scikit-learn", "", "", Times(*np.min(times, axis=0), 1)


def main():
    parts = ["scikit_learn", "lightgbm", "boosting", "forest", "apply"]
    parser = command_line(__doc__, parts)
    parser.add_argument("--rows", type=int, default=1_000_000, help="rows to learn from")
    parser.add_argument("--apply-rows", type=int, default=10_000_000)
    options = parser.parse_args()
    with dmql.connect() as con:
        bench, sizes = Bench(con, options.rows, options.repeat), {"apply": [options.apply_rows]}
        rows = (getattr(bench, part)(*sizes.get(part, ())) for part in options.parts)
        return print_times(rows, "Job, peer", "Accuracy", "Peer's")


if __name__ == "__main__":
    sys.exit(main())
