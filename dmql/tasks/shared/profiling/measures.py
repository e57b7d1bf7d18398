"""Methods that only measure, and so have nothing to store."""

from collections.abc import Callable
from types import NoneType
from typing import Any

from dmql.planner.method import Method
from dmql.planner.options import Option


def measure(
    names: tuple[str, ...],
    summary: str,
    run: Callable[..., Any],
    *options: Option,
    example: str = "",
) -> Method:
    return Method(names, summary, NoneType, run, options, example=example)
