"""Works out what RELATED TO names: the attributes that give items."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from dmql.errors import Error, unknown
from dmql.language import tree
from dmql.planner.bins import FEW_VALUES, Bins, equal_frequency, is_numeric
from dmql.planner.encoding import encodable
from dmql.planner.options import Settings
from dmql.planner.source import Expression, Source
from dmql.sql import literal

MOST_ATTRIBUTES = 10_000

_LIST = re.compile(r"(?P<element>.*)\[\d*\]", re.DOTALL)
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

    @property
    def name(self) -> str:
        return self.expression.name

    @property
    def is_list(self) -> bool:
        return _LIST.fullmatch(self.expression.type) is not None

    def values_sql(self) -> str:
        """A row's value or list of values. The names are added later, to each distinct one."""
        if self.bins:
            return self.bins.sql(self.expression)
        sql, sql_type = self.expression.sql, self.expression.type
        if not (listed := _LIST.fullmatch(sql_type)):
            return self._value_sql(sql, sql_type)
        element = self._value_sql("element", listed["element"])
        is_ready = element == "element" and sql_type.endswith("[]")
        return sql if is_ready else f"list_transform({sql}, lambda element: {element})"

    def _value_sql(self, sql: str, sql_type: str) -> str:
        sql = encodable(sql, sql_type)
        # Arrow turns the others to text after encoding, which is faster.
        needs_cast = self.is_labelled and not _PRINTED_ALIKE.fullmatch(sql_type)
        return f"CAST({sql} AS VARCHAR)" if needs_cast else sql

    def items_sql(self) -> str:
        """A row's items, as a list."""
        values = self.values_sql() if self.is_list else f"[{self.values_sql()}]"
        label = f"lambda value: {literal(self.name + '=')} || value"
        return f"list_transform({values}, {label})" if self.is_labelled else values

    def saved(self) -> dict[str, Any]:
        bins = self.bins and self.bins._asdict()
        return {**self.expression.saved(), "bins": bins, "is_labelled": self.is_labelled}

    @staticmethod
    def restored(saved: dict[str, Any], expression: Expression) -> "Attribute":
        bins = saved["bins"] and Bins(**saved["bins"])
        return Attribute(replace(expression, name=saved["name"]), bins, saved["is_labelled"])


def choose_attributes(
    selections: Iterable[tree.Selection], source: Source, settings: Settings
) -> list[Attribute]:
    """With no selection, every column but the keys."""
    listed = [expression for s in selections for expression in source.expressions(s)]
    expressions = _named_apart(listed if selections else source.other_columns())
    if not expressions:
        raise Error("No column is left to give items.", source.span, "Name one after RELATED TO.")
    if len(expressions) > MOST_ATTRIBUTES:
        raise Error(f"A statement can mine at most {MOST_ATTRIBUTES:,} attributes.", source.span)
    bins = _choose_bins(expressions, source, settings)
    is_labelled = len(expressions) > 1 or bool(bins)
    return [Attribute(e, bins.get(e.name), is_labelled) for e in expressions]


def _named_apart(expressions: list[Expression]) -> list[Expression]:
    """Drops repeats, and calls same-named columns of two tables as they were written."""
    distinct = list({(e.name.lower(), e.sql): e for e in expressions}.values())
    uses = Counter(expression.name.lower() for expression in distinct)
    return [
        replace(e, name=e.sql.strip("()").replace('"', "")) if uses[e.name.lower()] > 1 else e
        for e in distinct
    ]


def find_named(name: str, expressions: Iterable[Expression]) -> Expression | None:
    wanted = name.lower()
    return next((e for e in expressions if wanted in (e.name.lower(), e.span.text.lower())), None)


def _choose_bins(
    expressions: list[Expression], source: Source, settings: Settings
) -> dict[str, Bins]:
    is_explicit = settings.given("bins") is not None
    numbers = [e for e in expressions if is_numeric(e) and (is_explicit or len(expressions) > 1)]
    if len(expressions) > 1:
        numbers = _without_keys(numbers, source)
    wanted = {e.name: (e, settings["bins"], is_explicit) for e in numbers}
    for targets, given in settings.targeted("bins"):
        for target in targets.elements:
            name = target.text if isinstance(target, tree.Scalar) else target.span.text
            expression = find_named(name, expressions)
            if expression is None:
                raise unknown("attribute", name, (e.name for e in expressions), target.span)
            if given.value is not None and not is_numeric(expression):
                raise Error(
                    f"Only numbers can be binned, and {name} is {expression.type}.", target.span
                )
            wanted[expression.name] = (expression, given.value, True)

    chosen, assumed = {}, []
    for name, (expression, bins, is_explicit) in wanted.items():
        if isinstance(bins, int):
            bins = equal_frequency(source, expression, bins, 1 if is_explicit else FEW_VALUES + 1)
        if bins:
            chosen[name] = bins
            assumed += [] if is_explicit else [name]
    if assumed:
        names = ", ".join(assumed[:8]) + (f" and {len(assumed) - 8:,} more" if assumed[8:] else "")
        source.context.notices.append(
            f"Cut {names} into ranges with about equal numbers of rows. "
            f"To mine the values themselves, add WITH bins = none FOR {assumed[0]}."
        )
    return chosen


def _without_keys(numbers: list[Expression], source: Source) -> list[Expression]:
    if not numbers:
        return []
    words = set(re.findall(r"\w+", source.tables.lower()))
    declared = {column for table, column in source.context.engine.key_columns() if table in words}
    return [e for e in numbers if not _KEY_NAME.search(e.name) and e.name.lower() not in declared]
