"""Expressions in a warehouse's SQL. Only what gives DuckDB's own answer there is translated."""

import re
from collections.abc import Callable
from typing import NamedTuple

import duckdb

from dmql.engines.functions import Functions
from dmql.engines.warehouses.dialects.dialect import INSTANT, LARGEST_DOUBLE, Dialect, Kind, kind_of
from dmql.engines.warehouses.pushdown.syntax import (
    Node,
    Syntax,
    arguments,
    function_of,
    literal_of,
    names_of,
    walk,
)

NUMBERS = (Kind.INTEGER, Kind.DECIMAL, Kind.DOUBLE)
INEXACT = (Kind.ROUGH, Kind.OPAQUE)
TIMES = (Kind.DATE, Kind.TIMESTAMP, Kind.INSTANT)
_SIGNS = {
    "COMPARE_EQUAL": "=",
    "COMPARE_NOTEQUAL": "<>",
    "COMPARE_LESSTHAN": "<",
    "COMPARE_GREATERTHAN": ">",
    "COMPARE_LESSTHANOREQUALTO": "<=",
    "COMPARE_GREATERTHANOREQUALTO": ">=",
}
_CLOCKS = ("current_date", "current_timestamp")
_NOT_CONSTANT = ("SUBQUERY", "WINDOW", "STAR", "POSITIONAL_REFERENCE", "PARAMETER", "COLLATE")
_TYPE_NAMES = {Kind.DATE: "DATE", Kind.TIMESTAMP: "TIMESTAMP", Kind.INSTANT: INSTANT}
_ORDINARY = re.compile(r"-?[\d.e+-]+|true|false|\d{4}-\d\d-\d\d[\d :.]*")
"""Not infinity, NaN, or a year that has no four digits."""
_LIKE = re.compile(r"(?P<anywhere>%)?(?P<part>[^%_]+)%")


class Term(NamedTuple):
    sql: str
    kind: Kind


class UntranslatableError(Exception):
    """DuckDB has to do this part."""


def require(condition: object) -> None:
    if not condition:
        raise UntranslatableError


class Translator:
    def __init__(
        self,
        dialect: Dialect,
        syntax: Syntax,
        functions: Functions,
        known: Callable[[Node], Term | None],
    ) -> None:
        """`known` gives the terms of columns, and of whatever else needs no translating."""
        self.dialect, self._syntax, self._functions, self._known = dialect, syntax, functions, known

    def attempt(self, node: Node) -> Term | None:
        try:
            return self.term(node)
        except UntranslatableError:
            return None

    def term(self, node: Node) -> Term:
        if known := self._known(node):
            return known
        if self._is_constant(node):
            return self._constant(node)
        translate = getattr(self, f"_{node['class'].lower()}", None)
        require(translate and node["class"] != "CONSTANT")
        return translate(node)  # type: ignore[misc]

    def condition(self, node: Node) -> str:
        return self.typed(node, Kind.BOOLEAN).sql

    def typed(self, node: Node, *kinds: Kind) -> Term:
        term = self.term(node)
        require(term.kind in kinds)
        return term

    def apply(self, operation: str, *operands: str) -> str:
        require(operation in self.dialect.templates)
        return self.dialect.templates[operation].format(*operands)

    def ordered(self, term: Term) -> str:
        require(term.kind not in (*INEXACT, Kind.UUID))
        return self.apply("ordered", term.sql) if term.kind is Kind.TEXT else term.sql

    def computed(self, kind: Kind) -> Kind:
        """Where decimals are floats, 0.1 + 0.2 is not 0.3."""
        return Kind.ROUGH if kind is Kind.DECIMAL and not self.dialect.has_decimals else kind

    # Constants are worked out by DuckDB.

    def _is_constant(self, node: Node) -> bool:
        def varies(own: Node) -> bool:
            if "column_names" in own:
                return names_of(own)[0] not in _CLOCKS or bool(self._known(own))
            name = function_of(own)
            return (
                not self._functions.is_by_row(name) if name else own.get("class") in _NOT_CONSTANT
            )

        return not any(map(varies, walk(node)))

    def _constant(self, node: Node, cast: str | None = None) -> Term:
        if (
            not cast
            and (digits := literal_of(node, "INTEGER"))
            and re.fullmatch(r"\d{1,18}", digits)
        ):
            return Term(digits, Kind.INTEGER)
        if not cast and (text := literal_of(node, "STRING")) is not None:
            require("\0" not in text)
            return Term(self.dialect.text(text), Kind.TEXT)
        sql = f"({self._syntax.expression_text(node)}){f'::{cast}' if cast else ''}"
        try:
            kind = kind_of(self._syntax.columns(f"SELECT {sql}")[0].type)
            sql = f"{sql} AT TIME ZONE 'UTC'" if kind is Kind.INSTANT else sql
            # An error that is raised while a query runs would end the transaction.
            [(value,)] = self._syntax.database.sql(f"SELECT try(({sql})::VARCHAR)").fetchall()
        except duckdb.BinderException:
            raise UntranslatableError from None
        if value is None:
            require(all(not function_of(own) and "try_cast" not in own for own in walk(node)))
            return Term("NULL", Kind.NULL)
        require(
            "\0" not in value and (kind in (Kind.TEXT, Kind.UUID) or _ORDINARY.fullmatch(value))
        )
        literal = self.dialect.literal(value, kind)
        require(literal)
        return Term(literal or "", kind)

    def _alike(self, nodes: list[Node]) -> list[Term]:
        """Values that meet in a comparison or a choice, converted as DuckDB would."""
        terms = list(map(self.term, nodes))
        kinds = {term.kind for term in terms} - {Kind.NULL}
        if len(kinds) < 2 or kinds <= {*NUMBERS}:
            return terms
        common = next((own for own in (*TIMES[::-1], Kind.UUID) if own in kinds), None)
        require(common)
        return [
            self._converted(*own, common or Kind.NULL) for own in zip(nodes, terms, strict=True)
        ]

    def _converted(self, node: Node, term: Term, kind: Kind) -> Term:
        if term.kind in (kind, Kind.NULL):
            return term
        is_time = term.kind in TIMES and kind in TIMES
        if literal_of(node, "STRING") is not None or (is_time and self._is_constant(node)):
            converted = self._constant(node, _TYPE_NAMES.get(kind, "UUID"))
            require(converted.kind is kind)
            return converted
        require((term.kind, kind) == (Kind.DATE, Kind.TIMESTAMP))
        return Term(self.apply("timestamp", term.sql), kind)

    def compared(self, left: Term, sign: str, right: Term) -> Term:
        require(left.kind not in INEXACT and right.kind not in INEXACT)
        require(Kind.NULL not in (left.kind, right.kind))
        require(left.kind is right.kind or {left.kind, right.kind} <= {*NUMBERS})
        first = left.sql if sign in ("=", "<>") else self.ordered(left)
        return Term(f"({first} {sign} {right.sql})", Kind.BOOLEAN)

    def _chosen(self, sql: str, terms: list[Term]) -> Term:
        kinds = {term.kind for term in terms} - {Kind.NULL}
        require(
            kinds and Kind.OPAQUE not in kinds and (len(kinds) == 1 or Kind.DOUBLE not in kinds)
        )
        return Term(sql, Kind.DECIMAL if len(kinds) > 1 else kinds.pop())

    # By DuckDB's class of expression

    def _comparison(self, node: Node) -> Term:
        left, right = self._alike([node["left"], node["right"]])
        if sign := _SIGNS.get(node["type"]):
            return self.compared(left, sign, right)
        require(node["type"].endswith("DISTINCT_FROM"))
        equal = self.compared(left, "=", right).sql
        same = f"COALESCE({equal}, {left.sql} IS NULL AND {right.sql} IS NULL)"
        return Term(same if "NOT" in node["type"] else f"(NOT {same})", Kind.BOOLEAN)

    def _between(self, node: Node) -> Term:
        value, low, high = self._alike([node["input"], node["lower"], node["upper"]])
        tests = self.compared(value, ">=", low).sql, self.compared(value, "<=", high).sql
        return Term(f"({' AND '.join(tests)})", Kind.BOOLEAN)

    def _conjunction(self, node: Node) -> Term:
        word = node["type"].removeprefix("CONJUNCTION_")
        return Term(f"({f' {word} '.join(map(self.condition, node['children']))})", Kind.BOOLEAN)

    def _operator(self, node: Node) -> Term:
        word = node["type"].partition("_")[2].replace("_", " ")
        if word == "NOT":
            return Term(f"(NOT {self.condition(node['children'][0])})", Kind.BOOLEAN)
        if word in ("IS NULL", "IS NOT NULL"):
            return Term(f"({self.term(node['children'][0]).sql} {word})", Kind.BOOLEAN)
        require(word in ("IN", "NOT IN", "COALESCE") and node["children"][1:])
        first, *others = terms = self._alike(node["children"])
        listed = ", ".join(term.sql for term in others)
        if word == "COALESCE":
            return self._chosen(f"COALESCE({first.sql}, {listed})", terms)
        require(first.kind not in (*INEXACT, Kind.NULL))
        return Term(f"({first.sql} {word} ({listed}))", Kind.BOOLEAN)

    def _case(self, node: Node) -> Term:
        checks = node["case_checks"]
        terms = self._alike([*(check["then_expr"] for check in checks), node["else_expr"]])
        branches = (
            f"WHEN {self.condition(check['when_expr'])} THEN {term.sql}"
            for check, term in zip(checks, terms, strict=False)
        )
        return self._chosen(f"CASE {' '.join(branches)} ELSE {terms[-1].sql} END", terms)

    def _collate(self, node: Node) -> Term:
        require(node["collation"].lower() == "binary")
        return self.typed(node["child"], Kind.TEXT)

    def _cast(self, node: Node) -> Term:
        term, target = self.term(node["child"]), node.get("type_expr", {}).get("type_name", "")
        match term.kind, target.upper():
            case (Kind.TEXT, "VARCHAR") | (Kind.DATE, "DATE") | (Kind.DOUBLE, "DOUBLE"):
                return term
            case Kind.INTEGER, "HUGEINT" | "BIGINT":
                require(not node["try_cast"])
                return Term(self.apply(target.lower(), term.sql), term.kind)
            case Kind.INTEGER | Kind.DECIMAL, "DOUBLE":
                return Term(self.apply("double", term.sql), Kind.DOUBLE)
            case Kind.BOOLEAN, "INTEGER" | "INT" | "BIGINT":
                return Term(
                    f"CASE WHEN {term.sql} THEN 1 WHEN NOT {term.sql} THEN 0 END", Kind.INTEGER
                )
            case (Kind.TIMESTAMP, "DATE") | (Kind.DATE, "TIMESTAMP"):
                return Term(self.apply(target.lower(), term.sql), kind_of(target.upper()))
        raise UntranslatableError

    def _window(self, node: Node) -> Term:
        require(node["type"] == "WINDOW_ROW_NUMBER" and not node["partitions"] + node["orders"])
        return Term(self.apply("row_number"), Kind.INTEGER)

    def _function(self, node: Node) -> Term:
        name = function_of(node) or ""
        require(name in self._functions.built_in and not node["schema"])
        match name, arguments(node):
            case "+" | "-" | "*", [left, right]:
                return self._arithmetic(left, name, right)
            case "-", [only]:
                term = self.typed(only, *NUMBERS)
                return Term(f"(- {self._widened(term)})", term.kind)
            case "/" | "%", [left, right]:
                return self._division(left, name, right)
            case "year" | "month" | "day", [only]:
                return Term(self.apply(name, self.typed(only, *TIMES[:2]).sql), Kind.INTEGER)
            case "epoch", [only]:
                return Term(
                    self.apply("seconds", self.typed(only, Kind.TIMESTAMP).sql), Kind.DOUBLE
                )
            case "date_diff", [unit, first, last] if literal_of(unit, "STRING") == "day":
                days = (self.apply("days", self.typed(own, Kind.DATE).sql) for own in (last, first))
                return Term(f"({' - '.join(days)})", Kind.INTEGER)
            case "isfinite", [only]:
                return self._is_finite(self.typed(only, *NUMBERS, *TIMES, Kind.ROUGH))
            case "contains" | "starts_with" | "prefix" | "~~", [text, part]:
                return self._has_part(text, name, part)
        raise UntranslatableError

    def _widened(self, term: Term) -> str:
        return self.apply("widened", term.sql) if term.kind is Kind.INTEGER else term.sql

    def _arithmetic(self, left: Node, sign: str, right: Node) -> Term:
        terms = [self.typed(own, *NUMBERS) for own in (left, right)]
        kind = max((term.kind for term in terms), key=NUMBERS.index)
        return Term(f"({self._widened(terms[0])} {sign} {terms[1].sql})", self.computed(kind))

    def _division(self, left: Node, sign: str, right: Node) -> Term:
        """Every system has its own idea of dividing by zero."""
        divisor = self.typed(right, *NUMBERS)
        require(self._is_constant(right) and re.match(r"[-(' ]*[\d.]*[1-9]", divisor.sql))
        if sign == "%":
            require(divisor.kind is Kind.INTEGER)
            return Term(
                self.apply("%", self.typed(left, Kind.INTEGER).sql, divisor.sql), divisor.kind
            )
        dividend = self.apply("double", self.typed(left, *NUMBERS).sql)
        return Term(f"({dividend} / {divisor.sql})", Kind.DOUBLE)

    def _is_finite(self, term: Term) -> Term:
        if term.kind in TIMES and "isfinite" in self.dialect.templates:
            return Term(self.apply("isfinite", term.sql), Kind.BOOLEAN)
        if term.kind in (Kind.DOUBLE, Kind.ROUGH):  # Where there is a NaN, it is the greatest.
            return Term(f"(ABS({term.sql}) <= {LARGEST_DOUBLE})", Kind.BOOLEAN)
        return Term(f"({term.sql} = {term.sql})", Kind.BOOLEAN)

    def _has_part(self, text: Node, name: str, part: Node) -> Term:
        wanted, is_anywhere = literal_of(part, "STRING") or "", name == "contains"
        if name == "~~":  # LIKE ignores case in some systems, and has escapes in others.
            like = _LIKE.fullmatch(wanted)
            wanted, is_anywhere = (like["part"], bool(like["anywhere"])) if like else ("", False)
        require(wanted and "\0" not in wanted)
        place = self.apply("position", self.typed(text, Kind.TEXT).sql, self.dialect.text(wanted))
        return Term(f"({place} {'> 0' if is_anywhere else '= 1'})", Kind.BOOLEAN)

    # Aggregates

    def _filtered(self, argument: Node | None, test: Node | None) -> Term:
        term = self.term(argument) if argument else Term("1", Kind.INTEGER)
        require(term.kind is not Kind.NULL)
        if test:
            return term._replace(sql=f"CASE WHEN {self.condition(test)} THEN {term.sql} END")
        return term

    def whole_sums(self, argument: Node | None, test: Node | None, scale: int) -> list[Term]:
        """Where decimals are floats: the sums of their units and of their digits past the point."""
        value = self._filtered(argument, test).sql
        units = f"CAST({value} AS INTEGER)"
        digits = f"CAST(round(({value} - {units}) * 1e{scale}) AS INTEGER)"
        return [Term(f"SUM({own})", Kind.INTEGER) for own in (units, digits)]

    def aggregate(
        self, name: str, argument: Node | None, test: Node | None, *, is_distinct: bool = False
    ) -> Term:
        """With `test` as its FILTER."""
        term = self._filtered(argument, test)
        if is_distinct:
            require(name == "count" and term.kind not in INEXACT)
            keys = ", ".join([term.sql, *self.dialect.further_keys(*term)])
            return Term(f"COUNT(DISTINCT {keys})", Kind.INTEGER)
        if name in ("count", "count_star"):
            return Term(f"COUNT({term.sql if argument or test else '*'})", Kind.INTEGER)
        if name in ("min", "max"):
            require(term.kind is not Kind.BOOLEAN and not self.dialect.further_keys(*term))
            value = term.sql if term.kind is Kind.ROUGH else self.ordered(term)
            return Term(f"{name.upper()}({value})", term.kind)
        require(term.kind in (*NUMBERS, Kind.ROUGH))
        summed = self.apply("summed", term.sql) if term.kind is Kind.INTEGER else term.sql
        if name == "sum":
            require(self.dialect.has_decimals or term.kind in (Kind.INTEGER, Kind.DOUBLE))
            return Term(f"SUM({summed})", term.kind)
        if name == "var_pop":
            return Term(self.apply(name, self.apply("double", term.sql)), Kind.ROUGH)
        require(name in ("avg", "mean"))
        total = self.apply("double", f"SUM({summed})")
        return Term(f"({total} / NULLIF(COUNT({term.sql}), 0))", Kind.ROUGH)
