"""What one statement gives."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeAlias

import pyarrow as pa

from dmql.errors import Span

Backdrop: TypeAlias = Callable[[pa.Table], pa.Table]
"""From one partition's rows of a result, to the rows that a chart shows behind them."""


@dataclass(frozen=True)
class Result:
    table: pa.Table
    notices: list[str]
    """What the statement left out, chose or assumed."""
    has_rows: bool = True
    """False for statements such as CREATE and SET, whose table is at most a status."""
    display: str | None = None
    """What DISPLAY AS asks for."""
    picture: str | None = None
    """The kind of chart that it names, as `network` in DISPLAY AS network chart."""
    backdrop: Backdrop | None = field(default=None, repr=False, compare=False)
    as_mined: "Callable[[Result], Result] | None" = field(default=None, repr=False, compare=False)
    """For SQL that may only pass mined rows on: gives a result their metadata and backdrop."""
    statement: Span | None = field(default=None, repr=False, compare=False)

    @staticmethod
    def nothing(notices: list[str] | None = None) -> "Result":
        return Result(pa.Table.from_arrays([], []), notices or [], has_rows=False)
