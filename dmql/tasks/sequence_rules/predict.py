"""APPLY and EVALUATE for stored sequence rules: what comes next, and how often that is right."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dmql.catalog.store import Entry
from dmql.kernels.patterns import Patterns
from dmql.kernels.sequences.course import Course
from dmql.kernels.sequences.searches import all_holders
from dmql.kernels.timeline import Timeline
from dmql.kernels.workers import slices
from dmql.planner import arrays
from dmql.planner.arrays import Array, to_numpy
from dmql.planner.encoding import encode, inverse, places_among
from dmql.planner.event_rows import restored_events
from dmql.planner.events import Sequences
from dmql.planner.options import UNLIMITED, Option, positive_whole
from dmql.planner.partitions import rows_by_partition
from dmql.planner.task import Request, Use
from dmql.tasks.associations.recommend import hit_rates, offers_table, stored_rules
from dmql.tasks.sequences.search import without
from dmql.tasks.sequences.stored import Matcher

_TRIALS_PER_BATCH = 1 << 24


class Predictor:
    """Stored rules with one item each, best first, beside the sequences that they are for."""

    def __init__(self, request: Request, model: Entry) -> None:
        self._top, self._is_unordered = request.settings["top"], model.details.get("is_unordered")
        self.rules = stored_rules(request, model, "consequent[1]", "len(flatten(antecedent))")
        self.data = restored_events(request, model)
        self.matcher = Matcher(self.rules[0], self.data, model.details, request.source)
        self.consequents, self.items = encode(self.rules[1])

    def parts(self) -> Iterator[tuple[Sequences, Array]]:
        """Each partition's sequences with its own rules."""
        columns = self.rules.select(range(4, self.rules.num_columns))
        return zip(self.data.parts(), rows_by_partition(columns, self.data.partitions), strict=True)

    def fire(self, rules: Array, timeline: Timeline) -> tuple[Array, Array]:
        """Rules and their sequences: by sequence, the best for each item, and `top` at most."""
        found = [np.zeros(0, np.int64)]
        for piece in slices(timeline.size, max(_TRIALS_PER_BATCH // max(len(rules), 1), 256)):
            own = without(timeline.take(np.arange(piece.start, piece.stop)), self.matcher.allowed)
            held, holders = self._open_matches(rules, own)
            keys = np.sort((holders + piece.start) << 32 | rules[held])
            offers = keys >> 32 << 32 | self.consequents[keys & 0xFFFFFFFF]
            keys = keys[np.sort(np.unique(offers, return_index=True)[1])]
            found.append(
                keys[np.arange(len(keys)) - np.searchsorted(keys >> 32, keys >> 32) < self._top]
            )
        keys = np.concatenate(found)
        return keys & 0xFFFFFFFF, keys >> 32

    def _open_matches(self, rules: Array, timeline: Timeline) -> tuple[Array, Array]:
        """The antecedents that an event right after the last could follow, within the limits."""
        matcher = self.matcher
        if self._is_unordered:
            return matcher.holders(rules, timeline)
        offsets, steps, counts = matcher.patterns.take(rules.astype(np.uint32))
        ended = timeline.ended_by(len(matcher.numbers))
        numbers = np.append(
            np.where(matcher.numbers < matcher.item_count, matcher.numbers + 1, UNLIMITED), 0
        )
        limits = matcher.timing.limits(ended)
        ends = np.repeat(ended.starts[1:] - 1, np.diff(ended.starts))
        after = np.maximum(
            np.minimum(limits.after, ends), np.arange(1, len(ends) + 1, dtype=np.uint32)
        )
        patterns = Patterns(
            offsets + np.arange(len(offsets)),
            np.insert(steps + np.uint32(1), offsets[1:], 0),
            counts,
        )
        return all_holders(
            patterns,
            Course.of(ended, numbers, matcher.item_count + 1),
            limits._replace(after=after),
        )


def _apply(request: Request, model: Entry) -> pa.Table:
    predictor = Predictor(request, model)
    request.context.engine.note("Predict each sequence's next items, by its most confident rules.")
    fired, numbers = [], []
    for part, own_rules in predictor.parts():
        rules, sequences = predictor.fire(own_rules, part.timeline)
        fired.append(rules)
        numbers.append(sequences if part.numbers is None else part.numbers[sequences])
    if not any(map(len, fired)):
        request.context.notices.append(f"No rule of {model.name} applies to any sequence.")
    return offers_table(request, predictor.data.baskets, predictor.rules, fired, numbers)


def _evaluate(request: Request, model: Entry) -> pa.Table:
    predictor, top = Predictor(request, model), request.settings["top"]
    request.context.engine.note("Hide each sequence's last element, and see if it is predicted.")
    items = predictor.data.vocabulary.items
    numbers, ascending = places_among(items, predictor.items), to_numpy(pc.sort_indices(items))
    trials = hits = commonest_hits = covered = 0
    for part, own_rules in predictor.parts():
        timeline = without(part.timeline, predictor.matcher.allowed)
        timeline = timeline.take(np.flatnonzero(np.diff(timeline.starts) > 1))
        owners = np.repeat(np.arange(timeline.size), np.diff(timeline.firsts[timeline.starts]))
        is_hidden = np.arange(len(owners)) >= timeline.firsts[timeline.starts[1:] - 1][owners]
        shown = timeline.keeping(~is_hidden)
        owners, hidden = owners[is_hidden], timeline.items[is_hidden]
        rules, sequences = predictor.fire(own_rules, shown)
        is_hit = np.isin(
            owners << 32 | numbers[hidden], sequences << 32 | predictor.consequents[rules]
        )
        counts = np.bincount(shown.items, minlength=len(items))
        ranks = inverse(ascending[np.argsort(-counts[ascending], kind="stable")])
        trials, covered = trials + timeline.size, covered + len(arrays.distinct(sequences))
        hits += len(arrays.distinct(owners[is_hit]))
        commonest_hits += len(arrays.distinct(owners[ranks[hidden] < top]))
    request.context.notices.append(
        f"Each sequence's last element was hidden, and the top {top:,} were predicted. "
        f"Sequences that {model.name} was mined from will flatter it."
    )
    return hit_rates(hits, commonest_hits, covered, trials)


APPLY = Use(
    _apply, (Option("top", positive_whole, "The most items to predict for a sequence.", UNLIMITED),)
)
EVALUATE = Use(
    _evaluate, (Option("top", positive_whole, "How many items each trial may predict.", 5),)
)
