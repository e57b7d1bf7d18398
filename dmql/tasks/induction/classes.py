"""The classes that a statement describes or compares."""

from dataclasses import dataclass
from typing import NamedTuple

from dmql.errors import Error, Span
from dmql.language import tree
from dmql.planner.expression import Expression, words_of
from dmql.planner.measures import calls_in, is_aggregate
from dmql.planner.source import Source

REST = "rest"


class Class(NamedTuple):
    name: str
    condition: str


@dataclass(frozen=True)
class Classes:
    """Either the values of a column, or classes with conditions, which may overlap."""

    column: Expression | None
    listed: list[Class]


def listed_classes(clauses: tree.Clauses, source: Source, *, with_rest: bool) -> list[Class]:
    """With `with_rest`, a lone class is set against all other rows."""
    classes: list[Class] = []
    for written in clauses.classes:
        name, test = written.name, written.condition
        if any(name.text == known.name for known in classes):
            raise Error(f"Two classes are named {name.text}.", name.span)
        is_of_groups = is_aggregate(test, source) and not _reads_only_columns(test, source)
        classes.append(
            Class(
                name.text, source.group_condition(test) if is_of_groups else source.condition(test)
            )
        )
    if with_rest and len(classes) == 1:
        [only] = classes
        classes.append(
            Class(REST if only.name != REST else "others", f"({only.condition}) IS NOT TRUE")
        )
    return classes


def _reads_only_columns(test: Span, source: Source) -> bool:
    """A name that is both a column and a cube's measure is here the column."""
    measures = map(str.lower, source.star.cube.measures if source.star else ())
    named = words_of(test.text).intersection(measures)
    return not calls_in(test, source) and all(map(source.has_column, named))
