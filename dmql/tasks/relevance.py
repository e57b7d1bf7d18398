"""MINE RELEVANCE."""

import numpy as np
import pyarrow as pa

from dmql.errors import Error
from dmql.planner.arrays import strings, to_arrow
from dmql.planner.options import Option, number, share
from dmql.planner.summaries.summary import Summary
from dmql.planner.task import Request, Task, view_of
from dmql.tasks.shared.induction.climbing import ATTRIBUTE
from dmql.tasks.shared.induction.induction import Induction, rows_behind
from dmql.tasks.shared.induction.relation import RELEVANCE
from dmql.tasks.shared.induction.relevance import Relevance

_BOUNDS = (
    RELEVANCE,
    Option("gain", number, "The same as `relevance`."),
    Option("gain_ratio", share, "The gain over the attribute's own entropy."),
    Option("chi_squared", number, "Pearson's statistic for the attribute and the class."),
    Option("p_value", share, "Of that statistic. As a threshold, the most allowed."),
)
_ROWS_PER_VALUE = 10


def _rank(request: Request) -> Summary:
    induction, source, settings = (
        Induction(request, compares=True),
        request.source,
        request.settings,
    )
    if measures := [
        s for s in induction.measured if not s.expression.text.lower().startswith("count")
    ]:
        raise Error("Relevance is judged by counts alone.", measures[0].expression)
    climb = induction.climb
    if not settings.given("attribute"):
        # A category with a dozen values is often the most telling; only key-like ones mislead.
        rows = sum(source.context.read(source.select(["count(*)"]))[0].to_pylist())
        climb.spare_up_to(min(rows // _ROWS_PER_VALUE, 1000))
    induction.generalize(on_all_classes=True)
    source.context.notices.extend(climb.notices())

    split = len(source.partitions)
    partitions: list[pa.Array] = [pa.nulls(0)] * split
    found: list[list[Relevance]] = []
    for climber in climb.climbers:
        partitions, by_partition = induction.relevances(climber.level, split)
        found.append(by_partition)
    count = len(found[0]) if found else 0
    numbers = np.array(found, np.float64).reshape(len(found) * count, len(Relevance._fields))
    attributes, places = np.divmod(np.arange(len(numbers)), max(count, 1))

    kept = np.ones(len(numbers), np.bool_)
    given = [option.name for option in _BOUNDS if option.name in settings]
    for name in given:
        column = numbers[:, Relevance._fields.index("gain" if name == "relevance" else name)]
        bound = float(settings[name])
        kept &= column <= bound if name == "p_value" else column >= bound - 1e-12
    order = np.lexsort((attributes, -numbers[:, 0].round(12)))
    order = order[kept[order]]
    columns = [values.take(to_arrow(places[order])) for values in partitions]
    columns.append(strings([climb.climbers[index].name for index in attributes[order]]))
    columns += [to_arrow(column) for column in numbers[order].T]
    table = pa.Table.from_arrays(columns, [*map(str, range(split)), *TASK.columns])

    kept_texts = [column.selection for column in filter(None, [induction.class_column])]
    view = view_of("RELATED TO", [c.shown() for c in climb.climbers], kept_texts, ["attribute"])
    thresholds = {
        "attribute": settings["attribute"],
        **{name: float(settings[name]) for name in given},
    }
    why_empty = (
        f"No attribute reaches {' and '.join(map(settings.describe, given))}."
        if found
        else "No attribute is left."
    )
    return Summary(
        table,
        source,
        induction.size,
        {"columns": [], "compares": True, "view": view},
        thresholds,
        why_empty,
    )


TASK = Task(
    names=("RELEVANCE", "ATTRIBUTE RELEVANCE"),
    summary="How well each attribute tells the classes apart, by its information gain in bits.",
    example="MINE RELEVANCE ANALYZE churned RELATED TO * FROM customers;",
    columns=("attribute", *Relevance._fields),
    options=(ATTRIBUTE, *_BOUNDS),
    main_threshold="attribute",
    clauses=frozenset({"analyze", "classes"}),
    miner=_rank,
    rows_behind=rows_behind,
)
