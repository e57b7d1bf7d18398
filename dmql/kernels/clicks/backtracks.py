"""Finds the steps back that a browser's cache has kept out of a log (Cooley et al. 1999)."""

from typing import NamedTuple

import numpy as np

from dmql.kernels.jit import Array, inner, kernel

HISTORY = 50
"""How many pages back a browser can go."""
UNKNOWN = -1


class Log(NamedTuple):
    """By click, with those of a visit together and in order."""

    visits: Array
    pages: Array
    referrers: Array


def completed(log: Log, links: Array) -> tuple[Array, Array]:
    """For each step, the click that has its page, and the logged click that it is or leads to.

    `links` ascend, and each is its source times 2**32 plus its target.
    """
    # A step back takes a page off the history, so there are fewer of those than clicks.
    shown, next_logged = np.empty((2, 2 * len(log.pages)), np.int64)
    size = _complete(log, links, np.empty(len(log.pages), np.int64), shown, next_logged)
    return shown[:size], next_logged[:size]


@inner
def _leads(log: Log, links: Array, earlier: int, click: int) -> bool:
    if log.referrers[click] != UNKNOWN:
        return bool(log.pages[earlier] == log.referrers[click])
    link = log.pages[earlier] << 32 | log.pages[click]
    low, high = 0, len(links)
    while low < high:
        middle = (low + high) // 2
        if links[middle] < link:
            low = middle + 1
        else:
            high = middle
    return low < len(links) and bool(links[low] == link)


@kernel
def _complete(log: Log, links: Array, history: Array, shown: Array, next_logged: Array) -> int:
    size = depth = 0
    for click in range(len(log.pages)):
        if click and log.visits[click] != log.visits[click - 1]:
            depth = 0
        for place in range(depth - 1, max(depth - 2 - HISTORY, -1), -1):
            # A reload, or a step back that was logged, which only the links can tell.
            may_return = place == depth - 1 or (log.referrers[click] == UNKNOWN and len(links) > 0)
            is_return = may_return and log.pages[history[place]] == log.pages[click]
            if is_return or _leads(log, links, history[place], click):
                for step in range(depth - 2, place - 1 + is_return, -1):
                    shown[size], next_logged[size] = history[step], click
                    size += 1
                depth = place + 1 - is_return
                break
        history[depth] = shown[size] = next_logged[size] = click
        depth += 1
        size += 1
    return size
