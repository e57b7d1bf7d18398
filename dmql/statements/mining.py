"""MINE: runs a task on each partition, and stores the result if it has a name."""

import json
import re
from collections.abc import Container, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from dmql.catalog import models
from dmql.catalog.definitions import Cube
from dmql.catalog.plain import to_plain
from dmql.catalog.store import Entry
from dmql.errors import Error, Span, unknown
from dmql.language import tree
from dmql.language.parser import parse
from dmql.language.syntax_errors import misspelt_clause
from dmql.planner.arrays import Array
from dmql.planner.context import Context
from dmql.planner.cutoffs import cut_off, own_options
from dmql.planner.method import Method, choose_method
from dmql.planner.options import Option, Settings
from dmql.planner.results import arrange, stacked
from dmql.planner.source import Source
from dmql.planner.task import COMMON_CLAUSES, Finished, Miner, Outcome, Request, Task
from dmql.tasks import find_task, task_named
from dmql.wording import counted

DISPLAYS = ("table", "rules", "tree", "crosstab", "chart")
_CHART_WORDS = (
    "chart", "plot", "diagram", "graph", "map", "matrix", "curve", "histogram", "dendrogram",
    "bar", "pie", "line", "scatter", "network", "waterfall", "funnel", "flow", "roc",
)  # fmt: skip
_NAMED_PARTITIONS = 3
_ALGORITHMS = re.compile(r"apriori|fp.?growth|eclat|gsp|spade|prefix.?span|buc", re.IGNORECASE)


class Mined(NamedTuple):
    table: pa.Table
    entry: Entry
    pivot: str | None = None
    """The label whose members PIVOT ON has made columns, in lower case."""

    @property
    def labels(self) -> list[str]:
        return [*self.entry.details["partition_columns"], *self.entry.details["view"]["labels"]]


@lru_cache(maxsize=4)  # Each step of navigation reads the last one's statement.
def parse_mine(text: str) -> tree.Mine:
    [statement] = parse(Span.of(text))
    assert isinstance(statement, tree.Mine)
    return statement


def reopen(entry: Entry, context: Context) -> tuple[tree.Mine, Source, Context]:
    """An earlier statement, its source as that is now, and the context that it ran in."""
    statement = parse_mine(entry.statement)
    bindings = tuple(
        tree.HierarchyBinding(tree.Name(name, Span.of(name)), Span.of(attribute))
        for name, attribute in entry.details["bindings"]
    )
    context = replace(context, with_clauses=tuple(entry.details["with_clauses"]), bindings=bindings)
    return statement, _source(statement, task_of(entry), context), context


def stored_request(entry: Entry, context: Context) -> Request:
    """A model's statement, over its source as that is now."""
    statement, source, _ = reopen(entry, context)
    task, method = task_of(entry), method_of(entry)
    options = [*task.options, *(method.options if method else ())]
    settings = Settings(options, statement.clauses.options, task.main_threshold)
    return Request(
        statement, source, settings, find_task(statement.kind, statement.span)[1], method
    )


def task_of(model: Entry) -> Task:
    task, method = task_named(model.details["task"]), model.details.get("method")
    if task and (method is None or method in (known.name for known in task.methods)):
        return task
    raise Error(f"{model.name} was stored by a newer dmql.", hint="Upgrade dmql to use it.")


def method_of(model: Entry) -> Method | None:
    return next((m for m in task_of(model).methods if m.name == model.details.get("method")), None)


def _source(statement: tree.Mine, task: Task, context: Context) -> Source:
    """A task that takes HAVING as a clause of its own applies it to its result."""
    clauses = statement.clauses
    return Source(
        statement.span,
        replace(clauses, having=None) if "having" in task.clauses else clauses,
        context,
    )


def check_clauses(clauses: tree.Clauses, allowed: Container[str], statement: str) -> None:
    for field, head in clauses.heads.items():
        if field == "method" and field not in allowed:
            is_algorithm = clauses.method and _ALGORITHMS.match(clauses.method.text)
            hint = "That algorithm gives this same answer. " * bool(is_algorithm) + "Remove USING."
            raise Error(f"{statement} has no methods to choose from.", head, hint)
        if field not in allowed and field not in COMMON_CLAUSES:
            before = re.search(r"\w+\s+\w+\s+\Z", head.script[max(0, head.start - 60) : head.start])
            slip = (
                before
                and field == "by"
                and misspelt_clause(Span(head.script, head.start - len(before[0]), head.end))
            )
            raise slip or Error(
                f"{statement} takes no {' '.join(head.text.upper().split())} clause.", head
            )
    display_kind(clauses)


def display_kind(clauses: tree.Clauses) -> str | None:
    """One of the words after DISPLAY AS says what to show, as in `decision tree` or `pie chart`."""
    if any(word.text.lower().removesuffix("s").endswith(_CHART_WORDS) for word in clauses.display):
        return "chart"
    for word in clauses.display:
        for kind in DISPLAYS:
            if word.text.lower().removesuffix("s") == kind.removesuffix("s"):
                return kind
    if clauses.display:
        raise unknown("display", clauses.display[0].text, DISPLAYS, clauses.display[0].span)
    return None


def picture_named(clauses: tree.Clauses) -> str | None:
    """The kind of chart after DISPLAY AS, which only the drawing can judge."""
    words = [w.text for w in clauses.display if w.text.lower() not in ("chart", "charts")]
    return " ".join(words) if words and display_kind(clauses) == "chart" else None


def mine(statement: tree.Mine, context: Context, earlier: Sequence[Any] = ()) -> Mined:
    clauses = statement.clauses
    task, modifiers = find_task(statement.kind, statement.span)
    if task.in_time and clauses.sequence_by:
        task = task_named(task.in_time) or task
    check_clauses(clauses, task.clauses | {"name", "partition_by"}, task.title)
    method = choose_method(task.methods, clauses)
    options = [*task.options, *(method.options if method else ())]
    cutoffs = [] if method else own_options(clauses, options)
    settings = Settings([*options, *cutoffs], clauses.options, task.main_threshold)
    if clauses.name:
        models.Models(context.engine).check_free(clauses.name)
        if context.definitions.find(Cube, clauses.name.text):
            message = f"{clauses.name.text} is a cube, which would hide a result of that name."
            raise Error(message, clauses.name.span, "Choose another name.")
    source = _source(statement, task, context)
    # The miner must not stop at LIMIT rows when some of those may yet be cut off.
    asked = replace(statement, clauses=replace(clauses, limit=None)) if cutoffs else statement
    request = Request(asked, source, settings, modifiers, method, list(earlier))
    miner = task.miner(request)

    outcomes, table, sizes = _outcomes(miner, cutoffs, settings, request.kept_rows)
    names = [expression.name for expression in source.partitions]
    table = arrange(table, sizes, names, miner.data.partitions, clauses, context)
    context.notices.extend(_notices(outcomes, names, miner.data.partitions))

    shared = len(sizes) // len(outcomes)
    thresholds = ", ".join([json.dumps(outcome.thresholds) for outcome in outcomes] * shared)
    metadata = {
        "statement": statement.span.text,
        "thresholds": f"[{thresholds}]" if names else thresholds,
        miner.data.unit: str(miner.data.size),
        **({"method": method.name} if method else {}),
    }
    details: dict[str, Any] = {
        "task": task.names[0],
        "metadata": metadata,
        "with_clauses": context.with_clauses,
        "bindings": [[b.hierarchy.text, b.attribute.text] for b in context.bindings],
        "keys": [key.saved() for key in source.keys],
        "partitions": [partition.saved() for partition in source.partitions],
        "partition_columns": table.column_names[: len(names)],
        **miner.data.saved(),
    }
    labels = details["partition_columns"] + details["view"]["labels"]
    details["view"]["values"] = [name for name in table.column_names if name not in labels]
    name = clauses.name.text if clauses.name else ""
    entry = Entry(models.KIND, name, statement.span.text, details)
    if method:
        details["method"] = method.name
        layout, learned = to_plain([details.pop("layout", None), [o.model for o in outcomes]])
        entry = replace(entry, parameters={"layout": layout, "models": learned * shared})
    elif any(outcome.model for outcome in outcomes):
        details["has_base"] = True
        entry = replace(entry, parameters=to_plain([outcome.model for outcome in outcomes]))
    if clauses.name:
        context.engine.note(f"Store the result as {entry.name}.")
        if not context.engine.is_explaining:
            is_same = list(map(id, earlier)) == [id(outcome.model) for outcome in outcomes]
            models.Models(context.engine).save(entry, table, keeps_parameters=is_same)
    return Mined(described(table, entry), entry)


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
