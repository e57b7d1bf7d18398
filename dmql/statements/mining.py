"""MINE: runs a task on each partition, and stores the result if it has a name."""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from dmql.catalog import models
from dmql.catalog.definitions import Cube
from dmql.catalog.plain import to_plain
from dmql.catalog.store import Entry
from dmql.errors import Error
from dmql.language import tree
from dmql.planner.arrays import Array
from dmql.planner.context import Context
from dmql.planner.cutoffs import cut_off, own_options
from dmql.planner.method import choose_method
from dmql.planner.options import Option, Settings
from dmql.planner.results import arrange, stacked
from dmql.planner.source import Source
from dmql.planner.task import Data, Finished, Miner, Outcome, Request, Task
from dmql.statements.clauses import check_clauses
from dmql.tasks import find_task, task_named
from dmql.wording import counted

_NAMED_PARTITIONS = 3


class Mined(NamedTuple):
    table: pa.Table
    entry: Entry
    pivot: str | None = None
    """The label whose members PIVOT ON has made columns, in lower case."""

    @property
    def partitions(self) -> list[str]:
        return list(self.entry.details["partition_columns"])

    @property
    def labels(self) -> list[str]:
        return [*self.partitions, *self.entry.details["view"]["labels"]]


def mine(statement: tree.Mine, context: Context, earlier: Sequence[Any] = ()) -> Mined:
    """Under REFRESH, `earlier` is what each partition's outcome had kept."""
    clauses = statement.clauses
    task, modifiers = find_task(statement.kind, statement.span)
    if task.in_time and clauses.sequence_by:
        task = task_named(task.in_time) or task
    check_clauses(clauses, task.clauses | {"name", "partition_by"}, task.title)
    method = choose_method(task.methods, clauses)
    options = task.options_with(method)
    cutoffs = [] if method else own_options(clauses, options)
    settings = Settings([*options, *cutoffs], clauses.options, task.main_threshold)
    if clauses.name:
        _check_free(clauses.name, context)
    source = source_of(statement, task, context)
    # The miner must not stop at LIMIT rows when some of those may yet be cut off.
    asked = replace(statement, clauses=replace(clauses, limit=None)) if cutoffs else statement
    request = Request(asked, source, settings, modifiers, method, list(earlier))
    miner = task.miner(request)

    outcomes, table, sizes = _outcomes(miner, cutoffs, settings, request.kept_rows)
    names = [expression.name for expression in source.partitions]
    table = arrange(table, sizes, names, miner.data.partitions, clauses, context)
    context.notices.extend(_notices(outcomes, names, miner.data.partitions, context))

    copies = len(sizes) // len(outcomes)  # One outcome may stand for all partitions.
    thresholds = [json.dumps(outcome.thresholds) for outcome in outcomes] * copies
    details = _details(task, request, context, miner.data, thresholds, table.column_names)
    entry = Entry(models.KIND, tree.text_of(clauses.name) or "", statement.span.text, details)
    entry = _with_learned(entry, outcomes, copies)
    if clauses.name:
        context.engine.note(f"Store the result as {entry.name}.")
        if not context.engine.is_explaining:
            is_same = list(map(id, earlier)) == [id(outcome.model) for outcome in outcomes]
            context.models.save(entry, table, keeps_parameters=is_same)
    return Mined(described(table, entry), entry)


def source_of(statement: tree.Mine, task: Task, context: Context) -> Source:
    """A task that takes HAVING as a clause of its own applies it to its result."""
    clauses = statement.clauses
    own = replace(clauses, having=None) if "having" in task.clauses else clauses
    return Source(statement.span, own, context)


def _check_free(name: tree.Name, context: Context) -> None:
    context.models.check_free(name)
    if context.definitions.find(Cube, name.text):
        message = f"{name.text} is a cube, which would hide a result of that name."
        raise Error(message, name.span, "Choose another name.")


def _outcomes(
    miner: Miner | Finished, cutoffs: list[Option], settings: Settings, limit: int | None
) -> tuple[list[Outcome], pa.Table, Array]:
    """Each partition's, or one that holds for all; their rows; and how many each partition has."""
    if not isinstance(miner, Finished):
        outcomes = [miner.mine(part) for part in miner.data.parts()]
    elif cutoffs:
        whole, starts = miner.outcome, np.cumsum(miner.sizes) - miner.sizes
        tables = map(whole.table.slice, starts.tolist(), miner.sizes.tolist())
        outcomes = [replace(whole, table=table) for table in tables]
    else:
        return [miner.outcome], miner.outcome.table, miner.sizes
    for outcome in outcomes:
        cut_off(outcome, cutoffs, settings)
    return outcomes, *stacked([outcome.table.slice(0, limit) for outcome in outcomes])


def _details(
    task: Task,
    request: Request,
    context: Context,
    data: Data,
    thresholds: list[str],
    columns: list[str],
) -> dict[str, Any]:
    """What later statements need to know of this one. `thresholds` is JSON for each partition."""
    source, listed = request.source, ", ".join(thresholds)
    method = {"method": request.method.name} if request.method else {}
    details: dict[str, Any] = {
        "task": task.names[0],
        "metadata": {
            "statement": request.statement.span.text,
            "thresholds": f"[{listed}]" if source.partitions else listed,
            data.unit: str(data.size),
            **method,
        },
        "with_clauses": context.with_clauses,
        "bindings": [[own.hierarchy.text, own.attribute.text] for own in context.bindings],
        "keys": [key.saved() for key in source.keys],
        "partitions": [partition.saved() for partition in source.partitions],
        "partition_columns": columns[: len(source.partitions)],
        **data.saved(),
        **method,
    }
    labels = details["partition_columns"] + details["view"]["labels"]
    details["view"]["values"] = [name for name in columns if name not in labels]
    return details


def _with_learned(entry: Entry, outcomes: list[Outcome], copies: int) -> Entry:
    """A method's models, or else what would make a REFRESH quicker."""
    learned = to_plain([outcome.model for outcome in outcomes])
    if "method" in entry.details:
        layout = to_plain(entry.details.pop("layout", None))
        return replace(entry, parameters={"layout": layout, "models": learned * copies})
    if any(outcome.model for outcome in outcomes):
        return replace(entry, details=entry.details | {"has_base": True}, parameters=learned)
    return entry


def described(table: pa.Table, entry: Entry) -> pa.Table:
    """A result, with how it was mined in its schema's metadata."""
    partitions = entry.details["partition_columns"]
    metadata = entry.details["metadata"] | {
        "task": entry.details["task"],
        "analyzed": ", ".join(entry.details["view"]["measures"]),
        "partitions": json.dumps(partitions),
        "labels": json.dumps(partitions + entry.details["view"]["labels"]),
    }
    return table.replace_schema_metadata({f"dmql.{k}": v for k, v in metadata.items()})


def _notices(
    outcomes: list[Outcome], names: list[str], values: list[pa.Array], context: Context
) -> list[str]:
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
            f"{name} = {context.engine.text_of(column.slice(where[0], 1))}"
            for name, column in zip(names, values, strict=True)
        )
        others = f" and {counted(len(where) - 1, 'other partition')}" if where[1:] else ""
        notices.append(f"For {label}{others}: {notice}")
    if rest := {index for _, where in partial[_NAMED_PARTITIONS:] for index in where}:
        notices.append(f"The like holds for {counted(len(rest), 'more partition')}.")
    return notices
