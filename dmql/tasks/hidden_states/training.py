"""Baum and Welch's training: the counts that a model expects make the next model."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from dmql.kernels.series.hidden_markov import Chain, expect
from dmql.kernels.workers import parallel_map
from dmql.planner import arrays
from dmql.planner.arrays import Array

_STEPS_PER_PIECE = 1 << 15
_STARTS = 8
_TRIAL_ROUNDS = 15
_TRIAL_STEPS, _STEPS_PER_PARAMETER = 1 << 16, 200
_STRETCH = 1 << 9
_UNSEEN = 1e-3
"""The chance that a model from a sample leaves for all that the sample lacks."""
_SETTLED = 1e-6
"""The gain in log-likelihood for each step at which training ends."""


class Expected(NamedTuple):
    counts: Chain
    logs: Array
    """By sequence."""


class Trained(NamedTuple):
    chain: Chain
    log_likelihood: float
    rounds: int
    is_settled: bool


class Observations:
    def __init__(self, symbols: Array, starts: Array, size: int) -> None:
        self.symbols, self.starts = symbols.astype(np.uint32), starts
        self.chances = np.empty((len(symbols), size))
        """Of each state at each step, as the last expectation had them."""
        # The pieces do not depend on the threads, so neither does the rounding of their sum.
        cuts = np.flatnonzero(np.diff(starts // _STEPS_PER_PIECE)) + 1
        self.pieces = list(pairwise(np.unique([0, *cuts, len(starts) - 1]).tolist()))

    def expect(self, chain: Chain) -> Expected:
        logs = np.zeros(len(self.starts) - 1)

        def run(piece: tuple[int, int]) -> Chain:
            first, stop = piece
            counts, scratch = Chain(*map(np.zeros_like, chain)), np.zeros((2, len(chain.start)))
            starts = self.starts[first : stop + 1]
            expect(chain, self.symbols, starts, counts, self.chances, logs[first:stop], scratch)
            return counts

        pieces = [Chain(*map(np.zeros_like, chain)), *parallel_map(run, self.pieces)]
        return Expected(Chain(*(np.sum(own, axis=0) for own in zip(*pieces, strict=True))), logs)


def train(observations: Observations, chain: Chain, rounds: int, smoothing: float) -> Trained:
    before, done = -np.inf, 0
    while True:
        counts, logs = observations.expect(chain)
        total = float(logs[np.isfinite(logs)].sum())
        is_settled = abs(total - before) < _SETTLED * len(observations.symbols)
        if is_settled or done == rounds:
            return Trained(chain, float(logs.sum()), done, is_settled)
        chain = Chain(*map(_shares, (own + smoothing for own in counts), chain, (0, 1, 0)))
        before, done = total, done + 1


def _shares(counts: Array, otherwise: Array, axis: int) -> Array:
    totals = counts.sum(axis=axis, keepdims=True)
    return np.divide(counts, totals, out=otherwise.copy(), where=totals > 0)


def first_guess(observations: Observations, size: int, seed: int) -> Chain:
    """Training finds only the nearest optimum, so several random models are trained a little."""
    random, symbols = np.random.default_rng(seed), observations.symbols
    frequencies = np.bincount(symbols)[:, None] + 1.0
    enough = max(_TRIAL_STEPS, _STEPS_PER_PARAMETER * size * (size + len(frequencies)))
    is_sampled, guesses = len(symbols) > 2 * enough, []
    if is_sampled:
        observations = _sample(observations, enough, np.random.default_rng([seed, 1]))
    for number in range(_STARTS):
        # States that last are the commoner kind, and are slow to be found from others.
        moves = random.random((size, size)) + np.eye(size) * size * 3 * (number % 2 == 0)
        emissions = frequencies * random.exponential(size=(len(frequencies), size))
        guess = Chain(
            np.full(size, 1 / size), _shares(moves, moves, 1), _shares(emissions, emissions, 0)
        )
        guesses.append(train(observations, guess, _TRIAL_ROUNDS, 0))
    best = max(guesses, key=lambda own: own.log_likelihood).chain
    if not is_sampled:
        return best
    rest = 1 / size, 1 / size, frequencies / frequencies.sum()
    return Chain(*(own + _UNSEEN * (even - own) for own, even in zip(best, rest, strict=True)))


def _sample(observations: Observations, steps: int, random: np.random.Generator) -> Observations:
    """About so many steps, in whole sequences or stretches of long ones."""
    symbols, starts = observations.symbols, observations.starts
    places = (np.arange(len(symbols)) - starts[:-1].repeat(np.diff(starts))) % _STRETCH
    firsts = np.flatnonzero(places == 0)
    lengths = np.diff(firsts, append=len(symbols))
    # Sorted by what they hold, stretches are sampled alike however the rows were ordered.
    factors = random.integers(2**63, size=_STRETCH, dtype=np.uint64)
    signatures = np.add.reduceat(factors[places] * (symbols + np.uint32(1)), firsts)
    count = len(firsts) * steps // len(symbols)
    order = np.argsort(signatures)
    ranks, picked = np.argsort(order).repeat(lengths), arrays.sample(len(firsts), count, random)
    # A symbol that the sample lacks may be all that shows a state.
    is_lacking = np.bincount(symbols, np.isin(ranks, picked))[symbols] == 0
    holders = np.full(symbols.max() + 1, len(firsts))
    np.minimum.at(holders, symbols[is_lacking], ranks[is_lacking])
    chosen = order[np.append(picked, np.unique(holders[holders < len(firsts)]))]
    ends = np.cumsum(lengths[chosen])
    taken = np.arange(ends[-1]) + (firsts[chosen] + lengths[chosen] - ends).repeat(lengths[chosen])
    return Observations(symbols[taken], np.append(0, ends), observations.chances.shape[1])


def commonest_first(observations: Observations, chain: Chain) -> Chain:
    order = np.argsort(-observations.chances.sum(axis=0), kind="stable")
    moves = chain.transitions[np.ix_(order, order)]
    return Chain(chain.start[order], moves, chain.emissions[:, order].copy())
