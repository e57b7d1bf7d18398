"""What every kind of hierarchy offers once it is bound to an attribute."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from dmql.errors import Error
from dmql.planner.expression import Expression
from dmql.sql import literal, quote_name

if TYPE_CHECKING:
    from dmql.planner.source import Source

ALL, OTHER = "all", "other"
ALL_LEVELS = "ALL LEVELS"
ELEMENT = "_dmql_element"


def _same(sql: str, *_: str) -> str:
    return sql


@dataclass(frozen=True)
class Level:
    """A way to group rows. Its SQL is built from its inputs', so it also works on a copy of those.

    The key is cheap to group and sort by, and the label is what users see.
    """

    inputs: tuple[Expression, ...]
    key_of: Callable[..., str] = _same
    label_of: Callable[[str], str] = _same
    stand_ins: tuple[str, ...] = ()
    """Finer keys that give the same key as the input does."""

    @property
    def key(self) -> str:
        return self.key_of(*(column.sql for column in self.inputs))

    @property
    def sql(self) -> str:
        return self.label_of(self.key)


class Ladder(ABC):
    """Level 0 is the attribute itself, and higher ones are coarser."""

    name: str | None = None
    """The hierarchy's, unless it is automatic."""
    names: list[str]
    is_tree = True
    has_numbered_levels = False

    def __init__(self, attribute: Expression, source: "Source") -> None:
        self.source = source
        self.is_of_list = attribute.element_type is not None
        self.attribute = attribute.element
        """A list's hierarchy is that of its elements, so this has their type."""

    @abstractmethod
    def level(self, index: int, *, alone: bool = True) -> Level:
        """A level that stands alone tells same-named members apart in its labels."""

    @abstractmethod
    def covered_by(self, concept: str, value: str) -> str:
        """The condition that the attribute, or an element of it, is a concept or lies under it."""

    @abstractmethod
    def heights(self, concept: str) -> list[int]:
        """The levels that have a member of this name."""

    def is_higher(self, concept: str) -> bool:
        """Whether it names a higher concept and no value of the attribute."""
        return min(self.heights(concept), default=0) > 0

    def items(self, index: int, *, across: bool) -> Level:
        """A level whose key is the list of a row's members. Across levels, each stands in one."""
        level = self.level(index)
        return Level(level.inputs, lambda *inputs: f"[{level.label_of(level.key_of(*inputs))}]")

    @property
    def chain(self) -> list[int]:
        """The levels that nest in one another."""
        return list(range(len(self.names)))

    def above(self, index: int) -> int | None:
        return next((higher for higher in self.chain if higher > index), None)

    def below(self, index: int) -> int | None:
        return next((lower for lower in reversed(self.chain) if lower < index), None)

    def nests(self, lower: int, higher: int) -> bool:
        return lower < higher

    def lies_under(self, concept: str, higher: str) -> bool:
        """For two concepts that one value has. Only in a DAG can they be unrelated."""
        return True

    def finer(self) -> list[Expression]:
        """The source's columns below the attribute, the nearest first."""
        return []

    def find(self, name: str) -> int | None:
        names = [level.lower() for level in self.names]
        if name.lower() in names:
            return names.index(name.lower())
        depths = {f"level{len(names) - index}": index for index in range(len(names))}
        return depths.get(name.lower().replace("_", ""))

    def title(self, index: int) -> str:
        """What results call a level."""
        return self.names[index]

    def is_like(self, concept: str, value: str) -> str | None:
        """The condition that a value is a synonym, if the hierarchy has any."""
        return None

    def relatives(self, concept: str, value: str, index: int, *, are_siblings: bool) -> str:
        """The condition that a level's value is the concept, or else its ancestor or sibling."""
        message = f"COVERS and CLOSE TO need a declared hierarchy for {self.attribute.name}."
        raise Error(message, self.attribute.span)

    def note_if_unknown(self, concept: str) -> None:
        return

    def knows_a_value(self) -> bool:
        return True

    def note_strays(self) -> None:
        """Says which values the hierarchy lacks. Worth calling once `other` has turned up."""
        return

    def saved(self) -> dict[str, Any]:
        return {"hierarchy": self.name}


class Step(NamedTuple):
    """An attribute at one level, or with None at all of them."""

    ladder: Ladder
    position: int | None

    def text(self) -> str:
        ladder, position = self
        if position is None:
            return f"{ladder.attribute.text} AT {ALL_LEVELS}"
        return f"{ladder.attribute.text} AT {quote_name(ladder.names[position])}"

    def saved(self) -> dict[str, Any]:
        level = self.ladder.names[self.position] if self.position else None
        return {"attribute": self.ladder.attribute.saved(), "level": level, **self.ladder.saved()}


def elements_of(attribute: Expression) -> str:
    """A list as a table. A lambda would do, but could hold no look-up."""
    return f"unnest({attribute.sql}) AS _dmql_list({ELEMENT})"


def for_elements(level: Level, attribute: Expression) -> str:
    """A list with the level's key for each element of a list."""
    inputs = (ELEMENT if column is attribute else column.sql for column in level.inputs)
    return f"(SELECT list({level.key_of(*inputs)}) FROM {elements_of(attribute)})"


def is_among(sql: str, texts: Iterable[str]) -> str:
    listed = ", ".join(map(literal, sorted(texts)))
    return f"{sql} IN ({listed})" if listed else f"({sql} IS NULL AND NULL)"
