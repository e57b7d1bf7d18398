"""What bounds any search for patterns: the statement's constraints, and the room for a result."""

import numpy as np

from dmql.errors import Error
from dmql.kernels.patterns import ALL, CLOSED, MAXIMAL, Allowance, ExcessError, TooManyPatternsError
from dmql.planner.arrays import Array
from dmql.planner.levelled import named_items
from dmql.planner.task import Request
from dmql.planner.vocabulary import Vocabulary
from dmql.tasks.shared.patterns.search import Constraints


def kind_of(request: Request) -> int:
    kinds = {"CLOSED": CLOSED, "MAXIMAL": MAXIMAL}
    return next((kind for name, kind in kinds.items() if name in request.modifiers), ALL)


def flags_of(option: str, request: Request, vocabulary: Vocabulary) -> Array | None:
    """The items that an option lists, if it is given."""
    references = request.settings[option]
    return references and named_items(references, vocabulary, request.source)


def constraints_of(request: Request, vocabulary: Vocabulary) -> Constraints:
    settings = request.settings
    if (shortest := settings.given("min_length")) and shortest.value > settings["max_length"]:
        raise Error("min_length is above max_length, so nothing can be found.", shortest.span)
    excluded, containing = (flags_of(o, request, vocabulary) for o in ("excluding", "containing"))
    return Constraints(
        kind=kind_of(request),
        min_length=settings["min_length"],
        max_length=settings["max_length"],
        allowed=np.ones(len(vocabulary), np.bool_) if excluded is None else ~excluded,
        required=() if containing is None else (containing,),
        ancestry=vocabulary.ancestry,
        may_repeat="repeats" not in settings or settings["repeats"],
    )


def allowance_of(request: Request, vocabulary: Vocabulary) -> Allowance:
    item_bytes = 8 + vocabulary.items.nbytes / max(len(vocabulary), 1)
    memory = request.context.engine.settings.memory
    return Allowance(request.settings["max_patterns"], memory, item_bytes)


def too_large(excess: ExcessError, request: Request, noun: str, ways_out: str) -> Error:
    settings = request.settings
    if isinstance(excess, TooManyPatternsError):
        limit = "max_patterns"
        message = f"There are more than {settings[limit]:,} {noun} (max_patterns)."
    else:
        limit, message = "memory_limit", f"The {noun} do not fit in the memory limit."
    given = settings.given("support") or settings.given("count")
    hint = f"Raise the support, set max_length, {ways_out}, or raise {limit}."
    return Error(message, given.span if given else request.statement.span, hint)
