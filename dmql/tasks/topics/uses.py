"""APPLY and DRILL THROUGH, for topics."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dmql.catalog.store import Entry
from dmql.planner import arrays
from dmql.planner.event_rows import grouping_of, is_among
from dmql.planner.results import join_partitions, led_by
from dmql.planner.task import Request, Use
from dmql.tasks.shared.documents.corpus import CorpusData, shown_sql
from dmql.tasks.shared.models.learned import load
from dmql.tasks.topics.model import Topics

_ADDED = ["cluster", "similarity"]
_NO_TOPICS = Topics([], np.zeros(0), np.zeros((0, 0)))


def _placed(request: Request, entry: Entry) -> pa.Table:
    source = request.source
    columns = [] if request.clauses.attributes else map(source.require, entry.details["texts"])
    data = CorpusData(request, [], shown_sql(source), list(columns))
    request.context.engine.note("Give each document the cluster with the nearest centre.")
    models, tables = load(entry, request.context, Topics).models, []
    for part, model in data.parts_with(models, entry.details):
        corpus = data.corpus_of(part)
        clusters, cosines = (model or _NO_TOPICS).place(corpus.bag)
        added = [arrays.to_arrow(own, nulls=clusters == 0) for own in (clusters, cosines)]
        shown = corpus.beside
        tables.append(
            led_by(pa.Table.from_arrays(added, _ADDED), shown.column_names, shown.columns)
        )
    names = [partition.name for partition in source.partitions] if source.keys else []
    return join_partitions(tables, names, data.partitions)


def drill(request: Request, entry: Entry, row: pa.Table) -> pa.Table:
    source, split = request.source, len(request.source.partitions)
    if split:
        source.conditions.append(is_among(source, grouping_of(source)[:split], row.columns[:split]))
    placed = _placed(request, entry)
    members = placed.filter(pc.equal(placed["cluster"], row["cluster"][0]))
    return members.select(range(placed.num_columns - len(_ADDED)))


APPLY = Use(_placed)
