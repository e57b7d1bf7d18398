"""Finds out that there are too many episodes, without listing them."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from dmql.kernels.episodes.search import (
    COUNT,
    END,
    ITEM,
    Goal,
    Stream,
    Work,
    search,
    with_room,
)
from dmql.kernels.jit import Array
from dmql.kernels.patterns import Allowance, TooManyPatternsError, TooMuchMemoryError
from dmql.kernels.workers import check_stop

_LONGEST_DIVE = 64
_SAMPLED_PER_LENGTH = 24
_FEWEST_SAMPLES, _MOST_SAMPLES = 2, 200
_GREATEST_LOAD = 64
_PROOF = 2_000_000


class _Family(NamedTuple):
    """An episode and its frequent extensions."""

    path: list[int]
    children: Array
    occurrences: Array


class Survey:
    def __init__(
        self, stream: Stream, resumes: Array, goal: Goal, firsts: Array, root: Work, room: Allowance
    ) -> None:
        self._stream, self._resumes, self._room = stream, resumes, room
        self._goal = goal._replace(is_diving=True)
        self._root, self._item_count = _Family([], firsts, root.occurrences), len(root.tallies)

    def dive(self) -> None:
        """Grows one episode greedily. All its parts are frequent too, which proves an explosion.

        No item comes twice among `variety` and one, since a varied episode has more parts.
        """
        goal = self._goal
        if goal.max_length == 1:
            return
        work = Work.new(self._item_count, self._stream)
        for variety in (1, 4) if goal.is_serial else (_LONGEST_DIVE,):
            family = self._root
            while len(family.path) < _LONGEST_DIVE:
                nexts = family.children
                nexts = nexts[~np.isin(nexts[:, ITEM], family.path[-variety:])]
                if not len(nexts):
                    break
                best = nexts[np.argmax(nexts[:, COUNT])]
                if _parts([*family.path, int(best[ITEM])], goal.max_length) > self._room.patterns:
                    raise TooManyPatternsError
                family, work = self._grow(family, best, work, _LONGEST_DIVE)

    def sample(self) -> None:
        """Refuses if unbiased estimates pass the allowance too often for that to be chance.

        For each of the two limits, half of a stake is bet on each estimate and paid back times its
        load. If the result fits, the bets are at best fair, so by Ville's inequality either stake
        reaches `_PROOF` less than once in a million.
        """
        chance, stakes, total = np.random.default_rng(0), np.ones(2), np.zeros(2)
        for drawn in range(1, _MOST_SAMPLES + 1):
            loads = self._loads(chance)
            stakes *= (1 + loads) / 2
            total += loads
            if stakes.max() >= _PROOF:
                raise TooManyPatternsError if stakes[0] >= _PROOF else TooMuchMemoryError
            if drawn >= _FEWEST_SAMPLES and total.max() <= drawn:
                return

    def _loads(self, chance: "np.random.Generator") -> Array:
        """One estimate, as multiples of the number and of the memory that are allowed."""
        room, loads = self._room, np.zeros(2)
        limits = np.maximum([float(room.patterns), room.memory], 1)
        for length, episodes in enumerate(self._estimates(chance), 1):
            loads += np.array([episodes, room.bytes_for(episodes, episodes * length)]) / limits
            if loads.max() > _GREATEST_LOAD:
                break
        return loads

    def _estimates(self, chance: "np.random.Generator") -> Iterator[float]:
        """How many episodes each length has, from a few that stand for the rest (Knuth, 1975)."""
        goal, work = self._goal, Work.new(self._item_count, self._stream)
        families, weights, length = [self._root], np.ones(1), 1
        while families:
            sizes = [len(own.children) for own in families]
            parents = np.repeat(np.arange(len(families)), sizes)
            children = np.concatenate([own.children for own in families])
            # A parallel episode is reached from each of its items.
            weights = weights[parents] / (1 if goal.is_serial else length)
            yield float(weights.sum())
            if length == goal.max_length or not len(children):
                return
            promise = weights * children[:, COUNT]
            odds = np.minimum(_SAMPLED_PER_LENGTH * promise / promise.sum(), 1)
            chosen = np.flatnonzero(chance.random(len(odds)) < odds)
            grown = []
            for child in chosen:
                family, work = self._grow(
                    families[parents[child]], children[child], work, goal.max_length
                )
                grown.append(family._replace(occurrences=family.occurrences.copy()))
            families, weights, length = grown, weights[chosen] / odds[chosen], length + 1

    def _grow(
        self, family: _Family, child: Array, work: Work, max_length: int
    ) -> tuple[_Family, Work]:
        """The new family's occurrences last until the work is used again."""
        check_stop()
        path, goal = [*family.path, int(child[ITEM])], self._goal._replace(max_length=max_length)
        work.begin(child, family.occurrences)
        work.path[: len(path)] = path
        while (step := search(self._stream, self._resumes, goal, work, 1, 1))[2]:
            work = work._replace(occurrences=with_room(work.occurrences, step[2]))
        children = work.pending[: step[0]].copy()
        if not goal.is_serial:
            children = children[(children[:, ITEM, None] != path).all(axis=1)]
        occurrences = work.occurrences[: children[:, END].max(initial=0)]
        return _Family(path, children, occurrences), work


def _parts(items: list[int], max_length: int) -> int:
    """How many distinct subsequences there are, up to a length."""
    by_length = [1] + [0] * min(len(items), max_length)
    ending_in: dict[int, list[int]] = {}
    for item in items:
        before, ending_in[item] = ending_in.get(item, [0] * len(by_length)), [0, *by_length[:-1]]
        changes = zip(by_length, ending_in[item], before, strict=True)
        by_length = [count + new - old for count, new, old in changes]
    return sum(by_length[1:])
