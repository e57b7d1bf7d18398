"""What a method, the word after USING, declares."""

import importlib
import pkgutil
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from dmql.errors import Error, unknown
from dmql.language import tree
from dmql.planner.options import Option


@dataclass(frozen=True)
class Method:
    names: tuple[str, ...]
    """How it is written after USING. The first spelling is its name."""
    summary: str
    model: type
    """A dataclass of scalars, arrays, lists and further dataclasses or named tuples."""
    fit: Callable[[Any], Any]
    """From what its task hands it, to a `model`."""
    options: tuple[Option, ...] = ()
    columns: tuple[str, ...] = ()
    """Those of its result, if they are not its task's."""
    example: str = ""
    """For HELP, if its task's example does not suit it."""
    spreads: bool = False
    """Whether it can learn from rows that stay on a cluster."""

    @property
    def name(self) -> str:
        return self.names[0]


def discover(package: str, variable: str, default: str) -> tuple[Method, ...]:
    """The method, or the tuple of them, that each module of a package has under that name."""
    found: list[Method] = []
    for module in pkgutil.iter_modules(importlib.import_module(package).__path__):
        own = getattr(importlib.import_module(f"{package}.{module.name}"), variable, ())
        found += own if isinstance(own, tuple) else [own]
    return tuple(sorted(found, key=lambda method: (method.name != default, method.name)))


def choose_method(methods: Sequence[Method], clauses: tree.Clauses) -> Method | None:
    """The first is the default."""
    if not methods:
        return None
    method = methods[0]
    if typed := clauses.method:
        spellings = {_letters(name): method for method in methods for name in method.names}
        if _letters(typed.text) not in spellings:
            raise unknown("method", typed.text, (method.name for method in methods), typed.span)
        method = spellings[_letters(typed.text)]
    for name in filter(None, (setting.name for setting in clauses.options)):
        takers = [m.name for m in methods if name.text.lower() in (o.name for o in m.options)]
        if takers and method.name not in takers:
            message = f"{name.text} is no option of the method {method.name}."
            raise Error(message, name.span, f"It goes with USING {', '.join(takers)}.")
    return method


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name).lower()
