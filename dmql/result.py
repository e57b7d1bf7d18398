"""What one statement gives."""

from dataclasses import dataclass

import pyarrow as pa


@dataclass(frozen=True)
class Result:
    table: pa.Table
    notices: list[str]
    """What the statement left out, chose or assumed."""
    has_rows: bool = True
    """False for statements such as CREATE and SET, whose table is at most a status."""
    display: str | None = None
    """What DISPLAY AS asks for."""

    @staticmethod
    def nothing(notices: list[str] | None = None) -> "Result":
        return Result(pa.Table.from_arrays([], []), notices or [], has_rows=False)
