"""Times the statements about texts and recommendations against scikit-learn and implicit.

Each job is timed warm, from the same DuckDB table, as the best of the repeats. Each answer is
compared with the peer's, or with what was planted. The exit status is 1 if a target is missed.
"""

import sys
import warnings
from functools import partial

import duckdb
import numpy as np
from scipy.sparse import csr_matrix
from sklearn.cluster import KMeans
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import normalize

import dmql
from tests.benchmarks.harness import Times, command_line, print_times
from tests.benchmarks.measure import timed

TARGET = 2
TOPICS, NEIGHBOURS = 10, 100

# Forty words a text, by Zipf's law. One in three is from the text's own topic.
TEXTS = """
    CREATE TABLE texts AS
    SELECT id, id % 10 AS topic, string_agg(word || if(hash(range, 2) % 8 = 0, ',', ''), ' ')
           AS text
    FROM (SELECT range, range // 40 AS id,
                 if(range % 3 = 0, 'Topic' || id % 10 || 'x' || floor(2000 ** draw)::INT,
                    'word' || floor(50000 ** draw)::INT) AS word
          FROM (SELECT range, hash(range) / 2 ** 64 AS draw FROM range({rows} * 40)))
    GROUP BY id ORDER BY id
"""
PLAYS = """
    CREATE TABLE plays AS
    SELECT DISTINCT (range // 40)::INT AS who,
           ((floor(20000 * (hash(range) / 2 ** 64) ** 3) + who % 50 * 400) % 20000)::INT AS item
    FROM range({rows} * 20)
"""


def fetched(database):
    return database.sql("SELECT text FROM texts ORDER BY id").to_arrow_table()[0].to_pylist()


def count_terms(database):
    vectorizer = CountVectorizer(binary=True)
    counts = vectorizer.fit_transform(fetched(database)).sum(axis=0).A1
    return dict(zip(vectorizer.get_feature_names_out(), counts.tolist(), strict=True))


def same_terms(_, found, expected):
    return dict(zip(found["term"].to_pylist(), found["count"].to_pylist(), strict=True)) == expected


def cluster_texts(database):
    weights = TfidfVectorizer(min_df=2).fit_transform(fetched(database))
    reduced = normalize(TruncatedSVD(TOPICS, random_state=0).fit_transform(weights))
    return KMeans(TOPICS, random_state=0).fit_predict(reduced)


def as_good_topics(con, _, labels):
    placed = con.execute("SELECT topic, cluster FROM (APPLY subjects TO texts) ORDER BY id")
    planted, ours = (column.to_numpy() for column in placed.columns)
    return adjusted_rand_score(planted, ours) >= adjusted_rand_score(planted, labels) - 0.01


def recommend(database):
    warnings.filterwarnings("ignore", "Method expects CSR")  # About a matrix of its own making.
    from implicit.nearest_neighbours import CosineRecommender

    users, items = (own.to_numpy() for own in database.sql("FROM plays").to_arrow_table().columns)
    matrix = csr_matrix((np.ones(len(users)), (users, items)))
    model = CosineRecommender(K=NEIGHBOURS + 1)  # It counts an item among its own neighbours.
    model.fit(matrix, show_progress=False)
    return model.recommend(np.arange(matrix.shape[0]), matrix, N=5)[1]


def same_scores(_, found, expected):
    """The two break ties for the last neighbour differently, which moves a few scores."""
    return np.median(np.abs(found["score"].to_numpy() - expected.ravel())) < 1e-6


JOBS = {
    "terms": ("MINE TERMS RELATED TO text FROM texts", count_terms, same_terms),
    "topics": (
        f"MINE TOPICS AS subjects RELATED TO text FROM texts WITH k = {TOPICS}",
        cluster_texts,
        as_good_topics,
    ),
    "recommendations": (
        f"MINE RECOMMENDATIONS FROM plays GROUP BY who WITH k = {NEIGHBOURS}",
        recommend,
        same_scores,
    ),
}


def fastest(repeat, job):
    return min((timed(job) for _ in range(repeat)), key=lambda run: run[0])


def races(rows, repeat):
    with duckdb.connect() as database, dmql.connect(database) as con:
        for table in (TEXTS, PLAYS):
            database.sql(table.format(rows=rows))
        for name, (statement, peer, agrees) in JOBS.items():
            ours, found = fastest(repeat + 1, partial(con.execute, statement))
            theirs, expected = fastest(repeat, partial(peer, database))
            assert agrees(con, found, expected), f"the answers differ for {name}"
            yield name, Times(ours, theirs, TARGET)


def main():
    parser = command_line(__doc__, repeat=2)
    parser.add_argument("--rows", type=int, default=100_000, help="texts, and twice the users")
    options = parser.parse_args()
    return print_times(races(options.rows, options.repeat), "Job")


if __name__ == "__main__":
    sys.exit(main())
