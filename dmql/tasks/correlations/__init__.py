"""MINE CORRELATIONS."""

from dmql.planner.options import Option, boolean, share
from dmql.planner.task import Task
from dmql.tasks.correlations.miner import COLUMNS, Correlator, rows_behind, sample
from dmql.tasks.correlations.pairs import pearson, spearman
from dmql.tasks.shared.profiling.measures import measure

TASK = Task(
    names=("CORRELATIONS",),
    summary="How strongly each pair of attributes goes together, the strongest first. "
    "`ANALYZE` keeps the pairs with the attributes that it names.",
    columns=COLUMNS,
    options=(
        Option("correlation", share, "The least size of a correlation, whatever its sign."),
        Option("p_value", share, "The most allowed, with no correction for many pairs."),
        Option("adjusted", boolean, "Whether to take off what categories score by chance.", True),
    ),
    main_threshold="correlation",
    clauses=frozenset({"analyze", "method"}),
    methods=(
        measure(("pearson",), "Takes numbers as they are, and finds straight lines.", pearson),
        measure(("spearman", "rank"), "Takes their ranks, so outliers weigh little.", spearman),
    ),
    miner=Correlator,
    example="MINE CORRELATIONS FROM customers LIMIT 5;",
    rows_behind=rows_behind,
    backdrop=sample,
)
