"""The tree kernels against trying every split, and every way to prune."""

from threading import Event
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dmql.kernels.trees import growth as tree_growth
from dmql.kernels.trees.bins import bin_columns
from dmql.kernels.trees.boosting import add_steps, draw_rows
from dmql.kernels.trees.growth import grow, rows_of
from dmql.kernels.trees.pruning import cut_to_size, pruned, split_cost_for
from dmql.kernels.trees.state import ENTROPY, GAIN_RATIO, GINI, PHI, SQUARES, Growth
from dmql.kernels.trees.walk import end_nodes
from dmql.kernels.workers import working
from tests.oracles import trees as oracle

CATEGORIES, CLASSES = 5, 3
SCORES = {
    SQUARES: oracle.gain(oracle.squares),
    GINI: oracle.gain(oracle.gini),
    ENTROPY: oracle.gain(oracle.entropy),
    GAIN_RATIO: oracle.gain(oracle.entropy),
    PHI: oracle.phi,
}
GROWTHS = {
    "squares": Growth(SQUARES, 4),
    "gini": Growth(GINI, 4),
    "id3": Growth(ENTROPY, 4, is_multiway=True),
    "c4.5": Growth(GAIN_RATIO, 4, is_multiway=True, skips_missing=True),
    "cart": Growth(PHI, 4, skips_missing=True),
}
NUMBERS = st.sampled_from([-1.7e308, -1.5, 0.0, 5e-324, 1.0, 1 + 2**-52, 7.0, 1e308, 1.7e308])


@st.composite
def tables(draw):
    """Which columns are text, and the rows."""
    texts = draw(st.lists(st.booleans(), min_size=1, max_size=3))
    cells = [st.integers(0, CATEGORIES - 1) if is_text else NUMBERS for is_text in texts]
    cells = [st.one_of(cell, cell, st.none()) if draw(st.booleans()) else cell for cell in cells]
    weights = draw(st.sampled_from([(1, 1, 1), (0.25, 3, 1.5)]))
    classes = st.integers(0, draw(st.integers(1, CLASSES - 1)))
    size = draw(st.integers(1, 30))
    rows = draw(st.lists(st.tuples(st.tuples(*cells), classes), min_size=size, max_size=size))
    return texts, [(values, target, weights[target]) for values, target in rows]


def grown(texts, rows, growth):
    values = np.array([row[0] for row in rows], np.float64).T.copy()
    _, targets, weights = zip(*rows, strict=True)
    binned = bin_columns(values, [CATEGORIES if text else None for text in texts], is_exact=True)
    if growth.criterion == SQUARES:
        tree = grow(binned, rows_of(targets, 0, 1.0, len(rows)), 1, growth)
    else:
        tree = grow(binned, rows_of(weights, targets, 1.0, len(rows)), CLASSES, growth)
    ends = end_nodes(tree, values)
    if not growth.is_multiway:
        scores = np.zeros(len(rows))
        add_steps(binned, tree, np.arange(len(tree.nodes), dtype=np.float64), scores)
        assert np.array_equal(scores, ends)
    return tree, ends


def children_of(tree):
    return [range(n["first_child"], n["first_child"] + n["branches"]) for n in tree.nodes]


def best_splits(texts, rows, growth):
    """For each column that can split the rows, its best score and the splits that have it."""
    for column, is_text in enumerate(texts):
        names = ("is_multiway", "skips_missing", "min_leaf")
        rules = {name: getattr(growth, name) for name in names}
        splits = list(oracle.splits(rows, column, is_text=is_text, **rules))
        if scores := list(map(SCORES[growth.criterion], splits)):
            best = max(scores)
            yield best, [s for s, own in zip(splits, scores, strict=True) if own > best - 1e-9]


@pytest.mark.parametrize("has_histograms", [False, True])
@pytest.mark.parametrize("name", GROWTHS)
@settings(max_examples=settings().max_examples // 2)
@given(table=tables(), min_leaf=st.sampled_from([1.0, 1.0, 3.0]))
def test_every_split_is_the_best(name, has_histograms, table, min_leaf):
    texts, rows = table
    growth = GROWTHS[name]
    # With a least size, the best subset need not be a prefix of any order.
    growth = growth._replace(min_leaf=min_leaf) if growth.is_multiway or not any(texts) else growth
    sizes = {"_FEWEST_LARGE_ROWS": 4, "_ROWS_PER_CELL": 0, "_CELLS_PER_PIECE": 8}
    with patch.multiple(tree_growth, **sizes if has_histograms else {"_EFFORT_PER_CALL": 40}):
        tree, ends = grown(texts, rows, growth)
    children = children_of(tree)

    def check(node, depth):
        groups = [check(child, depth + 1) for child in children[node]]
        own = sum(groups, [row for row, end in zip(rows, ends, strict=True) if end == node])
        assert tree.masses[node].sum() == len(own)
        if growth.criterion == SQUARES:
            assert tree.outputs[node] == pytest.approx(np.mean([row[1] for row in own]))
            assert tree.losses[node] == pytest.approx(float(oracle.squares(own)))
        else:
            shares = oracle.shares(own)
            assert tree.outputs[node] == pytest.approx([shares[c] for c in range(CLASSES)])
        candidates = list(best_splits(texts, own, growth))
        scores = [score for score, _ in candidates]
        if not groups:
            is_pure = len({target for _, target, _ in own}) == 1
            is_useless = growth.criterion == PHI and max(scores, default=0) < 1e-9
            assert is_pure or depth == growth.max_depth or not candidates or is_useless
            return own
        if growth.skips_missing:
            column = tree.nodes["column"][node]
            groups = [[row for row in group if row[0][column] is not None] for group in groups]
        score = SCORES[growth.criterion](groups)
        if growth.criterion != GAIN_RATIO:
            assert score == pytest.approx(max(scores), abs=1e-9)
            return own
        average = np.mean(scores) - 1e-9
        ratios = [
            min(gain / oracle.spread(split) for split in splits)
            for gain, splits in candidates
            if gain >= average
        ]
        assert score >= average
        assert score / oracle.spread(groups) >= max(ratios) - 1e-9
        return own

    check(0, 0)


@given(table=tables(), cost=st.sampled_from([0.0, 0.3, 1.0]), most_leaves=st.integers(1, 6))
def test_pruning_finds_the_cheapest_subtree(table, cost, most_leaves):
    tree, _ = grown(*table, Growth(GINI, 4))
    ways = list(oracle.subtrees(children_of(tree)))
    loss_of = lambda own: own.losses[own.nodes["branches"] == 0].sum()  # noqa: E731
    cheapest = min(tree.losses[leaves].sum() + cost * len(splits) for leaves, splits in ways)
    kept = pruned(tree, tree.losses, cost)
    assert loss_of(kept) + cost * (len(kept.nodes) // 2) == pytest.approx(cheapest)

    small = pruned(tree, tree.losses, split_cost_for(tree, most_leaves)[1])
    size = len(small.nodes) // 2 + 1
    assert size <= most_leaves
    best = min(tree.losses[leaves].sum() for leaves, _ in ways if len(leaves) <= size)
    assert loss_of(small) == pytest.approx(best)
    if len(tree.nodes) >= 2 * most_leaves:
        filled = cut_to_size(tree, most_leaves)
        assert size <= len(filled.nodes) // 2 + 1 <= most_leaves
        assert loss_of(filled) <= loss_of(small) + 1e-9
    values = np.array([row[0] for row in table[1]], np.float64).T.copy()
    counts = np.bincount(end_nodes(small, values), minlength=len(small.nodes))
    assert np.array_equal(counts, small.masses.sum(axis=1) * (small.nodes["branches"] == 0))


@pytest.mark.parametrize("edges", [[31_337], [3], [49_990, 49_995], [20_000, 20_007, 20_020]])
def test_cuts_inside_a_bin_are_exact(edges):
    values = np.random.default_rng(0).permutation(50_000).astype(np.float64)
    targets = np.searchsorted(edges, values)
    binned = bin_columns(values[None], [None], is_exact=False)
    assert binned.columns["bins"][0] < 300
    tree = grow(binned, rows_of(1.0, targets, 1.0, len(values)), 4, Growth(GINI, 10))
    assert sorted(tree.nodes["cut"][tree.nodes["branches"] > 0]) == edges


def test_drawn_rows_stand_for_all():
    random = np.random.default_rng(0)
    errors, masses = random.exponential(size=100_000), random.uniform(0.01, 0.25, 100_000)
    rows = draw_rows(errors, masses, 500, 0.2, seed=1)
    assert len(rows) == pytest.approx(20_000, rel=0.03)
    assert np.array_equal(rows["value"], (errors / masses)[rows["index"] - 500])
    assert rows["mass"].sum() == pytest.approx(masses.sum(), rel=0.03)
    assert rows["mass"] @ rows["value"] == pytest.approx(errors.sum(), rel=0.03)
    assert np.array_equal(draw_rows(errors, masses, 0, 1.0, seed=1)["mass"], masses)


def test_threads_change_no_bit():
    random = np.random.default_rng(0)
    values = random.normal(size=(8, 60_000))
    values[0], values[1, ::7] = random.integers(40, size=60_000), np.nan
    targets = np.nansum(values[:4] * values[4:], axis=0)

    def arrays(threads):
        with working(threads, Event()), patch.object(tree_growth, "_CELLS_PER_PIECE", 50_000):
            binned = bin_columns(values, [40] + [None] * 7, is_exact=False)
            tree = grow(binned, rows_of(targets, 0, 1.0, 60_000), 1, Growth(SQUARES, 9))
        return [own.tobytes() for own in tree]

    assert arrays(1) == arrays(2) == arrays(5)


@pytest.mark.parametrize(
    ("field", "value"), [("first_child", 0), ("first_child", 99), ("column", 1), ("missing", 2)]
)
def test_a_damaged_tree_is_not_walked(field, value):
    tree, _ = grown([False], [((0.0,), 0, 1), ((1.0,), 1, 1)], Growth(GINI, 1))
    tree.nodes[field][0] = value
    with pytest.raises(ValueError, match="damaged"):
        end_nodes(tree, np.zeros((1, 1)))
