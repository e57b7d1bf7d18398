"""Hands each DMQL statement to the code that carries it out, and remembers what later ones need."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from dmql.catalog.definitions import Definitions, Hierarchy
from dmql.catalog.store import Entry
from dmql.engines.duckdb_engine import Engine
from dmql.engines.sql_errors import pointing_at
from dmql.errors import Error, InterruptError, Span
from dmql.kernels import workers
from dmql.language import tree
from dmql.language.parser import parse
from dmql.language.quoting import mask
from dmql.planner.arrays import strings, table_of, to_arrow
from dmql.planner.context import Context
from dmql.planner.subqueries import edited, run_subqueries
from dmql.result import Result
from dmql.statements import backdrops, cubes, hierarchies, imports, listings, stored
from dmql.statements.clauses import display_kind, picture_named
from dmql.statements.databases import use_database
from dmql.statements.drill_through import drill_through
from dmql.statements.earlier import parse_mine
from dmql.statements.mining import Mined, described, mine
from dmql.statements.navigation import navigate
from dmql.statements.warehouses import declare_warehouses, define_warehouse

_EXPLAIN = re.compile(r"EXPLAIN\s+(?!ANALY[SZ]E\b)", re.IGNORECASE)
_STORES = re.compile(r"(CREATE|INSERT)\b", re.IGNORECASE)
_CATALOG_STATEMENTS: dict[type, Callable[[Any, Context], pa.Table | None]] = {
    tree.Show: listings.show,
    tree.Describe: listings.describe,
    tree.Drop: listings.drop,
    tree.Export: stored.export,
    tree.Import: imports.import_file,
    tree.DefineHierarchy: hierarchies.define_hierarchy,
    tree.EditHierarchy: hierarchies.edit_hierarchy,
    tree.DefineDimension: cubes.define_dimension,
    tree.ShareDimension: cubes.share_dimension,
    tree.DefineCube: cubes.define_cube,
}


class Dispatcher:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._last: Mined | None = None
        self._subquery: Mined | None = None
        """The last MINE subquery of the running statement."""
        self._last_place = ""
        self._is_last_shown = True
        """False once a query that is no MINE statement has shown other patterns."""
        self._bindings: tuple[tree.HierarchyBinding, ...] = ()
        self._kept: dict[str, Any] = {}

    def run(self, statement: tree.Statement) -> Result:
        if isinstance(statement, tree.UseDatabase):
            with pointing_at(statement.span):
                use_database(statement.name, self._engine)
            return Result.nothing()
        with self._running(statement.span) as context:
            table = self._table_of(statement, context)
            fetch = self._fetch_for(statement, context)
        if table is None:
            return Result.nothing(context.notices)
        clauses = statement.clauses if isinstance(statement, tree.Query) else tree.Clauses()
        if isinstance(statement, tree.Navigation) and self._last and not self._last.pivot:
            clauses = parse_mine(self._last.entry.statement).clauses
        return Result(
            table,
            context.notices,
            display=display_kind(clauses),
            picture=picture_named(clauses),
            backdrop=fetch and partial(self._backdrop, fetch, statement.span, self._place),
        )

    def _fetch_for(self, statement: tree.Statement, context: Context) -> backdrops.Fetch | None:
        if isinstance(statement, tree.Evaluate):
            return backdrops.of_evaluation(statement, context)
        if isinstance(statement, tree.Mine | tree.Navigation | tree.Refresh) and self._last:
            return None if self._last.pivot else backdrops.of_mined(self._last.entry)
        return None

    def _backdrop(self, fetch: backdrops.Fetch, text: Span, place: str, rows: pa.Table) -> pa.Table:
        with self._running(text) as context:
            self._check_place(place, text)
            return fetch(rows, context)

    def run_sql(self, sql: Span) -> Result:
        """Runs SQL that has mining statements in it."""
        with self._running(sql) as context:
            context = self._with_bindings(context)
            if explain := _EXPLAIN.match(mask(sql.text)):
                query = Span(sql.script, sql.start + explain.end(), sql.end)
                with self._explaining(context) as steps:
                    self._engine.explain(edited(query, run_subqueries(query, context)))
                return Result(_steps_table(steps), [])
            if _STORES.match(sql.text):
                context = replace(context, run_subquery=partial(self._run_subquery, to_store=True))
            edits = run_subqueries(sql, context)
            table, has_rows = self._engine.run(edited(sql, edits))
        if self._subquery:
            self._remember(self._subquery)
        self._is_last_shown = False
        for start, end, text in edits:  # An unnamed column is named after its SQL.
            table = table.rename_columns(
                [n.replace(text, sql.script[start:end]) for n in table.column_names]
            )
        result, mined = Result(table, context.notices, has_rows), self._subquery
        if mined and mined.table.column_names == table.column_names:
            return replace(result, as_mined=partial(self._as_mined, mined.entry, self._place))
        return result

    def as_stored(self, name: str, result: Result) -> Result:
        """Rows that SQL read from a table, which may be a stored result."""
        with self._running(Span.of(name)) as context:
            entry = context.models.find(name)
        return self._as_mined(entry, self._place, result) if entry else result

    def _as_mined(self, entry: Entry, place: str, result: Result) -> Result:
        fetch = backdrops.of_mined(entry)
        backdrop = fetch and partial(self._backdrop, fetch, Span.of(entry.statement), place)
        return replace(
            result, table=described(result.table, entry), backdrop=backdrop, as_mined=None
        )

    def _table_of(self, statement: tree.Statement, context: Context) -> pa.Table | None:
        if isinstance(statement, tree.Query | tree.Explain):
            context = self._with_bindings(context)
        match statement:
            case tree.Mine():
                return self._remember(mine(statement, context))
            case tree.ChangeLevel() | tree.Slice() | tree.Pivot() | tree.Add() | tree.Remove():
                return self._remember(navigate(statement, self._recall(statement.span), context))
            case tree.Apply() | tree.Evaluate():
                self._is_last_shown = False
                return stored.use_model(statement, context)
            case tree.Refresh():
                return self._remember(stored.refresh(statement, context))
            case tree.Explain():
                with self._explaining(context) as steps:
                    _run_query(statement.query, context)
                return _steps_table(steps)
            case tree.DrillThrough():
                is_of_last = self._is_last_shown and not statement.model
                return drill_through(
                    statement, self._recall(statement.span) if is_of_last else None, context
                )
            case tree.DefineWarehouse():
                context.notices.extend(
                    define_warehouse(statement, context.definitions, context.engine)
                )
                return None
            case tree.UseHierarchies():
                for binding in statement.bindings:
                    context.definitions.get(Hierarchy, binding.hierarchy)
                self._bindings += statement.bindings
                return None
        return _CATALOG_STATEMENTS[type(statement)](statement, context)

    @property
    def _place(self) -> str:
        settings, federation = self._engine.settings, self._engine.federation
        warehouse = federation and federation.default
        return warehouse.name if warehouse else f"{settings.database}.{settings.schema}"

    def _remember(self, mined: Mined) -> pa.Table:
        self._last, self._last_place, self._is_last_shown = mined, self._place, True
        return mined.table

    def _recall(self, step: Span) -> Mined | None:
        if self._last:
            self._check_place(self._last_place, step)
        return self._last

    def _check_place(self, place: str, step: Span) -> None:
        if place != self._place:
            message = f"The last result was mined in {place}, and this is {self._place}."
            raise Error(message, step, f"Go back with USE {place}.")

    def _with_bindings(self, context: Context) -> Context:
        """USE HIERARCHY holds for one statement."""
        bindings, self._bindings = self._bindings, ()
        return replace(context, bindings=bindings)

    @contextmanager
    def _running(self, text: Span) -> Iterator[Context]:
        engine = self._engine
        try:
            with (
                pointing_at(text),
                engine.transaction(),
                engine.scratch_space(),
                workers.working(engine.settings.threads, engine.stop, engine.meter),
            ):
                self._subquery = None
                if not engine.is_unchanged:
                    self._kept.clear()
                definitions = self._kept.setdefault("definitions", Definitions(engine))
                declare_warehouses(definitions, engine)
                yield Context(engine, [], self._run_subquery, definitions, self._kept)
        except workers.StoppedError:
            raise InterruptError from None
        except MemoryError:
            hint = "Mine fewer rows or attributes, or raise the thresholds."
            raise Error("The machine ran out of memory.", text, hint) from None

    def _run_subquery(self, text: Span, context: Context, *, to_store: bool = False) -> str:
        query, bindings = _parse_subquery(text)
        context = replace(context, bindings=context.bindings + bindings)
        if isinstance(query, tree.Mine):
            self._subquery = mine(query, context)
            rows = self._subquery.table
        else:
            rows = stored.use_in_place(query, context)
        if isinstance(rows, str):
            return rows
        return f"SELECT * FROM {self._engine.expose(rows, to_store=to_store)}"

    @contextmanager
    def _explaining(self, context: Context) -> Iterator[list[tuple[str, str]]]:
        """The statement runs over no rows, so what it says about them is dropped."""
        self._engine.steps = []
        try:
            yield self._engine.steps
        finally:
            self._engine.steps = None
            context.notices.clear()


def _run_query(query: tree.Query, context: Context) -> pa.Table:
    if isinstance(query, tree.Mine):
        return mine(query, context).table
    return stored.use_model(query, context)


def _parse_subquery(text: Span) -> tuple[tree.Query, tuple[tree.HierarchyBinding, ...]]:
    query, *others = parse(text)
    bindings: tuple[tree.HierarchyBinding, ...] = ()
    while isinstance(query, tree.UseHierarchies) and others:
        bindings += query.bindings
        query, *others = others
    if others:
        raise Error("A subquery is one statement, and another starts here.", others[0].span)
    if not isinstance(query, tree.Query):
        raise Error("This statement gives no rows, so it cannot be a subquery.", query.span)
    return query, bindings


def _steps_table(steps: list[tuple[str, str]]) -> pa.Table:
    return table_of(
        {
            "step": to_arrow(np.arange(1, len(steps) + 1)),
            "engine": strings([engine for engine, _ in steps]),
            "detail": strings([detail for _, detail in steps]),
        }
    )
