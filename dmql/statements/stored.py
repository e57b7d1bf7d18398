"""APPLY and EVALUATE: the statements that use a stored result."""

import pyarrow as pa

from dmql.catalog.models import Models
from dmql.errors import Error
from dmql.language import tree
from dmql.planner.context import Context
from dmql.planner.options import Settings
from dmql.planner.results import arrange
from dmql.planner.source import Source
from dmql.planner.task import Request
from dmql.statements.mining import check_clauses, task_of


def use_model(statement: tree.Apply | tree.Evaluate, context: Context) -> pa.Table:
    clauses, is_apply = statement.clauses, isinstance(statement, tree.Apply)
    verb = "APPLY" if is_apply else "EVALUATE"
    model = Models(context.engine).get(statement.model)
    task = task_of(model)
    use = task.apply if is_apply else task.evaluate
    if use is None:
        message = f"{model.name} holds {task.names[0].lower()}, which {verb} does not take."
        raise Error(message, statement.model.span, "Store rules with MINE ASSOCIATIONS AS name.")
    check_clauses(clauses, task.clauses & {"sequence_by"}, verb)
    if clauses.source is None:
        hint = f"Write EVALUATE {statement.model.span.text} ON a table of other baskets."
        raise Error("EVALUATE needs rows to try the result on.", statement.span, hint)
    settings = Settings(use.options, clauses.options, None)
    source = Source(statement.span, clauses, context, model.details)
    table = use.run(Request(statement, source, settings), model)
    table = arrange([table], [], [], clauses, context)
    return table.replace_schema_metadata({"dmql.statement": statement.span.text})
