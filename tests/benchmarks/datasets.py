"""Seeded basket data in different shapes, and the disguises that real tables wear.

Every data set is an Arrow table (basket, item) of distinct integer pairs, ordered by basket.
`text_items`, `text_keys`, `wide_keys` and `shuffled` change its form but not its patterns.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc


def quest(baskets=200_000, items=2_000, planted=2_000, seed=1):
    """Sparse baskets of about 10 items, built from planted patterns that lose items at random.

    This follows the idea of the IBM Quest generator (Agrawal and Srikant 1994).
    """
    rng = np.random.default_rng(seed)
    longest = 10
    patterns = rng.choice(items, (planted, longest), p=_shares(rng.exponential(size=items)))
    lengths = 2 + rng.poisson(2.5, planted)
    survival = rng.uniform(0.6, 0.95, planted)
    popularity = _shares(rng.exponential(size=planted))

    keys = _keys(1 + rng.poisson(1.85, baskets))
    chosen = rng.choice(planted, len(keys), p=popularity)
    kept = np.arange(longest) < lengths[chosen, None]
    kept &= rng.random(kept.shape, np.float32) < survival[chosen, None]
    return _table(np.repeat(keys, kept.sum(axis=1)), patterns[chosen][kept])


def zipf(baskets=300_000, items=50_000, length=10, exponent=1.0, seed=2):
    """Independent items, a few in many baskets and a long tail of rare ones."""
    rng = np.random.default_rng(seed)
    keys = _keys(1 + rng.poisson(length - 1, baskets))
    popularity = rng.permutation(_shares(np.arange(1.0, items + 1) ** -exponent))
    return _table(keys, rng.choice(items, len(keys), p=popularity))


def uniform(baskets=400_000, items=3_000, length=10, seed=3):
    """Items about equally common, so that all are frequent and few pairs are."""
    rng = np.random.default_rng(seed)
    keys = _keys(1 + rng.poisson(length - 1, baskets))
    return _table(keys, rng.choice(items, len(keys), p=_shares(rng.uniform(0.7, 1.3, items))))


def categorical(baskets=100_000, attributes=30, values=5, classes=6, seed=4):
    """Dense rows with one value an attribute, which a hidden class makes depend on each other."""
    rng = np.random.default_rng(seed)
    typical = rng.choice(values, (classes, attributes), p=_shares(0.4 ** np.arange(values)))
    loyalty = rng.uniform(0.5, 0.95, attributes)
    rows = typical[rng.choice(classes, baskets, p=_shares(1 / np.arange(1, classes + 1)))]
    return _attribute_table(_perturbed(rows, 1 - loyalty, values, rng), values)


def near_duplicates(baskets=150_000, attributes=24, values=4, originals=60, seed=5):
    """Dense rows that copy a few originals, most with no change or one."""
    rng = np.random.default_rng(seed)
    typical = rng.choice(values, (originals, attributes), p=_shares(0.35 ** np.arange(values)))
    rows = typical[rng.choice(originals, baskets, p=_shares(1 / np.arange(1, originals + 1)))]
    return _attribute_table(_perturbed(rows, 0.04, values, rng), values)


def long_baskets(baskets=20_000, items=5_000, length=150, topics=20, seed=6):
    """Baskets like documents: many common words, and the words of one topic."""
    rng = np.random.default_rng(seed)
    keys = _keys(1 + rng.gamma(4, length / 4, baskets).astype(np.int64))
    ranks = rng.choice(items, len(keys), p=_shares(1 / np.arange(10, items + 10)))
    topic_start = rng.integers(1, topics + 1, baskets) * (items // (topics + 1))
    on_topic = rng.random(len(keys)) < 0.4
    return _table(keys, (ranks + on_topic * topic_start[keys]) % items)


def text_items(table):
    """Name the items like products, in 8 to 30 bytes."""
    kinds = ["tea", "rye bread", "sparkling water", "extra virgin olive oil"]
    numbers = range(pc.max(table["item"]).as_py() + 1)
    names = pa.array([f"{kinds[number % len(kinds)]} {number:04}" for number in numbers])
    return table.set_column(1, "item", names.take(table["item"]))


def wide_keys(table):
    """Scatter the basket keys over 63 bits. An odd multiplier keeps them distinct."""
    keys = table["basket"].to_numpy().astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    return table.set_column(0, "basket", pa.array((keys & np.uint64(2**63 - 1)).astype(np.int64)))


def text_keys(table):
    """Turn the basket keys into order numbers such as `ORD-000000042`."""
    digits = pc.utf8_lpad(table["basket"].cast(pa.string()), 9, "0")
    return table.set_column(0, "basket", pc.binary_join_element_wise("ORD", digits, "-"))


def shuffled(table, seed=7):
    return table.take(np.random.default_rng(seed).permutation(len(table)))


def _shares(weights):
    return weights / weights.sum()


def _keys(lengths):
    return np.repeat(np.arange(len(lengths)), lengths)


def _perturbed(rows, chance, values, rng):
    return np.where(rng.random(rows.shape) < chance, rng.integers(values, size=rows.shape), rows)


def _attribute_table(rows, values):
    baskets, attributes = rows.shape
    items = rows + values * np.arange(attributes)
    return _table(_keys(np.full(baskets, attributes)), items.ravel())


def _table(keys, items):
    pairs = np.sort(keys << 32 | items)
    pairs = pairs[np.diff(pairs, prepend=-1) != 0]
    return pa.table({"basket": (pairs >> 32).astype(np.int32), "item": pairs.astype(np.int32)})


def planted_facts(rows):
    """SQL for noisy facts in eight dimensions. In period 1, amounts fall 40% in one segment."""
    widths = (3, 5, 8, 12, 20, 6, 30, 10)
    members = (f"'v' || hash(range * 16 + {n}) % {width} AS d{n}" for n, width in enumerate(widths))
    return f"""
        SELECT {", ".join(members)}, (hash(range * 16 + 8) % 2)::INT AS period,
               (1 + hash(range * 16 + 9) % 5)::INT AS units,
               units * (1 + d0[2:]::INT) * -ln((1 + hash(range * 16 + 10) % 9999) / 10000)
               * if(period = 1 AND d2 = 'v3' AND d5 = 'v1', 0.6, 1) AS amount
        FROM range({rows})"""
