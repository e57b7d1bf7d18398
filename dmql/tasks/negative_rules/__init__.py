"""MINE NEGATIVE RULES."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dmql.errors import Error
from dmql.kernels.codes import histogram, numbers_of
from dmql.kernels.itemsets.rules import no_rules
from dmql.kernels.patterns import Allowance, ExcessError, Patterns, concatenate, no_patterns
from dmql.planner import arrays
from dmql.planner.arrays import Array, to_arrow
from dmql.planner.baskets import Baskets
from dmql.planner.measures import is_count
from dmql.planner.source import Source
from dmql.planner.task import Outcome, Request, Task
from dmql.planner.vocabulary import Speller
from dmql.tasks.associations.measures import MEASURES, Counts
from dmql.tasks.associations.standards import COLUMNS, RULE_OPTIONS, SIDES, Standards
from dmql.tasks.negative_rules.search import Rules, Search
from dmql.tasks.shared.dependence.counting import Counter, as_patterns, read_baskets
from dmql.tasks.shared.dependence.tests import SIGNIFICANCE, Test
from dmql.tasks.shared.patterns import search as itemsets
from dmql.tasks.shared.patterns.limits import allowance_of, constraints_of, flags_of
from dmql.tasks.shared.patterns.miner import baskets_behind
from dmql.tasks.shared.patterns.options import PATTERN_OPTIONS
from dmql.tasks.shared.patterns.support import Support
from dmql.wording import some

_NOT = "not "


class _Miner:
    def __init__(self, request: Request) -> None:
        self._request, self._test = request, Test(request.settings)
        self._standards = Standards(request)
        self._standards.show(s for s in request.clauses.analyze if not is_count(s, request.source))
        self.data = read_baskets(request, list(SIDES))
        self._constraints = constraints_of(request, self.data.vocabulary)
        self._sides = [flags_of(side, request, self.data.vocabulary) for side in SIDES]
        request.context.engine.note("Count the baskets that hold each itemset and lack each item.")

    def mine(self, part: Baskets) -> Outcome:
        request, vocabulary = self._request, self.data.vocabulary
        longest = min(self._constraints.max_length - 1, self._standards.lengths[0][1])
        held = replace(self._constraints, min_length=1, max_length=max(longest, 1), required=())
        search = itemsets.Search(part.pairs, vocabulary.items, held, None)
        support, allowance = (
            Support(request, len(part), "basket"),
            allowance_of(request, vocabulary),
        )

        def counts_at(count: int, room: Callable[[int], Allowance]) -> Array:
            return search.run(count, room(1)).patterns.counts

        try:
            least = support.given or support.choose(counts_at, allowance, search.ceiling)
            patterns, codes, *_ = search.run(least, allowance.copy())
            is_frequent = np.zeros(len(vocabulary), np.bool_)
            is_frequent[codes[patterns.items]] = True
            counter = Counter.of(part.pairs, vocabulary, is_frequent, request.source)
            numbers = numbers_of(counter.codes, len(vocabulary))[codes]
            patterns = patterns._replace(items=numbers[patterns.items])
            is_mirrored, found = self._are_mirrored(counter, part), []
            if longest:
                found = self._find(counter, patterns, least, ~is_mirrored, allowance)
                # In a two-by-two table, the mirrored rules are all that there is to find.
                if is_mirrored.any() and not any(len(rules.counts) for rules in found):
                    is_mirrored[:] = False
                    found = self._find(counter, patterns, least, ~is_mirrored, allowance)
        except ExcessError as excess:
            raise support.too_large(excess, "rules or itemsets", "raise the confidence") from None
        outcome = support.outcome(
            self._table(found, counter),
            least,
            lambda threshold: f"No such rule reaches {threshold} with {self._test}.",
            self._standards.thresholds() | self._test.thresholds,
        )
        if is_mirrored.any():
            attributes = np.unique(~counter.families[is_mirrored])
            names = some([vocabulary.attributes[n].expression.name for n in attributes])
            outcome.notices.append(
                f"No value of {names} is taken as absent, since lacking one of two values is "
                "having the other. MINE ASSOCIATIONS gives those rules."
            )
        return outcome

    def _find(
        self, counter: Counter, itemsets: Patterns, least: int, may_lack: Array, room: Allowance
    ) -> list[Rules]:
        found = []
        for rules in Search(counter, itemsets, least, may_lack).run(self._test.bar):
            found.append(self._wanted(rules, counter))
            room.spend(len(found[-1].counts), found[-1].antecedents.size)
        return found

    def _are_mirrored(self, counter: Counter, part: Baskets) -> Array:
        """By item, whether its absence only says that a column has its other value.

        It says more where NULL is as common as that value. An item that is asked for is kept.
        """
        vocabulary, is_mirrored = self.data.vocabulary, np.zeros(len(counter.codes), np.bool_)
        for family in np.unique(counter.families[counter.families < 0]):
            first, end = vocabulary.starts[~family : ~family + 2]
            items = part.pairs.items
            is_own = (items >= first) & (items < end)
            values = np.full(len(part), len(vocabulary), items.dtype)
            values[part.pairs.baskets[is_own]] = items[is_own]
            counts = histogram(values, len(vocabulary) + 1).astype(np.int64)
            if np.count_nonzero(counts[:-1]) == 2:
                members = counter.families == family
                other = len(part) - counts[-1] - counts[counter.codes[members]]
                is_mirrored[members] = other > counts[-1]
        for flags in (*self._sides, *self._constraints.required):
            if flags is not None:
                is_mirrored &= ~flags[counter.codes]
        return is_mirrored

    def _wanted(self, rules: Rules, counter: Counter) -> Rules:
        def among(flags: Array, side: Array) -> Array:
            return np.tile(flags[counter.codes], 2)[side]

        standards, sides = self._standards, (rules.antecedents, rules.consequents[:, None])
        kept = np.full(len(rules.counts), sides[0].shape[1] + 1 >= self._constraints.min_length)
        for name, bound in {"confidence": standards.confidence, **standards.bounds}.items():
            kept &= MEASURES[name].passes(rules.counts, counter.pairs.basket_count, bound)
        for flags, side in zip(self._sides, sides, strict=True):
            kept &= flags is None or among(flags, side).all(axis=1)
        for flags in self._constraints.required:
            kept &= among(flags, np.hstack(sides)).any(axis=1)
        return Rules(*(own[kept] for own in rules))

    def _table(self, found: list[Rules], counter: Counter) -> pa.Table:
        total, width = counter.pairs.basket_count, len(counter.codes)
        antecedents = concatenate(no_patterns(), *(as_patterns(own.antecedents) for own in found))
        consequents = np.concatenate([np.zeros(0, np.int64), *(own.consequents for own in found)])
        rules = np.concatenate([no_rules(), *(own.counts for own in found)])
        a, b, ab, _ = counts = Counts.of(rules, total)
        expected, last = (
            a * (total - b) / max(total, 1),
            antecedents.items[antecedents.offsets[1:] - 1],
        )
        order = np.lexsort((-expected, -MEASURES["conviction"].values(counts)))
        order = order[: self._request.kept_rows].astype(np.uint32)
        speller, left = Speller(self._literals(counter.items)), antecedents.take(order)
        right = as_patterns(consequents[order, None])
        return arrays.table_of(
            {
                "antecedent": speller.chunked(left.offsets, left.items),
                "consequent": speller.chunked(right.offsets, right.items),
                **self._standards.columns(rules[order], total),
                "absent": counter.items.take(
                    to_arrow(np.maximum(last, consequents)[order] - width)
                ),
                "exceptions": to_arrow((a - ab)[order].astype(np.int64)),
                "expected": to_arrow(expected[order]),
            }
        )

    def _literals(self, items: pa.Array) -> pa.Array:
        """Each item as text, and then each one's absence."""
        try:
            texts = items.cast(pa.string())
        except pa.ArrowException:
            message = "Negative rules write their items as text, and these cannot be."
            raise Error(message, self._request.source.span, "Cast them to VARCHAR.") from None
        prefix, nothing = arrays.strings([_NOT, ""])
        return pa.concat_arrays([texts, pc.binary_join_element_wise(prefix, texts, nothing)])


def _rows_behind(source: Source, details: dict[str, Any], row: pa.Table) -> str:
    """Those of the baskets that bear the rule out."""
    absent, engine = arrays.whole(row["absent"]), source.context.engine
    texts = [text for side in SIDES for text in row[side][0].as_py()]
    texts.remove(_NOT + absent.cast(pa.string())[0].as_py())
    held = engine.expose(arrays.table_of({"text": arrays.strings(texts)}))

    def holds(items: str) -> str:
        listed = engine.query(f"SELECT list({items}) AS items FROM {held}, {engine.expose(row)}")
        return baskets_behind("items")(source, details, listed)

    return f"({holds('cast_to_type(text, absent)')}) AND ({holds('absent')}) IS NOT TRUE"


TASK = Task(
    names=("NEGATIVE RULES", "NEGATIVE ASSOCIATIONS", "NEGATIVE ASSOCIATION RULES"),
    summary="Rules in which one item is absent: what baskets tend to lack, or to hold instead.",
    columns=(*COLUMNS, "absent", "exceptions", "expected"),
    options=(
        *(replace(option, takes_for=option.name == "bins") for option in PATTERN_OPTIONS),
        SIGNIFICANCE,
        *RULE_OPTIONS,
    ),
    main_threshold="support",
    clauses=frozenset({"analyze"}),
    miner=_Miner,
    example="MINE NEGATIVE RULES RELATED TO item FROM baskets GROUP BY basket LIMIT 5",
    rows_behind=_rows_behind,
)
