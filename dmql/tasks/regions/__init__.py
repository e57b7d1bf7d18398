"""MINE REGIONS: spatial-dominant and nonspatial-dominant generalization (Lu, Han and Ooi 1993)."""

from dataclasses import replace

from dmql.planner.options import Option, at_most, one_of
from dmql.planner.task import Task
from dmql.tasks.regions.divisions import MOST_REGIONS, USUAL_REGIONS
from dmql.tasks.regions.miner import NONSPATIAL, SPATIAL, Regions
from dmql.tasks.shared.distances.options import RADIUS
from dmql.tasks.shared.induction.climbing import ATTRIBUTE
from dmql.tasks.shared.spatial.options import DISTANCE, FEATURES, KIND, LOCATION
from dmql.tasks.shared.spatial.results import again

TASK: Task = Task(
    names=("REGIONS",),
    summary="Rows merged into regions, each with its generalized attributes and its shape.",
    columns=("region", "the attributes", "count", "the measures", "shape"),
    options=(
        Option(
            "dominant",
            one_of(SPATIAL, NONSPATIAL),
            "`spatial` divides space and then describes each part. `nonspatial` generalizes the "
            "attributes and then merges adjacent rows that are alike.",
            SPATIAL,
        ),
        Option(
            "regions",
            at_most(MOST_REGIONS),
            f"The most regions that space is divided into: {USUAL_REGIONS} for a quad tree.",
        ),
        ATTRIBUTE,
        replace(FEATURES, summary="The table whose shapes are the regions."),
        replace(
            KIND, summary="The column that names a region there, or levels from fine to coarse."
        ),
        replace(RADIUS, summary="How near adjacent rows are. If absent, shapes must meet."),
        LOCATION,
        DISTANCE,
    ),
    main_threshold="regions",
    clauses=frozenset({"analyze"}),
    miner=lambda request: Regions(request).found(),
    example="MINE REGIONS RELATED TO price, style FROM homes WITH features = districts",
    rows_behind=lambda source, details, row: Regions(again(TASK, source, details)).condition(row),
)
