"""The kinds of MINE statement. Each module here with a `TASK` is one."""

import importlib
import pkgutil
from collections.abc import Iterable
from functools import cache

from dmql.errors import Error, Span, nearest, unknown
from dmql.language import tree
from dmql.language.syntax_errors import misspelt_clause
from dmql.planner.task import Task

Kind = tuple[Task, frozenset[str]]
"""A task, and the modifiers that go before its name."""


@cache
def all_tasks() -> dict[str, Task]:
    """By name."""
    return {task.names[0]: task for task in _tasks_in(_modules())}


def task_named(name: str) -> Task | None:
    found = _likely(name) or _all_spellings().get(name)
    return found[0] if found else None


@cache
def _modules() -> list[str]:
    return [module.name for module in pkgutil.iter_modules(__path__)]


def _tasks_in(names: Iterable[str]) -> list[Task]:
    modules = (importlib.import_module(f"{__name__}.{name}") for name in names)
    return [module.TASK for module in modules if hasattr(module, "TASK")]


def _spellings(tasks: Iterable[Task]) -> dict[str, Kind]:
    return {
        f"{modifier} {name}".strip(): (task, frozenset(modifier.split()))
        for task in tasks
        for name in task.names
        for modifier in ("", *task.modifiers)
    }


@cache
def _all_spellings() -> dict[str, Kind]:
    return _spellings(all_tasks().values())


@cache
def _likely(spelling: str) -> Kind | None:
    """Looks only in modules named like one of the words, so that a statement loads few others."""
    stems = tuple(word[:6] for word in spelling.lower().split())
    return _spellings(_tasks_in(m for m in _modules() if m.startswith(stems))).get(spelling)


def _spelling(words: Iterable[tree.Name]) -> str:
    typed = " ".join(word.text for word in words).upper()
    return typed.replace("-", "").replace("NON ", "NON").replace("FREQUENT ", "")


def find_task(words: tuple[tree.Name, ...], statement: Span) -> Kind:
    """What the words after MINE or FIND name."""
    if likely := _likely(_spelling(words)):
        return likely
    spellings = _all_spellings()
    for length in range(len(words), 0, -1):
        typed = _spelling(words[:length])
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
