"""The statements that use a stored result: APPLY, EVALUATE, SHOW, DESCRIBE and DROP."""

import pyarrow as pa

from dmql.catalog.models import Models
from dmql.catalog.store import Entry
from dmql.errors import Error
from dmql.language import tree
from dmql.planner.arrays import strings, table_of
from dmql.planner.context import Context
from dmql.planner.options import Settings
from dmql.planner.results import arrange
from dmql.planner.source import Source
from dmql.planner.task import Request, Task
from dmql.statements.mining import check_clauses
from dmql.tasks import all_tasks


def task_of(model: Entry) -> Task:
    if task := all_tasks().get(model.details["task"]):
        return task
    raise Error(f"{model.name} was stored by a newer dmql.", hint="Upgrade dmql to use it.")


def use_model(statement: tree.Apply | tree.Evaluate, context: Context) -> pa.Table:
    clauses, is_apply = statement.clauses, isinstance(statement, tree.Apply)
    verb = "APPLY" if is_apply else "EVALUATE"
    model = Models(context.engine).get(statement.model)
    task = task_of(model)
    use = task.apply if is_apply else task.evaluate
    if use is None:
        message = f"{model.name} holds {task.names[0].lower()}, which {verb} does not take."
        raise Error(message, statement.model.span, "Store rules with MINE ASSOCIATIONS AS name.")
    check_clauses(clauses, (), verb)
    if clauses.source is None:
        hint = f"Write EVALUATE {statement.model.span.text} ON a table of other baskets."
        raise Error("EVALUATE needs rows to try the result on.", statement.span, hint)
    settings = Settings(use.options, clauses.options, None)
    source = Source(statement.span, clauses, context, model.details)
    table = use.run(Request(statement, source, settings), model)
    table = arrange([table], [], [], clauses, context)
    return table.replace_schema_metadata({"dmql.statement": statement.span.text})


def show_models(context: Context) -> pa.Table:
    stored = Models(context.engine).all()
    return table_of(
        {
            "name": strings([model.name for model in stored]),
            "kind": strings([model.details["task"].lower() for model in stored]),
            "statement": strings([model.statement for model in stored]),
        }
    )


def describe_model(statement: tree.DescribeModel, context: Context) -> pa.Table:
    model = Models(context.engine).get(statement.name)
    facts = {"name": model.name, "kind": model.details["task"].lower(), **model.details["metadata"]}
    return table_of({"property": strings(list(facts)), "value": strings(list(facts.values()))})


def drop_model(statement: tree.DropModel, context: Context) -> None:
    models = Models(context.engine)
    if not statement.if_exists or models.find(statement.name.text):
        models.drop(statement.name)
