"""Chooses a level for each attribute, or removes it."""

from dataclasses import dataclass, replace

from dmql.errors import unknown
from dmql.language import tree
from dmql.planner.attributes import find_named, without_keys
from dmql.planner.expression import Expression
from dmql.planner.hierarchies.ladder import Ladder, Level, Step
from dmql.planner.hierarchies.naming import as_member
from dmql.planner.hierarchies.numbers import NumberLadder
from dmql.planner.options import Option, Settings, positive_whole
from dmql.planner.source import Source
from dmql.planner.summaries.cuboids import Cuboids
from dmql.wording import some

ATTRIBUTE = Option(
    "attribute",
    positive_whole,
    "The most distinct values that an attribute keeps.",
    8,
    takes_for=True,
)

_SAMPLE_ROWS = 4096
_CROWDED = _SAMPLE_ROWS // 2


@dataclass
class Climber:
    """An attribute on its way up. One that was given AT a level stays there."""

    expression: Expression
    member: Expression
    """The same, with any namesakes told apart."""
    name: str
    most: int
    is_pinned: bool
    ladder: Ladder | None = None
    position: int = 0
    values: int = 0

    @property
    def level(self) -> Level:
        if self.ladder and (self.position or self.expression.step):
            return self.ladder.level(self.position)
        step = self.member.step
        return step.ladder.level(0) if step else Level((self.expression,))

    def shown(self) -> Expression:
        """As a statement would pin it."""
        if self.ladder and (self.position or self.expression.step):
            step = Step(self.ladder, self.position)
            return replace(self.expression, step=step, text=step.text())
        return replace(self.member, text=self.expression.pinned)


class Climb:
    def __init__(self, expressions: list[Expression], source: Source, settings: Settings) -> None:
        self._source = source
        self.climbers = [self._climber(e, settings["attribute"]) for e in expressions]
        self._numbers = without_keys([e for e in expressions if e.is_numeric], source)
        self._spared = 0
        self._removed: dict[str, list[str]] = {}
        for targets, given in settings.targeted("attribute"):
            for target in targets.elements:
                name = target.text if isinstance(target, tree.Scalar) else target.span.text
                bases = [c.ladder.attribute if c.ladder else c.expression for c in self.climbers]
                found = find_named(name, bases) or find_named(name, expressions)
                if found is None:
                    raise unknown("attribute", name, (c.name for c in self.climbers), target.span)
                self.climbers[
                    (bases if found in bases else expressions).index(found)
                ].most = given.value

    def _climber(self, expression: Expression, most: int) -> Climber:
        if expression.step is None:
            member = as_member(expression, self._source)
            return Climber(expression, member, expression.name, most, expression.is_pinned)
        ladder, position = expression.step
        is_named = not expression.is_pinned  # By its level or its hierarchy.
        name = expression.alias or (expression.name if is_named else ladder.attribute.name)
        return Climber(expression, expression, name, most, True, ladder, position or 0)

    def spare_up_to(self, most: int) -> None:
        """Lets an attribute that cannot climb keep so many values."""
        self._spared = most

    def first_look(self, *conditions: str) -> list[str]:
        """Lifts or removes what a few rows rule out. Returns the keys worth scanning for."""
        free = [climber for climber in self.climbers if not climber.is_pinned]
        if free:
            columns = (f"{c.expression.sql} AS c{index}" for index, c in enumerate(free))
            rows = f"{self._source.select(columns, *conditions)} LIMIT {_SAMPLE_ROWS}"
            distinct = ", ".join(f"count(DISTINCT c{index})" for index in range(len(free)))
            counts = self._source.context.read(f"SELECT {distinct} FROM (\n{rows}\n)")
            for climber, column in zip(free, counts.columns, strict=True):
                climber.values = column[0].as_py() if len(column) else 0
        keys = []
        for climber in list(self.climbers):
            is_crowded = climber.values > _CROWDED
            if climber.values <= climber.most or self._lift(climber):
                level = climber.level
                is_cheap = is_crowded and climber.ladder and not climber.ladder.name
                keys += [level.key] if is_cheap else [column.sql for column in level.inputs]
                if climber.ladder and climber.ladder.name and not climber.is_pinned:
                    higher = map(climber.ladder.level, climber.ladder.chain[climber.position :])
                    keys += [column.sql for level in higher for column in level.inputs]
        return keys

    def fit(self, cuboids: Cuboids) -> None:
        for climber in list(self.climbers):
            while self._count_values(climber, cuboids) > climber.most and not climber.is_pinned:
                if not self._lift(climber):
                    break

    def shrink(self, cuboids: Cuboids, most_rows: int) -> None:
        """The attribute with the most values climbs on, until the relation is small enough."""
        while free := [climber for climber in self.climbers if not climber.is_pinned]:
            cells = cuboids.query([climber.level for climber in self.climbers])
            if self._scalar(f"SELECT count(*) FROM (\n{cells}\n)") <= most_rows:
                return
            widest = max(free, key=lambda climber: climber.values)
            if self._lift(widest, f"the relation has more than {most_rows:,} rows"):
                self._count_values(widest, cuboids)

    def _count_values(self, climber: Climber, cuboids: Cuboids) -> int:
        ladder, level, members = climber.ladder, climber.level, "key_0"
        if ladder and not ladder.is_tree and climber.position:  # A value may have several.
            level, members = ladder.items(climber.position, across=False), "unnest(key_0)"
        if not climber.is_pinned:
            cells = f"SELECT {members} AS member FROM (\n{cuboids.query([level])}\n)"
            climber.values = self._scalar(f"SELECT count(DISTINCT member) FROM ({cells})")
        return climber.values

    def _scalar(self, query: str) -> int:
        return sum(self._source.context.read(query)[0].to_pylist())

    def _lift(self, climber: Climber, reason: str | None = None) -> bool:
        attribute = climber.expression
        if climber.ladder is None and not attribute.element_type:
            ladder = self._source.hierarchies.only(attribute, is_asked=False)
            is_key = attribute.is_numeric and attribute not in self._numbers
            climber.ladder = None if ladder and is_key and not ladder.name else ladder
        higher = climber.ladder.above(climber.position) if climber.ladder else None
        if higher is None and not climber.position and climber.most < self._spared:
            climber.most = self._spared
            return climber.values <= climber.most or self._lift(climber)
        if higher is None:
            self.remove(climber, _why_removed(climber, reason))
            return False
        climber.position = higher
        return True

    def remove(self, climber: Climber, reason: str) -> None:
        self.climbers.remove(climber)
        self._removed.setdefault(reason, []).append(climber.name)

    def notices(self) -> list[str]:
        lifted = [
            f"{c.name} to {'ranges at ' * isinstance(c.ladder, NumberLadder)}"
            + c.ladder.names[c.position]
            + (f" of {c.ladder.name}" if c.ladder.name else "")
            for c in self.climbers
            if c.ladder and c.position and not c.is_pinned
        ]
        notices = [f"Generalized {some(lifted)}."] if lifted else []
        return notices + [
            f"Removed {some(names)}: {reason}." for reason, names in self._removed.items()
        ]


def _why_removed(climber: Climber, reason: str | None) -> str:
    if reason:
        return f"{reason} and no {'higher level' if climber.position else 'hierarchy'}"
    if climber.position:
        return f"its top level has {climber.values:,} values, and the threshold is {climber.most:,}"
    return f"more than {climber.most:,} values and no hierarchy"
