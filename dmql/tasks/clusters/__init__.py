"""MINE CLUSTERS."""

from dmql.planner.method import discover
from dmql.planner.task import Task
from dmql.tasks.clusters import methods, uses
from dmql.tasks.clusters.miner import Clusterer
from dmql.tasks.clusters.projection import projection
from dmql.tasks.clusters.result import COLUMNS
from dmql.tasks.shared.distances.options import DISTANCE
from dmql.tasks.shared.models.options import SCALE, SEED

TASK = Task(
    names=("CLUSTERS", "CLUSTERING"),
    summary="Groups of similar rows, largest first. Each one's centre follows its `count`.",
    example="MINE CLUSTERS RELATED TO age, income FROM customers WHERE region = 'West';",
    columns=COLUMNS,
    options=(DISTANCE, SCALE, SEED),
    main_threshold="radius",
    clauses=frozenset({"method", "analyze"}),
    methods=discover(methods.__name__, "METHOD", default="kmeans"),
    miner=Clusterer,
    drill=uses.drill,
    backdrop=projection,
    apply=uses.APPLY,
    evaluate=uses.EVALUATE,
    export=uses.export,
)
