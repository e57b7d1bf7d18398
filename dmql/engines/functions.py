"""What is known of DuckDB's functions, by their names in lower case."""

import re
from typing import Any, NamedTuple

LISTING = (
    "SELECT lower(function_name), function_type, stability, macro_definition, internal "
    "FROM duckdb_functions()"
)


class Functions(NamedTuple):
    built_in: set[str]
    """Not those that a user has hidden with one of the same name."""
    aggregates: set[str]
    unstable: set[str]
    """Those that may give another result for the same arguments."""
    volatile: set[str]
    """Those that may do so even within one query."""
    macros: dict[str, str]
    """The text of the built-in ones."""
    zoned: set[str]
    """Those of the unstable that vary only with the time zone and the calendar."""

    @staticmethod
    def of(listing: list[tuple[Any, ...]]) -> "Functions":
        macros = {name: text for name, _, _, text, is_internal in listing if text and is_internal}
        added = {name for name, *_, is_internal in listing if not is_internal}
        volatile = {name for name, _, stability, *_ in listing if stability == "VOLATILE"}
        volatile |= {name for name, text in macros.items() if re.search("random|uuid", text)}
        unstable = {name for name, _, own, *_ in listing if own not in (None, "CONSISTENT")}
        unstable |= {name for name, text in macros.items() if re.search("now|current_", text)}
        unstable |= {name for name, _, stability, *_ in listing if name in added and not stability}
        aggregates = {name for name, kind, *_ in listing if kind == "aggregate"}
        built_in = {name for name, *_ in listing} - added
        # These have an overload that needs no zone. But `age` of one moment reads the clock.
        plain = {name for name, _, stability, *_ in listing if stability == "CONSISTENT"}
        zoned = (unstable & plain & built_in) - volatile - {"age"}
        return Functions(built_in, aggregates, unstable | volatile, volatile, macros, zoned)

    def is_by_row(self, name: str) -> bool:
        """Whether a function surely gives one value for a row, and the same for equal rows."""
        others = (self.aggregates, self.volatile, ("unnest", "unlist"))
        if name not in self.built_in or any(name in own for own in others):
            return False
        called = {own.lower() for own in re.findall(r'(\w+)"?\(', self.macros.get(name, ""))}
        return all(map(self.is_by_row, (called & self.built_in) - {name}))
