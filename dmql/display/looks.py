"""How a result is best read on a terminal, when its statement does not say."""

import re
from itertools import pairwise

import pyarrow as pa

from dmql.display.aligned import rule_sides
from dmql.display.dendrogram import is_dendrogram
from dmql.display.summaries import axes_of, labels_of
from dmql.display.trees import conditions_of, is_tree

_MOST_ACROSS = 12
_FEWEST_RANKED = 4  # Fewer rows fall by chance in too many columns.
_MOST_CELLS = 5_000
_MOST_LEAVES = 20_000
_AGGREGATE = re.compile(r"(count|count_star|sum|avg|mean|median)\b|n$|total", re.IGNORECASE)


def statement_of(table: pa.Table) -> str:
    """The DMQL statement that gave it, if any."""
    return _said(table, "statement")


def task_of(table: pa.Table) -> str:
    """The kind of MINE that gave it, if any."""
    return _said(table, "task")


def findings_of(table: pa.Table) -> set[str]:
    """The columns that its task declares, as against those that come from the source."""
    if not (name := task_of(table)):
        return set()
    from dmql.tasks import task_named

    task = task_named(name)
    declarations = (task.columns, *(method.columns for method in task.methods)) if task else ()
    return {name for columns in declarations for name in columns} & set(table.column_names)


def _said(table: pa.Table, key: str) -> str:
    return (table.schema.metadata or {}).get(f"dmql.{key}".encode(), b"").decode()


def look_of(table: pa.Table) -> str:
    if is_dendrogram(table) and statement_of(table):
        return "tree"
    if rule_sides(table):
        return "rules"
    if 0 < len(table) <= _MOST_LEAVES and (paths := conditions_of(table)):
        place = table.schema.get_field_index("conditions")
        if table.schema.get_field_index("prediction") < place:
            return "table"
        partitions = zip(*(own.to_pylist() for own in table.columns[:place]), strict=True)
        trees: dict[str, list[list[str]]] = {}
        for path in paths:
            trees.setdefault(repr(next(partitions, None)), []).append(path)
        return "tree" if all(map(is_tree, trees.values())) else "rules"
    return "polished"


def axes_to_spread(table: pa.Table) -> list[str]:
    """The attributes of a cuboid that would fill a small crosstab if they went across."""
    statement, axes = statement_of(table), axes_of(table)
    # A crosstab has an order of its own, and would lose the one that was asked for.
    if not _is_cuboid(table) or re.search(r"\b(ORDER\s+BY|LIMIT)\b", statement, re.IGNORECASE):
        return []
    if len(axes) < 2 or len(table) > _MOST_CELLS:
        return []
    members = {name: list(map(repr, table[name].to_pylist())) for name in axes}

    def fills(axis: str) -> bool:
        across = len(set(members[axis]))
        down = len(set(zip(*(members[name] for name in axes if name != axis), strict=True)))
        return 1 < across <= _MOST_ACROSS and len(table) > max(down, across * down / 2)

    return list(filter(fills, reversed(axes)))


def measure_of(table: pa.Table) -> str | None:
    """The column that bars would help to read: what ranks the rows, or what a summary adds up."""
    labels, names = labels_of(table), table.column_names
    numbers = {
        name: [value for value in column.to_pylist() if value is not None]
        for name, column in zip(names, table.columns, strict=True)
        if name not in labels and names.count(name) == 1 and _is_number(column.type)
    }
    numbers = {name: values for name, values in numbers.items() if len(set(values)) > 1}
    if not statement_of(table):
        is_summary = len(names) == 2 and names[1] in numbers and _AGGREGATE.match(names[1])
        return names[1] if is_summary else None
    if _is_cuboid(table):
        return next(iter(numbers), None) if len(names) == len(labels) + 1 else None
    if "conditions" in names or task_of(table) == "HISTOGRAM":
        return "count" if "count" in numbers else None
    findings = findings_of(table) - {"p_value"} if len(table) >= _FEWEST_RANKED else set()
    falling = [
        name
        for name, values in numbers.items()
        if name in findings and all(a >= b for a, b in pairwise(values))
    ]
    return max(falling, key=lambda name: len(set(numbers[name])), default=None)


def _is_cuboid(table: pa.Table) -> bool:
    return bool(re.match(r"\w+\s+CUBE\b", statement_of(table), re.IGNORECASE))


def _is_number(own: pa.DataType) -> bool:
    return bool(pa.types.is_integer(own) or pa.types.is_floating(own) or pa.types.is_decimal(own))
