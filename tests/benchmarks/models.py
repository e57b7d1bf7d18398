"""Times the methods other than trees against scikit-learn, and compares them on held-out rows.

Both start from a DuckDB table: the peer fetches its columns into an array, and calls `fit` with the
same model. Each time is the best of the repeats, warm. The exit status is 1 if a target is missed.
"""

import sys
import warnings

import numpy as np
import pyarrow as pa
from sklearn.datasets import make_classification
from sklearn.linear_model import LinearRegression, LogisticRegression, SGDClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier, NearestCentroid
from sklearn.neural_network import MLPClassifier

import dmql
from tests.benchmarks.harness import Times, command_line, print_times
from tests.benchmarks.measure import best_time

COLUMNS = 20
HELD_OUT = 20_000
MOST_COST, WRAPPED = 1.2, ("logistic", "perceptron")

# By method: what share of the rows it learns from, and its peer.
PEERS = {
    "bayes": (1, GaussianNB()),
    "centroid": (1, NearestCentroid()),
    "linear": (1, LinearRegression()),
    "logistic": (1, LogisticRegression(C=10, solver="newton-cholesky", tol=1e-7)),
    "perceptron": (
        1,
        SGDClassifier(
            "perceptron", penalty=None, learning_rate="constant", eta0=1, average=True,
            max_iter=5, tol=None, random_state=0,
        ),
    ),
    "mlp": (
        0.1,
        MLPClassifier(
            [2 * COLUMNS + 1], "tanh", alpha=1e-3, batch_size=500, learning_rate_init=0.005,
            early_stopping=True, max_iter=500, random_state=0,
        ),
    ),
    "knn": (0.1, KNeighborsClassifier(10, n_jobs=-1)),
}  # fmt: skip


def load(con, rows):
    """The columns are standardized beforehand, which dmql does again and the peer need not."""
    points, labels = make_classification(rows + HELD_OUT, COLUMNS, n_informative=10, random_state=0)
    columns = {f"x{n}": (line - line.mean()) / line.std() for n, line in enumerate(points.T)}
    table = pa.table({**columns, "y": labels})
    con.register("incoming", table)
    con.execute(f"""
        CREATE OR REPLACE TABLE train AS FROM incoming LIMIT {rows};
        CREATE OR REPLACE TABLE test AS FROM incoming OFFSET {rows}
    """)


def fetch(con, name):
    *columns, labels = con.execute(f"FROM {name}").columns
    lines = np.empty((COLUMNS, len(labels)))
    for line, column in zip(lines, columns, strict=True):
        np.concatenate([chunk.to_numpy() for chunk in column.chunks], out=line)
    return lines.T, labels.to_numpy()


def race(con, method, peer, repeat):
    """Neighbours are only searched when the model is used, so that is timed too."""
    kind = "PREDICTION" if method == "linear" else "CLASSIFICATION"
    statement = f"MINE {kind} AS m ANALYZE y FROM train USING {method}"

    def ours():
        con.execute(statement + " APPLY m TO test" * (method == "knn"))

    def theirs():
        peer.fit(*fetch(con, "train"))
        if method == "knn":
            peer.predict(fetch(con, "test")[0])

    ours()
    times = best_time(repeat, ours), best_time(repeat, theirs)
    metrics = {row["metric"]: row["value"] for row in con.execute("EVALUATE m ON test").to_pylist()}
    return *times, metrics.get("accuracy", metrics.get("r2")), peer.score(*fetch(con, "test"))


def races(methods, all_rows, repeat):
    loaded = None
    with dmql.connect() as con:
        for method in methods:
            share, peer = PEERS[method]
            if (rows := int(all_rows * share)) != loaded:
                load(con, loaded := rows)
            ours, theirs, *scores = race(con, method, peer, repeat)
            target = {"most_cost": MOST_COST} if method in WRAPPED else {"as_fast": 2}
            times = Times(ours, theirs, **target)
            yield method, f"{rows:,}", *(f"{score:.4f}" for score in scores), times


def main():
    parser = command_line(__doc__, PEERS)
    parser.add_argument("--rows", type=int, default=1_000_000)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    rows = races(options.parts, options.rows, options.repeat)
    return print_times(rows, "Method", "Rows", "Score", "Peer's")


if __name__ == "__main__":
    sys.exit(main())
