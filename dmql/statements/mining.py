"""MINE: runs a task on each partition, and stores the result if it has a name."""

import json
from collections.abc import Container
from typing import Any, NamedTuple

import pyarrow as pa

from dmql.catalog import models
from dmql.catalog.store import Entry
from dmql.errors import Error, unknown
from dmql.language import tree
from dmql.planner.context import Context, counted
from dmql.planner.options import Settings
from dmql.planner.results import arrange
from dmql.planner.source import Source
from dmql.planner.task import COMMON_CLAUSES, Outcome, Request
from dmql.tasks import find_task

_DISPLAYS = ("table", "rules", "tree", "crosstab", "chart")
_NAMED_PARTITIONS = 3


class Mined(NamedTuple):
    table: pa.Table
    entry: Entry


def check_clauses(clauses: tree.Clauses, allowed: Container[str], statement: str) -> None:
    for field, head in clauses.heads.items():
        if field == "method" and field not in allowed:
            hint = "Apriori, FP-growth and Eclat all give this same answer. Remove the clause."
            raise Error(f"{statement} has no methods to choose from.", head, hint)
        if field not in allowed and field not in COMMON_CLAUSES:
            raise Error(f"{statement} takes no {' '.join(head.text.upper().split())} clause.", head)
    display_kind(clauses)


def display_kind(clauses: tree.Clauses) -> str | None:
    """One of the words after DISPLAY AS says what to show, as in `decision tree` or `pie chart`."""
    for word in clauses.display:
        for kind in _DISPLAYS:
            if word.text.lower().removesuffix("s") == kind.removesuffix("s"):
                return kind
    if clauses.display:
        raise unknown("display", clauses.display[0].text, _DISPLAYS, clauses.display[0].span)
    return None


def mine(statement: tree.Mine, context: Context) -> Mined:
    clauses = statement.clauses
    task, modifiers = find_task(statement.kind, statement.span)
    check_clauses(clauses, task.clauses | {"name", "partition_by"}, f"MINE {task.names[0]}")
    settings = Settings(task.options, clauses.options, task.main_threshold)
    if clauses.name:
        models.Models(context.engine).check_free(clauses.name)
    source = Source(statement.span, clauses, context)
    miner = task.miner(Request(statement, source, settings, modifiers))

    outcomes, size = [], 0
    for part in miner.data.parts():
        outcomes.append(miner.mine(part))
        size += len(part)
    names = [expression.name for expression in source.partitions]
    table = arrange([o.table for o in outcomes], names, miner.data.partitions, clauses, context)
    context.notices.extend(_notices(outcomes, names, miner.data.partitions))

    thresholds = [outcome.thresholds for outcome in outcomes]
    metadata = {
        "statement": statement.span.text,
        "thresholds": json.dumps(thresholds if names else thresholds[0]),
        miner.data.unit: str(size),
    }
    details: dict[str, Any] = {
        "task": task.names[0],
        "metadata": metadata,
        "with_clauses": context.with_clauses,
        "keys": [key.saved() for key in source.keys],
        "partitions": [partition.saved() for partition in source.partitions],
        "partition_columns": table.column_names[: len(names)],
        **miner.data.saved(),
    }
    entry = Entry(
        models.KIND, clauses.name.text if clauses.name else "", statement.span.text, details
    )
    if clauses.name:
        context.engine.note(f"Store the result as {entry.name}.")
        if not context.engine.is_explaining:
            models.Models(context.engine).save(entry, table)
    return Mined(
        table.replace_schema_metadata({f"dmql.{k}": v for k, v in metadata.items()}), entry
    )


def _notices(outcomes: list[Outcome], names: list[str], values: list[pa.Array]) -> list[str]:
    """Says once what all partitions say, and sums the rest up after the first few."""
    said: dict[str, list[int]] = {}
    is_empty = not any(len(outcome.table) for outcome in outcomes)
    for index, outcome in enumerate(outcomes):
        for notice in outcome.notices + (
            [outcome.why_empty] if is_empty and outcome.why_empty else []
        ):
            said.setdefault(notice, []).append(index)
    notices = [notice for notice, where in said.items() if len(where) == len(outcomes)]
    partial = [(notice, where) for notice, where in said.items() if len(where) < len(outcomes)]
    for notice, where in partial[:_NAMED_PARTITIONS]:
        label = ", ".join(
            f"{name} = {column[where[0]] if column[where[0]].is_valid else 'NULL'}"
            for name, column in zip(names, values, strict=True)
        )
        others = f" and {counted(len(where) - 1, 'other partition')}" if where[1:] else ""
        notices.append(f"For {label}{others}: {notice}")
    if rest := {index for _, where in partial[_NAMED_PARTITIONS:] for index in where}:
        notices.append(f"The like holds for {counted(len(rest), 'more partition')}.")
    return notices
