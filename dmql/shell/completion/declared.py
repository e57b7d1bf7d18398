"""What the tasks, their methods and their options declare, as offers.

The tasks are imported on first use, which takes longer than the prompt may.
"""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from dmql.errors import Error, Span, UnknownNameError
from dmql.language import tree
from dmql.language.quoting import mask
from dmql.shell.completion.offers import Offer, named

if TYPE_CHECKING:
    from dmql.planner.method import Method
    from dmql.planner.options import Option
    from dmql.planner.task import Task

_SUBQUERY = re.compile(r"\(\s*(?:MINE|FIND)((?:\s+[\w-]+){1,4})", re.IGNORECASE)


def kinds() -> list[Offer]:
    """Each task's name comes before all other spellings."""
    from dmql.tasks import all_tasks

    tasks = [task for task in all_tasks().values() if not task.is_statement]
    names = [(task.names[0], task) for task in tasks]
    names += [(f"{word} {task.names[0]}", task) for task in tasks for word in task.modifiers]
    names += [(name, task) for task in tasks for name in task.names[1:]]
    return [Offer(name, brief(task.summary)) for name, task in names]


def task_of(words: Sequence[str]) -> "Task | None":
    from dmql.tasks import find_task

    with suppress(Error):
        names = tuple(tree.Name(word, Span.of(word)) for word in words)
        return find_task(names, Span.of(""))[0] if names else None
    return None


def method_of(task: "Task", name: str | None) -> "Method | None":
    from dmql.planner.method import choose_method

    with suppress(Error):
        typed = tree.Name(name, Span.of(name)) if name else None
        return choose_method(task.methods, tree.Clauses(method=typed))
    return None


def methods(task: "Task") -> list[Offer]:
    return [Offer(method.name, brief(method.summary)) for method in task.methods]


def options(declared: Iterable["Option"]) -> list[Offer]:
    return [Offer(option.name, brief(option.summary)) for option in declared]


def values(option: "Option") -> list[Offer]:
    """An option declares only its reader, so that is asked which words it takes."""
    if isinstance(refusal := _refusal(option, "?"), UnknownNameError):
        return [Offer(word) for word in refusal.known]
    words = ["true", "false", *re.findall(r"`(\w+)`", option.summary)] if refusal else []
    return [Offer(word) for word in words if not _refusal(option, word)]


def _refusal(option: "Option", word: str) -> Error | None:
    span = Span.of(word)
    try:
        option.read(option.name, tree.Values((tree.Scalar("word", word, span),), span))
    except Error as error:
        return error
    return None


def columns(task: "Task", method: "Method | None") -> list[Offer]:
    """A declaration also has phrases such as `the attributes`, which are no names."""
    declared = (method and method.columns) or task.columns
    return named((name for name in declared if " " not in name), "result column")


def result_columns(sql: str) -> list[Offer]:
    """Those of the mining subqueries in a text."""
    found = []
    for subquery in _SUBQUERY.finditer(mask(sql)):
        words = subquery[1].split()
        tasks = (task_of(words[:length]) for length in range(1, len(words) + 1))
        if task := next(filter(None, tasks), None):
            found += columns(task, method_of(task, None))
    return found


def brief(summary: str) -> str:
    return summary.partition(". ")[0].removesuffix(".").replace("`", "")
