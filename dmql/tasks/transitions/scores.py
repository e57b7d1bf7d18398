"""APPLY for a Markov model: how probable each sequence is."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dmql.catalog.store import Entry
from dmql.planner import arrays
from dmql.planner.arrays import Array
from dmql.planner.elements import renumbered
from dmql.planner.encoding import encode, places_among
from dmql.planner.event_rows import restored_events
from dmql.planner.events import Sequences
from dmql.planner.partitions import rows_by_partition
from dmql.planner.results import led_by
from dmql.planner.task import Request, Use
from dmql.sql import quote_name
from dmql.tasks.transitions.moves import moves_of
from dmql.wording import counted


class _Model:
    """The stored rows. A state's number is its place in `states`, and NULL's is the next."""

    def __init__(self, request: Request, entry: Entry) -> None:
        columns = ["source", "target", '"count"', "probability"]
        columns += map(quote_name, entry.details["partition_columns"])
        self.table = request.context.engine.query(
            f"SELECT {', '.join(columns)} FROM {quote_name(entry.name)}"
        )
        sources, targets, counts, probabilities = self.table.columns[:4]
        codes, self.states = encode(pa.chunked_array(sources.chunks + targets.chunks, sources.type))
        self._sources, self._targets = np.split(codes.astype(np.int64), 2)
        self._counts = arrays.to_numpy(counts)
        self._logs = arrays.to_numpy(pc.ln(probabilities), np.float64)
        settings = json.loads(entry.details["metadata"]["thresholds"])
        self._settings = settings[0] if isinstance(settings, list) else settings

    def score(self, rows: Array, part: Sequences, numbers: Array) -> tuple[Array, Array]:
        """Each sequence's transitions and the sum of their logarithms, which cannot underflow."""
        outside, width = len(self.states), int(numbers.max(initial=len(self.states))) + 1
        keys = self._sources[rows] * width + self._targets[rows]
        order = np.argsort(keys)
        keys, logs = np.append(keys[order], width**2), np.append(self._logs[rows[order]], 0)
        unlisted = self._unlisted(rows, width)
        lengths, sums = np.zeros(len(part), np.int64), np.zeros(len(part))
        ends = {name: self._settings[name] for name in ("entries", "exits")}
        for moves in moves_of(renumbered(part.timeline, numbers), outside, **ends):
            wanted = moves.sources.astype(np.int64) * width + moves.targets
            codes, distinct = encode(pa.chunked_array([arrays.to_arrow(wanted)]))
            wanted = arrays.to_numpy(distinct)
            places = np.searchsorted(keys, wanted)
            found = np.where(keys[places] == wanted, logs[places], unlisted[wanted // width])
            lengths += np.bincount(moves.sequences, minlength=len(part))
            sums += np.bincount(moves.sequences, found[codes], len(part))
        return lengths, sums

    def _unlisted(self, rows: Array, width: int) -> Array:
        """By source: the logarithm for a target that the model never saw after it."""
        smoothing = self._settings["smoothing"]
        if not smoothing or not len(rows):
            return np.full(width, -np.inf)
        seen = np.bincount(self._sources[rows], self._counts[rows], width)
        return np.log(smoothing / (seen + smoothing * len(np.unique(self._targets[rows]))))


def _apply(request: Request, entry: Entry) -> pa.Table:
    model, data, source = _Model(request, entry), restored_events(request, entry), request.source
    request.context.engine.note("Add up the logarithms of each sequence's transitions.")
    numbers = places_among(data.vocabulary.items, model.states)
    is_new = numbers == len(model.states)
    numbers[is_new] += np.arange(1, is_new.sum() + 1, dtype=np.uint32)
    lengths, logs = np.zeros(data.size, np.int64), np.zeros(data.size)
    own_rows = rows_by_partition(
        model.table.select(range(4, model.table.num_columns)), data.partitions
    )
    for part, rows in zip(data.parts(), own_rows, strict=True):
        own = slice(None) if part.numbers is None else part.numbers
        lengths[own], logs[own] = model.score(rows, part, numbers)
    if impossible := int(np.isinf(logs).sum()):
        request.context.notices.append(
            f"{entry.name} lacks a transition of {counted(impossible, 'sequence')}, which makes "
            "the probability 0. To allow for the unseen, mine it WITH smoothing = 1."
        )

    names, keys, places = data.baskets.sorted_keys(source)
    names = names[:-1] if data.clock and not source.keys else names
    order = np.argsort(places)
    lengths, logs = lengths[order], logs[order]
    columns = {
        "transitions": arrays.to_arrow(lengths),
        "probability": arrays.to_arrow(np.exp(logs)),
        "log_probability": arrays.to_arrow(logs),
        "perplexity": arrays.to_arrow(np.exp(-logs / np.maximum(lengths, 1)), nulls=lengths == 0),
    }
    return led_by(arrays.table_of(columns), names, keys[: len(names)])


APPLY = Use(_apply)
