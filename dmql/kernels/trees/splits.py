"""Splits nodes: chooses each one's column, and deals its rows out to the branches."""

import numpy as np

from dmql.kernels.jit import Array, inner, kernel
from dmql.kernels.trees.bins import MISSING, Binned
from dmql.kernels.trees.counts import count_column, forget_column, read_column, sum_up
from dmql.kernels.trees.criteria import IMPOSSIBLE, beats, sum_of
from dmql.kernels.trees.deal import BUSIEST, deal_out
from dmql.kernels.trees.search import cut_numbers, group_categories, separate_categories
from dmql.kernels.trees.state import (
    FEW_CATEGORIES,
    GAIN_RATIO,
    LEAF,
    NOWHERE,
    PHI,
    Growth,
    Level,
    Scratch,
)


@kernel
def split_nodes(
    growth: Growth, binned: Binned, level: Level, first: int, last: int, scratch: Scratch
) -> None:
    for index in range(first, last):
        node, rows = level.tree.nodes[index], level.rows[level.begins[index] : level.ends[index]]
        slots = sum_up(growth, level, index, rows, binned.columns[0].bins, scratch)
        _decide(growth, binned, level, index, rows, slots, scratch)
        if node.column != LEAF:
            deal_out(binned, level, index, rows, scratch)


@kernel
def split_summed(
    growth: Growth, binned: Binned, level: Level, index: int, scratch: Scratch
) -> None:
    """For a node whose rows are elsewhere, and whose histogram, loss and total are given.

    The level's rows serve only to refine the cut. BUSIEST is left for the caller to resolve.
    """
    _decide(growth, binned, level, index, level.rows, len(scratch.total), scratch)


@inner
def _decide(
    growth: Growth,
    binned: Binned,
    level: Level,
    index: int,
    rows: Array,
    slots: int,
    scratch: Scratch,
) -> None:
    node, loss = level.tree.nodes[index], level.tree.losses[index]
    mass = sum_of(scratch.total, slots).real
    node.column = LEAF
    if loss > level.least_loss and mass >= 2 * growth.min_leaf:
        criterion = PHI if loss < growth.nearly_pure * mass else growth.criterion
        _choose_split(Growth(criterion, *growth[1:]), binned, level, index, rows, slots, scratch)
    if node.column == LEAF:
        node.branches = node.routes = 0


@inner
def _choose_split(
    growth: Growth,
    binned: Binned,
    level: Level,
    index: int,
    rows: Array,
    slots: int,
    scratch: Scratch,
) -> None:
    """Tries the columns, and then the best once more, which leaves its split in the node."""
    node, trials = level.tree.nodes[index], scratch.trials
    for at in range(len(trials)):
        trials[at].column = at
    wanted = growth.columns_tried if growth.columns_tried else len(trials)
    loss, mass = level.tree.losses[index], sum_of(scratch.total, slots).real
    tried = possible = 0
    while True:
        is_chosen = possible == wanted or tried == len(trials)
        if not is_chosen and growth.columns_tried:
            _draw(trials[tried:], level.seed + (level.first_node + index << 20) + tried)
        best = _best_trial(growth, trials[:tried]) if is_chosen else tried
        node.column = trials[best].column if best != NOWHERE else LEAF
        if node.column == LEAF:
            return
        gain, spread = _try_column(growth, binned, level, index, rows, slots, scratch, is_chosen)
        if is_chosen:
            return
        trial = trials[tried]
        trial.is_possible, trial.gain, trial.spread = gain != IMPOSSIBLE, gain, spread
        if node.routes > FEW_CATEGORIES:
            many = node.routes - FEW_CATEGORIES
            by_chance = np.sqrt(many * loss) if growth.criterion == PHI else many * loss / mass
            trial.gain -= growth.handicap * by_chance
        tried, possible = tried + 1, possible + trial.is_possible


@inner
def random_word(seed: int) -> np.uint64:
    """SplitMix64's."""
    word = np.uint64(seed) * np.uint64(0x9E3779B97F4A7C15)
    word = (word ^ word >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ word >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return word ^ word >> np.uint64(31)


@inner
def _draw(trials: Array, seed: int) -> None:
    """Brings a random column to the front."""
    other = random_word(seed) % np.uint64(len(trials))
    trials[0].column, trials[other].column = trials[other].column, trials[0].column


@inner
def _best_trial(growth: Growth, trials: Array) -> int:
    """C4.5 takes the best ratio among the gains that reach the average. Ties go to the first."""
    total, possible = 0.0, 0
    for at in range(len(trials)):
        total += trials[at].gain if trials[at].is_possible else 0.0
        possible += trials[at].is_possible
    best, best_score = NOWHERE, 0.0
    for at in range(len(trials)):
        score, counts = trials[at].gain, trials[at].is_possible
        if growth.criterion == GAIN_RATIO:
            score, counts = score / trials[at].spread, counts and not beats(total / possible, score)
        if growth.criterion == PHI:
            counts = counts and score > 0
        if counts and (best == NOWHERE or beats(score, best_score)):
            best, best_score = at, score
    return best


@inner
def _try_column(
    growth: Growth,
    binned: Binned,
    level: Level,
    index: int,
    rows: Array,
    slots: int,
    scratch: Scratch,
    is_chosen: bool,
) -> tuple[float, float]:
    """Writes the best split on the node's column to the node. Returns its gain and its spread."""
    node, histogram = level.tree.nodes[index], level.histogram_of[index]
    if histogram == NOWHERE:
        counted = count_column(binned, node.column, rows, slots, scratch)
    else:
        counted = read_column(binned, node.column, level.histograms[histogram], slots, scratch)
    node.has_missing = counted.bins[0] == MISSING
    node.branches, node.routes, node.unseen, spread = 2, 0, BUSIEST, 0.0
    for slot in range(slots):
        skipped = counted.cells[slot] if growth.skips_missing and node.has_missing else 0j
        scratch.known[slot] = scratch.total[slot] - skipped

    if not binned.columns[node.column].is_text:
        gain, spread = cut_numbers(growth, binned, rows, counted, scratch, node, is_chosen)
    else:
        if growth.is_multiway:
            gain, spread = separate_categories(growth, counted, scratch, node)
        else:
            gain = group_categories(growth, counted, scratch)
        categories = counted.bins[node.has_missing :]
        node.missing, node.routes = scratch.branch_of[MISSING], len(categories)
        for at in range(node.routes * is_chosen):
            route = level.tree.routes[level.begins[index] + at]
            route.category, route.branch = categories[at] - 1, scratch.branch_of[categories[at]]
    if growth.skips_missing or not node.has_missing:
        node.missing = BUSIEST if growth.skips_missing else node.unseen
    if histogram == NOWHERE:
        forget_column(counted)
    return gain, spread
