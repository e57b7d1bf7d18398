"""Sets each class of one partition against the rest, choosing a support if none is given."""

import math
from collections.abc import Callable
from fractions import Fraction
from functools import cache, partial

import numpy as np
import pyarrow as pa

from dmql.kernels.patterns import Allowance, ExcessError
from dmql.planner.arrays import Array, floats, to_arrow
from dmql.planner.options import show_share
from dmql.planner.results import is_ordered_by
from dmql.planner.task import Outcome, Request
from dmql.tasks.associations.chance import surprise
from dmql.tasks.associations.measures import MEASURES, Counts
from dmql.tasks.contrasts.distinct import distinct
from dmql.tasks.contrasts.found import Contrasts, Finder
from dmql.tasks.contrasts.thresholds import THRESHOLDS, criteria_for
from dmql.tasks.shared.patterns.descent import AUTOMATIC_ROWS, automatic_count, descend
from dmql.wording import left_to_chance

COLUMNS = (
    *("class", "items", "length", "count", "support", "other_count", "other_support"),
    *("growth", "difference", "p_value"),
)
_WIDE_LENGTH = 2
_FEWEST_BASKETS = 100
"""With fewer, hardly any contrast could be told from luck."""
_CAUTION = 4
"""A factor on the candidates. With it, about one table of noise in ten still has a contrast."""


class Partition:
    def __init__(
        self,
        request: Request,
        finder: Finder,
        sizes: Array,
        targets: list[int],
        allowance: Allowance,
    ) -> None:
        """`sizes` are by class, and `targets` the classes to describe."""
        self._request, self._finder, self._allowance = request, finder, allowance
        self._sizes, self._targets, self._total = sizes, targets, int(sizes.sum())
        self._largest = int(sizes[targets].max(initial=1))
        self._log_tests = np.zeros(finder.longest + 2)
        if targets and "significance" in request.settings:
            self._log_tests = finder.log_candidates() + math.log(len(targets))

    def outcome(self, names: pa.Array) -> Outcome:
        clauses, settings = self._request.clauses, self._request.settings
        given = {own.name: float(settings[own.name]) for own in THRESHOLDS if own.name in settings}
        outcome = Outcome(pa.Table.from_arrays([], []), given)
        reaching = "".join(f" and reaches {settings.describe(name)}" for name in given)
        outcome.why_empty = f"No pattern is commoner in its class{reaching}."
        if not self._targets:
            found, outcome.why_empty = Contrasts.joined([]), "There are no two classes to compare."
        elif clauses.limit and (not clauses.order_by or is_ordered_by(clauses, "difference")):
            found = self._find_best(clauses.limit)
        elif given.keys() & {"support", "count", "difference"}:
            found = self._find(Fraction(0), 1, self._allowance)
        elif given or self._request.modifiers or self._commonest():
            found = self._explore(outcome, lambda every: every)
        else:
            found = self._find_distinct(outcome)
        outcome.table = self._tabulate(found.best(self._request.kept_rows), names)
        return outcome

    def _commonest(self) -> int | None:
        """How many are asked for, if the statement wants those of the greatest count."""
        clauses = self._request.clauses
        return clauses.limit if is_ordered_by(clauses, "count") else None

    def _find(
        self, support: Fraction, count: int, allowance: Allowance, limit: int | None = None
    ) -> Contrasts:
        classes = {}
        for label, size in zip(self._targets, self._sizes[self._targets].tolist(), strict=True):
            floor = max(count, math.ceil(support * size))
            own = criteria_for(self._request, size, self._total - size, floor, self._log_tests)
            if limit and support and not (own.is_minimal or self._finder.keeps_best):
                # Others could not be among the best.
                own = own._replace(
                    least_score=max(own.least_score, math.ceil(support * size * own.other))
                )
            classes[label] = own
        return self._finder.find(classes, allowance, limit)

    def _find_best(self, limit: int) -> Contrasts:
        """A difference needs as much support, so rare patterns wait until they could matter."""
        support = self._finder.descent
        while support * self._largest > 1:
            found = self._find(support, 1, self._allowance.copy(), limit).best(limit)
            reached = found.differences[-1] if found.patterns.size == limit else 0.0
            if reached >= float(support):
                return found
            support = max(support * self._finder.descent, Fraction(reached * (1 - 1e-9)))
        return self._find(Fraction(0), 1, self._allowance.copy(), limit).best(limit)

    def _find_distinct(self, outcome: Outcome) -> Contrasts:
        outcome.notices.append(
            "No threshold was given, so a pattern is listed only if its growth is a quarter "
            "above that of each listed part of it."
        )
        is_contiguous = bool(self._request.settings["contiguous"])
        found = self._explore(outcome, partial(distinct, is_contiguous=is_contiguous))
        log_candidates = self._finder.log_candidates()[np.diff(found.patterns.offsets)]
        log_candidates += math.log(len(self._targets) * _CAUTION)
        is_lucky = (surprise(self._counts(found)) < log_candidates) & (
            self._total >= _FEWEST_BASKETS
        )
        if lucky := int(is_lucky.sum()):
            outcome.why_empty = None
            outcome.notices.append(left_to_chance(lucky, "pattern"))
        return found.where(~is_lucky)

    def _explore(self, outcome: Outcome, select: Callable[[Contrasts], Contrasts]) -> Contrasts:
        """Counts are tried in the largest class, and scaled for the others."""
        limit, largest = self._commonest(), self._largest
        if self._finder.is_wide and "max_length" not in self._request.settings:
            longest = max(_WIDE_LENGTH, self._request.settings["min_length"] or 0)
            self._finder.longest = min(self._finder.longest, longest)
            outcome.notices.append(
                f"No support was given for wide data, so max_length = {longest} was chosen."
            )

        @cache
        def probe(count: int) -> Array | None:
            allowance = self._allowance.copy(30 * (limit or AUTOMATIC_ROWS))
            try:
                found = self._find(
                    Fraction(count * (not limit), largest), count if limit else 2, allowance
                )
            except ExcessError:
                return None
            found = select(found)
            counts = found.patterns.counts
            return counts if limit else counts * largest // self._sizes[found.classes]

        if limit:
            count, counts = descend(probe, limit, 1, largest // 2, largest)
            return self._find(Fraction(0), count - (len(counts) < limit), self._allowance)
        count = automatic_count(probe, 2, largest, is_nested=True)
        if probe(count) is None:
            outcome.notices.append(
                "No support was given, and any gives too many patterns or none, "
                f"so the {AUTOMATIC_ROWS:,} with the greatest difference were mined."
            )
            return select(self._find_best(AUTOMATIC_ROWS))
        support = Fraction(min(count, largest), largest)
        outcome.thresholds = outcome.thresholds | {"support": float(support)}
        outcome.notices.append(
            f"No support was given, so {show_share(support)} of each class was chosen."
        )
        return select(self._find(support, 2, self._allowance))

    def _counts(self, found: Contrasts) -> Counts:
        """Of holding each pattern against being in its class."""
        counts, own = 1.0 * found.patterns.counts, 1.0 * self._sizes[found.classes]
        return Counts(counts + found.others, own, counts, self._total)

    def _tabulate(self, found: Contrasts, names: pa.Array) -> pa.Table:
        offsets, _, counts = found.patterns
        own, others = self._sizes[found.classes], found.others
        rest = self._total - own
        with np.errstate(divide="ignore"):
            growth = counts * rest / (others * own)
        p_values = MEASURES["p_value"].values(self._counts(found))
        numbers = (np.diff(offsets), counts, counts / own, others, others / rest, growth)
        columns = [names.take(to_arrow(found.classes)), self._finder.spell(found.patterns)]
        columns += map(to_arrow, (*numbers, found.differences))
        return pa.Table.from_arrays([*columns, floats(p_values)], COLUMNS)
