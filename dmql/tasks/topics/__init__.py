"""MINE TOPICS: clusters of documents."""

from dmql.planner.method import Method
from dmql.planner.options import Option, at_most, positive_whole
from dmql.planner.task import Task
from dmql.tasks.shared.documents.bag import IDF
from dmql.tasks.shared.models.options import SEED
from dmql.tasks.topics import uses
from dmql.tasks.topics.miner import COLUMNS, TopicMiner
from dmql.tasks.topics.model import Topics, fit

TASK = Task(
    names=("TOPICS", "DOCUMENT CLUSTERS"),
    summary="Groups of documents with similar terms, largest first.",
    columns=COLUMNS,
    options=(
        Option("k", at_most(200), "How many clusters. If absent, it is chosen by the silhouette."),
        Option("top", positive_whole, "The most keywords, and terms in a description.", 5),
        IDF,
        SEED,
    ),
    main_threshold="k",
    clauses=frozenset({"method"}),
    methods=(Method(("kmeans",), "k-means by the cosine of TF-IDF vectors.", Topics, fit),),
    miner=TopicMiner,
    example="MINE TOPICS RELATED TO review FROM reviews WITH k = 3",
    drill=uses.drill,
    apply=uses.APPLY,
)
