"""The options and the limit that many methods have."""

from dataclasses import replace

from dmql.errors import Error
from dmql.planner import bins
from dmql.planner.options import Option, boolean, whole

BINS = replace(
    bins.BINS, default=None, summary="Cuts numbers into so many ranges, or at these edges."
)
SEED = Option("seed", whole, "Fixes every random choice.", 0)
SCALE = Option("scale", boolean, "Whether to standardize numbers, skewed ones in logs.", True)


def check_rows(count: int, most: int, method: str, instead: str) -> None:
    """For a method whose time or memory grows with the square of the rows."""
    if count > most:
        message = f"{method} compares every pair of rows, so it takes at most {most:,}"
        hint = f"USING {instead} scales to this many. Or mine a sample."
        raise Error(f"{message}, and there are {count:,}.", hint=hint)
