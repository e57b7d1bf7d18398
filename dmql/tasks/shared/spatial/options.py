"""The options that say where things are, and how they are to be related."""

from dataclasses import replace

from dmql.errors import Error
from dmql.language import tree
from dmql.planner.options import Option, choices, listed, one_of
from dmql.planner.spatial.earth import Length
from dmql.planner.spatial.predicates import PREDICATES
from dmql.planner.spatial.ruler import CENTRE, MEASURES, MINIMUM
from dmql.tasks.shared.distances.options import EUCLIDEAN, GREAT_CIRCLE, MANHATTAN, RADIUS, length


def _scalars(name: str, value: tree.Values) -> list[tree.Scalar]:
    scalars = [e for e in value.elements if isinstance(e, tree.Scalar) and e.kind != "number"]
    if not scalars or len(scalars) < len(value.elements):
        raise Error(f"{name} takes one or more names, not {value.span.text}.", value.span)
    return list({own.span.text: own for own in scalars}.values())


def _measure(name: str, value: tree.Values) -> str:
    chosen = one_of(*MEASURES, "center")(name, value)
    return CENTRE if chosen == "center" else chosen


def _lengths(name: str, value: tree.Values) -> dict[str, Length]:
    """By how each is written."""
    elements = listed(name, value).elements
    if not elements:
        raise Error(f"{name} takes one or more lengths.", value.span)
    return {own.span.text: length(name, tree.Values((own,), own.span)) for own in elements}


FEATURES = Option(
    "features",
    _scalars,
    "The table, tables or file of things to relate the rows to, or one shape in quotes. "
    "If absent, they are the other rows.",
)
LOCATION = Option(
    "location",
    _scalars,
    "A column of shapes, or two of x and y. If absent, it is found by types and names.",
    takes_for=True,
)
KIND = Option(
    "kind",
    _scalars,
    "The column that says what a feature is, or several levels from fine to coarse. "
    "If absent, it is the column kind, type or category, or else the table's name.",
    takes_for=True,
)
DISTANCE = Option(
    "distance",
    one_of(EUCLIDEAN, GREAT_CIRCLE, MANHATTAN),
    "`great_circle`, in km; or on a plane `euclidean` or `manhattan`.",
)
MEASURE = Option(
    "measure",
    _measure,
    "The distance between shapes: the `minimum`, `average` or `maximum` over their points, "
    "or that from `centre` to centre.",
    MINIMUM,
)
PREDICATE = Option(
    "predicate",
    choices(PREDICATES),
    f"What a row must be to a feature: all of those given, from `{'`, `'.join(PREDICATES)}`.",
    (),
)
RADII = replace(RADIUS, read=_lengths, summary=f"{RADIUS.summary} It may be a list.")
PLACING = (FEATURES, LOCATION, DISTANCE)
