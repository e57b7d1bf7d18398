"""The forward, backward and Viterbi passes of a hidden Markov model (Rabiner, 1989)."""

import math
from typing import NamedTuple

from dmql.kernels.jit import Array, kernel


class Chain(NamedTuple):
    """Probabilities, their logarithms, or expected counts."""

    start: Array
    transitions: Array  # [from, to]
    emissions: Array  # [symbol, state]


@kernel
def expect(
    chain: Chain,
    symbols: Array,
    starts: Array,
    counts: Chain,
    states: Array,
    logs: Array,
    scratch: Array,
) -> None:
    """Adds to the counts, and gives the chance of each state at each step and each sequence's
    log-likelihood. An impossible sequence adds nothing.
    """
    size, moves = len(chain.start), chain.transitions
    later, weighted = scratch[0], scratch[1]
    for sequence in range(len(starts) - 1):
        first, stop = starts[sequence], starts[sequence + 1]
        product, logarithm = 1.0, 0.0
        for time in range(first, stop):
            total = 0.0
            for state in range(size):
                arriving = chain.start[state] if time == first else 0.0
                for before in range(size * (time > first)):
                    arriving += states[time - 1, before] * moves[before, state]
                states[time, state] = arriving * chain.emissions[symbols[time], state]
                total += states[time, state]
            scale = 1 / total
            for state in range(size):
                states[time, state] *= scale
            if min(product, total) < 1e-150:  # One logarithm serves many steps.
                product, logarithm = 1.0, logarithm + math.log(product)
            product *= total
            if not total > 0:
                product = 0
                break
        logs[sequence] = logarithm + math.log(product)
        if not product > 0 or first == stop:
            continue
        # Going back, a step's chances follow from the next step's, with no further scaling.
        for time in range(stop - 2, first - 1, -1):
            for state in range(size):
                arriving = 0.0
                for before in range(size):
                    arriving += states[time, before] * moves[before, state]
                weighted[state] = states[time + 1, state] / arriving if arriving > 1e-300 else 0.0
            for before in range(size):
                later[before] = 0
                for state in range(size):
                    share = states[time, before] * moves[before, state] * weighted[state]
                    counts.transitions[before, state] += share
                    later[before] += share
            for state in range(size):
                states[time, state] = later[state]
        for state in range(size):
            counts.start[state] += states[first, state]
        for time in range(first, stop):
            for state in range(size):
                counts.emissions[symbols[time], state] += states[time, state]


@kernel
def decode(
    logs: Chain, symbols: Array, starts: Array, scores: Array, path: Array, best: Array
) -> None:
    """Each sequence's likeliest states, and their log-probability. Ties go to the first state."""
    size = len(logs.start)
    for sequence in range(len(starts) - 1):
        first, stop = starts[sequence], starts[sequence + 1]
        for time in range(first, stop):
            for state in range(size):
                arriving = logs.start[state] if time == first else -math.inf
                for before in range(size * (time > first)):
                    arriving = max(
                        arriving, scores[time - 1, before] + logs.transitions[before, state]
                    )
                scores[time, state] = arriving + logs.emissions[symbols[time], state]
        best[sequence] = 0
        for time in range(stop - 1, first - 1, -1):
            highest, path[time] = -math.inf, 0
            for state in range(size):
                onwards = logs.transitions[state, path[time + 1]] if time + 1 < stop else 0.0
                if scores[time, state] + onwards > highest:
                    highest, path[time] = scores[time, state] + onwards, state
            if time + 1 == stop:
                best[sequence] = highest
