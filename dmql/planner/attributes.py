"""Works out what RELATED TO names: the attributes that give items."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence, Sized
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeAlias

from dmql.errors import Error, unknown
from dmql.language import tree
from dmql.planner.bins import FEW_VALUES, Bins, equal_frequency
from dmql.planner.encoding import encodable
from dmql.planner.expression import Expression
from dmql.planner.hierarchies.ladder import ALL_LEVELS, Level, Step, for_elements
from dmql.planner.hierarchies.naming import as_member, restore_level
from dmql.planner.options import Settings
from dmql.planner.source import Source
from dmql.planner.task import view_of
from dmql.sql import literal
from dmql.wording import some

MOST_ATTRIBUTES = 10_000

Cutter: TypeAlias = Callable[[list[Expression]], dict[str, Bins]]
"""Chooses bins, by name, for the numbers that the statement says nothing about."""

_KEY_NAME = re.compile(
    r"(?i:(^|[_ ])(id|key|code|sku|upc|ean|isbn|zip|zipcode|postcode|no|item))$"
    r"|[a-z](Id|ID|Key|Code)$|#$"
)
_PRINTED_ALIKE = re.compile(r"VARCHAR|BOOLEAN|U?(TINY|SMALL|BIG)INT|U?INTEGER")


@dataclass(frozen=True)
class Attribute:
    expression: Expression
    bins: Bins | None = None
    is_labelled: bool = False
    """Whether its items are text of the form `name=value`."""
    is_across: bool = False
    """Whether it is one of all the levels of a hierarchy."""

    @property
    def name(self) -> str:
        return self.expression.name

    @property
    def is_list(self) -> bool:
        """Whether a row may give several items."""
        return bool(self.expression.element_type or self.expression.step)

    @property
    def level(self) -> Level:
        assert self.expression.step
        ladder, position = self.expression.step
        return ladder.items(position or 0, across=self.is_across)

    def typed(self, members: str) -> str:
        """A list of a level's members, as items are typed."""
        return f"CAST({members} AS VARCHAR[])" if self.is_labelled else members

    def values_sql(self) -> str:
        """A row's value or list of values. The names are added later, to each distinct one."""
        if self.bins:
            return self.bins.sql(self.expression)
        sql, sql_type = self.expression.sql, self.expression.type
        if step := self.expression.step:
            members = self.level.key
            if step.ladder.is_of_list:
                members = f"flatten({for_elements(self.level, step.ladder.attribute)})"
            return self.typed(members)
        if self.expression.element_type is None:
            return self._value_sql(sql, sql_type)
        element = self._value_sql("element", self.expression.element_type)
        is_ready = element == "element" and sql_type.endswith("[]")
        return sql if is_ready else f"list_transform({sql}, lambda element: {element})"

    def _value_sql(self, sql: str, sql_type: str) -> str:
        sql = encodable(sql, sql_type)
        # Arrow turns the others to text after encoding, which is faster.
        needs_cast = self.is_labelled and not _PRINTED_ALIKE.fullmatch(sql_type)
        return f"CAST({sql} AS VARCHAR)" if needs_cast else sql

    def items_sql(self) -> str:
        """A row's items, as a list."""
        return self.labelled(self.values_sql() if self.is_list else f"[{self.values_sql()}]")

    def labelled(self, values: str) -> str:
        label = f"lambda value: {literal(self.name + '=')} || value"
        return f"list_transform({values}, {label})" if self.is_labelled else values

    def saved(self) -> dict[str, Any]:
        bins = self.bins and self.bins._asdict()
        return {
            **self.expression.saved(),
            "bins": bins,
            "is_labelled": self.is_labelled,
            "is_across": self.is_across,
            "type": self.expression.element.type,
        }

    @staticmethod
    def restored(saved: dict[str, Any], expression: Expression) -> "Attribute":
        bins = saved["bins"] and Bins(**saved["bins"])
        if bins and not expression.is_numeric:
            message = (
                f"{saved['name']} was mined as ranges of numbers, and is {expression.type} here."
            )
            raise Error(message, expression.span)
        expression = expression if bins or expression.step else typed_as(expression, saved["type"])
        return Attribute(
            replace(expression, name=saved["name"]), bins, saved["is_labelled"], saved["is_across"]
        )


def typed_as(expression: Expression, sql_type: str) -> Expression:
    """Equal numbers are one item, whatever their types. One that the type cannot hold is none."""
    element = expression.element
    if (
        element.type == sql_type
        or not element.is_numeric
        or not replace(element, type=sql_type).is_numeric
    ):
        return expression
    value = "number" if expression.element_type else expression.sql
    typed = f"TRY_CAST({value} AS {sql_type})"
    cast = f"CASE WHEN {typed} = {value} THEN {typed} END"
    if expression.element_type:
        return replace(
            expression,
            sql=f"list_transform({expression.sql}, lambda number: {cast})",
            type=f"{sql_type}[]",
        )
    return replace(expression, sql=f"({cast})", type=sql_type)


def renamed_attributes(
    saved: list[dict[str, Any]], columns: Sequence[tree.Selection], source: Source, model: str
) -> list[Attribute]:
    """The attributes, read from other columns. One column gives all the levels of one."""
    bases = [attribute.get("attribute", attribute)["name"] for attribute in saved]
    names = list(dict.fromkeys(bases))
    if len(columns) != len(names):
        raise Error(
            f"{model} needs one column for each of {', '.join(names)}.", columns[0].expression
        )
    by_name = dict(zip(names, map(source.expression, columns), strict=True))
    expressions = (
        restore_level(own, by_name[base], source) if "attribute" in own else by_name[base]
        for own, base in zip(saved, bases, strict=True)
    )
    return list(map(Attribute.restored, saved, expressions))


def listed_attributes(
    selections: Sequence[tree.Selection],
    source: Source,
    *,
    across: bool = False,
    bind: Callable[[tree.Selection], list[Expression]] | None = None,
) -> list[Expression]:
    """With no selection, every column but the keys."""
    bind = bind or partial(source.expressions, across=across)
    _check_count(selections, source)  # Binding so many would take seconds.
    listed = [e for s in selections for e in bind(s)]
    expressions = _named_apart(listed if selections else source.other_columns())
    if not expressions:
        raise Error("No column is left to mine.", source.span, "Name one after RELATED TO.")
    _check_count(expressions, source)
    return expressions


def _check_count(attributes: Sized, source: Source) -> None:
    if len(attributes) > MOST_ATTRIBUTES:
        raise Error(f"A statement can mine at most {MOST_ATTRIBUTES:,} attributes.", source.span)


def choose_attributes(
    listed: list[Expression], source: Source, settings: Settings, cutter: Cutter | None = None
) -> list[Attribute]:
    """One for each level that is mined. The levels of one hierarchy stand together."""
    expressions = [_placed(expression, source) for expression in listed]
    bins = _choose_bins(expressions, source, settings, cutter)
    mixed = [e.step for e in expressions if e.step and e.step.position is None]
    is_labelled = len(expressions) > 1 or bool(bins) or bool(mixed)
    titles = Counter(title for s in mixed for title in set(map(s.ladder.title, s.ladder.chain)))
    titles.update(e.name for e in expressions if not e.step or e.step.position is not None)
    groups: dict[object, list[Attribute]] = {}
    for expression in expressions:
        step = expression.step
        group = groups.setdefault(step.ladder if step else expression.name, [])
        if step is None or step.position is not None:
            group.append(Attribute(expression, bins.get(expression.name), is_labelled))
            continue
        for index in step.ladder.chain:
            title = step.ladder.title(index)
            name = (
                f"{expression.name}_{title}"
                if titles[title] > 1 and title != expression.name
                else title
            )
            level = replace(expression, name=name, step=Step(step.ladder, index))
            group.append(Attribute(level, None, is_labelled, is_across=True))
    return [attribute for group in groups.values() for attribute in group]


def view_of_attributes(
    listed: list[Expression], attributes: list[Attribute], measures: list[str], labels: list[str]
) -> dict[str, Any]:
    """For navigation, with the levels that USE HIERARCHY has implied spelled out."""
    across = {a.expression.base.bare_sql for a in attributes if a.is_across}
    shown = [
        replace(e, text=f"{e.text} AT {ALL_LEVELS}")
        if e.bare_sql in across and not e.is_pinned
        else e
        for e in listed
    ]
    binned = [attribute.name for attribute in attributes if attribute.bins]
    return view_of("RELATED TO", shown, measures, labels) | {"binned": binned}


def _placed(expression: Expression, source: Source) -> Expression:
    """USE HIERARCHY without AT mines all levels, and a cube's attributes are members."""
    hierarchies = source.hierarchies
    if expression.step or expression.is_pinned:
        return expression
    if hierarchies.is_used_for(expression):
        return replace(expression, step=Step(hierarchies.required(expression), None))
    return as_member(expression, source) if source.star else expression


def _named_apart(expressions: list[Expression]) -> list[Expression]:
    """Drops repeats, and calls same-named columns of two tables as they were written."""
    distinct = list({(e.name.lower(), e.sql): e for e in expressions}.values())
    uses = Counter(expression.name.lower() for expression in distinct)
    return [replace(e, name=_full_name(e)) if uses[e.name.lower()] > 1 else e for e in distinct]


def _full_name(expression: Expression) -> str:
    if expression.step is None:
        return expression.bare_sql.replace('"', "")
    ladder, position = expression.step
    attribute = ladder.attribute
    if ladder.has_numbered_levels:
        return f"{attribute.name}_{ladder.names[position]}" if position else attribute.name
    return f"{_full_name(attribute).rpartition('.')[0] or attribute.name}.{expression.name}"


def find_named(name: str, expressions: Iterable[Expression]) -> Expression | None:
    wanted = name.lower()
    return next((e for e in expressions if wanted in (e.name.lower(), e.text.lower())), None)


def _choose_bins(
    expressions: list[Expression], source: Source, settings: Settings, cutter: Cutter | None
) -> dict[str, Bins]:
    is_explicit = settings.given("bins") is not None
    # By itself, a number is most likely an item's id; but not in rows that have a class.
    is_quantity = len(expressions) > 1 or (cutter and not source.keys)
    numbers = [
        e for e in expressions if e.is_numeric and not e.step and (is_explicit or is_quantity)
    ]
    if len(expressions) > 1 or not is_explicit:
        numbers = without_keys(numbers, source)
    wanted = {e.name: (e, settings["bins"], is_explicit) for e in numbers}
    for targets, given in settings.targeted("bins"):
        for target in targets.elements:
            name = target.text if isinstance(target, tree.Scalar) else target.span.text
            expression = find_named(name, expressions)
            if expression is None:
                raise unknown("attribute", name, (e.name for e in expressions), target.span)
            if expression.step:
                continue
            if given.value is not None and not expression.is_numeric:
                raise Error(
                    f"Only numbers can be binned, and {name} is {expression.type}.", target.span
                )
            wanted[expression.name] = (expression, given.value, True)

    free = [e for e, _, is_explicit in wanted.values() if cutter and not is_explicit]
    chosen = cutter(free) if cutter and free else {}
    assumed = list(chosen)
    for expression in free:
        del wanted[expression.name]
    for name, (expression, bins, is_explicit) in wanted.items():
        if isinstance(bins, int):
            bins = equal_frequency(source, expression, bins, 1 if is_explicit else FEW_VALUES + 1)
        if bins:
            chosen[name] = bins
            assumed += [] if is_explicit else [name]
    if assumed:
        how = "where the classes change" if cutter else "with about equal numbers of rows"
        source.context.notices.append(
            f"Cut {some(assumed)} into ranges {how}. "
            f"To mine the values themselves, add WITH bins = none FOR {assumed[0]}."
        )
    return chosen


def without_keys(numbers: list[Expression], source: Source) -> list[Expression]:
    if not numbers:
        return []
    words = set(re.findall(r"\w+", source.tables.text.lower()))
    declared = {column for table, column in source.context.engine.key_columns() if table in words}
    declared |= (
        {role.link.name.lower() for role in source.star.roles if role.snowflake}
        if source.star
        else set()
    )
    return [e for e in numbers if not _KEY_NAME.search(e.name) and e.name.lower() not in declared]
