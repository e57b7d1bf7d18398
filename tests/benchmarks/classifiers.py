"""Judges the classifiers by patterns and the combinations, and times those that have a peer.

`accuracy` runs each method with its defaults on public tables: five folds, or for Adult its test
rows. The tables are from the UCI repository (mushrooms and vote: Schlimmer; iris: Fisher; Adult:
Becker and Kohavi), from Kaggle (Titanic) and from Alon et al. 1999 (colon).

`speed` starts both sides from a DuckDB table, and takes the best of the repeats, warm. The exit
status is 1 if a combination costs over 1.2 times its peer, or a search is not twice as fast.
"""

import sys
import warnings
from functools import partial

import numpy as np

import dmql
from tests.benchmarks import models, public
from tests.benchmarks.harness import command_line
from tests.benchmarks.measure import best_time, timed
from tests.benchmarks.report import print_header, print_row, verdict

METHODS = (
    "tree", "caep", "cba", "cmar", "cpar", "pcl", "deeps", "vote", "weighted", "dcs", "acc", "rx",
)  # fmt: skip
ADULT = "SELECT * REPLACE (rtrim(column14, '.') AS column14) FROM read_csv(?, header = false)"
# By name: its file, its class, and how it is read if IMPORT will not do.
TABLES = {
    "mushrooms": ("mushrooms.csv", "type", None),
    "vote": ("vote.arff", "class", None),
    "iris": ("iris.csv", "column4", "FROM read_csv(?, header = false)"),
    "titanic": (
        "titanic.csv",
        "survived",
        "SELECT survived, pclass, sex, age, sibsp, parch, fare, embarked FROM read_csv(?)",
    ),
    "colon": ("colon.csv.gz", "class", None),
    "adult": ("adult-train.csv.gz", "column14", ADULT),
}
ROWS = 10_000
LEAST_SPEEDUP = 2


def load(con, name, file, query):
    path = public.locate(f"tables/{file}")
    if query:
        con.execute(f"CREATE TABLE {name} AS {query}", [str(path)])
    else:
        con.execute(f"IMPORT ? AS {name}", [str(path)])


def accuracy(con, _):
    for name, (file, _, query) in TABLES.items():
        load(con, name, file, query)
    load(con, "adult_test", "adult-test.csv.gz", ADULT)
    print_header("Method", *TABLES, "Learn Adult (s)", "Apply (s)")
    for method in METHODS:
        scores = []
        for name, (_, target, _) in TABLES.items():
            statement = f"MINE CLASSIFICATION AS m ANALYZE {target} FROM {name} USING {method}"
            learning = timed(con.execute, statement)[0]
            applying, metrics = timed(
                con.execute, "EVALUATE m" + " ON adult_test" * (name == "adult")
            )
            scores.append(f"{metrics['value'][0].as_py():.3f}")
        print_row(f"`{method}`", *scores, f"{learning:.2f}", f"{applying:.2f}")
    return True


def combinations(con):
    """Each has the same three members, is fitted, and predicts the held-out rows."""
    from sklearn.ensemble import StackingClassifier, VotingClassifier

    members = [(name, models.PEERS[name][1]) for name in ("bayes", "logistic", "knn")]

    def ours(method):
        con.execute(f"""
            MINE CLASSIFICATION AS m ANALYZE y FROM train USING {method}
            WITH members = (bayes, logistic, knn)
        """)
        return con.execute("SELECT avg((prediction = y)::INT) FROM (APPLY m TO test)")[0][0].as_py()

    def theirs(peer):
        return peer.fit(*models.fetch(con, "train")).score(*models.fetch(con, "test"))

    for method, peer in (("vote", VotingClassifier), ("weighted", StackingClassifier)):
        yield method, peer.__name__, partial(ours, method), partial(theirs, peer(members))


def counterfactuals(con):
    """One for each of 20 rows, from a logistic model. The score is the mean number of changes."""
    import dice_ml

    train = con.execute("FROM train").to_pandas()
    model = models.PEERS["logistic"][1].fit(train.drop(columns="y"), train["y"])
    con.execute("""
        MINE CLASSIFICATION AS line ANALYZE y FROM train USING logistic;
        CREATE TABLE asked AS SELECT COLUMNS('^x') FROM (APPLY line TO test)
        WHERE probabilities[0] > 0.51 LIMIT 20
    """)

    def ours():
        found = con.execute("MINE COUNTERFACTUALS FROM asked USING line WITH prediction = 1")
        return np.mean(found["length"].to_numpy())

    def theirs():
        asked = con.execute("FROM asked").to_pandas()
        data = dice_ml.Data(dataframe=train, continuous_features=list(asked), outcome_name="y")
        explainer = dice_ml.Dice(data, dice_ml.Model(model, backend="sklearn"), method="random")
        found = explainer.generate_counterfactuals(
            asked, 1, desired_class=1, posthoc_sparsity_param=0, random_seed=0
        )
        changed = [
            own.final_cfs_df[list(asked)].to_numpy(float)[0] for own in found.cf_examples_list
        ]
        return (~np.isclose(changed, asked.to_numpy(), atol=1e-5)).sum(axis=1).mean()

    yield "counterfactuals", "DiCE, random", ours, theirs


def pairs(con):
    """The pairs of Retail's items that pass chi-squared at 1e-9. The score is their number."""
    from scipy import sparse, stats

    con.register("incoming", public.retail())
    con.execute("CREATE TABLE retail AS FROM incoming")

    def ours():
        return len(con.execute("""
            MINE CORRELATED ITEMSETS RELATED TO item FROM retail GROUP BY basket
            WITH p_value = 1e-9, max_length = 2
        """))  # fmt: skip

    def theirs():
        baskets, items = (column.to_numpy() for column in con.execute("FROM retail").columns)
        held = sparse.csc_array((np.ones(len(items)), (baskets, items)))
        size, counts = held.shape[0], held.sum(axis=0)
        rarer = np.minimum(counts, size - counts)
        # Of two items that are expected together five times, one is as common as this.
        common = np.flatnonzero(rarer**2 >= 5 * size)
        both, first = (held[:, common].T @ held).toarray(), counts[common, None]
        margins = first * counts * (size - first) * (size - counts)
        passes = size * (both * size - first * counts) ** 2 >= stats.chi2.isf(1e-9, 1) * margins
        passes &= rarer[common, None] * rarer >= 5 * size
        passes[:, common] = np.triu(passes[:, common], 1)
        return passes.sum()

    yield "correlated pairs", "SciPy's sparse product", ours, theirs


def speed(con, repeat):
    models.load(con, ROWS)
    print_header("Job", "Peer", "dmql (s)", "Peer (s)", "Speed-up", "Score", "Peer's", "Target")
    all_hold = True
    for races in (combinations, counterfactuals, pairs):
        for job, peer, *sides in races(con):
            scores = [side() for side in sides]
            ours, theirs = (best_time(repeat, side) for side in sides)
            holds = theirs / ours >= (
                1 / models.MOST_COST if races is combinations else LEAST_SPEEDUP
            )
            times = f"{ours:.3f}", f"{theirs:.3f}", f"{theirs / ours:.1f}x"
            print_row(job, peer, *times, *(f"{score:.4g}" for score in scores), verdict(holds))
            all_hold &= holds
    return all_hold


def main():
    parts = {"accuracy": accuracy, "speed": speed}
    options = command_line(__doc__, parts).parse_args()
    warnings.simplefilter("ignore")
    with dmql.connect() as con:
        held = [parts[name](con, options.repeat) for name in options.parts]
    return int(not all(held))


if __name__ == "__main__":
    sys.exit(main())
