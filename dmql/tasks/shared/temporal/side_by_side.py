"""One search for the itemsets of several calendars, where a search for each would mostly set up.

Each calendar gets its own copy of every item, so no itemset spans two.
"""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from dmql.kernels.codes import histogram, numbers_of
from dmql.kernels.patterns import Allowance, Patterns
from dmql.planner import arrays
from dmql.planner.arrays import Array
from dmql.planner.options import UNLIMITED
from dmql.tasks.shared.patterns.search import Constraints, Found, Search
from dmql.tasks.shared.temporal.tallies import CalendarBaskets


class SideBySide(Search):
    def __init__(
        self, baskets: CalendarBaskets, items: pa.Array, constraints: Constraints, least: Array
    ) -> None:
        """`least` is each calendar's count."""
        pairs, width, self._totals = baskets.pairs, len(items) + 1, baskets.totals()
        copies = pairs.items
        if len(least) > 1:
            shifts = np.arange(len(least), dtype=np.uint32) * np.uint32(width)
            copies = copies + shifts.repeat(self._totals)[pairs.baskets]
        counts = histogram(copies, len(least) * width).reshape(-1, width)[:, :-1]
        self._calendars, self._codes = np.nonzero((counts >= least[:, None]) & constraints.allowed)
        numbers = numbers_of(self._calendars * width + self._codes, len(least) * width)
        own = replace(
            constraints,
            allowed=constraints.allowed[self._codes],
            required=tuple(flags[self._codes] for flags in constraints.required),
            ancestry=numbers[:-1].reshape(-1, width)[:, constraints.ancestry].reshape(-1, 2),
        )
        super().__init__(
            pairs._replace(items=numbers[copies]),
            items.take(arrays.to_arrow(self._codes)),
            own,
            least[self._calendars] if len(least) > 1 else None,
        )

    def run(self, count: int, allowance: Allowance, max_length: int = UNLIMITED) -> Found:
        """The codes are the vocabulary's, so they repeat."""
        found = super().run(count, allowance, max_length)
        self._copies = found.codes
        is_whole = not self.constraints.required  # An itemset's items all have the same count.
        return found._replace(codes=self._codes[found.codes], has_all_subsets=is_whole)

    def calendars_of(self, found: Found, rows: Array) -> Array:
        firsts = found.patterns.items[found.patterns.offsets[rows]]
        return np.asarray(self._calendars[self._copies][firsts])

    def total_for(self, found: Found, rows: Array) -> Array:
        return np.asarray(self._totals[self.calendars_of(found, rows)])

    def count_holders(self, patterns: Patterns, found: Found) -> Array:
        return super().count_holders(patterns, found._replace(codes=self._copies))
