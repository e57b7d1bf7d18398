"""Writes the SQL for cuboids: from the facts, or by merging finer cells where measures allow."""

from collections.abc import Sequence
from itertools import chain

import pyarrow as pa
import pyarrow.compute as pc

from dmql.planner.hierarchies.ladder import Level
from dmql.planner.source import Source
from dmql.planner.summaries.calls import COUNT, Calls, Closing
from dmql.planner.summaries.cells import Cells, Restatement, is_repeatable
from dmql.sql import quote_name

Sets = Sequence[Sequence[int]]
"""Cuboids, each as the numbers of the levels that it keeps."""

_KEPT = "cells"
_MOST_KEPT_BYTES = 64 << 20
_MOST_CODED_MEMBERS = 100_000


class Cuboids:
    def __init__(self, source: Source, calls: Calls, *conditions: str) -> None:
        self._source, self._calls, self._conditions = source, calls, conditions
        self._context = source.context
        self._cells: Cells | None = None

    def query(self, levels: Sequence[Level], sets: Sets | None = None) -> str:
        """Has the columns key_i and call_j; and with sets, rolled_i for each level left out."""
        if not self._calls.are_mergeable:
            return self._from_facts([level.key for level in levels], sets)
        merged = self._merged(self._cells, levels, sets) or self._merged(self._kept(), levels, sets)
        if merged is None:
            inputs = list(dict.fromkeys(column for level in levels for column in level.inputs))
            # A lone column has few values, so it is quicker to group before working levels out.
            is_few = len(inputs) == 1 and (inputs[0].type == "DATE" or "SELECT" in levels[0].key)
            self.scan([inputs[0].sql] if is_few else [level.key for level in levels])
            merged = self._merged(self._cells, levels, sets)
        assert merged
        return merged

    def row_count(self) -> int:
        if self._cells is None:
            counts = self._context.read(self._source.select([COUNT], *self._conditions))[0]
        else:
            counts = self._cells.table.column(self._cells.columns.index(COUNT))
        return int(pc.sum(counts).as_py() or 0)

    def scan(self, keys: Sequence[str]) -> None:
        """Reads the facts once, for all the cuboids that these keys can give."""
        keys = list(dict.fromkeys(keys))
        parts = list(dict.fromkeys(chain(*(call.parts for call in self._calls.all))))
        query = self._coded(keys, parts) or (
            self._source.select([*keys, *parts], *self._conditions) + _group_by(len(keys))
        )
        table = self._context.read(query)
        enums = {}
        if any(pa.types.is_dictionary(kind) for kind in table.schema.types):
            columns = enumerate(self._context.columns(query))
            enums = {i: column.type for i, column in columns if column.type.startswith("ENUM")}
        self._cells = Cells(table, keys + parts, len(keys), self._rows(), query, enums)
        if not self._context.engine.is_explaining and not self._context.with_clauses:
            is_small = table.get_total_buffer_size() <= _MOST_KEPT_BYTES
            self._context.kept[_KEPT] = self._cells if is_small else None

    def _rows(self) -> tuple[str, ...]:
        star = self._source.star
        tables = star.cube.statement if star else self._source.tables.text
        return (tables, *self._source.conditions, *self._conditions)

    def _kept(self) -> Cells | None:
        """An earlier statement's cells. The context forgets them when anything may have changed."""
        cells: Cells | None = self._context.kept.get(_KEPT)
        is_ours = cells is not self._cells and not self._context.with_clauses
        return cells if cells and is_ours and cells.rows == self._rows() else None

    def _merged(
        self, cells: Cells | None, levels: Sequence[Level], sets: Sets | None
    ) -> str | None:
        if cells is None:
            return None
        restated = Restatement(cells, self._source)
        parts = [list(map(restated.column, call.parts)) for call in self._calls.all]
        if None in chain(*parts):
            return None
        keys = [restated.key(level) for level in levels]
        if None in keys:
            return None
        if cells is not self._cells:
            if not is_repeatable(cells.query, self._context.engine) or not self._is_steady(levels):
                return None
            self._context.engine.note("Reuse the finer cells of an earlier statement.")
            self._cells = cells
        named = [f"{key} AS key_{index}" for index, key in enumerate(keys)]
        columns = [*named, *dict.fromkeys(filter(None, chain(*parts)))]
        calls = [
            call.merged(list(filter(None, own)))
            for call, own in zip(self._calls.all, parts, strict=True)
        ]
        listed, grouping = _grouped([f"key_{index}" for index in range(len(keys))], calls, sets)
        return f"SELECT {', '.join(listed)}\nFROM (SELECT {', '.join(columns)} FROM {restated.tables()}){grouping}"

    def _is_steady(self, levels: Sequence[Level]) -> bool:
        """Attributes that are looked up in a dimension now must be what they were then."""
        star = self._source.star
        wanted = " ".join(column.sql for level in levels for column in level.inputs)
        return not star or is_repeatable(
            f"FROM {star.clause(wanted, to_run=False)}", self._context.engine
        )

    def _coded(self, keys: list[str], parts: list[str]) -> str | None:
        """Groups by a number for each dimension's members, which beats grouping by their names."""
        star = self._source.star
        if star is None:
            return None
        where = self._source.where(*self._conditions)
        mentions = " ".join([*keys, *parts, where])
        owners = {key: role for key in keys if (role := star.sole_role(key))}
        ctes, tables, grouped, decoded, joins = [], {}, [], {}, []
        for role in star.roles:
            own = [key for key, owner in owners.items() if owner is role]
            members = own and star.members(role, role.named_in(mentions))
            if not own or not role.padding or len(role.padding) > _MOST_CODED_MEMBERS:
                continue
            cte, code = quote_name(f"_dmql_{role.name}"), f"code_{len(ctes)}"
            names = {key: f"_dmql_key_{keys.index(key)}" for key in own}
            listed = ", ".join(names.values())
            selected = ", ".join(f"{key} AS {name}" for key, name in names.items())
            ctes.append(
                f"{cte} AS MATERIALIZED (\nSELECT *, dense_rank() OVER (ORDER BY {listed})::INTEGER AS _dmql_code\n"
                f"FROM (SELECT *, {selected} FROM {members} AS {quote_name(role.name)}))"
            )
            tables[role.name] = cte
            grouped.append(f"{quote_name(role.name)}._dmql_code AS {code}")
            joins.append(
                f"\nJOIN (SELECT DISTINCT _dmql_code AS {code}, {listed} FROM {cte}) USING ({code})"
            )
            decoded |= names
        if not ctes:
            return None
        others = {key: f"_dmql_key_{index}" for index, key in enumerate(keys) if key not in decoded}
        grouped += [f"{key} AS {name}" for key, name in others.items()]
        totals = {f"part_{index}": part for index, part in enumerate(parts)}
        selected = ", ".join([*grouped, *(f"{part} AS {name}" for name, part in totals.items())])
        facts = star.joined(selected + where, to_run=True, tables=tables)
        return (
            f"WITH {', '.join(ctes)}\nSELECT {', '.join([*((decoded | others)[key] for key in keys), *totals])}\n"
            f"FROM (\nSELECT {selected}\nFROM {facts}{where}{_group_by(len(grouped))}\n){''.join(joins)}"
        )

    def _from_facts(self, keys: list[str], sets: Sets | None) -> str:
        names = [f"_dmql_key_{index}" for index in range(len(keys))]
        named = [f"{key} AS {name}" for key, name in zip(keys, names, strict=True)]
        calls = ["NULL" if call.closing else call.sql for call in self._calls.all]
        listed, grouping = _grouped(names, calls, sets)
        query = self._source.select([*named, *listed[len(keys) :]], *self._conditions) + grouping
        columns = [f"key_{index}" for index in range(len(keys))]
        query = f"FROM (\n{query}\n) AS cells{f'({chr(44).join(columns)})' if keys else ''}"
        columns += [f"rolled_{index}" for index in range(len(keys))] if sets else []
        for index, call in enumerate(self._calls.all):
            if call.closing:
                same = " AND ".join(f"cells.{c} IS NOT DISTINCT FROM closing.{c}" for c in columns)
                closings = (
                    self._closing(call.closing, keys, kept) for kept in sets or [range(len(keys))]
                )
                query = (
                    f"FROM (SELECT cells.* REPLACE (closing.total AS call_{index})\n{query}\n"
                    f"LEFT JOIN ({' UNION ALL '.join(closings)}) AS closing ON {same or 'true'}) AS cells"
                )
        return f"SELECT * {query}"

    def _closing(self, closing: Closing, keys: list[str], kept: Sequence[int]) -> str:
        """One cuboid's sum of the rows that are the latest of their cell and their other keys."""
        own = [f"{keys[index]} AS key_{index}" for index in kept]
        others = [f"{sql} AS other_{index}" for index, sql in enumerate(closing.others)]
        selected = [*own, *others, f"{closing.time} AS moment", f"{closing.value} AS value"]
        series = ", ".join(column.rpartition(" ")[2] for column in own + others) or "NULL"
        latest = (
            f"moment IS NOT DISTINCT FROM {closing.extreme}(moment) OVER (PARTITION BY {series})"
        )
        columns = [f"key_{i}" if i in kept else f"NULL AS key_{i}" for i in range(len(keys))]
        columns += [f"{i not in kept} AS rolled_{i}" for i in range(len(keys))]
        rows = self._source.select(selected, *self._conditions)
        listed = ", ".join([*columns, "sum(value) AS total"])
        return f"(SELECT {listed} FROM (FROM (\n{rows}\n) QUALIFY {latest}) GROUP BY ALL)"


def _group_by(count: int) -> str:
    return f"\nGROUP BY {', '.join(str(number + 1) for number in range(count))}" if count else ""


def _grouped(keys: list[str], calls: list[str], sets: Sets | None) -> tuple[list[str], str]:
    """What to select, and the clause that groups it."""
    listed = [*keys, *(f"{call} AS call_{index}" for index, call in enumerate(calls))]
    if sets is None:
        return listed, _group_by(len(keys))
    used = {index for kept in sets for index in kept}
    for index, key in enumerate(keys):
        listed.append(f"{f'GROUPING({key}) = 1' if index in used else 'true'} AS rolled_{index}")
        listed[index] = key if index in used else f"NULL AS {key}"
    groups = (f"({', '.join(keys[index] for index in kept)})" for kept in sets)
    return listed, f"\nGROUP BY GROUPING SETS ({', '.join(groups)})"
