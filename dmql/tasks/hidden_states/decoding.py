"""APPLY for a hidden Markov model: how likely each sequence is, and its likeliest states."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dmql.catalog.store import Entry
from dmql.kernels.series.hidden_markov import Chain, decode
from dmql.kernels.workers import parallel_map
from dmql.planner import arrays
from dmql.planner.arrays import Array
from dmql.planner.elements import owners
from dmql.planner.event_rows import restored_events
from dmql.planner.options import Option, boolean
from dmql.planner.partitions import rows_by_partition
from dmql.planner.results import led_by
from dmql.planner.task import Request, Use
from dmql.sql import quote_name
from dmql.tasks.hidden_states.model import READ_COLUMNS, Model, observed, places_of, symbol_names
from dmql.tasks.hidden_states.training import Observations
from dmql.wording import counted


class _Decoded(NamedTuple):
    logs: Array
    path_logs: Array
    states: pa.Array
    """By step, as are the chances."""
    chances: pa.Array


def _decoded(model: Model, symbols: Array, starts: Array) -> _Decoded:
    """A symbol that the model lacks makes the likelihood 0, but tells nothing about the states."""
    if not model.states:  # The partition is new.
        model = Model([""], [], Chain(np.zeros(1), np.zeros((1, 1)), np.zeros((0, 1))))
    size, owner = len(model.states), owners(starts)
    chain = model.chain._replace(emissions=np.vstack([model.chain.emissions, np.ones(size)]))
    observations = Observations(symbols, starts, size)
    logs, path_logs = observations.expect(chain).logs, np.zeros(len(starts) - 1)
    scores, path = np.empty((len(symbols), size)), np.zeros(len(symbols), np.int64)
    with np.errstate(divide="ignore"):
        logged = Chain(*map(np.log, chain))

    def run(piece: tuple[int, int]) -> None:
        first, stop = piece
        decode(
            logged,
            observations.symbols,
            starts[first : stop + 1],
            scores,
            path,
            path_logs[first:stop],
        )

    parallel_map(run, observations.pieces)
    is_lost, names = np.isinf(logs)[owner], arrays.strings(model.states)
    strange = owner[symbols == len(model.symbols)]
    logs[strange] = path_logs[strange] = -np.inf
    chances = pa.MapArray.from_arrays(
        arrays.to_arrow(np.arange(len(symbols) + 1, dtype=np.int32) * size),
        names.take(arrays.to_arrow(np.tile(np.arange(size), len(symbols)))),
        arrays.to_arrow(observations.chances.ravel()),
    ).take(arrays.to_arrow(np.arange(len(symbols)), nulls=is_lost))
    return _Decoded(logs, path_logs, names.take(arrays.to_arrow(path, nulls=is_lost)), chances)


def _apply(request: Request, entry: Entry) -> pa.Table:
    data, source, engine = restored_events(request, entry), request.source, request.context.engine
    listed = [READ_COLUMNS, *map(quote_name, entry.details["partition_columns"])]
    stored = engine.query(f"SELECT {', '.join(listed)} FROM {quote_name(entry.name)}")
    own_rows = rows_by_partition(stored.select(range(4, stored.num_columns)), data.partitions)
    engine.note("Run the forward, backward and Viterbi passes over each sequence.")
    names, keys, places = data.baskets.sorted_keys(source)
    names = names[:-1] if data.clock and not source.keys else names
    symbols, by_step = symbol_names(data), request.settings["by_step"]
    tables, ranks, impossible = [], [], 0
    for part, rows in zip(data.parts(), own_rows, strict=True):
        model = Model.of(stored.take(arrays.to_arrow(rows)), request.statement.span)
        codes, starts = observed(part, source.span)
        found = _decoded(model, places_of(symbols, model.symbols)[codes], starts)
        impossible += int(np.isinf(found.logs).sum())
        own = places if part.numbers is None else places[part.numbers]
        ranks.append(own[owners(starts)] if by_step else own)
        observations = data.vocabulary.items.take(arrays.to_arrow(codes))
        tables.append(_steps(found, starts, observations) if by_step else _sequences(found, starts))
    if impossible:
        request.context.notices.append(
            f"{entry.name} cannot give {counted(impossible, 'sequence')}, whose likelihood is 0. "
            "Only a symbol that it has never seen is passed over in finding the states."
        )
    rank = np.concatenate(ranks)
    order = np.argsort(rank, kind="stable")
    leading = [key.take(arrays.to_arrow(rank[order])) for key in keys[: len(names)]]
    return led_by(pa.concat_tables(tables).take(arrays.to_arrow(order)), names, leading)


def _sequences(found: _Decoded, starts: Array) -> pa.Table:
    columns = {
        "length": arrays.to_arrow(np.diff(starts)),
        "likelihood": arrays.to_arrow(np.exp(found.logs)),
        "log_likelihood": arrays.to_arrow(found.logs),
        "states": pa.ListArray.from_arrays(arrays.to_arrow(starts.astype(np.int32)), found.states),
        "path_log_probability": arrays.to_arrow(found.path_logs),
    }
    return arrays.table_of(columns)


def _steps(found: _Decoded, starts: Array, symbols: pa.Array) -> pa.Table:
    positions = arrays.to_arrow(np.arange(starts[-1]) - starts[owners(starts)] + 1)
    return arrays.table_of(
        {
            "position": positions,
            "symbol": symbols,
            "state": found.states,
            "probabilities": found.chances,
        }
    )


APPLY = Use(
    _apply, (Option("by_step", boolean, "Gives a row for each step, and not each sequence."),)
)
