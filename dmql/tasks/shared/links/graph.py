"""Reads a table of links as a graph for each partition."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from dmql.catalog.store import Entry
from dmql.errors import Error, UnknownNameError
from dmql.kernels.codes import histogram
from dmql.kernels.links import Inflow
from dmql.planner import arrays
from dmql.planner.arrays import Array
from dmql.planner.encoding import encodable, encode, places_among
from dmql.planner.expression import Expression
from dmql.planner.options import Option, at_most, boolean
from dmql.planner.parted import PartedRows
from dmql.planner.source import Source
from dmql.planner.task import Request, view_of
from dmql.planner.weights import analyzed_number, check_weights
from dmql.wording import counted

CLAUSES = frozenset({"analyze", "classes"})
OPTIONS = (
    Option("directed", boolean, "If false, each link leads both ways.", True),
    Option(
        "same_site", boolean, "If false, links between addresses of one host are left out.", True
    ),
    Option(
        "passes",
        at_most(100_000),
        "Stops after so many rounds, as textbook exercises do, and not when the scores settle.",
    ),
)

_CHARTED_NODES = 100
_HOST = r"^(?:[a-z][a-z0-9+.-]*:)?(?://)?(?:[^/?#@]*@)?(?:www\.)?([^/?#:]*)"


@dataclass(frozen=True)
class Graph:
    nodes: pa.Array
    sources: Array
    targets: Array
    weights: Array | None

    def __len__(self) -> int:
        return len(self.nodes)

    def with_links(self, kept: Array) -> "Graph":
        weights = None if self.weights is None else self.weights[kept]
        return Graph(self.nodes, self.sources[kept], self.targets[kept], weights)

    def among(self, kept: Array) -> "Graph":
        """Only the nodes that are flagged, and the links between them."""
        own = self.with_links(kept[self.sources] & kept[self.targets])
        numbers = np.cumsum(kept, dtype=np.uint32) - np.uint32(1)
        nodes = self.nodes.filter(arrays.to_arrow(kept))
        return Graph(nodes, numbers[own.sources], numbers[own.targets], own.weights)

    def reversed(self) -> "Graph":
        return replace(self, sources=self.targets, targets=self.sources)

    def both_ways(self) -> "Graph":
        back = self.with_links(self.sources != self.targets)
        return Graph(
            self.nodes,
            np.append(self.sources, back.targets),
            np.append(self.targets, back.sources),
            None if back.weights is None else np.concatenate([self.weights, back.weights]),
        )

    def inflow(self) -> Inflow:
        return Inflow.of(self.sources, self.targets, self.weights, len(self))

    def out_links(self) -> Array:
        return histogram(self.sources, len(self)).astype(np.int64)


class GraphData(PartedRows):
    def __init__(self, request: Request) -> None:
        self._request, source = request, request.source
        if source.keys:
            hint = "For a graph of each group, write PARTITION BY. To merge links, use a subquery."
            raise Error("Each row is a link, so there is no GROUP BY.", source.keys[0].span, hint)
        if extra := request.clauses.classes[1:]:
            raise Error("One condition chooses the nodes.", extra[0].condition, "Join them by OR.")
        self._weight = analyzed_number(request, "weight")
        ends = _ends(request, self._weight)
        both = f"[{ends[0].sql}, {_one_of(ends[1])}][1]"
        kind = source.bind(both, ends[1].span).type if _are_alike(*ends) else "VARCHAR"
        selected = [_as_nodes(end, kind) for end in ends]
        lists = [
            sql if e.element_type else f"[{sql}]" for e, sql in zip(ends, selected, strict=True)
        ]
        if ends[1].element_type:  # A node with an empty list is still a node.
            selected[1] = f"unnest(CASE WHEN len({lists[1]}) > 0 THEN {lists[1]} ELSE [NULL] END)"
        measures = [selection.text for selection in request.clauses.analyze]
        details = {"ends": lists, "view": view_of("RELATED TO", ends, measures, ["node"])}
        weights = [f"CAST({self._weight.sql} AS DOUBLE)"] if self._weight else []
        super().__init__(source, [*selected, *weights], details, "links")

    def graph_of(self, rows: pa.Table, notices: list[str]) -> Graph:
        """A row with one NULL end gives a node and no link."""
        first, second = rows.columns[:2]
        codes, nodes = encode(pa.chunked_array(first.chunks + second.chunks, first.type))
        graph = Graph(nodes, codes[: len(rows)], codes[len(rows) :], None)
        if self._weight:
            graph = replace(graph, weights=arrays.with_nan(rows.column(2)))
        if first.null_count or second.null_count:
            graph = graph.with_links(np.maximum(graph.sources, graph.targets) < len(graph))
        graph = self._weighed(graph, notices)
        return graph if self._request.settings["directed"] else graph.both_ways()

    def _weighed(self, graph: Graph, notices: list[str]) -> Graph:
        if self._weight is None or (weights := graph.weights) is None:
            return graph
        check_weights(weights, self._weight)
        if missing := int(np.isnan(weights).sum()):
            notices.append(f"Left out {counted(missing, 'link')} with no {self._weight.name}.")
        weights /= np.nanmax(weights, initial=0) or 1  # So that no sum overflows.
        is_link = weights >= np.finfo(np.float64).tiny
        return graph if is_link.all() else graph.with_links(is_link)

    def between_sites(self, graph: Graph, notices: list[str]) -> Graph:
        given = self._request.settings.given("same_site")
        if not given or given.value:
            return graph
        if graph.nodes.type != pa.string():
            hint = "If another column has each node's site, compare the two sites in WHERE."
            raise Error("same_site needs nodes that are web addresses.", given.span, hint)
        engine = self._request.context.engine
        hosts = f"SELECT regexp_extract(lower(node), '{_HOST}', 1) FROM {self._exposed(graph)}"
        sites = encode(engine.query(f"{hosts} ORDER BY _dmql_number ASC")[0]).codes
        kept = sites[graph.sources] != sites[graph.targets]
        notices.append(f"Left out {counted(int((~kept).sum()), 'link')} within a site.")
        return graph.with_links(kept)

    def chosen(self, graph: Graph) -> Array | None:
        """For each node, whether it passes the condition after FOR, if there is one."""
        if not self._request.clauses.classes:
            return None
        context, condition = self._request.context, self._request.clauses.classes[0].condition
        try:
            nodes = Source.of(self._exposed(graph), condition, context)
        except UnknownNameError as error:
            error.hint = "This condition is about the column node, as in node IN (1, 2)."
            raise
        flags = np.zeros(len(graph), np.bool_)
        flags[arrays.to_numpy(context.read(nodes.select(["_dmql_number"]))[0])] = True
        if len(graph) and not flags.any() and not self.partitions:
            raise Error("No node passes this condition.", condition)
        return flags

    def _exposed(self, graph: Graph) -> str:
        columns = {"node": graph.nodes, "_dmql_number": arrays.to_arrow(np.arange(len(graph)))}
        return self._request.context.engine.expose(arrays.table_of(columns))


def _ends(request: Request, weight: Expression | None) -> list[Expression]:
    source, selections = request.source, request.clauses.attributes
    ends = [e for selection in selections for e in source.expressions(selection)]
    if not selections:
        ends = [e for e in source.other_columns() if not weight or e.name != weight.name]
    if len(ends) != 2 or ends[0].element_type:
        hint = "Write RELATED TO source, target. A weight goes after ANALYZE."
        place = selections[-1].expression if selections else source.span
        raise Error("A link needs two columns: where it starts and where it ends.", place, hint)
    return ends


def _one_of(end: Expression) -> str:
    return f"{end.sql}[1]" if end.element_type else end.sql


def _are_alike(first: Expression, second: Expression) -> bool:
    return first.type == second.element.type or (first.is_numeric and second.element.is_numeric)


def _as_nodes(end: Expression, kind: str) -> str:
    def node(sql: str) -> str:
        return encodable(sql if end.element.type == kind else f"CAST({sql} AS {kind})", kind)

    return (
        f"list_transform({end.sql}, lambda n: {node('n')})" if end.element_type else node(end.sql)
    )


def links_behind(source: Source, details: dict[str, Any], row: pa.Table) -> str:
    """Those that start or end at the node."""
    place = len(details["partition_columns"])
    node = f"(SELECT #{place + 1} FROM {source.context.engine.expose(row)})"
    return " OR ".join(f"list_contains({end}, {node})" for end in details["ends"])


def links_between(request: Request, _: Entry, rows: pa.Table) -> pa.Table:
    """For a chart: the distinct links between the first nodes of a result, by their rows."""
    data, nodes = GraphData(request), arrays.whole(rows["node"][:_CHARTED_NODES])
    graph = data.between_sites(data.graph_of(data.rows, []), [])
    places = places_among(graph.nodes, nodes)
    own, places = graph.among(places < len(nodes)), places[places < len(nodes)]
    pairs = np.unique([places[own.sources], places[own.targets]], axis=1)
    return pa.Table.from_arrays(list(map(arrays.to_arrow, pairs)), ["source", "target"])
