"""The steps that every statement of attribute-oriented induction takes."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from dmql.errors import Error
from dmql.language import tree
from dmql.planner import arrays
from dmql.planner.attributes import listed_attributes
from dmql.planner.classes import Class, listed_classes, statement_of, without_class_columns
from dmql.planner.expression import Expression
from dmql.planner.hierarchies.ladder import Level
from dmql.planner.hierarchies.naming import as_member
from dmql.planner.measures import is_measure
from dmql.planner.source import Source
from dmql.planner.summaries.calls import Call, Calls
from dmql.planner.summaries.cuboids import Cuboids
from dmql.planner.summaries.summary import partitioning_of, plain_columns
from dmql.planner.summaries.summary import rows_behind as cell_rows
from dmql.planner.task import Request
from dmql.sql import literal
from dmql.tasks.shared.induction.climbing import Climb
from dmql.tasks.shared.induction.relevance import Relevance, relevance

CLASS = "class"


class Induction:
    def __init__(self, request: Request, *, compares: bool) -> None:
        """One that `compares` needs two classes or more."""
        self.request, self.source = request, request.source
        clauses, source = request.clauses, request.source
        related = [s for s in clauses.attributes if not is_measure(s, source, columns_first=True)]
        self.measured = [s for s in clauses.attributes if s not in related]
        self.measured += [s for s in clauses.analyze if is_measure(s, source, columns_first=False)]
        self.class_column = self._class_column(
            [s for s in clauses.analyze if s not in self.measured], compares
        )
        self.classes = listed_classes(clauses, source, with_rest=compares) or [Class("", "true")]
        self.climb = Climb(self._attributes(related, compares), source, request.settings)
        self.calls, self.size = Calls(source), 0
        self._keyed = [f"{key.sql} IS NOT NULL" for key in source.keys]
        if source.keys:
            keys = ", ".join(key.sql for key in source.keys)
            self.calls.count = self.calls.add(Call(f"count(DISTINCT ({keys}))", "BIGINT", "count"))
            self._note_keyless()
        self.leading = [
            Level((e,)) for e in (*source.partitions, *filter(None, [self.class_column]))
        ]
        """The levels before the attributes'."""

    def _class_column(self, others: list[tree.Selection], compares: bool) -> Expression | None:
        clauses, statement = self.request.clauses, self.request.statement.span
        takes_column = compares and not clauses.classes
        if surplus := others[takes_column:]:
            name = self.source.expression(surplus[0]).name
            hint = f"Write an aggregate such as sum({name}), or move it to RELATED TO."
            raise Error(f"{name} is not a measure.", surplus[0].expression, hint)
        if takes_column and not others:
            hint = "Add ANALYZE and the class's column, or FOR a WHERE ... VERSUS b WHERE ..."
            raise Error("This statement needs classes to compare.", statement, hint)
        return as_member(self.source.expression(others[0]), self.source) if others else None

    def _attributes(self, related: list[tree.Selection], compares: bool) -> list[Expression]:
        """What defines the classes would tell them apart, so a star leaves it out."""
        listed, statement = listed_attributes(related, self.source), self.request.statement
        if not compares:
            return listed
        classing = tuple(s for s in statement.clauses.analyze if s not in self.measured)
        unmeasured = replace(statement, clauses=replace(statement.clauses, analyze=classing))
        return without_class_columns(listed, unmeasured, self.source, needs_one=False)

    def _note_keyless(self) -> None:
        keyless = f"NOT ({' AND '.join(self._keyed)})"
        counts = self.source.context.read(self.source.select(["count(*)"], keyless))
        self.source.note_keyless(sum(counts[0].to_pylist()))

    def conditions(self, own: Class) -> list[str]:
        column = self.class_column
        tests = [own.condition] * (own.condition != "true") + self._keyed
        return tests + ([f"{column.sql} IS NOT NULL"] if column else [])

    def generalize(self, *, on_all_classes: bool = False) -> None:
        """Fits the attributes to the first class. Call it once the measures are known."""
        source = self.source
        self.cuboids = [Cuboids(source, self.calls, *self.conditions(own)) for own in self.classes]
        target = self.classes[0]
        if on_all_classes and self.classes[1:]:
            target = Class("", " OR ".join(f"({own.condition})" for own in self.classes))
        is_shared = self.calls.are_mergeable and target is self.classes[0]
        self._counting = (
            self.cuboids[0]
            if is_shared
            else Cuboids(source, Calls(source), *self.conditions(target))
        )
        keys = [level.key for level in self.leading] + self.climb.first_look(
            *self.conditions(target)
        )
        self._counting.scan(keys)
        for cuboids in self.cuboids[is_shared:] if self.calls.are_mergeable else ():
            cuboids.scan(keys)
        self._check_classes()
        self.climb.fit(self._counting)
        source.context.engine.note("Lift each attribute that has too many values, and count again.")

    def shrink(self, most_rows: int) -> None:
        self.climb.shrink(self._counting, most_rows)

    def _check_classes(self) -> None:
        if self.source.context.engine.is_explaining:
            return
        sizes = [cuboids.row_count() for cuboids in self.cuboids]
        self.size = sum(sizes)
        if column := self.class_column:
            unlabelled = self.source.context.read(
                self.source.select(["count(*)"], f"{column.sql} IS NULL")
            )
            self.source.note_left_out(unlabelled[0][0].as_py(), column.name)
        for own, written, size in zip(
            self.classes, self.request.clauses.classes, sizes, strict=False
        ):
            if not size and self.classes[1:]:
                raise Error(f"The class {own.name} has no rows.", written.condition)

    def cells(self, levels: Sequence[Level]) -> str:
        """Of all classes: `place` and `class`, the leading keys and these, and the calls."""
        queries = []
        for place, (own, cuboids) in enumerate(zip(self.classes, self.cuboids, strict=True)):
            name = f"key_{len(self.leading) - 1}" if self.class_column else literal(own.name)
            cells = cuboids.query([*self.leading, *levels])
            queries.append(
                f"SELECT {place} AS place, {name} AS class, * FROM (\n{cells}\n) WHERE call_0 > 0"
            )
        return "\nUNION ALL\n".join(queries)

    def relevances(self, level: Level, split: int) -> tuple[list[pa.Array], list[Relevance]]:
        """For each partition by the first `split` keys, in ascending order, with their values."""
        keys = [f"key_{index}" for index in range(split)]
        value = f"key_{len(self.leading)}"
        codes = [f"dense_rank() OVER (ORDER BY {column})" for column in (value, CLASS)]
        table = self.source.context.read(
            f"SELECT {', '.join([*codes, f'sum({self.calls.count})::DOUBLE', *keys])}\n"
            f"FROM (\n{self.cells([level])}\n)\n"
            f"GROUP BY {', '.join([value, CLASS, *keys])} ORDER BY 1, 2"
        )
        values, classes = map(arrays.to_numpy, table.columns[:2])
        counts = arrays.to_numpy(table.column(2), np.float64)
        engine = self.source.context.engine
        partitioning = partitioning_of(plain_columns(table).columns[3:], engine)
        groups = filter(len, partitioning.split(np.arange(len(table)), lambda rows: rows))
        scores = [relevance(values[rows], classes[rows], counts[rows]) for rows in groups]
        return partitioning.values, scores


def rows_behind(source: Source, details: dict[str, Any], row: pa.Table) -> str:
    """The rows of a generalized row, in its class."""
    tests = [cell_rows(source, details, row), *(f"{key.sql} IS NOT NULL" for key in source.keys)]
    classes = listed_classes(statement_of(details).clauses, source, with_rest=details["compares"])
    if details["compares"] and CLASS in row.column_names:
        classes = [own for own in classes if own.name == row[CLASS][0].as_py()]
    tests += [" OR ".join(f"({own.condition})" for own in classes)] if classes else []
    return " AND ".join(f"({test})" for test in tests)
