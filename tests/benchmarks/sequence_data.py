"""Seeded sequences in different shapes, as Arrow tables (basket, item, time) in order."""

import numpy as np
import pyarrow as pa

from tests.benchmarks.datasets import quest


def clicks(sequences=200_000, pages=20_000, length=10, seed=11):
    """Short walks on a large site, in which each page has a few likely successors."""
    rng = np.random.default_rng(seed)
    popularity = 1 / np.arange(5, pages + 5)
    popularity /= popularity.sum()
    links = rng.choice(pages, (pages, 4), p=popularity)
    keys, times = _places(rng.geometric(1 / length, sequences).clip(max=40))
    items, choices = rng.choice(pages, len(keys), p=popularity), rng.integers(0, 7, len(keys))
    for time in range(1, times.max() + 1):
        rows = np.flatnonzero((times == time) & (choices < 4))
        items[rows] = links[items[rows - 1], choices[rows]]
    return _table(keys, items, times)


def long_logs(sequences=2_000, kinds=500, length=300, seed=12):
    """Long sequences of independent events, some far commoner than others."""
    rng = np.random.default_rng(seed)
    keys, times = _places(rng.poisson(length, sequences))
    weights = 1 / np.arange(30, kinds + 30)
    return _table(keys, rng.choice(kinds, len(keys), p=weights / weights.sum()), times)


def letters(sequences=2_000, length=50, seed=13):
    """Four letters, as in DNA."""
    rng = np.random.default_rng(seed)
    keys, times = _places(np.full(sequences, length))
    return _table(keys, rng.integers(0, 4, len(keys)), times)


def purchases(sequences=20_000, visits=4, seed=14):
    """Customers whose every visit is a basket of several items."""
    keys, times = _places(1 + np.random.default_rng(seed).poisson(visits - 1, sequences))
    baskets = quest(len(keys), items=1_000, planted=500, seed=seed)
    visit = baskets["basket"].to_numpy()
    return _table(keys[visit], baskets["item"].to_numpy(), times[visit])


def _places(lengths):
    keys = np.repeat(np.arange(len(lengths)), lengths)
    return keys, np.arange(len(keys)) - np.searchsorted(keys, keys)


def _table(*columns):
    return pa.table([column.astype(np.int32) for column in columns], ["basket", "item", "time"])
