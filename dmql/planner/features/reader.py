"""The queries that read features from a source: one row for each of its rows, or for each group."""

import re
from collections.abc import Iterable
from typing import NamedTuple

import pyarrow as pa

from dmql.errors import Error, Span
from dmql.language.quoting import path_of, unquote
from dmql.planner.expression import Expression
from dmql.planner.features.feature import WHOLE, Feature
from dmql.planner.references import aggregate_calls
from dmql.planner.source import Source
from dmql.sql import ascending, literal, quote_name

_ORDERING_STEP = re.compile(
    r'"name": ?"(?:(?P<sort>ORDER_BY|TOP_N)|\w*(?:JOIN|GROUP_BY|CROSS_PRODUCT|CTE)|WINDOW)"'
)


class Bound(NamedTuple):
    feature: Feature
    expression: Expression


class Beside(NamedTuple):
    """How to read rows and their features with one query."""

    expressions: list[str]
    further: int
    """How many of its last columns are not shown."""
    places: list[int]
    """Each feature's column."""

    def split(self, table: pa.Table) -> tuple[pa.Table, pa.Table]:
        count = table.num_columns
        features = [place % count for place in self.places]
        return table.select(range(count - self.further)), table.select(features)


def fillable_sql(feature: Feature, expression: Expression) -> str:
    """The feature's value, in a type that `Rows` can be filled from."""
    sql = feature.value_sql(expression)
    is_ready = WHOLE.fullmatch(expression.type) or expression.type in ("FLOAT", "DOUBLE")
    return sql if feature.kind != "number" or is_ready else f"CAST({sql} AS DOUBLE)"


class Reader:
    def __init__(self, source: Source) -> None:
        self.source = source
        self._grouping = source.partitions + source.keys

    def select(self, expressions: Iterable[str]) -> str:
        """With GROUP BY, each expression must have been through `per_row`."""
        query = self.source.select(
            [*expressions, *(f"{e.sql} AS _dmql_key_{n}" for n, e in enumerate(self._keys))],
            *(f"{key.sql} IS NOT NULL" for key in self.source.keys),
        )
        if not self._keys:
            return query
        names = [f"_dmql_key_{n}" for n in range(len(self._keys))]
        return (
            f"SELECT * EXCLUDE ({', '.join(names)}) FROM (\n{query}\nGROUP BY {', '.join(names)}\n)"
            f"\nORDER BY {', '.join(map(ascending, names))}"
        )

    @property
    def _keys(self) -> list[Expression]:
        return self._grouping if self.source.keys else []

    def per_row(self, expression: Expression) -> Expression:
        """Beside aggregates, any other expression must have one value in each group."""
        sql, source = expression.sql, self.source
        is_aggregate = (
            not path_of(expression.bare_sql)
            and not expression.step
            and aggregate_calls(Span.of(sql), source.context.engine.functions.aggregates)
        )
        if is_aggregate and not source.keys:
            hint = "Add GROUP BY and the key of the things to model, such as customers."
            raise Error(f"{expression.name} needs groups to aggregate.", expression.span, hint)
        if is_aggregate or not source.keys:
            return expression
        example = "avg" if expression.is_numeric else "list"
        varies = literal(
            f"The value of {expression.name} varies within a group of {source.keys[-1].name}. "
            f"Write an aggregate of it, such as {example}({expression.name})."
        )
        only = f"min({sql})"
        test = f"(CASE WHEN {only} <> max({sql}) THEN error({varies}) ELSE {only} END)"
        return Expression(test, expression.name, expression.type, expression.span)

    def value_sql(self, bound: Bound) -> str:
        return fillable_sql(bound.feature, self.per_row(bound.expression))

    def read(self, features: list[Bound], *, is_steady: bool = False) -> pa.Table:
        """With `is_steady`, the same rows always come in the same order."""
        return self._read(list(map(self.value_sql, features)), is_steady)

    def read_beside_rows(
        self, features: list[Bound], *, is_steady: bool = False
    ) -> tuple[pa.Table, pa.Table]:
        beside = self.beside_rows(features)
        return beside.split(self._read(beside.expressions, is_steady))

    def beside_rows(self, features: list[Bound]) -> Beside:
        """The rows as users see them, and their features. A group shows its key and its inputs."""
        source, wanted = self.source, list(map(self.value_sql, features))
        if source.keys:
            inputs = {e.name.lower(): e for e in (*self._keys, *(e for _, e in features))}
            shown = [f"{self.per_row(e).sql} AS {quote_name(e.name)}" for e in inputs.values()]
            present = []
        else:
            shown = [source.tables.every_column()]
            present = [] if source.star else [quote_name(column.name) for column in source.columns]
        # A plain column is fetched once, whichever way it is written.
        columns = {name.lower(): name for name in present}
        for place, sql in enumerate(wanted):
            path = path_of(sql[1:-1] if sql[0] == "(" else sql) or []
            wanted[place] = columns.get(quote_name(path[0]), sql) if len(path) == 1 else sql
        further = [sql for sql in dict.fromkeys(wanted) if sql not in present]
        places = {sql: n for n, sql in (*enumerate(present), *enumerate(further, -len(further)))}
        return Beside([*shown, *further], len(further), [places[sql] for sql in wanted])

    def _read(self, expressions: list[str], is_steady: bool) -> pa.Table:
        self.note_keyless()
        query = self.select(expressions)
        if is_steady and not self.source.keys and not self._keeps_order(query):
            query = f"FROM (\n{query}\n) AS _dmql_rows ORDER BY hash(_dmql_rows) ASC"
        return self.source.context.read(query)

    def _keeps_order(self, query: str) -> bool:
        """Scans keep their table's order, but joins and grouping give one that threads decide."""
        source, engine = self.source, self.source.context.engine
        if engine.rows("SELECT current_setting('preserve_insertion_order')") != [(True,)]:
            return False
        name = source.tables.text
        is_plain = not source.star and path_of(name) and not source.context.is_cte(unquote(name))
        if (
            is_plain
            and not source.conditions
            and "SELECT" not in query[1:].upper()
            and (engine.is_table(name) or engine.is_remote(f"FROM {name}"))
        ):
            return True
        if engine.is_remote(source.context.scoped(query)):
            return False
        plan = engine.rows(f"EXPLAIN (FORMAT JSON) {source.context.scoped(query)}")[0][-1]
        step = _ORDERING_STEP.search(plan)
        return step is None or step["sort"] is not None

    def note_keyless(self) -> None:
        if self.source.keys:
            keyless = " OR ".join(f"{key.sql} IS NULL" for key in self.source.keys)
            counts = self.source.context.read(self.source.select(["count(*)"], keyless))
            self.source.note_keyless(sum(counts[0].to_pylist()))
