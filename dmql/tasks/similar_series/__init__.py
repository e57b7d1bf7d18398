"""MINE SIMILAR SERIES: pairs of series, the most alike first."""

from dmql.planner.task import Task
from dmql.tasks.shared.series.reader import CLAUSES
from dmql.tasks.similar_series import measures, subseries
from dmql.tasks.similar_series.miner import OPTIONS, SimilarityMiner, rows_of_both

TASK = Task(
    names=("SIMILAR SERIES",),
    summary="Pairs of series, the most alike first. GROUP BY tells the series apart.",
    columns=("the key", "the other's key", "similarity"),
    options=OPTIONS,
    main_threshold="similarity",
    clauses=CLAUSES | {"method"},
    miner=SimilarityMiner,
    example="MINE SIMILAR SERIES ANALYZE avg(kwh) FROM readings GROUP BY store_id "
    "SEQUENCE BY date AT month LIMIT 5",
    rows_behind=rows_of_both,
    methods=(measures.CORRELATION, *measures.DISTANCES, *subseries.METHODS),
)
