"""A hierarchy of columns, from fine to coarse. A member is its whole path."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from dmql.catalog.definitions import Hierarchy
from dmql.errors import Error
from dmql.planner.defined import still_fitting
from dmql.planner.expression import Expression, words_of
from dmql.planner.hierarchies.declared import DeclaredLadder, bind_texts
from dmql.planner.hierarchies.fit import holds
from dmql.planner.hierarchies.ladder import ALL, OTHER, Level, is_among
from dmql.planner.tables import Origin
from dmql.sql import literal

if TYPE_CHECKING:
    from dmql.planner.source import Source


class ColumnLadder(DeclaredLadder):
    """Reads the higher levels from the source where it has them, and else looks them up."""

    def __init__(
        self,
        hierarchy: Hierarchy,
        attribute: Expression,
        source: "Source",
        origin: Origin | None,
        start: int,
    ) -> None:
        """The attribute stands at level `start` of the hierarchy."""
        super().__init__(hierarchy, attribute, source)
        self._origin, self._start = origin, start
        self._levels = hierarchy.levels[start:]
        self.names = [level["name"] for level in self._levels]
        self._namesakes_by_level: dict[int, pa.Table | None] = {}
        self._lookups: dict[tuple[int, bool], pa.Table] = {}
        self._is_own = bool(origin and origin.column == self._levels[0]["column"])

    def _in_source(self, level: dict[str, Any], *, by_name: bool = False) -> Expression | None:
        if self._origin is None or not level["column"]:
            return None
        own, column = self._origin.scope, level["column"]
        spellings = [*(f"{table}.{column}" for table in level["table_names"]), column]
        is_repeated = sum(other["column"] == column for other in self.hierarchy.levels) > 1
        scopes = [own]
        if not by_name and not holds(own, level):  # In a cube, another table is another dimension.
            scopes = [
                s for s in self.source.tables.scopes if holds(s, level) and not self.source.star
            ]
        if len(scopes) != 1 or (is_repeated and (by_name or scopes[0].table is None)):
            return None
        return next((scopes[0].columns[s] for s in spellings if s in scopes[0].columns), None)

    @cached_property
    def _path(self) -> list[Expression] | None:
        """The source's own column for each level."""
        if not self._is_own or not self._origin:
            return None
        by_name = not holds(self._origin.scope, self._levels[0])
        columns = [self._in_source(level, by_name=by_name) for level in self._levels[1:]]
        if None in columns:
            if self.hierarchy.tables is None:
                missing = self.names[1 + columns.index(None)]
                message = f"The hierarchy {self.name} needs a column {missing}."
                raise Error(message, self.attribute.span)
            return None
        # Same-named columns of another table are trusted only where a look-up cannot tell.
        if by_name and not self._namesakes(0):
            return None
        return [self.attribute, *filter(None, columns)]

    @cached_property
    def _base(self) -> tuple["Source", list[Expression]]:
        texts = [level["text"] for level in self.hierarchy.levels]
        if self.hierarchy.tables:
            return self._read_base(lambda base: bind_texts(base, texts))
        assert self._origin
        with still_fitting(self.hierarchy, self.attribute.span):
            base = self.source.of(self._origin.scope.sql, None, self.source.context)
            return base, bind_texts(base, texts)

    def _members(self, index: int, *keys: str) -> str:
        """The query for the paths from a level up, as l0, l1, ... and any keys before them."""
        base, columns = self._base
        path = columns[self._start + index :]
        selected = [f"{key} AS k{n}" for n, key in enumerate(keys)]
        selected += [f"{column.sql} AS l{n}" for n, column in enumerate(path)]
        return f"({base.select(selected)})"

    def _query(self, sql: str) -> pa.Table:
        return self._engine.query(self._base[0].context.scoped(sql))

    def _label(self, index: int) -> str:
        """Over distinct paths: a member's name, and each level above that tells namesakes apart."""
        parts = ["l0::VARCHAR"]
        for n in range(1, len(self.names) - index):
            same = ", ".join(f"l{lower}" for lower in range(n))
            splits = f"count(DISTINCT [l{n}]) OVER (PARTITION BY {same}) > 1"
            parts.append(f"if({splits}, ', ' || coalesce(l{n}::VARCHAR, 'NULL'), '')")
        return " || ".join(parts)

    def _namesakes(self, index: int) -> pa.Table | None:
        """The paths whose names are not unique, each with its label."""
        if index not in self._namesakes_by_level:
            is_top = index == len(self.names) - 1
            self._namesakes_by_level[index] = None if is_top else self._find_namesakes(index)
        return self._namesakes_by_level[index]

    def _find_namesakes(self, index: int) -> pa.Table | None:
        """There are seldom any, and the labels' windows are slow even over no rows."""
        paths = f"SELECT DISTINCT * FROM {self._members(index)} WHERE l0 IS NOT NULL"
        if not self._query(f"SELECT 1 FROM ({paths}) GROUP BY l0 HAVING count(*) > 1"):
            return None
        shared = f"FROM ({paths}) QUALIFY count(*) OVER (PARTITION BY l0) > 1"
        return self._query(f"SELECT *, {self._label(index)} FROM ({shared}) ORDER BY ALL")

    @cached_property
    def _keys(self) -> list[tuple[Expression, Expression]]:
        """What a look-up compares, in the source and in the hierarchy's tables."""
        base, columns = self._base
        keys = [(self.attribute, columns[self._start])]
        is_own = self._is_own and self._origin and holds(self._origin.scope, self._levels[0])
        if self._origin and is_own and self._namesakes(0):
            # The leaf's other columns, such as its parent's key, tell namesakes apart.
            [(scope, leaf), *_] = base.tables.origins(keys[0][1].sql)
            own = self._origin.scope.columns
            shared = words_of(self.hierarchy.statement) & own.keys() & scope.columns.keys()
            keys += [(own[name], scope.columns[name]) for name in sorted(shared - {leaf})]
        return keys

    @property
    def _inputs(self) -> tuple[Expression, ...]:
        return tuple(self._path or (own for own, _ in self._keys))

    def _comparable(self, *inputs: str) -> tuple[list[str], list[str]]:
        """The keys of both sides, the first as text where their types cannot be compared."""
        own, leaf = self._keys[0]
        theirs = [column.sql for _, column in self._keys]
        is_alike = own.type == leaf.type or (own.is_numeric and leaf.is_numeric)
        if is_alike and not self.hierarchy.synonyms and not own.type.startswith("ENUM"):
            return list(inputs), theirs
        return [self._as_text(inputs[0]), *inputs[1:]], [f"{theirs[0]}::VARCHAR", *theirs[1:]]

    def _lookup(self, index: int, alone: bool, *inputs: str, as_text: bool = False) -> str:
        keys, theirs = self._comparable(*inputs)
        known = self._lookups
        if (index, alone) not in known:
            path = [f"l{n}" for n in range(len(self.names) - index)]
            member, join = "l0", ""
            if alone and (namesakes := self._namesakes(index)):
                table = self._engine.expose_constant(namesakes)
                same = " AND ".join(f"{name} IS NOT DISTINCT FROM n{name}" for name in path)
                names = ", ".join(f"n{name}" for name in path)
                member = "coalesce(label, l0::VARCHAR)"
                join = f"LEFT JOIN {table} AS n({names}, label) ON {same}"
            listed = ", ".join(f"k{n}" for n in range(len(keys)))
            known[index, alone] = self._query(
                f"SELECT DISTINCT {listed}, {member} FROM {self._members(index, *theirs)} {join} "
                "WHERE k0 IS NOT NULL ORDER BY ALL"
            )
        return self._member(known[index, alone], index, keys, as_list=False, as_text=as_text)

    def items(self, index: int, *, across: bool) -> Level:
        """Across levels they are text, which spares asking whether `other` is among them."""
        if across and index and self._path is None:
            return Level(
                self._inputs, lambda *own: f"[{self._lookup(index, True, *own, as_text=True)}]"
            )
        return super().items(index, across=across)

    def level(self, index: int, *, alone: bool = True) -> Level:
        if self._path is None:
            if index:
                return Level(self._inputs, lambda *inputs: self._lookup(index, alone, *inputs))
            if len(self._keys) == 1 or not alone:
                return Level((self.attribute,))
            return Level(self._inputs, lambda *inputs: self._lookup(0, alone, *inputs))
        path = tuple(self._path[index:])
        if not alone or not (namesakes := self._namesakes(index)):
            return Level(path[:1])

        def label(*inputs: str) -> str:
            names = [f"_dmql_l{n}" for n in range(len(inputs))]
            pairs = zip(names, inputs, strict=True)
            same = " AND ".join(f"{name} IS NOT DISTINCT FROM {own}" for name, own in pairs)
            table = self._engine.expose_constant(namesakes)
            rows = f"{table} AS _dmql_n({', '.join(names)}, _dmql_label) WHERE {same}"
            return f"coalesce((SELECT _dmql_label FROM {rows}), CAST({inputs[0]} AS VARCHAR))"

        return Level(path, label)

    def _lacks(self, *inputs: str) -> str | None:
        if self._path:
            return None
        [key, *_], [leaf, *_] = self._comparable(*inputs)
        leaves = self._query(
            f"SELECT DISTINCT k0 FROM {self._members(0, leaf)} WHERE k0 IS NOT NULL ORDER BY 1"
        )
        return f"{key} NOT IN (FROM {self._engine.expose_constant(leaves)})"

    def finer(self) -> list[Expression]:
        by_name = not (self._origin and holds(self._origin.scope, self._levels[0]))
        lower = reversed(self.hierarchy.levels[: self._start])
        return list(filter(None, (self._in_source(level, by_name=by_name) for level in lower)))

    def _heights(self, concept: str) -> list[tuple[int, bool]]:
        """Each level that has the concept, and whether as a label that tells namesakes apart."""
        tests = (f"bool_or(l{n}::VARCHAR = {literal(concept)})" for n in range(len(self.names)))
        found = self._query(f"SELECT {', '.join(tests)} FROM {self._members(0)}").columns
        heights = [(index, False) for index, has in enumerate(found) if has[0].as_py()]
        for index in range(len(self.names) - 1 if ", " in concept else 0):
            if (own := self._namesakes(index)) and concept in own.column(-1).to_pylist():
                heights.append((index, True))
        return sorted(heights)

    def heights(self, concept: str) -> list[int]:
        # A namesake's label is no value of the column, so it counts as a higher concept.
        return [index or int(alone) for index, alone in self._heights(self._canonical(concept))]

    def is_higher(self, concept: str) -> bool:
        """Most comparisons are with plain values, which the small upper levels can rule out."""
        might_be = ", " in concept or self._canonical(concept) in self._higher_names
        return might_be and super().is_higher(concept)

    @cached_property
    def _higher_names(self) -> set[str]:
        if not self.names[1:]:
            return set()
        columns = self._query(
            f"SELECT DISTINCT COLUMNS(*)::VARCHAR FROM {self._members(1)}"
        ).columns
        return {name for column in columns for name in column.to_pylist()}

    def covered_by(self, concept: str, value: str) -> str:
        concept = self._canonical(concept)
        heights = self._heights(concept)
        if not heights and concept == ALL:
            return f"{value} IS NOT NULL"
        if not heights and concept == OTHER and len(self.names) > 1:
            heights = [(1, False)]
        tests = [f"{self._as_text(value)} = {literal(concept)}"]
        for index, alone in heights:
            if index or alone:
                level = self.level(index, alone=alone)
                inputs = (value if c is self.attribute else c.sql for c in level.inputs)
                member = f"CAST({level.key_of(*inputs)} AS VARCHAR)"
                tests.append(f"{member} IS NOT DISTINCT FROM {literal(concept)}")
        if self._path and tests[1:]:  # A row with a NULL here may still have a place above.
            unplaced = " AND ".join(f"{column.sql} IS NULL" for column in self._path)
            tests[0] = f"coalesce({tests[0]}, false) OR ({unplaced} AND NULL)"
        return " OR ".join(tests)

    def relatives(self, concept: str, value: str, index: int, *, are_siblings: bool) -> str:
        base, columns = self._base
        table = self._query(
            f"SELECT DISTINCT COLUMNS(*)::VARCHAR FROM ({base.select(c.sql for c in columns)})"
        )
        rows = zip(*(column.to_pylist() for column in table.columns), strict=True)
        paths = {row[start:] for row in rows for start in range(len(row))}
        concept, labels = self._canonical(concept), self._namesake_labels()
        own = {path for path in paths if concept in (path[0], labels.get(path))}
        if are_siblings:
            parents = {path[1:] for path in own}
            found = {path for path in paths if path[1:] in parents}
        else:
            found = {path[start:] for path in own for start in range(len(path))}
        if self._path or index:  # The value is a member of one level, known by its whole path.
            member = self.level(index).key
            names = {labels.get(p, p[0]) for p in found if len(p) == len(self.names) - index}
            return is_among(f"CAST({member} AS VARCHAR)", names - {None})
        return is_among(self._as_text(value), {concept, *(path[0] for path in found)} - {None})

    def _namesake_labels(self) -> dict[tuple[str, ...], str]:
        labels = {}
        for namesakes in filter(None, map(self._namesakes, range(len(self.names)))):
            table = self._engine.expose(namesakes)
            for *path, label in self._engine.rows(f"SELECT COLUMNS(*)::VARCHAR FROM {table}"):
                labels[tuple(path)] = label
        return labels
