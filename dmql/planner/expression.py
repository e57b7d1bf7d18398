"""SQL over a source's rows, with its name and type."""

import re
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from dmql.errors import Span
from dmql.language.quoting import NAME, mask, outline, path_of, unquote
from dmql.sql import quote_name

if TYPE_CHECKING:
    from dmql.planner.hierarchies.ladder import Step

AT_LEVEL = rf"\bAT\s+(?!TIME\s+ZONE\b)(?P<level>ALL\s+LEVELS\b|level\s+\d+|{NAME})"
AT = re.compile(rf"(?P<attribute>.*\S)\s*{AT_LEVEL}", re.IGNORECASE | re.DOTALL)

_LIST = re.compile(r"(?P<element>.*)\[\d*\]", re.DOTALL)
_NUMERIC = re.compile(r"U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|DECIMAL\(.*\)|FLOAT|DOUBLE")


@dataclass(frozen=True)
class Expression:
    """DuckDB has accepted it."""

    sql: str
    name: str
    type: str
    span: Span
    text: str = ""
    """How a statement can write it."""
    step: "Step | None" = None
    """Its place in a hierarchy, if it is an attribute at a level."""
    alias: str | None = None

    @property
    def base(self) -> "Expression":
        """What it is a level of, or else itself."""
        return self.step.ladder.attribute if self.step else self

    @property
    def level(self) -> int:
        """How far it stands above its base."""
        return (self.step.position or 0) if self.step else 0

    @property
    def pinned(self) -> str:
        """Written at its own level, where generalization leaves it."""
        is_free = self.is_operand and not self.is_pinned
        return f"{self.text} AT {quote_name(self.own_name)}" if is_free else self.text

    @property
    def bare_sql(self) -> str:
        return self.sql.removeprefix("(").removesuffix(")") if self.sql[0] == "(" else self.sql

    @property
    def selection(self) -> str:
        return f"{self.text} AS {quote_name(self.alias)}" if self.alias else self.text

    @property
    def own_name(self) -> str:
        """Its name without any alias."""
        return (path_of(self.text) or [self.name])[-1] if self.alias else self.name

    @property
    def is_operand(self) -> bool:
        return is_operand(self.text)

    @property
    def is_pinned(self) -> bool:
        """Whether it was written with AT."""
        return AT.fullmatch(mask(self.text)) is not None

    @property
    def element_type(self) -> str | None:
        listed = _LIST.fullmatch(self.type)
        return listed["element"] if listed else None

    @property
    def element(self) -> "Expression":
        """With the type of its elements, if it is a list."""
        return replace(self, type=self.element_type) if self.element_type else self

    @property
    def is_numeric(self) -> bool:
        return _NUMERIC.fullmatch(self.type) is not None

    @property
    def is_temporal(self) -> bool:
        return self.type.startswith(("DATE", "TIMESTAMP")) and not self.element_type

    def saved(self) -> dict[str, Any]:
        if self.step:
            return {**self.step.saved(), "name": self.name}
        return {"sql": self.sql, "name": self.name}


def words_of(text: str) -> frozenset[str]:
    """Everything in SQL that could be a name, in lower case."""
    names = re.finditer(rf"{NAME}|'_*'", mask(text))
    return frozenset(unquote(text[slice(*name.span())]).lower() for name in names)


def is_operand(text: str) -> bool:
    """Whether an AT after it applies to all of it, and not just to its last term."""
    text = re.sub(r"::\w+\Z", "", text)
    return path_of(text) is not None or re.fullmatch(r"\w*\s*\(\s*\)", outline(text)) is not None
