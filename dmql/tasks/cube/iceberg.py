"""Finds an iceberg cube's cells from the coarsest cuboid down, as Apriori finds itemsets."""

from collections.abc import Sequence

from dmql.planner.context import Context
from dmql.planner.hierarchies.ladder import Level
from dmql.planner.summaries.cuboids import Cuboids
from dmql.tasks.cube.lattice import Lattice


def iceberg(
    cuboids: Cuboids, levels: Sequence[Level], lattice: Lattice, test: str, context: Context
) -> str:
    """A query for the cells that pass. A cuboid is computed only if all coarser ones have some."""
    engine = context.engine
    layer, found = [lattice.apex], []
    flags = ", ".join(f"rolled_{index}" for index in range(len(levels)))
    while layer:
        query = cuboids.query(levels, list(map(sorted, layer)))
        found.append(engine.expose(context.read(f"FROM (\n{query}\n) WHERE {test}")))
        passed = engine.rows(f"SELECT DISTINCT {flags} FROM {found[-1]}")
        layer = lattice.finer(
            frozenset(i for i, rolled in enumerate(row) if not rolled) for row in passed
        )
    engine.note("Repeat with one more level, for the cuboids whose coarser ones all kept a cell.")
    return " UNION ALL ".join(f"FROM {table}" for table in found)
