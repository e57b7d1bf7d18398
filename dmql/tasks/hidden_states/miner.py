"""Learns a hidden Markov model for each partition, or takes one that is given."""

import math

import numpy as np

from dmql.engines.sql_errors import SqlError
from dmql.errors import Error
from dmql.kernels.series.hidden_markov import Chain
from dmql.language import tree
from dmql.language.quoting import path_of
from dmql.planner.bins import BINS
from dmql.planner.events import Sequences, read_events
from dmql.planner.options import Option, at_most, listed, not_negative, whole
from dmql.planner.task import Outcome, Request
from dmql.sql import quote_name
from dmql.tasks.hidden_states.model import (
    COLUMNS,
    MOST_STATES,
    READ_COLUMNS,
    Model,
    observed,
    places_of,
    symbol_names,
)
from dmql.tasks.hidden_states.training import (
    Observations,
    Trained,
    commonest_first,
    first_guess,
    train,
)
from dmql.tasks.paths import steps
from dmql.tasks.shared.models.options import SEED
from dmql.wording import counted, some

OPTIONS = (
    Option("k", at_most(MOST_STATES), "How many states.", 2),
    Option("given", listed, "A table of a model's rows, to take as it is or to start from."),
    Option("passes", whole, "The most rounds of training. With `given`, 0 unless it is set.", 500),
    Option("smoothing", not_negative, "Is added to every expected count.", 0),
    SEED,
    BINS,
)


class HiddenStateMiner:
    def __init__(self, request: Request) -> None:
        self._request, self._settings = request, request.settings
        self.data = read_events(steps.with_step(request), list(COLUMNS[:3]))
        steps.require_one_attribute(self.data, "Hidden states")
        self._names, self._given = symbol_names(self.data), self._read_given()
        request.context.engine.note("Train by Baum and Welch's method.")

    def _read_given(self) -> Model | None:
        if not (given := self._settings.given("given")):
            return None
        if other := self._settings.given("k"):
            raise Error("A given model has its own states, so it takes no k.", other.span)
        path = path_of(given.span.text)
        match given.value.elements:
            case [tree.Scalar(text=text)]:
                name = ".".join(map(quote_name, path or [text]))
            case _:
                raise Error("given takes the name of one table.", given.span)
        context = self._request.context
        try:
            table = context.engine.query(context.scoped(f"SELECT {READ_COLUMNS} FROM {name}"))
        except SqlError as error:
            hint = f"given takes a table with the columns {', '.join(COLUMNS)}."
            raise Error(error.message, given.span, hint) from None
        if not len(table):
            raise Error(f"{given.span.text} has no rows.", given.span)
        return Model.of(table, given.span)

    def mine(self, part: Sequences) -> Outcome:
        codes, starts = observed(part, self._request.source.span)
        settings, model = self._settings, self._given
        rounds = settings["passes"] if "passes" in settings or not model else 0
        if not len(codes) or (model and not rounds):
            empty = Model([], [], Chain(np.zeros(0), np.zeros((0, 0)), np.zeros((0, 0))))
            return Outcome((model or empty).rows(), why_empty="There are no symbols.")
        size = len(model.states) if model else settings["k"]
        if len(codes) * size * 16 > self._request.context.engine.settings.memory:
            message = f"{len(codes):,} steps of {size} states do not fit in the memory limit."
            raise Error(message, hint="Train on a sample of the sequences.")
        names = sorted(self._names[code] for code in np.flatnonzero(np.bincount(codes)))
        symbols = model.symbols if model else names
        if unknown := sorted(set(names).difference(symbols)):
            raise Error(f"The given model never emits {some(unknown)}.", self._request.source.span)
        observations = Observations(places_of(self._names, symbols)[codes], starts, size)
        chain = model.chain if model else first_guess(observations, size, settings["seed"])
        trained = train(observations, chain, rounds, float(settings["smoothing"]))
        if model:
            model = model._replace(chain=trained.chain)
        else:
            states = [str(number + 1) for number in range(size)]
            model = Model(states, symbols, commonest_first(observations, trained.chain))
        return Outcome(model.rows(), {"k": size}, [_report(trained, model, len(codes))])


def _report(trained: Trained, model: Model, steps: int) -> str:
    size = len(model.states)
    parameters = size - 1 + size * (size - 1) + size * (len(model.symbols) - 1)
    criterion = parameters * math.log(steps) - 2 * trained.log_likelihood
    return (
        f"Training {'settled' if trained.is_settled else 'was stopped'} after "
        f"{counted(trained.rounds, 'round')}, with log-likelihood {trained.log_likelihood:,.1f}. "
        f"With k = {size} the BIC is {criterion:,.1f}; the best k has the lowest."
    )
