"""MINE DRIVERS: the segments that explain why a measure differs between two groups."""

from dmql.planner.task import Task
from dmql.tasks.drivers.bridge import bridge
from dmql.tasks.drivers.miner import COLUMNS, OPTIONS, DriverMiner, rows_behind

TASK = Task(
    names=("DRIVERS", "KEY DRIVERS"),
    summary="The segments that explain why a measure differs between two groups or periods.",
    example="MINE DRIVERS ANALYZE sum(revenue)\n"
    "FOR now WHERE year = 2025 VERSUS before WHERE year = 2024\n"
    "RELATED TO department, region, segment\n"
    "FROM sales JOIN customers USING (customer_id) JOIN calendar USING (time_id)\n"
    "JOIN products USING (product_id) JOIN categories USING (category_id);",
    columns=COLUMNS,
    options=OPTIONS,
    main_threshold="unexpected",
    clauses=frozenset({"analyze", "classes"}),
    miner=DriverMiner,
    rows_behind=rows_behind,
    backdrop=bridge,
)
