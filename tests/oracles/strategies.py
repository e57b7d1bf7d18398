"""Small random inputs and questions, and their spelling in DMQL."""

from dataclasses import dataclass, field
from fractions import Fraction

import pyarrow as pa
from hypothesis import note
from hypothesis import strategies as st

from tests.oracles.itemsets import Search
from tests.oracles.rules import EXTRA_MEASURES, RuleOptions

# Sorting the numbers as text, or the text by a locale, would give another order.
ALPHABETS = [
    ("a", "b", "c", "d", "e", "f"),
    ("", "B", "a", "a,b", "it's", "茶"),
    (-3, 0, 2, 10, 100, 2**40),
]
_SHARES = ("0.1", "0.2", "0.25", "0.3", "0.4", "0.5", "0.6", "0.75", "1")
_BOUNDS = {
    "lift": ("0.8", "1", "1.2", "1.5", "2"),
    "leverage": ("-0.05", "0", "0.04", "0.125"),
    "conviction": ("0.8", "1", "1.5", "2"),
    "chi_squared": ("0", "0.5", "2", "4"),
    "p_value": ("0.05", "0.3", "0.7"),
    "odds_ratio": ("0", "1", "2", "4"),
    **dict.fromkeys(("kulczynski", "imbalance", "jaccard", "cosine", "coverage"), _SHARES),
}


@dataclass(frozen=True)
class Source:
    """A table, the baskets that it stands for, and the clauses that say so."""

    table: pa.Table = field(repr=False)
    baskets: list[frozenset]
    related_to: str
    group_by: str = ""

    @property
    def items(self):
        return sorted(frozenset().union(*self.baskets))

    def clauses(self, name="t"):
        return f"RELATED TO {self.related_to} FROM {name} {self.group_by}"


def _item_type(alphabet):
    return pa.string() if isinstance(alphabet[0], str) else pa.int64()


@st.composite
def _item_lists(draw, alphabet):
    """Baskets as lists with repeats and NULLs. Many are copies, so that counts tie."""
    subset = st.tuples(*[st.booleans()] * len(alphabet)).map(
        lambda flags: [item for item, held in zip(alphabet, flags, strict=True) if held]
    )
    originals = draw(st.lists(subset, min_size=1, max_size=8))
    lists = originals + draw(st.lists(st.sampled_from(originals), max_size=6))
    extras = st.lists(st.sampled_from([*alphabet, None]), max_size=2)
    return [items + draw(extras) for items in lists]


def _baskets(lists):
    return [frozenset(items) - {None} for items in lists]


@st.composite
def long_tables(draw, alphabet=None):
    """Shuffled rows (basket, item, revenue); the nth basket has the key n."""
    alphabet = alphabet or draw(st.sampled_from(ALPHABETS))
    lists = draw(_item_lists(alphabet))
    rows = [(key, item) for key, items in enumerate(lists) for item in items or [None]]
    draw(st.randoms(use_true_random=True)).shuffle(rows)
    keys, items = zip(*rows, strict=True)
    columns = {
        "basket": pa.array(keys),
        "item": pa.array(items, _item_type(alphabet)),
        "revenue": pa.array([None if n % 7 == 6 else n * n for n in range(len(rows))]),
    }
    return Source(pa.table(columns), _baskets(lists), "item", "GROUP BY basket")


@st.composite
def list_tables(draw):
    alphabet = draw(st.sampled_from(ALPHABETS))
    lists = draw(_item_lists(alphabet))
    column = pa.array(lists, pa.list_(_item_type(alphabet)))
    return Source(pa.table({"bought": column}), _baskets(lists), "bought")


@st.composite
def plain_tables(draw):
    """Rows whose attributes become the items `name=value`."""
    values = {"z": ["p", "q"], "x": ["p", "r"], "y": [1, 20]}
    row = st.fixed_dictionaries({n: st.sampled_from([*v, None]) for n, v in values.items()})
    rows = draw(st.lists(row, min_size=1, max_size=12))
    schema = pa.schema({name: _item_type(alphabet) for name, alphabet in values.items()})
    baskets = [frozenset(f"{n}={v}" for n, v in row.items() if v is not None) for row in rows]
    return Source(pa.Table.from_pylist(rows, schema), baskets, "z, x, y")


def sources():
    return st.one_of(long_tables(), list_tables(), plain_tables())


@st.composite
def _sometimes(draw, strategy):
    """Usually None, since many constraints at once leave nothing to compare."""
    return draw(strategy) if draw(st.sampled_from([False, False, False, True])) else None


def _some_of(items, most):
    if not items:
        return st.none()
    chosen = st.lists(st.sampled_from(items), min_size=1, max_size=most, unique=True)
    return _sometimes(chosen.map(tuple))


@st.composite
def searches(draw, items):
    count, support = st.integers(1, 4), st.sampled_from(_SHARES[:6]).map(Fraction)
    thresholds = draw(st.tuples(count) | st.tuples(support) | st.tuples(count, support))
    special = draw(_some_of(items, 3)) if len(thresholds) == 1 else None
    shortest, longest = sorted(draw(st.tuples(st.integers(1, 3), st.integers(2, 4))))
    return Search(
        thresholds=thresholds,
        own_thresholds={item: draw(count | support) for item in special or ()},
        min_length=draw(_sometimes(st.just(shortest))),
        max_length=draw(_sometimes(st.just(longest))),
        containing=draw(_some_of(items, 3)),
        excluding=draw(_some_of(items, 2)),
        limit=draw(_sometimes(st.integers(1, 12))),
    )


@st.composite
def rule_options(draw, items):
    bounded = draw(_some_of([*_BOUNDS], 2)) or ()
    bounds = {name: draw(st.sampled_from(_BOUNDS[name])) for name in bounded}
    if draw(st.booleans()):
        bounds["confidence"] = draw(st.sampled_from(_SHARES))
    return RuleOptions(
        bounds={name: Fraction(text) for name, text in bounds.items()},
        nonredundant=draw(st.booleans()),
        max_antecedent=draw(_sometimes(st.integers(1, 3))),
        max_consequent=draw(_sometimes(st.integers(1, 2))),
        antecedent=draw(_some_of(items, 5)),
        consequent=draw(_some_of(items, 4)),
        analyze=draw(_some_of(EXTRA_MEASURES, 8)) or (),
    )


def noted(statement):
    """It is printed if the example fails."""
    note(statement)
    return statement


def itemsets_statement(source_clauses, search, kind=""):
    return f"MINE {kind} ITEMSETS {source_clauses} {_search_clauses(search)}"


def rules_statement(source_clauses, search, options):
    kind = "NONREDUNDANT ASSOCIATIONS" if options.nonredundant else "ASSOCIATIONS"
    clauses = [f"MINE {kind} {source_clauses}"]
    if options.analyze:
        clauses.append(f"ANALYZE {', '.join(options.analyze)}")
    clauses += [f"WITH {name} THRESHOLD {float(bound)}" for name, bound in options.bounds.items()]
    clauses += _options(options, "max_antecedent", "max_consequent", "antecedent", "consequent")
    return " ".join([*clauses, _search_clauses(search)])


def _search_clauses(search):
    clauses = [_threshold(least) for least in search.thresholds]
    for item, least in search.own_thresholds.items():
        clauses.append(f"{_threshold(least)} FOR {_literal((item,))}")
    clauses += _options(search, "min_length", "max_length", "containing", "excluding")
    if search.limit:
        clauses.append(f"LIMIT {search.limit}")
    return " ".join(clauses)


def _threshold(least):
    if isinstance(least, Fraction):
        return f"WITH support THRESHOLD {least * 100}%"
    return f"WITH count THRESHOLD {least}"


def _options(holder, *names):
    values = {name: getattr(holder, name) for name in names}
    return [f"WITH {name} = {_literal(value)}" for name, value in values.items() if value]


def _literal(value):
    if isinstance(value, tuple):
        return f"({', '.join(map(_literal, value))})"
    return "'" + value.replace("'", "''") + "'" if isinstance(value, str) else str(value)
