"""MINE FORECAST: the next values of a series, with bounds."""

from dmql.planner.task import Task
from dmql.tasks.forecast import arima, blend, ets, naive
from dmql.tasks.forecast.evaluation import EVALUATE
from dmql.tasks.forecast.miner import BAND, OPTIONS, mine_forecast
from dmql.tasks.shared.series.behind import history, whole_series
from dmql.tasks.shared.series.reader import CLAUSES

TASK = Task(
    names=("FORECAST", "FORECASTS"),
    summary="The next values of a series, each with the bounds that it is likely to stay within.",
    columns=("the time", *BAND),
    options=OPTIONS,
    main_threshold=None,
    clauses=CLAUSES | {"method"},
    miner=mine_forecast,
    example="MINE FORECAST ANALYZE sum(revenue) FROM sales JOIN calendar USING (time_id) "
    "SEQUENCE BY date AT month WITH horizon = 6",
    rows_behind=whole_series,
    backdrop=history,
    methods=(blend.METHOD, ets.METHOD, *arima.METHODS, naive.METHOD),
    evaluate=EVALUATE,
)
