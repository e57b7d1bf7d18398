"""What `make benchmark` times: HELP's example of each kind and method, and each other statement."""

import re
from itertools import pairwise
from typing import NamedTuple

from dmql.help import kinds
from dmql.tasks import all_tasks
from tests.benchmarks.grown_demo import statements_for
from tests.hostile.outcomes import source_of, stored_as

_SHOP = """
    DEFINE DIMENSION time FROM calendar AS (time_id, date, month, quarter, year)
    DEFINE DIMENSION store FROM stores AS (store_id, city, state, country)
    DEFINE CUBE shop [time, store] FROM sales: revenue = sum(revenue)
"""
_BY_QUARTER = "COMPUTE CUBE shop BY quarter, state"
_RULES = "MINE ASSOCIATIONS AS bundles RELATED TO item FROM baskets GROUP BY basket WITH support 1%"
_MODEL = "MINE CLASSIFICATION AS leaving ANALYZE churned RELATED TO age, plan FROM customers"
_UNDO_IMPORT = "DROP TABLE IF EXISTS imported"
_LINES = "SELECT string_agg(item, ',') FROM baskets GROUP BY basket"
_STEPS = "SELECT string_agg(page, ' ' ORDER BY time) FROM clicks GROUP BY visitor"

_OWN_EXAMPLES = {
    "CONTRASTS": "MINE CONTRASTS FOR even WHERE visitor % 2 = 0 RELATED TO page FROM clicks "
    "GROUP BY visitor SEQUENCE BY time WITH support 1%, max_length = 3 LIMIT 20"
}
_OWN_SOURCES = {
    "EVALUATE FORECAST": "",
    "EVALUATE OUTLIERS": "ON (SELECT *, age > 75 AS odd FROM customers) WITH label = odd",
}


class Job(NamedTuple):
    title: str
    statement: str
    stored: str = ""
    """Runs once on the database, beforehand."""
    before: str = ""
    """Precedes each run, on the same connection."""

    @property
    def is_query(self):
        return bool(re.match("MINE|COMPUTE|GENERALIZE|APPLY|EVALUATE", self.statement))


def of_kinds(shape="plain"):
    return _examples([topic for topic in kinds() if not topic.is_method], shape)


def of_methods():
    """A kind's first method is its default, which the kind's own example times."""
    pairs = pairwise(kinds())
    return _examples([own for last, own in pairs if own.is_method and last.is_method], "plain")


def _examples(topics, shape):
    scripts = ((topic.title, *statements_for(topic.example, shape)) for topic in topics)
    return [
        Job(title.removeprefix("MINE "), statement, stored)
        for title, stored, statement in scripts
        if statement
    ]


def of_uses():
    for number, task in enumerate(all_tasks().values()):
        kind, name = task.names[0], f"stored{number}"
        _, example = statements_for(_OWN_EXAMPLES.get(kind, task.example), "plain")
        for verb, word, use in (("APPLY", "TO", task.apply), ("EVALUATE", "ON", task.evaluate)):
            if use:
                source = _OWN_SOURCES.get(f"{verb} {kind}", f"{word} {source_of(example)}")
                yield Job(f"{verb} {kind}", f"{verb} {name} {source}", stored_as(name, example))


OTHERS = [
    Job(
        "IMPORT",
        "IMPORT 'sales.csv' AS imported",
        "COPY sales TO 'sales.csv'",
        _UNDO_IMPORT,
    ),
    Job(
        "IMPORT BASKETS",
        "IMPORT BASKETS 'carts.txt' AS imported",
        f"COPY ({_LINES}) TO 'carts.txt' (HEADER false, QUOTE '')",
        _UNDO_IMPORT,
    ),
    Job(
        "IMPORT SEQUENCES",
        "IMPORT SEQUENCES 'steps.txt' AS imported",
        f"COPY ({_STEPS}) TO 'steps.txt' (HEADER false)",
        _UNDO_IMPORT,
    ),
    Job("MINE ... AS name", _MODEL),
    Job("EXPORT MODEL", "EXPORT MODEL leaving AS SQL FOR postgresql", _MODEL),
    Job("REFRESH MODEL", "REFRESH MODEL bundles", _RULES),
    Job("DRILL THROUGH", "DRILL THROUGH bundles ROW 1", _RULES),
    Job("DEFINE HIERARCHY", "DEFINE HIERARCHY market ON customers AS [customer_id, region]"),
    Job("DEFINE DIMENSION", "DEFINE DIMENSION buyer FROM customers AS (customer_id, region)"),
    Job("DEFINE CUBE", "DEFINE CUBE takings [time, store] FROM sales: profit = sum(profit)", _SHOP),
    Job("ROLL UP", "ROLL UP ON time", _SHOP, _BY_QUARTER),
    Job("DRILL DOWN", "DRILL DOWN ON time", _SHOP, _BY_QUARTER),
    Job("SLICE", "SLICE year = 2024", _SHOP, _BY_QUARTER),
    Job("PIVOT ON", "PIVOT ON state", _SHOP, _BY_QUARTER),
    Job("ADD", "ADD product_id", _SHOP, _BY_QUARTER),
    Job("SHOW", "SHOW MODELS", _RULES),
    Job("DROP", "DROP MODEL spare", before=_RULES.replace("bundles", "spare")),
    Job("EXPLAIN", f"EXPLAIN {_RULES}"),
]
