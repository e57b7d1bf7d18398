"""Recommendations against their formulas, written out on dense arrays."""

import numpy as np
import pyarrow as pa
import pytest

import dmql
from dmql import demo
from dmql.tasks.recommendations import model

USERS, ITEMS, TOP = 25, 12, 4
MINE = "MINE RECOMMENDATIONS AS r {} FROM ratings GROUP BY who USING {} WITH top = 4"


def random_ratings(con, seed):
    """NaN where there is none. Each item has three of six words."""
    random = np.random.default_rng(seed)
    ratings = np.where(
        random.random((USERS, ITEMS)) < 0.45, random.random((USERS, ITEMS)) * 5, np.nan
    )
    ratings[np.arange(USERS), np.arange(USERS) % ITEMS] = random.random(USERS) * 5
    words = random.integers(6, size=(ITEMS, 3))
    users, items = np.nonzero(~np.isnan(ratings))
    about = [" ".join(f"w{word}" for word in words[item]) for item in items]
    table = pa.table({"who": users, "item": items, "stars": ratings[users, items], "about": about})
    con.register("ratings", table.take(random.permutation(len(table))))
    return ratings, np.array([np.bincount(own, minlength=6) for own in words])


def unit(rows):
    return rows / np.linalg.norm(rows, axis=-1, keepdims=True).clip(1e-300)


def best(scores, count):
    """The places of the highest scores. NaN is none, and ties go to the first."""
    order = np.argsort(-scores.round(10), kind="stable")[:count]
    return order[~np.isnan(scores[order])]


def nearest(similarities, itself, k):
    """All but the k greatest become 0."""
    others = np.where(
        (np.arange(len(similarities)) != itself) & (similarities > 0), similarities, np.nan
    )
    return np.where(np.isin(np.arange(len(others)), best(others, k)), others, 0)


def by_items(known, _, own):
    columns = unit((known >= 2).T)
    similar = np.array([nearest(columns @ column, n, 3) for n, column in enumerate(columns)])
    return above_zero((own >= 2) @ similar)


def by_users(known, user, own):
    has = ~np.isnan(known)
    return above_zero(nearest(unit(has) @ unit(~np.isnan(own)), user, 5) @ has)


def predicted(known, user, own, *, centred=True):
    offsets = known - np.nanmean(known, axis=1, keepdims=True)
    theirs, mine = (offsets, own - np.nanmean(own)) if centred else (known, own)
    similarities = unit(np.nan_to_num(theirs)) @ unit(np.nan_to_num(mine))
    scores = np.full(ITEMS, np.nan)
    for item, column in enumerate(offsets.T):
        weights = nearest(np.where(np.isnan(column), 0, similarities), user, 3)
        if np.count_nonzero(weights) >= 2:
            scores[item] = np.nanmean(own) + weights @ np.nan_to_num(column) / weights.sum()
    return scores


def above_zero(scores):
    return np.where(scores > 0, scores, np.nan)


def offered(scores, own):
    return best(np.where(np.isnan(own), scores, np.nan), TOP)


def cases(counts):
    vectors = unit(counts * np.log2((ITEMS + 1) / np.count_nonzero(counts, axis=0)))
    rated, two = "ANALYZE stars RELATED TO item", "WITH k = 3, count = 2"
    return {
        "items": (rated, "items WITH k = 3, liked = 2", by_items),
        "users": ("RELATED TO item", "users WITH k = 5", by_users),
        "pearson": (rated, f"users {two}, liked = 2", predicted),
        "cosine": (
            rated,
            f"users {two}, liked = 2, measure = cosine",
            lambda *given: predicted(*given, centred=False),
        ),
        "content": (
            f"{rated}, about",
            "content WITH liked = 2",
            lambda _known, _user, own: above_zero(vectors @ unit((own >= 2) @ vectors)),
        ),
    }


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", ["items", "users", "pearson", "cosine", "content"])
def test_offers_and_their_evaluation(con, monkeypatch, seed, name):
    monkeypatch.setattr(model, "_USERS_A_BATCH", 10)
    ratings, counts = random_ratings(con, seed)
    columns, method, score = cases(counts)[name]
    predicts = name in ("pearson", "cosine")
    scale = (np.nanmin(ratings), np.nanmax(ratings)) if predicts else (0, np.inf)
    expected = [
        (user, item, rank, pytest.approx(scores[item].clip(*scale)))
        for user, own in enumerate(ratings)
        for scores in [score(ratings, user, own)]
        for rank, item in enumerate(offered(scores, own), 1)
    ]
    for statement in (MINE.format(columns, method), "APPLY r TO ratings WITH top = 4"):
        assert [tuple(row.values()) for row in con.execute(statement).to_pylist()] == expected

    is_liked = ratings >= (0 if name == "users" else 2)
    outcomes, errors = [], []
    for user, item in np.argwhere(~np.isnan(ratings)):
        shown = np.where(np.arange(ITEMS) == item, np.nan, ratings[user])
        if np.isnan(shown).all():
            continue
        scores = score(ratings, user, shown)
        guess = np.nanmean(shown) if np.isnan(scores[item]) else scores[item].clip(*scale)
        errors.append(guess - ratings[user, item])
        if is_liked[user, item]:
            ours, plain = offered(scores, shown), offered(is_liked.sum(axis=0) * 1.0, shown)
            outcomes.append((item in ours, item in plain, len(ours) > 0))
    values = con.execute("EVALUATE r ON ratings WITH top = 4")["value"].to_pylist()
    assert values[:4] == pytest.approx([*np.mean(outcomes, axis=0), len(outcomes)])
    assert values[4:5] == pytest.approx([np.sqrt(np.mean(np.square(errors)))] * predicts)


@pytest.mark.parametrize("name", ["users", "pearson"])
def test_equal_users_are_each_barred_only_as_their_own_neighbour(con, name):
    """Of those who now have equal ratings, some are stored so, some otherwise, and some not."""
    kinds, counts = random_ratings(con, 0)
    random, (columns, method, score) = np.random.default_rng(1), cases(counts)[name]
    known = kinds[random.integers(15, size=40)]
    now = np.vstack([known[:20], known[random.integers(20, size=40)]])
    for table, ratings in (("ratings", known), ("now", now)):
        users, items = np.nonzero(~np.isnan(ratings))
        con.register(table, pa.table({"who": users, "item": items, "stars": ratings[users, items]}))
    con.execute(MINE.format(columns, method))
    scale = (np.nanmin(known), np.nanmax(known)) if name == "pearson" else (0, np.inf)
    assert [
        tuple(row.values()) for row in con.execute("APPLY r TO now WITH top = 4").to_pylist()
    ] == [
        (user, item, rank, pytest.approx(scores[item].clip(*scale)))
        for user, own in enumerate(now)
        for scores in [score(known, user, own)]
        for rank, item in enumerate(offered(scores, own), 1)
    ]


def test_the_planted_tastes_are_found(con):
    demo.load(con)
    con.execute("""MINE RECOMMENDATIONS AS r ANALYZE rating RELATED TO product FROM reviews
                   GROUP BY customer_id USING users""")
    measured = {row["metric"]: row["value"] for row in con.execute("EVALUATE r").to_pylist()}
    assert measured["rmse"] < 0.85 * measured["user_mean_rmse"]


def test_holding_out_leaks_nothing(con):
    """Items are drawn at random, so only the rows that were learned from can be told."""
    con.execute("""CREATE TABLE t AS SELECT range // 5 AS who, hash(range) % 2000 AS item
                   FROM range(5000); MINE RECOMMENDATIONS AS r FROM t GROUP BY who""")
    assert con.execute("EVALUATE r ON t")["value"][0].as_py() > 0.9
    assert con.execute("EVALUATE r")["value"][0].as_py() < 0.02


def test_too_many_comparisons_are_refused(con):
    with pytest.raises(dmql.Error, match="over 100,000,000,000 comparisons"):
        con.execute(
            "MINE RECOMMENDATIONS FROM (SELECT 1 AS who, range FROM range(400000)) GROUP BY who"
        )
