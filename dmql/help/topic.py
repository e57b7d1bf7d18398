"""What HELP and the reference say about one thing."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction

from dmql.planner.options import UNLIMITED, Option, show_share
from dmql.planner.task import Task


@dataclass(frozen=True)
class Topic:
    names: tuple[str, ...]
    """What HELP finds it by. The first is its title."""
    summary: str
    example: str
    """It runs on the demo's tables."""
    form: str = ""
    facts: Mapping[str, Sequence[str]] = field(default_factory=dict)
    options: Mapping[str, Sequence[Option]] = field(default_factory=dict)
    """By the statement that takes them. Its own are under no name."""
    is_method: bool = False

    @property
    def title(self) -> str:
        return self.names[0]


def topics_of(task: Task) -> Iterator[Topic]:
    """The task's own, and then its methods'."""
    uses = {"APPLY": task.apply, "EVALUATE": task.evaluate}
    yield Topic(
        (task.title, *task.names),
        task.summary,
        task.example,
        facts={
            "Also written": task.names[1:],
            "Modifiers": task.modifiers,
            "Methods": [method.name for method in task.methods],
            "Result columns": task.columns,
            "Main threshold": [task.main_threshold] if task.main_threshold else [],
        },
        options={"": task.options, **{verb: use.options for verb, use in uses.items() if use}},
    )
    for method in task.methods:
        spellings = (f"{kind} USING {name}" for kind in task.names for name in method.names)
        yield Topic(
            (f"{task.title} USING {method.name}", *method.names, *spellings),
            method.summary + " This is the default." * (method is task.methods[0]),
            method.example or f"{task.example.removesuffix(';')}\nUSING {method.name};",
            facts={"Also written": method.names[1:], "Result columns": method.columns},
            options={"": method.options},
            is_method=True,
        )


def default_of(option: Option) -> str:
    """As Markdown. Empty where there is none."""
    if isinstance(option.default, bool | str):
        return str(option.default).lower()
    if isinstance(option.default, Fraction):
        return show_share(option.default)
    if isinstance(option.default, tuple):
        return as_code(option.default)
    return "" if option.default in (None, UNLIMITED) else f"{option.default:,}"


def as_code(words: Sequence[str]) -> str:
    return ", ".join(word if word.startswith("the ") else f"`{word}`" for word in words)
