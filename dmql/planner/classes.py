"""The classes that a statement describes or compares."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple, NoReturn

import pyarrow as pa

from dmql.errors import Error, Span
from dmql.language import tree
from dmql.language.parser import parse
from dmql.language.quoting import mask, outline
from dmql.planner.arrays import strings
from dmql.planner.encoding import encodable
from dmql.planner.expression import Expression, words_of
from dmql.planner.hierarchies.naming import as_member
from dmql.planner.measures import calls_in, is_aggregate, with_measures
from dmql.planner.options import Option, Settings
from dmql.planner.source import Source

REST = "rest"


class Class(NamedTuple):
    name: str
    condition: str


@dataclass(frozen=True)
class Sides:
    """Each of a column's values against the rest, or the first listed class against the others."""

    column: Expression | None
    classes: list[Class]
    statement: tree.Query

    def restrict(self, source: Source) -> str:
        """Leaves out the rows of no class. Returns SQL for a row's class, or else its side."""
        if self.column:
            source.leave_out_nulls(self.column.sql, self.column.name)
            return encodable(self.column.sql, self.column.type)
        first, *others = (f"({own.condition})" for own in self.classes)
        other = f"({' OR '.join(others)})"
        # Several others are mined as one, which would hide that one of them is empty.
        for index, own in enumerate(others if others[1:] else (), 1):
            rows = source.context.read(f"{source.select(['1'], own)} LIMIT 1")
            if not (rows or source.context.engine.is_explaining):
                self.refuse_empty(index)
        source.conditions.append(f"{first} OR {other}")
        side = f"(CASE WHEN {first} THEN 0 ELSE 1 END)::TINYINT"
        if not source.context.read(f"{source.select(['1'], first, other)} LIMIT 1"):
            return side
        return self.repeated(f"CASE WHEN {first} AND {other} THEN [0, 1] ELSE [{side}] END")

    def repeated(self, classes: str) -> str:
        """SQL that gives a row once for each element of a list of classes."""
        for own in (selection.expression for selection in self.statement.clauses.attributes):
            if re.search(r"(?i)\bunnest\s*\(", mask(own.text)):  # SQL would pair the two off.
                message = "Where a row can be in several classes, an attribute cannot be unnested."
                raise Error(message, own, "Unnest it in a subquery after FROM.")
        return f"unnest({classes})"

    def names(self, labels: pa.Array) -> pa.Array:
        """For each distinct value of the SQL that `restrict` gave."""
        return (
            labels if self.column else strings([self.classes[n].name for n in labels.to_pylist()])
        )

    def is_target(self, labels: pa.Array, index: int) -> bool:
        return bool(self.column) or labels[index].as_py() == 0

    def refuse_lone(self, labels: pa.Array) -> None:
        if self.column is None:
            self.refuse_empty(int(labels.to_pylist() == [0]))
        elif len(labels):
            message = f"Every row has {self.column.name} = {labels[0]}, so there is no other class."
            raise Error(message, self.column.span)

    def refuse_empty(self, index: int) -> NoReturn:
        written = self.statement.clauses.classes
        place = written[min(index, len(written) - 1)].condition
        raise Error(f"The class {self.classes[index].name} has no rows.", place)

    def condition_of(self, row: pa.Table, source: Source) -> str:
        """The rows of the class in a row of a result."""
        if self.column is None:
            return self.classes[0].condition
        if "class" not in row.column_names:
            return f"{self.column.sql} IS NOT NULL"
        label = encodable(self.column.sql, self.column.type)
        return f"{label} = (SELECT class FROM {source.context.engine.expose(row)})"


def sides_of(statement: tree.Query, analyzed: list[tree.Selection], source: Source) -> Sides:
    classes = listed_classes(statement.clauses, source, with_rest=True)
    if len(analyzed) + bool(classes) != 1:
        hint = "Write ANALYZE and the class's column, or else FOR a WHERE ... VERSUS b WHERE ..."
        place = analyzed[-1].expression if analyzed else statement.span
        raise Error("This statement needs one way to tell its classes.", place, hint)
    if analyzed and is_aggregate(analyzed[0].expression, source, columns_first=True):
        hint = "Write FOR a WHERE sum(x) > 100 VERSUS b WHERE sum(x) <= 100, with GROUP BY."
        raise Error("A class is a column, and not an aggregate.", analyzed[0].expression, hint)
    column = as_member(source.expression(analyzed[0]), source) if analyzed else None
    return Sides(column, classes, statement)


def is_star(selection: tree.Selection) -> bool:
    return re.match(r"(.*\.)?\s*\*", outline(selection.expression.text)) is not None


def without_class_columns(
    listed: list[Expression], statement: tree.Query, source: Source, *, needs_one: bool = True
) -> list[Expression]:
    """A star leaves out the columns that the classes, the measure and the time are made of."""
    clauses = statement.clauses
    spans = [own.condition for own in clauses.classes] + list(clauses.sequence_by)
    spans += [with_measures(selection.expression, source) for selection in clauses.analyze]
    used = {word for span in spans for word in words_of(re.sub(r"'[^']*'", "", span.text))}
    written = {s.expression for s in clauses.attributes if not is_star(s)}
    kept = [e for e in listed if e.span in written or e.name.lower() not in used]
    if kept or not needs_one:
        return kept
    raise Error("No column is left to mine.", source.span, "Name one after RELATED TO.")


def statement_of(details: dict[str, Any]) -> tree.Mine:
    """The one that gave a saved result."""
    [statement] = parse(Span.of(details["metadata"]["statement"]))
    assert isinstance(statement, tree.Mine)
    return statement


def saved_settings(
    details: dict[str, Any], options: Iterable[Option], main: str | None
) -> Settings:
    return Settings(options, statement_of(details).clauses.options, main)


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
