"""APPLY, EVALUATE, EXPORT and REFRESH: the statements that use a stored result."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import pyarrow as pa

from dmql.engines.arrow_types import in_plain_layouts
from dmql.engines.duckdb_engine import CONSTANT_PREFIX
from dmql.errors import Error
from dmql.language import tree
from dmql.planner.arrays import strings, table_of
from dmql.planner.context import Context
from dmql.planner.options import Settings
from dmql.planner.results import arrange, arranged_query, stacked
from dmql.planner.source import Source
from dmql.planner.task import Request
from dmql.statements.clauses import check_clauses
from dmql.statements.earlier import method_of, reopen, stored_request, task_of
from dmql.statements.mining import Mined, mine


def use_model(statement: tree.Apply | tree.Evaluate, context: Context) -> pa.Table:
    rows = use_in_place(statement, context)
    # A query runs as the user's own would, with no notice that its rows leave the cluster.
    table = in_plain_layouts(context.engine.run(rows)[0]) if isinstance(rows, str) else rows
    return table.replace_schema_metadata({"dmql.statement": statement.span.text})


def use_in_place(
    statement: tree.Apply | tree.Evaluate, context: Context, *, for_backdrop: bool = False
) -> pa.Table | str:
    """Rows that stay on a cluster are given as a query."""
    clauses, is_apply = statement.clauses, isinstance(statement, tree.Apply)
    verb = "APPLY" if is_apply else "EVALUATE"
    model = context.models.get(statement.model)
    task = task_of(model)
    use = task.apply if is_apply else task.evaluate
    if use is None:
        message = f"{model.name} holds {task.names[0].lower()}, which {verb} does not take."
        raise Error(message, statement.model.span, "It takes stored rules, sequences and models.")
    check_clauses(clauses, task.clauses & {"sequence_by"}, verb)
    settings = Settings(use.options, clauses.options, None)
    if for_backdrop and use.backdrop:  # ORDER BY and LIMIT are about the result's own rows.
        use, clauses = use.backdrop, replace(clauses, order_by=(), limit=None)
    if clauses.source is not None:
        source = Source(statement.span, clauses, context, model.details)
        table = use.run(Request(statement, source, settings, method=method_of(model)), model)
    elif use.alone:
        for field in sorted(clauses.heads.keys() & {"where", "attributes", "group_by", "having"}):
            hint = f"Write EVALUATE {statement.model.span.text} ON a table, and then this."
            raise Error("This clause needs a source.", clauses.heads[field], hint)
        with _blaming(statement.model):
            table = use.alone(stored_request(model, context), model, settings)
    else:
        hint = f"Write EVALUATE {statement.model.span.text} ON a table of other baskets."
        raise Error("EVALUATE needs rows to try the result on.", statement.span, hint)
    if isinstance(table, str):
        return arranged_query(table, clauses, context)
    return arrange(*stacked([table]), [], [], clauses, context)


def refresh(statement: tree.Refresh, context: Context) -> Mined:
    model = context.models.get(statement.model)
    with _blaming(statement.model):
        stored, _, own_context = reopen(model, context)
        context.notices.clear()  # Whatever reopening the source had to say, mining says again.
        has_base = model.details.get("has_base")
        return mine(stored, own_context, context.models.parameters(model) if has_base else ())


@contextmanager
def _blaming(model: tree.Name) -> Iterator[None]:
    """A stored statement's errors would point into a text that the user is not looking at."""
    try:
        yield
    except Error as error:
        error.span = model.span
        raise


def export(statement: tree.Export, context: Context) -> pa.Table:
    model = context.models.get(statement.model)
    task, method = task_of(model), method_of(model)
    sql = task.export(method, model, context) if task.export and method else None
    if sql is None:
        kind = f"a model by {method.name}" if method else task.names[0].lower()
        hint = f"Store the rows of APPLY {statement.model.span.text} TO a table instead."
        message = f"{model.name} holds {kind}, which no SQL expression stands for."
        raise Error(message, statement.model.span, hint if task.apply else None)
    if CONSTANT_PREFIX in sql:
        message = f"{model.name} looks values up in a hierarchy, which an expression cannot."
        raise Error(message, statement.model.span, "Join the level in as a column, and mine that.")
    if statement.dialect and statement.dialect.text.lower() != "duckdb":
        from dmql.statements.translation import translated

        sql = translated(sql, statement.dialect)
    return table_of({"sql": strings([sql])})
