"""What declared hierarchies share: their own tables, synonyms, look-ups and stray values."""

from abc import abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, TypeVar

import pyarrow as pa
import pyarrow.compute as pc

from dmql.catalog.definitions import Dimension, Hierarchy
from dmql.errors import Error, Span, nearest
from dmql.language.quoting import path_of
from dmql.language.tree import Selection
from dmql.planner.context import Context
from dmql.planner.defined import plain, still_fitting
from dmql.planner.dimensions import Snowflake, original
from dmql.planner.expression import Expression
from dmql.planner.hierarchies.ladder import ALL, OTHER, Ladder
from dmql.sql import literal
from dmql.wording import counted

if TYPE_CHECKING:
    from dmql.planner.source import Source

Bound = TypeVar("Bound")

_MOST_SUGGESTED = 20_000


def read_base(
    tables: Span | str,
    where: Span | str | None,
    context: Context,
    bind: Callable[["Source"], Bound],
) -> tuple["Source", Bound]:
    """The rows after a hierarchy's ON: tables, or a dimension where they lack what it names."""
    from dmql.planner.source import Source

    place = Span.of(tables) if isinstance(tables, str) else tables
    try:
        base = Source.of(tables, where, plain(context))
        return base, bind(base)
    except Error:
        dimension = context.definitions.find(Dimension, (path_of(place.text) or [""])[-1])
        if dimension is None:
            raise
    snowflake = Snowflake(original(dimension, context, place), dimension.name, context, place)
    base = Source.of(snowflake.scope.sql, where, plain(context))
    return base, bind(base)


def bind_texts(base: "Source", texts: list[str]) -> list[Expression]:
    return [base.expression(Selection(Span.of(text))) for text in texts]


def read_synonyms(tables: Span | str, context: Context) -> pa.Table:
    """A table's first two columns are a term and the concept that it stands for."""
    base, _ = read_base(tables, None, context, lambda base: None)
    if len(base.columns) < 2:
        raise Error("A table of synonyms has a term and then its concept.", base.span)
    pairs = context.engine.query(
        "SELECT term::VARCHAR AS term, min(concept::VARCHAR) AS concept, "
        f"count(DISTINCT concept) AS n FROM ({base.select(['*'])}) AS t(term, concept) "
        "WHERE term IS NOT NULL AND concept IS NOT NULL GROUP BY ALL ORDER BY n DESC, term"
    )
    if len(pairs) and pairs["n"][0].as_py() > 1:
        raise Error(f"The synonym '{pairs['term'][0]}' stands for several concepts.", base.span)
    return pairs.select(["term", "concept"])


class DeclaredLadder(Ladder):
    def __init__(self, hierarchy: Hierarchy, attribute: Expression, source: "Source") -> None:
        super().__init__(attribute, source)
        self.hierarchy, self.name = hierarchy, hierarchy.name
        self._engine = source.context.engine
        self._has_noted = False
        self._knows_a_value: bool | None = None

    @abstractmethod
    def _lacks(self, *inputs: str) -> str | None:
        """The condition that the hierarchy lacks a value, unless it cannot."""

    @property
    @abstractmethod
    def _inputs(self) -> tuple[Expression, ...]:
        """The attribute, and any other columns that place a row in the hierarchy."""

    @property
    @abstractmethod
    def _higher_names(self) -> set[str]: ...

    def _read_base(self, bind: Callable[["Source"], Bound]) -> tuple["Source", Bound]:
        hierarchy = self.hierarchy
        assert hierarchy.tables
        with still_fitting(hierarchy, self.attribute.span):
            return read_base(hierarchy.tables, hierarchy.where, self.source.context, bind)

    @cached_property
    def _synonyms(self) -> pa.Table | None:
        if self.hierarchy.synonyms is None:
            return None
        with still_fitting(self.hierarchy, self.attribute.span):
            return read_synonyms(self.hierarchy.synonyms, self.source.context)

    def _canonical(self, concept: str) -> str:
        terms = self._synonyms["term"].to_pylist() if self._synonyms else []
        if self._synonyms and concept in terms:
            return str(self._synonyms["concept"][terms.index(concept)])
        return concept

    def _as_text(self, value: str) -> str:
        """With a synonym replaced by its concept."""
        text = f"CAST({value} AS VARCHAR)"
        if self._synonyms is None:
            return text
        table = f"{self._engine.expose_constant(self._synonyms)} AS _dmql_s(_dmql_term, _dmql_to)"
        return f"coalesce((SELECT _dmql_to FROM {table} WHERE _dmql_term = {text}), {text})"

    def is_like(self, concept: str, value: str) -> str | None:
        if self._synonyms is None:
            return None
        return f"{self._as_text(value)} = {literal(self._canonical(concept))}"

    def _member(
        self, table: pa.Table, index: int, keys: list[str], *, as_list: bool, as_text: bool = False
    ) -> str:
        """A look-up in a table of keys and then a member. A value may have several members."""
        names = [f"_dmql_k{number}" for number in range(len(keys))]
        same = " AND ".join(
            f"{name} {'IS NOT DISTINCT FROM' if number else '='} {key}"
            for number, (name, key) in enumerate(zip(names, keys, strict=True))
        )
        exposed = self._engine.expose_constant(table)
        rows = f"{exposed} AS _dmql_m({', '.join(names)}, _dmql_member) WHERE {same}"
        is_text = as_text or pa.types.is_string(table.field(-1).type) or self._has_strays
        member = "_dmql_member::VARCHAR" if is_text else "_dmql_member"
        other = literal(OTHER) if is_text else "NULL"
        if len(pc.unique(table.column(0))) == len(table):
            found = (
                f"coalesce((SELECT [{member}] FROM {rows}), [{other}]){'' if as_list else '[1]'}"
            )
        elif as_list:
            found = f"(SELECT coalesce(list({member}), [{other}]) FROM {rows})"
        else:
            found = (
                f"(SELECT CASE count(*) WHEN 0 THEN {other} WHEN 1 THEN any_value({member}) "
                f"ELSE error({self._straddling(index)}) END FROM {rows})"
            )
        return f"CASE WHEN {keys[0]} IS NOT NULL THEN {found} END"

    def _straddling(self, index: int) -> str:
        """SQL for the message that a value has several members, so that totals would be wrong."""
        head = f"The hierarchy {self.name} puts "
        tail = (
            f" under more than one {self.names[index]}, so its rows would count several times. "
            "Use a column that tells them apart, or another level."
        )
        members = "string_agg(_dmql_member::VARCHAR, ', ' ORDER BY _dmql_member)"
        return f"concat({literal(head)}, min(_dmql_k0), ' (', {members}, ')', {literal(tail)})"

    def _values(self, *, whole: bool) -> tuple[str, str | None]:
        """The inputs as a table, and the test for a stray. With `whole`, before any WHERE."""
        first, *others = (column.sql for column in self._inputs)
        selected = [f"unnest({first})" if self.is_of_list else first, *others]
        rows = self.source.select(selected)
        for scope, column in self.source.tables.origins(first)[: whole and not others]:
            own = scope.columns[column].sql
            rows = f"SELECT {f'unnest({own})' if self.is_of_list else own} FROM {scope.sql}"
        names = [f"_dmql_{number}" for number in range(len(selected))]
        return f"({rows}) AS t({', '.join(names)}) WHERE _dmql_0 IS NOT NULL", self._lacks(*names)

    def _has_a_row(self, query: str) -> bool:
        return bool(self._engine.rows(self.source.context.scoped(f"FROM {query} LIMIT 1")))

    @cached_property
    def _has_strays(self) -> bool:
        values, lacks = self._values(whole=True)
        return lacks is not None and self._has_a_row(f"{values} AND {lacks}")

    def knows_a_value(self) -> bool:
        if self._knows_a_value is None:
            values, lacks = self._values(whole=True)
            self._knows_a_value = lacks is None or self._has_a_row(f"{values} AND NOT {lacks}")
        return self._knows_a_value

    def note_strays(self) -> None:
        values, lacks = self._values(whole=False)
        if self._has_noted or lacks is None:
            return
        self._has_noted = True
        [(count, example)] = self._engine.rows(
            self.source.context.scoped(
                "SELECT count(DISTINCT _dmql_0), min(_dmql_0)::VARCHAR "
                f"FROM (SELECT DISTINCT * FROM {values}) WHERE {lacks}"
            )
        )
        if count:
            self.source.context.notices.append(
                f"The hierarchy {self.name} lacks {counted(count, 'value')} of "
                f"{self.attribute.name}, such as '{example}'. They fall under '{OTHER}'."
            )

    def note_if_unknown(self, concept: str) -> None:
        if concept in (ALL, OTHER) or self.heights(concept):
            return
        match = nearest(concept, sorted(filter(None, self._higher_names))[:_MOST_SUGGESTED])
        notice = f"The hierarchy {self.name} has no concept '{concept}'."
        self.source.context.notices.append(f"{notice} Did you mean '{match}'?" if match else notice)
