"""The options that say how distances are measured."""

import re

from dmql.errors import Error
from dmql.language import tree
from dmql.planner.options import Option, not_negative, one_of
from dmql.planner.spatial.earth import Length, length_on_earth

EUCLIDEAN, GREAT_CIRCLE, MANHATTAN, GIVEN = "euclidean", "great_circle", "manhattan", "given"

_WITH_OTHER_UNIT = re.compile(r"\s*[\d.]+\s*[^\W\d]+\s*")


def length(name: str, value: tree.Values) -> Length:
    match value.elements:
        case [tree.Scalar(text=text)] if found := length_on_earth(text):
            return found
        case [tree.Scalar(text=text)] if _WITH_OTHER_UNIT.fullmatch(text):
            message = f"{name} is in km, m or mi, and {value.span.text} is not."
            raise Error(message, value.span)
    return Length(not_negative(name, value))


DISTANCE = Option(
    "distance",
    one_of(EUCLIDEAN, GREAT_CIRCLE, MANHATTAN, GIVEN),
    "`euclidean`; `great_circle`, in km, for a latitude and a longitude; and for methods that "
    "compare pairs, `manhattan`, or `given` when the source is a table of distances.",
)
RADIUS = Option(
    "radius", length, "How near counts as near, in the columns' own units or as `'5 km'`."
)
