"""The classifiers by patterns against their definitions, and those made of other classifiers."""

import re
from collections import Counter

import numpy as np
import pyarrow as pa
import pytest
from sklearn.ensemble import AdaBoostClassifier, VotingClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

import dmql
from dmql.planner.features.feature import Feature
from dmql.planner.features.matrix import Matrix, Term
from dmql.planner.features.rows import Rows
from dmql.tasks.shared.supervised.members import Member
from dmql.tasks.shared.supervised.methods import deeps
from dmql.tasks.shared.supervised.methods.knn import Neighbours
from dmql.tasks.shared.supervised.methods.local_accuracy import Adaptation, Record, Selection
from tests.oracles import classifiers as oracle

SEEDS = range(3)


def register(con, name, rows, labels=None):
    columns = {f"c{n}": list(own) for n, own in enumerate(zip(*rows, strict=True))}
    con.register(name, pa.table(columns | ({} if labels is None else {"y": labels})))


def noisy_table(con, seed, size=90):
    """Three classes that follow three of four columns, and every row that there could be."""
    random = np.random.default_rng(seed)
    codes = random.integers(3, size=(size, 4))
    labels = (codes[:, 0] + (codes[:, 1] == codes[:, 2]) + (random.random(size) < 0.1)) % 3
    letters = np.array(list("abc"))
    rows, cases = letters[codes].tolist(), letters[np.indices([3] * 4).reshape(4, -1).T].tolist()
    register(con, "t", rows, labels.tolist())
    register(con, "cases", cases)
    return rows, labels.tolist(), cases


def mine(con, method):
    return con.execute(f"MINE CLASSIFICATION AS m ANALYZE y FROM t USING {method}")


def rules_in(result):
    parsed = (
        frozenset((int(n), value) for n, value in re.findall(r"c(\d) = '(\w)'", " ".join(own)))
        for own in result["conditions"].to_pylist()
    )
    return list(zip(parsed, result["prediction"].to_pylist(), strict=True))


def probabilities(con, source="cases"):
    maps = con.execute(f"APPLY m TO {source}")["probabilities"].to_pylist()
    return np.array([[chance for _, chance in own] for own in maps])


def predictions(con, source="cases"):
    return con.execute(f"APPLY m TO {source}")["prediction"].to_pylist()


def assert_shares(con, scores):
    scores = np.array(scores)
    totals = scores.sum(axis=1, keepdims=True)
    has_score = totals[:, 0] > 0
    assert has_score.mean() > 0.3
    expected = scores[has_score] / totals[has_score]
    assert probabilities(con)[has_score] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("seed", SEEDS)
def test_cmar(con, seed):
    rows, labels, cases = noisy_table(con, seed)
    result = mine(con, f"cmar WITH support = 3%, coverage = {seed + 1}")
    kept = oracle.cmar_rules(rows, labels, 3, seed + 1)
    assert rules_in(result) == list(kept)
    assert result["weight"].to_pylist() == pytest.approx(list(kept.values()))

    def score(case, label):
        return sum(
            w for (rule, own), w in kept.items() if own == label and rule <= oracle.items(case)
        )

    assert_shares(con, [[score(case, label) for label in range(3)] for case in cases])


@pytest.mark.parametrize("seed", SEEDS)
def test_cpar(con, seed):
    rows, labels, cases = noisy_table(con, seed, 60)
    found = rules_in(mine(con, "cpar WITH k = 2"))
    rules = [oracle.cpar_rules(rows, labels, label) for label in range(3)]
    assert Counter(found) == Counter((rule, n) for n, own in enumerate(rules) for rule in own)
    scores = [
        [oracle.cpar_score(case, own, rows, labels, n, 2) for n, own in enumerate(rules)]
        for case in cases
    ]
    assert_shares(con, scores)


@pytest.mark.parametrize("k", [1, 3, 100])
def test_pcl(con, k):
    rows, labels, cases = noisy_table(con, k, 30)
    mine(con, f"pcl WITH k = {k}, growth = 1000")
    register(con, "cases", cases := cases[::6])
    assert_shares(con, [[oracle.pcl_score(c, rows, labels, n, k) for n in range(3)] for c in cases])


def test_pcl_lowers_the_growth_where_no_pattern_jumps(con):
    con.execute("""
        CREATE TABLE t AS SELECT range % 2 = 0 AS x, x <> (range % 100 < 4) AS y FROM range(1000)
    """)
    assert mine(con, "pcl")["growth"].to_pylist() == pytest.approx([24, 24])
    assert con.notices == ["Too few rows hold a jumping pattern, so growth = 10."]


@pytest.mark.parametrize("width", [5, 33, 70])
def test_deeps(con, width):
    """Past 32 columns a mask takes several words. Only the last few columns differ much."""
    random = np.random.default_rng(width)
    values = random.integers(26, size=(120, width)).astype(float)
    values[:, :-5] *= random.random((120, width - 5)) < 0.02
    values[:2], values[2:][random.random((118, width)) < 0.02] = [[0], [25]], np.nan
    both = [[None if np.isnan(v) else v for v in row] for row in values.tolist()]
    rows, cases, labels = both[:80], both[80:], random.integers(3, size=80).tolist()
    register(con, "t", rows, labels)
    register(con, "cases", cases)
    mine(con, "deeps")

    def match(_, a, b):
        return a == b or (None not in (a, b) and abs(a - b) <= 3)

    assert_shares(
        con, [[oracle.deeps_score(c, rows, labels, n, match) for n in range(3)] for c in cases]
    )


def test_deeps_refuses_to_take_many_minutes(con, monkeypatch):
    noisy_table(con, 0)
    mine(con, "deeps")
    # A case takes 90 * 4 comparisons of values, and a few thousand of masks.
    monkeypatch.setattr(deeps, "MOST_EFFORT", 60_000)
    assert len(predictions(con, "(FROM cases LIMIT 9)")) == 9
    with pytest.raises(dmql.Error, match="many minutes"):
        predictions(con)


def points(con, label_of, size=600):
    random = np.random.default_rng(0)
    rows, cases = random.uniform(-1, 1, (2, size, 2))
    register(con, "t", rows.tolist(), label_of(rows).tolist())
    register(con, "cases", cases.tolist())
    return rows, cases


def rings(rows):
    return (np.hypot(*rows.T) * 2.5).astype(int) % 3


def test_votes_and_given_weights_agree_with_scikit_learn(con):
    rows, cases = points(con, rings)
    members = "'knn WITH k = 1, scale = false' = 2, 'knn WITH k = 25, scale = false' = 3"
    peers = [(f"knn{k}", KNeighborsClassifier(k)) for k in (1, 25)] + [("bayes", GaussianNB())]
    peer = VotingClassifier(peers, voting="soft", weights=[2, 3, 4]).fit(rows, rings(rows))
    result = mine(con, f"weighted WITH members = ({members}, bayes = 4)")
    assert result["weight"].to_pylist() == pytest.approx([2 / 9, 3 / 9, 4 / 9])
    # The peer's variances divide by n, and not n - 1.
    assert probabilities(con) == pytest.approx(peer.predict_proba(cases), abs=0.01)


def test_a_tied_vote_goes_to_the_earlier_member_in_sql_too(con):
    points(con, rings)
    members, votes = ("centroid", "bayes", "tree", "one_r"), []
    for member in members:
        mine(con, member)
        votes.append(predictions(con))
    counted = [Counter(own).most_common() for own in zip(*votes, strict=True)]
    assert any(own[1:] and own[0][1] == own[1][1] for own in counted)
    mine(con, f"vote WITH members = ({', '.join(members)})")
    [sql] = con.execute("EXPORT MODEL m AS SQL")["sql"].to_pylist()
    expected = [own[0][0] for own in counted]
    assert predictions(con) == con.execute(f"SELECT {sql} FROM cases")[0].to_pylist() == expected


def test_weights_are_learned_from_rows_that_members_have_not_seen(con):
    """One neighbour is right about every row that it has seen, noise and all."""
    noise = np.random.default_rng(1).random(600) < 0.2
    points(con, lambda rows: (rows.sum(axis=1) > 0) ^ noise)
    memorizer, line = mine(con, "weighted WITH members = ('knn WITH k = 1', logistic)").to_pylist()
    assert line["weight"] > 0.8
    assert memorizer["accuracy"] == pytest.approx(0.8**2 + 0.2**2, abs=0.06)


def test_dcs_follows_each_member_where_it_is_right(con):
    def label_of(rows):
        return np.where(rows[:, 0] < 0, rows[:, 1] > 0, rows[:, 0] > 0.5)

    _, cases = points(con, label_of)
    accuracies = []
    for method in ("one_r", "centroid", "dcs WITH members = (one_r, centroid)"):
        mine(con, method)
        accuracies.append(np.mean(predictions(con) == label_of(cases)))
    assert accuracies[2] > max(accuracies[:2]) + 0.03


def test_dunhams_examples_4_13_and_4_14():
    """Of 4 neighbours in one class and 6 in the other, the members get 3 and 4, and 1 and 5."""
    matrix, values, target = Matrix([Term(0)]), np.zeros((1, 10)), np.repeat([0, 1], [4, 6])
    is_right = np.array([[1, 1, 1, 0, 1, 1, 1, 1, 0, 0], [1, 0, 0, 0, 1, 1, 1, 1, 1, 0]]) > 0
    record = Record(Neighbours(matrix, values, np.arange(10), 10, np.zeros(0)), target, is_right)
    case = Rows([Feature("x", "number", "DOUBLE", {})], np.zeros((1, 1)))
    always = [Neighbours(matrix, values, np.full(10, own), 1, np.ones(2)) for own in (0, 1)]
    assert Selection([Member("", "knn", own) for own in always], record).classify(case)[0] == [0]
    assert np.exp(Adaptation([], record, 2).scores(case)[:, 0]) == pytest.approx([1, 1.5], abs=1e-5)


def test_rx_reads_a_planted_rule_out_of_the_network(con):
    codes = np.random.default_rng(0).integers(3, size=(600, 4))
    labels = (codes[:, 0] == 0) & (codes[:, 1] == 2) | (codes[:, 2] == 1)
    register(con, "t", np.array(list("abc"))[codes].tolist(), labels.tolist())
    result = mine(con, "rx")
    assert con.notices == ["The rules agree with the network on 100% of rows."]
    assert predictions(con, "t") == labels.tolist()
    assert {rule for rule, label in rules_in(result) if label} == {
        frozenset({(0, "a"), (1, "c")}),
        frozenset({(2, "b")}),
    }


@pytest.mark.parametrize("method", ["cpar", "deeps", "dcs", "rx"])
def test_threads_change_nothing(method):
    results = []
    for threads in (1, 3):
        with dmql.connect(threads=threads) as con:
            points(con, rings)
            results.append((mine(con, method), con.execute("APPLY m TO cases")))
    assert all(map(pa.Table.equals, *results))


def answers(con, method, column="prediction", rows="t"):
    statement = (
        f"DROP MODEL IF EXISTS m; MINE CLASSIFICATION AS m ANALYZE y FROM {rows} USING {method}; "
        "APPLY m TO t"
    )
    return con.execute(statement)[column].to_numpy()


def curved_table(con, class_count, size=300):
    random = np.random.default_rng(class_count)
    points = random.normal(size=(size, 3)).round(3)
    scores = points[:, 0] * points[:, 1] + points[:, 2] + random.normal(size=size) / 2
    labels = scores.argsort().argsort() * class_count // size
    register(con, "t", points.tolist(), labels.tolist())
    return points, labels


@pytest.mark.parametrize("class_count", [2, 3])
def test_adaboost_agrees_with_scikit_learn(con, class_count):
    points, labels = curved_table(con, class_count)
    peer = AdaBoostClassifier(DecisionTreeClassifier(max_depth=1), n_estimators=25)
    expected = peer.fit(points, labels).predict(points)
    assert answers(con, "adaboost WITH trees = 25, max_depth = 1").tolist() == expected.tolist()


@pytest.mark.parametrize("class_count", [2, 3])
def test_hebbs_rule_adds_input_times_output(con, class_count):
    points, labels = curved_table(con, class_count, 301)
    inputs = np.column_stack([np.ones(301), (points - points.mean(axis=0)) / points.std(axis=0)])
    weights = np.zeros((class_count, 4))
    for row, label in zip(inputs, labels, strict=True):
        weights += np.outer(np.where(np.arange(class_count) == label, 1, -1), row) / 301
    assert answers(con, "hebb").tolist() == (inputs @ weights.T).argmax(axis=1).tolist()


@pytest.mark.parametrize("activation", ["tanh", "logistic", "relu", "linear"])
def test_only_units_that_bend_learn_a_ring(con, activation):
    points = np.random.default_rng(0).uniform(-1, 1, (200, 2))
    labels = np.hypot(*points.T) < 0.8
    register(con, "t", points.tolist(), labels.tolist())
    found = answers(con, f"mlp WITH activation = {activation}, penalty = 0.01")
    accuracy = np.mean(found == labels)
    assert accuracy < 0.7 if activation == "linear" else accuracy > 0.97


@pytest.mark.parametrize("method", ["weighted", "dcs", "acc"])
def test_members_are_judged_alike_in_any_order_of_rows(con, method):
    curved_table(con, 2)
    method += " WITH members = (bayes, centroid)"
    turned = answers(con, method, "probability", "(FROM t ORDER BY c1)")
    assert answers(con, method, "probability") == pytest.approx(turned)


def test_rx_refuses_very_many_classes(con):
    curved_table(con, 101)
    with pytest.raises(dmql.Error, match="at most 100 classes, and there are 101"):
        answers(con, "rx")
