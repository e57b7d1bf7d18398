"""Aggregates such as sum(revenue), over a pattern's items in the baskets that hold it."""

from itertools import pairwise

import numpy as np
import pyarrow as pa

from dmql.kernels.itemsets.matching import find_holders
from dmql.planner.arrays import Array, table_of, to_arrow
from dmql.planner.baskets import BasketData, Baskets
from dmql.planner.context import Context
from dmql.planner.expression import Expression
from dmql.tasks.shared.patterns.search import Found

_MATCHES_PER_QUERY = 1 << 23


def aggregate(
    context: Context,
    measures: list[Expression],
    data: BasketData,
    part: Baskets,
    found: Found,
    itemsets: Array,
) -> list[pa.ChunkedArray]:
    """Each measure's value for each of the given rows of the itemsets."""
    engine = context.engine
    distinct, places = np.unique(itemsets, return_inverse=True)
    pairs = found.recode(part.pairs, len(data.vocabulary))
    kept = np.flatnonzero(pairs.items < len(found.codes))
    rows = to_arrow(kept if part.rows is None else part.rows[kept])
    lines = {
        "basket": to_arrow(pairs.baskets[kept]),
        "item": to_arrow(pairs.items[kept]),
        "line": rows,
    }
    inputs = {name: column.take(rows) for name, column in data.inputs.items()}
    # A row with several items must still count once.
    attributes = data.vocabulary.attributes
    once = "DISTINCT ON (pattern, line)" if len(attributes) > 1 or attributes[0].is_list else ""

    sizes = np.cumsum(found.patterns.counts[distinct] * np.diff(found.patterns.offsets)[distinct])
    bounds = [0, *(np.flatnonzero(np.diff(sizes // _MATCHES_PER_QUERY)) + 1), len(distinct)]
    tables = []
    for start, end in pairwise(bounds):
        patterns = found.patterns.take(distinct[start:end].astype(np.uint32))
        matches = find_holders(patterns, pairs, len(found.codes))
        # DuckDB knows no sizes of Arrow tables, and would pair every line with its item's patterns.
        members = patterns.take(matches.patterns)
        lengths = np.diff(members.offsets)
        held = {
            "pattern": to_arrow(np.repeat(matches.patterns, lengths)),
            "basket": to_arrow(np.repeat(matches.baskets, lengths)),
            "item": to_arrow(members.items),
        }
        with engine.scratch_space():
            tables.append(
                context.read(
                    f"SELECT {', '.join(measure.sql for measure in measures)}\n"
                    f"FROM (SELECT {once} * FROM {engine.expose(table_of(held))}\n"
                    f"JOIN {engine.expose(table_of(lines | inputs))} USING (basket, item))\n"
                    "GROUP BY pattern ORDER BY pattern ASC"
                )
            )
    return list(pa.concat_tables(tables).take(to_arrow(places)).columns)
