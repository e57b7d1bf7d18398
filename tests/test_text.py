"""The statements about texts, against scikit-learn, brute force and planted topics."""

import math
from collections import Counter

import numpy as np
import pyarrow as pa
import pytest
from sklearn.feature_extraction.text import CountVectorizer

import dmql

IDFS = {
    "smooth": lambda n, d: math.log2((n + 1) / d),
    "plain": lambda n, d: math.log2(n / d),
    "plus_one": lambda n, d: math.log2(n / d) + 1,
}


def rows(con, statement):
    return [tuple(row.values()) for row in con.execute(statement).to_pylist()]


def random_texts(con, seed, count=60):
    """Each of three kinds favours its own words."""
    random = np.random.default_rng(seed)
    kinds = random.integers(3, size=count)

    def text(kind):
        numbers = (random.zipf(1.4, random.integers(9)) + 4 * kind) % 20
        return "".join(
            f"{random.choice(['w', 'W'])}é{n}{random.choice(list(' ,-'))}" for n in numbers
        )

    texts = list(map(text, kinds))
    con.register("texts", pa.table({"id": range(count), "kind": kinds, "text": texts}))
    return kinds, [Counter(CountVectorizer().build_analyzer()(own)) for own in texts]


def unit_vector(bag, bags, idf):
    held = {term: sum(term in other for other in bags) for term in bag}
    weights = {term: bag[term] * IDFS[idf](len(bags), held[term]) for term in bag}
    return {term: weight / math.hypot(*weights.values()) for term, weight in weights.items()}


@pytest.mark.parametrize(("seed", "idf"), list(enumerate(IDFS)))
def test_counts_weights_and_cosines(con, seed, idf):
    _, bags = random_texts(con, seed)
    holders, total = Counter(t for bag in bags for t in bag), sum(bags, Counter())
    counted = [(t, holders[t], total[t]) for t in sorted(holders, key=lambda t: (-holders[t], t))]
    for column in ("text", "terms(text)", "words(text)"):
        mined = f"MINE TERMS RELATED TO {column} FROM texts"
        assert rows(con, f"SELECT term, count, occurrences FROM ({mined})") == counted

    vectors = [unit_vector(bag, bags, idf) for bag in bags]
    found = rows(con, f"MINE KEYWORDS FROM texts GROUP BY id WITH idf = {idf}")
    expected = {(n, t): w for n, vector in enumerate(vectors) for t, w in vector.items()}
    assert {(n, t): w for n, t, _, _, w in found} == pytest.approx(expected)
    assert found == sorted(found, key=lambda row: (row[0], -round(row[4], 9), row[1]))

    query = unit_vector(Counter(["wé1", "wé5", "wé5"]), bags, idf)
    cosines = {n: sum(w * own.get(t, 0) for t, w in query.items()) for n, own in enumerate(vectors)}
    mined = f"MINE MATCHES FROM texts WITH query = 'Wé5, wé1 wé5 unheard', idf = {idf}"
    found = rows(con, f"SELECT id, score FROM ({mined})")
    assert dict(found) == pytest.approx({n: own for n, own in cosines.items() if own})
    assert found == sorted(found, key=lambda row: (-round(row[1], 9), row[0]))


@pytest.mark.parametrize("seed", range(4))
def test_descriptions_are_the_greedy_choice(con, seed):
    kinds, bags = random_texts(con, seed)
    holders = {t: {n for n, bag in enumerate(bags) if t in bag} for t in sorted(set().union(*bags))}
    expected = []
    for kind in range(3):
        members, found = set(np.flatnonzero(kinds == kind)), set()
        peculiar = [
            term
            for term, own in holders.items()
            if (len(own & members) + 0.5) / (len(members) + 1)
            >= 2 * (len(own - members) + 0.5) / (len(bags) - len(members) + 1)
        ]
        for _ in range(3):
            trials = [found, *(found | holders[term] for term in peculiar)]
            best = np.argmax([2 * len(t & members) / (len(t) + len(members)) for t in trials])
            if best:
                term, found = peculiar[best - 1], trials[best]
                right = len(found & members)
                count = len(holders[term] & members)
                expected.append((kind, term, count, right / len(found), right / len(members)))
    mined = "MINE DESCRIPTIONS ANALYZE kind FROM texts WITH top = 3"
    found = rows(
        con, f'SELECT class, term, count, "precision", recall FROM ({mined}) WHERE class >= 0'
    )
    assert len(found) > 3
    assert found == expected


def test_topics_are_the_planted_subjects(shop):
    shop.execute("MINE TOPICS AS subjects RELATED TO review FROM reviews WITH k = 3")
    pairs = """SELECT DISTINCT cluster, regexp_extract(review, 'delivery|box|money') AS subject
               FROM (APPLY subjects TO reviews) ORDER BY subject"""
    clusters, subjects = zip(*rows(shop, pairs), strict=True)
    assert (sorted(clusters), subjects) == ([1, 2, 3], ("box", "delivery", "money"))
    first = shop.execute("FROM subjects").to_pylist()[0]
    behind = shop.execute("DRILL THROUGH subjects ROW 1")["review"].to_pylist()
    assert len(behind) == first["count"]
    assert first["example"] in behind


def test_topics_do_not_depend_on_the_order_of_rows(con):
    random_texts(con, 0, 200)
    one, other = (
        rows(con, f"MINE TOPICS FROM (FROM texts ORDER BY hash(id, {n})) WITH k = 6")
        for n in (1, 2)
    )
    assert len(one) == 6
    assert one == other


def test_the_number_of_topics_is_found(con):
    con.execute("""CREATE TABLE texts AS
        SELECT string_agg('t' || range // 8 % 4 || 'w' || hash(range) % 12, ' ') AS text
        FROM range(1600) GROUP BY range // 8""")
    assert con.execute("MINE TOPICS FROM texts")["count"].to_pylist() == [50] * 4


def test_a_model_on_terms_is_exported_as_plain_sql(shop):
    shop.execute(
        "MINE CLASSIFICATION AS mood ANALYZE rating > 3 RELATED TO terms(review) FROM reviews"
    )
    [(sql,)] = rows(shop, "EXPORT MODEL mood AS SQL")
    applied = "APPLY mood TO (FROM reviews LIMIT 200)"
    agreeing = (
        f"SELECT count(*) FROM ({applied}) WHERE prediction = ({sql}) AND prediction = (rating > 3)"
    )
    assert rows(shop, agreeing) == [(200,)]


def test_terms_are_counted_alike_in_blocks_and_partitions(monkeypatch):
    monkeypatch.setattr("dmql.tasks.shared.documents.bag._TEXTS_A_BLOCK", 7)
    rows = [(n % 3, [f"w{n % 3}x", f"w{n % 11}", f"w{n // 4}"]) for n in range(60)]
    texts = pa.table({"part": [p for p, _ in rows], "text": [" ".join(own) for _, own in rows]})
    found = dmql.query("MINE TERMS RELATED TO text FROM t PARTITION BY part", t=texts).to_pylist()
    expected = Counter((part, word) for part, words in rows for word in set(words))
    assert {(row["part"], row["term"]): row["count"] for row in found} == expected
