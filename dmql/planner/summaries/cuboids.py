"""Writes the SQL for cuboids: from the facts, or by merging finer cells where measures allow."""

from collections.abc import Sequence
from itertools import chain

import pyarrow.compute as pc

from dmql.planner.hierarchies.ladder import Level
from dmql.planner.source import Source
from dmql.planner.summaries.calls import COUNT, Calls, Closing
from dmql.planner.summaries.cells import Cells, Restatement
from dmql.planner.summaries.scan import exactly, group_by, scan
from dmql.planner.tables import is_steady

Sets = Sequence[Sequence[int]]
"""Cuboids, each as the numbers of the levels that it keeps."""

_MOST_KEPT_BYTES = 64 << 20


class Cuboids:
    def __init__(self, source: Source, calls: Calls, *conditions: str) -> None:
        self._source, self._calls, self._conditions = source, calls, conditions
        self._context = source.context
        self._cells: Cells | None = None
        tables = source.star.cube.statement if source.star else source.tables.text
        self._rows = (tables, *source.conditions, *conditions)

    def query(self, levels: Sequence[Level], sets: Sets | None = None) -> str:
        """Has the columns key_i and call_j; and with sets, rolled_i for each level left out."""
        if not self._calls.are_mergeable:
            return self._from_facts([level.key for level in levels], sets)
        if merged := self._merged(self._cells, levels, sets) or self._reused(levels, sets):
            return merged
        inputs = list(dict.fromkeys(column for level in levels for column in level.inputs))
        # A lone column has few values, so it is quicker to group before working levels out.
        is_few = len(inputs) == 1 and (inputs[0].type == "DATE" or "SELECT" in levels[0].key)
        cells = self.scan([inputs[0].sql] if is_few else [level.key for level in levels])
        merged = self._merged(cells, levels, sets)
        assert merged
        return merged

    def row_count(self) -> int:
        if self._cells is None:
            counts = self._context.read(self._source.select([COUNT], *self._conditions))[0]
        else:
            counts = self._cells.table.column(self._cells.place(COUNT))
        return int(pc.sum(counts).as_py() or 0)

    def scan(self, keys: Sequence[str]) -> Cells:
        """Reads the facts once, for all the cuboids that these keys can give."""
        types = self._types(list(dict.fromkeys(keys)))
        parts = list(dict.fromkeys(chain(*(call.parts for call in self._calls.all))))
        table = scan(
            self._source, list(map(exactly, types, types.values())), parts, *self._conditions
        )
        self._cells = Cells(table, types, parts, self._rows)
        if not self._context.engine.is_explaining and not self._context.with_clauses:
            is_small = table.get_total_buffer_size() <= _MOST_KEPT_BYTES
            self._context.kept["cells"] = self._cells if is_small else None
        return self._cells

    def _types(self, keys: list[str]) -> dict[str, str]:
        columns = self._source.types(keys, self._source.span) if keys else []
        return {key: column.type for key, column in zip(keys, columns, strict=True)}

    def _reused(self, levels: Sequence[Level], sets: Sets | None) -> str | None:
        """From an earlier statement's cells, which the context drops after any write."""
        cells: Cells | None = self._context.kept.get("cells")
        if cells is None or cells is self._cells or cells.rows != self._rows:
            return None
        sql = " ".join([*cells.keys, *cells.parts, *cells.rows[1:], *(lv.key for lv in levels)])
        is_lasting = self._source.tables.is_stored(sql) and is_steady(sql, self._context.engine)
        if self._context.with_clauses or not is_lasting:
            return None
        if merged := self._merged(cells, levels, sets):
            self._context.engine.note("Reuse the finer cells of an earlier statement.")
            self._cells = cells
        return merged

    def _merged(
        self, cells: Cells | None, levels: Sequence[Level], sets: Sets | None
    ) -> str | None:
        if cells is None:
            return None
        restated, calls = Restatement(cells, self._source), self._calls.all
        if not set(cells.parts).issuperset(chain(*(call.parts for call in calls))):
            return None
        parts = [[str(restated.column(part)) for part in call.parts] for call in calls]
        keys = [restated.key(level) for level in levels]
        if None in keys:
            return None
        names = [f"key_{index}" for index in range(len(keys))]
        named = [f"{key} AS {name}" for key, name in zip(keys, names, strict=True)]
        columns = ", ".join([*named, *dict.fromkeys(chain(*parts))])
        rows = f"(SELECT {columns} FROM {restated.tables()})"
        is_whole = sets is None and cells.keys.keys() == {level.key for level in levels}
        totals = [
            call.total(own, is_whole=is_whole) for call, own in zip(calls, parts, strict=True)
        ]
        listed, grouping = _grouped(names, totals, sets)
        return f"SELECT {', '.join(listed)}\nFROM {rows}{'' if is_whole else grouping}"

    def _from_facts(self, keys: list[str], sets: Sets | None) -> str:
        types = self._types(keys)
        keys = [exactly(key, types[key]) for key in keys]
        names = [f"_dmql_key_{index}" for index in range(len(keys))]
        calls = ["NULL" if call.closing else call.sql for call in self._calls.all]
        listed, grouping = _grouped(names, calls, sets)
        for index, key in enumerate(keys):
            listed[index] = (
                f"{key} AS {names[index]}" if listed[index] == names[index] else listed[index]
            )
        columns = [f"key_{index}" for index in range(len(keys))]
        renamed = f"({', '.join(columns)})" if keys else ""
        cells = (
            f"(\n{self._source.select(listed, *self._conditions)}{grouping}\n) AS cells{renamed}"
        )
        columns += [f"rolled_{index}" for index in range(len(keys))] if sets else []
        same = " AND ".join(f"cells.{c} IS NOT DISTINCT FROM closing.{c}" for c in columns)
        for index, call in enumerate(self._calls.all):
            if closing := call.closing:
                totals = (self._closing(closing, keys, kept) for kept in sets or [range(len(keys))])
                cells = (
                    f"(SELECT cells.* REPLACE (closing.total AS call_{index})\nFROM {cells}\n"
                    f"LEFT JOIN ({' UNION ALL '.join(totals)}) AS closing\n"
                    f"ON {same or 'true'}) AS cells"
                )
        return f"SELECT * FROM {cells}"

    def _closing(self, closing: Closing, keys: list[str], kept: Sequence[int]) -> str:
        """One cuboid's sum of the rows that are the latest of their cell and their other keys."""
        series = {f"key_{index}": keys[index] for index in kept}
        series |= {f"other_{index}": sql for index, sql in enumerate(closing.others)}
        selected = {**series, "moment": closing.time, "value": closing.value}
        rows = self._source.select(
            (f"{sql} AS {n}" for n, sql in selected.items()), *self._conditions
        )
        latest = f"{closing.extreme}(moment) OVER (PARTITION BY {', '.join(series) or 'NULL'})"
        columns = [f"key_{i}" if i in kept else f"NULL AS key_{i}" for i in range(len(keys))]
        columns += [f"{i not in kept} AS rolled_{i}" for i in range(len(keys))]
        return (
            f"(SELECT {', '.join([*columns, 'sum(value) AS total'])}\n"
            f"FROM (FROM (\n{rows}\n) QUALIFY moment IS NOT DISTINCT FROM {latest}) GROUP BY ALL)"
        )


def _grouped(keys: list[str], calls: list[str], sets: Sets | None) -> tuple[list[str], str]:
    """What to select, and the clause that groups it."""
    listed = [*keys, *(f"{call} AS call_{index}" for index, call in enumerate(calls))]
    if sets is None:
        return listed, group_by(len(keys))
    used = {index for kept in sets for index in kept}
    for index, key in enumerate(keys):
        listed.append(f"{f'GROUPING({key}) = 1' if index in used else 'true'} AS rolled_{index}")
        listed[index] = key if index in used else f"NULL AS {key}"
    groups = (f"({', '.join(keys[index] for index in kept)})" for kept in sets)
    return listed, f"\nGROUP BY GROUPING SETS ({', '.join(groups)})"
