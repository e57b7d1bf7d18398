"""Lets statements read a notebook's data frames by their variables' names."""

import re
from collections.abc import Mapping

from dmql import Connection, Error
from dmql.language.quoting import NAME, mask, unquote
from dmql.sql import quote_name

_MENTION = re.compile(rf"(?i)'_*'?|\$\w+|(\bAS\s+)?({NAME})")
_FRAME_TYPES = {
    ("pandas", "DataFrame"),
    ("polars", "DataFrame"),
    ("polars", "LazyFrame"),
    ("pyarrow", "Table"),
    ("pyarrow", "Dataset"),
}
_TABLES = """SELECT lower(table_name), table_catalog = 'temp' AND table_type = 'VIEW'
FROM information_schema.tables WHERE table_catalog = 'temp'
OR table_catalog = current_database() AND table_schema = current_schema()"""


class Frames:
    """A frame stays registered once it has been named, since a stored model may read it again."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._registered: dict[str, str] = {}
        """Variables, by their names in lower case."""

    def update(self, text: str, variables: Mapping[str, object]) -> list[str]:
        """Registers each frame as it is now. Gives a notice for each one named that is not."""
        frames = {name: own for name, own in variables.items() if _is_frame(own)}
        by_lower = {name.lower(): name for name in frames if not name.startswith("_")}
        named = {
            word.lower(): word if word in frames else by_lower[word.lower()]
            for word in _mentions(text)
            if word in frames or word.lower() in by_lower
        }
        if not (wanted := self._registered | named):
            return []
        listed = zip(*self._connection.execute(_TABLES).to_pydict().values(), strict=True)
        taken = {name for name, is_view in listed if not (is_view and name in self._registered)}
        notices = []
        for key, name in wanted.items():
            if self._registered.pop(key, None):
                self._connection.execute(f"DROP VIEW IF EXISTS temp.main.{quote_name(name)}")
            if key in taken:  # As in DuckDB. Or a DELETE could miss its table.
                notices += [f"{name} means the database's table, and not the frame."] * (
                    key in named
                )
            elif name in frames:
                try:
                    self._connection.register(name, frames[name])
                    self._registered[key] = name
                except Error as error:
                    notices.append(f"The frame {name} cannot be read. {error.message}")
        return notices


def _mentions(text: str) -> list[str]:
    """The names in a script, but for those that it gives with AS."""
    found = (own for own in _MENTION.finditer(mask(text)) if own[2] and not own[1])
    return [unquote(text[slice(*own.span(2))]) for own in found]


def _is_frame(value: object) -> bool:
    """By the names of its classes, so that no library has to be imported."""
    classes = type(value).__mro__
    return any((own.__module__.partition(".")[0], own.__name__) in _FRAME_TYPES for own in classes)
