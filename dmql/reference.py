"""Writes the reference page from what the tasks declare."""

from collections.abc import Iterable, Iterator

from dmql.planner.options import UNLIMITED, Option
from dmql.planner.task import Task
from dmql.tasks import all_tasks

_PREFACE = """\
# Reference

Generated from the code by `python -m dmql.reference`. [The language](language.md) describes the
clauses that all kinds share. `FIND` can stand for `MINE`."""


def page() -> str:
    sections = (paragraph for task in all_tasks().values() for paragraph in _section(task))
    return "\n\n".join([_PREFACE, *sections]) + "\n"


def _section(task: Task) -> Iterator[str]:
    yield f"## {task.title}"
    yield task.summary
    facts = {
        "Also written": task.names[1:],
        "Modifiers": task.modifiers,
        "Result columns": task.columns,
        "Main threshold": [task.main_threshold] if task.main_threshold else [],
    }
    yield "\n".join(f"- {title}: {_code(words)}" for title, words in facts.items() if words)
    yield _option_table(task.options)
    for verb, use in (("APPLY", task.apply), ("EVALUATE", task.evaluate)):
        if use and use.options:
            yield f"`{verb}` takes:"
            yield _option_table(use.options)


def _option_table(options: Iterable[Option]) -> str:
    rows = (
        f"| `{option.name}` | {option.summary} | {_default(option)} | {'yes' * option.takes_for} |"
        for option in options
    )
    return "\n".join(["| Option | Meaning | Default | Takes `FOR` |", "|---|---|---|---|", *rows])


def _default(option: Option) -> str:
    if isinstance(option.default, tuple):
        return _code(option.default)
    return "" if option.default in (None, UNLIMITED) else f"{option.default:,}"


def _code(words: Iterable[str]) -> str:
    return ", ".join(word if word.startswith("the ") else f"`{word}`" for word in words)


if __name__ == "__main__":
    print(page(), end="")
