"""Takes an earlier MINE statement up again, from what was kept of it."""

from dataclasses import replace
from functools import lru_cache

from dmql.catalog.store import Entry
from dmql.errors import Error, Span
from dmql.language import tree
from dmql.language.parser import parse
from dmql.planner.context import Context
from dmql.planner.method import Method
from dmql.planner.options import Settings
from dmql.planner.source import Source
from dmql.planner.task import Request, Task
from dmql.statements.mining import source_of
from dmql.tasks import find_task, task_named


@lru_cache(maxsize=4)  # Each step of navigation reads the last one's statement.
def parse_mine(text: str) -> tree.Mine:
    [statement] = parse(Span.of(text))
    assert isinstance(statement, tree.Mine)
    return statement


def reopen(entry: Entry, context: Context) -> tuple[tree.Mine, Source, Context]:
    """An earlier statement, its source as that is now, and the context that it ran in."""
    statement = parse_mine(entry.statement)
    bindings = tuple(
        tree.HierarchyBinding(tree.Name(name, Span.of(name)), Span.of(attribute))
        for name, attribute in entry.details["bindings"]
    )
    context = replace(context, with_clauses=tuple(entry.details["with_clauses"]), bindings=bindings)
    return statement, source_of(statement, task_of(entry), context), context


def stored_request(entry: Entry, context: Context) -> Request:
    """A model's statement, over its source as that is now."""
    statement, source, _ = reopen(entry, context)
    task, method = task_of(entry), method_of(entry)
    settings = Settings(task.options_with(method), statement.clauses.options, task.main_threshold)
    _, modifiers = find_task(statement.kind, statement.span)
    return Request(statement, source, settings, modifiers, method)


def task_of(model: Entry) -> Task:
    task, method = task_named(model.details["task"]), model.details.get("method")
    if task and (method is None or method in (known.name for known in task.methods)):
        return task
    raise Error(f"{model.name} was stored by a newer dmql.", hint="Upgrade dmql to use it.")


def method_of(model: Entry) -> Method | None:
    return next((m for m in task_of(model).methods if m.name == model.details.get("method")), None)
