"""The distances between points, and between texts or lists."""

from functools import partial

import numpy as np
import pyarrow as pa

from dmql.errors import Error
from dmql.kernels import kdtree
from dmql.kernels.edits import Strings, edit_distances
from dmql.kernels.neighbours import Neighbours, TooSlowError, nearest
from dmql.kernels.workers import parallel_map, slices
from dmql.language import tree
from dmql.planner import arrays
from dmql.planner.arrays import Array
from dmql.planner.encoding import encode
from dmql.planner.features.matrix import Matrix
from dmql.planner.options import Option, one_of
from dmql.planner.spatial.earth import Length
from dmql.tasks.distances.options import EUCLIDEAN, GREAT_CIRCLE, RADIUS
from dmql.tasks.distances.space import Space, for_manhattan
from dmql.tasks.models.options import SCALE, not_negative
from dmql.tasks.nearest_rows.search import Search
from dmql.tasks.profiling.measures import measure
from dmql.tasks.profiling.symbols import characters, elements

_MOST_DIMENSIONS_OF_A_TREE = 8
_WORTH_A_TREE, _QUERIES_A_BATCH = 64, 4_096


def _euclidean(search: Search) -> Neighbours:
    rows, settings = search.rows, search.settings
    space = Space.of(rows.between(slice(search.size)), settings, search.notices, settings["radius"])
    points, placed = space.points(rows), space.has_position(rows)
    tree, queries = (
        kdtree.build(points.take(own, 1)) for own in (search.candidates, search.queries)
    )
    if placed is not None:
        tree = kdtree.restricted(tree, placed[search.candidates])
        queries = kdtree.restricted(queries, placed[search.queries])
    try:
        found = nearest(tree, queries, search.k)
    except TooSlowError:
        message = "With so many rows and columns, nearly every pair would have to be compared."
        raise Error(
            message, hint="Choose some rows with FOR name WHERE, or fewer columns."
        ) from None
    return Neighbours(found.rows, space.travelled(found.distances))


def _manhattan(search: Search) -> Neighbours:
    from scipy.spatial import KDTree
    from scipy.spatial.distance import cdist

    rows, settings = search.rows, search.settings
    scale = settings["scale"] and ("radius" not in settings or "scale" in settings)
    matrix = Matrix.for_distances(rows.between(slice(search.size)), search.notices, scale=scale)
    points = np.ascontiguousarray(Space(for_manhattan(matrix)).points(rows).T)
    known = points[search.candidates]
    if len(matrix.terms) > _MOST_DIMENSIONS_OF_A_TREE or len(search.queries) < _WORTH_A_TREE:
        return search.every_pair(lambda q: cdist(points[q], known, "cityblock"), len(matrix.terms))
    # A tree cannot divide equal points, so each is there only as often as it can be found.
    order = np.lexsort(known.T)
    kept = np.ones(len(known), np.bool_)
    kept[order[search.k :]] = (known[order[search.k :]] != known[order[: -search.k]]).any(axis=1)
    places = np.flatnonzero(kept)
    tree, ranks = KDTree(known[places]), np.arange(1, search.k + 1)
    found = parallel_map(
        lambda batch: tree.query(points[search.queries[batch]], ranks, p=1),
        slices(len(search.queries), _QUERIES_A_BATCH),
    )
    distances, near = map(np.concatenate, zip(*found, strict=True))
    order = np.lexsort((near, distances))
    return Neighbours(*(np.take_along_axis(own, order, 1) for own in (places[near], distances)))


def _edits(substitutes: bool, search: Search) -> Neighbours:
    [column] = search.wholes
    runs = elements(column) if pa.types.is_list(column.type) else characters(column)
    codes, alphabet = encode(pa.chunked_array([arrays.to_arrow(runs.symbols)]))
    strings = Strings(np.r_[0, np.cumsum(runs.lengths)], codes, len(alphabet) + 1)
    is_missing, candidates = arrays.to_flags(column.is_null()), search.candidates
    absent = np.flatnonzero(is_missing[candidates])

    def distances(queries: Array) -> Array:
        found = edit_distances(strings, queries, candidates, substitutes)
        found[is_missing[queries]] = found[:, absent] = np.nan
        return found

    words = (runs.lengths[search.queries] // 64 + 1).mean()
    return search.every_pair(distances, 5 + 3 * words * runs.lengths[candidates].mean())


def _plain_length(name: str, value: tree.Values) -> Length:
    return Length(not_negative(name, value))


_RADIUS = Option("radius", _plain_length, "The greatest distance of a neighbour.")
_ON_EARTH = Option(
    "distance",
    one_of(EUCLIDEAN, GREAT_CIRCLE),
    "`euclidean`, or `great_circle`, in km, for a latitude and a longitude.",
)

BETWEEN_POINTS = (
    measure(("euclidean",), "The straight distance.", _euclidean, RADIUS, SCALE, _ON_EARTH),
    measure(("manhattan",), "The sum of the differences.", _manhattan, _RADIUS, SCALE),
)
_MISSPELT = "MINE NEAREST ROWS SET product = 'parmezan' FROM products USING {} WITH k = 3;"
BETWEEN_STRINGS = (
    measure(
        ("levenshtein",),
        "The fewest insertions, deletions and substitutions that turn a text or list into another.",
        partial(_edits, True),
        _RADIUS,
        example=_MISSPELT.format("levenshtein"),
    ),
    measure(
        ("edit", "indel"),
        "The fewest insertions and deletions that turn a text or list into another.",
        partial(_edits, False),
        _RADIUS,
        example=_MISSPELT.format("edit"),
    ),
)
