"""The kinds of MINE statement. Each module here with a `TASK` is one."""

import importlib
import pkgutil
from functools import cache

from dmql.errors import Error, Span, nearest, unknown
from dmql.language import tree
from dmql.language.syntax_errors import misspelt_clause
from dmql.planner.task import Task


@cache
def all_tasks() -> dict[str, Task]:
    """By name."""
    modules = [
        importlib.import_module(f"{__name__}.{m.name}") for m in pkgutil.iter_modules(__path__)
    ]
    return {module.TASK.names[0]: module.TASK for module in modules if hasattr(module, "TASK")}


@cache
def _spellings() -> dict[str, tuple[Task, frozenset[str]]]:
    return {
        f"{modifier} {name}".strip(): (task, frozenset(modifier.split()))
        for task in all_tasks().values()
        for name in task.names
        for modifier in ("", *task.modifiers)
    }


def find_task(words: tuple[tree.Name, ...], statement: Span) -> tuple[Task, frozenset[str]]:
    """The task that the words after MINE or FIND name, and its modifiers."""
    spellings = _spellings()
    for length in range(len(words), 0, -1):
        typed = " ".join(word.text for word in words[:length]).upper()
        typed = typed.replace("-", "").replace("NON ", "NON").replace("FREQUENT ", "")
        found = (
            spellings.get(typed)
            or spellings.get(typed + "S")
            or spellings.get(typed.removesuffix("S"))
        )
        if found and length == len(words):
            return found
        if found:
            extra = words[length].span
            raise misspelt_clause(words[length - 1].span.through(statement)) or Error(
                f"Expected a clause such as FROM, GROUP BY or WITH, but found {extra.text}.",
                extra,
                f"To name the result, write AS {extra.text}.",
            )
    kind = words[0].span.through(words[-1].span)
    raise unknown(
        "kind of mining",
        kind.text,
        spellings
        if nearest(kind.text, spellings, cutoff=0.7)
        else (n for n, t in all_tasks().items() if not t.is_statement),
        kind,
    )
