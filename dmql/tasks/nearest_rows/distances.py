"""The distances between points, and between texts or lists."""

from functools import partial

import numpy as np
import pyarrow as pa

from dmql.errors import Error
from dmql.kernels.edits import Strings, edit_distances
from dmql.kernels.points import kdtree
from dmql.kernels.points.neighbours import Neighbours, TooSlowError, nearest
from dmql.language import tree
from dmql.planner import arrays
from dmql.planner.arrays import Array
from dmql.planner.encoding import encode
from dmql.planner.features.matrix import Matrix
from dmql.planner.features.rows import Rows
from dmql.planner.options import Option, not_negative, one_of
from dmql.planner.spatial.earth import Length
from dmql.tasks.nearest_rows.search import Search
from dmql.tasks.shared.distances.options import EUCLIDEAN, GREAT_CIRCLE, MANHATTAN, RADIUS
from dmql.tasks.shared.distances.space import Space, for_manhattan
from dmql.tasks.shared.models.options import SCALE
from dmql.tasks.shared.profiling.measures import measure
from dmql.tasks.shared.profiling.symbols import characters, elements

_SMALL_ALPHABET = 1 << 9


def _euclidean(search: Search) -> Neighbours:
    rows, settings = search.rows, search.settings
    space = Space.of(rows.between(slice(search.size)), settings, search.notices, settings["radius"])
    return _nearest_in(space, rows, search)


def _manhattan(search: Search) -> Neighbours:
    rows, settings = search.rows, search.settings
    scale = settings["scale"] and ("radius" not in settings or "scale" in settings)
    matrix = Matrix.for_distances(rows.between(slice(search.size)), search.notices, scale=scale)
    return _nearest_in(Space(for_manhattan(matrix), MANHATTAN), rows, search)


def _nearest_in(space: Space, rows: Rows, search: Search) -> Neighbours:
    points, placed = space.points(rows), space.has_position(rows)
    tree = queries = kdtree.build(points.take(search.candidates, 1))
    if not np.array_equal(search.queries, search.candidates):
        queries = kdtree.build(points.take(search.queries, 1))
    if placed is not None:
        tree = kdtree.restricted(tree, placed[search.candidates])
        queries = kdtree.restricted(queries, placed[search.queries])
    try:
        found = nearest(tree, queries, search.k, is_manhattan=space.distance == MANHATTAN)
    except TooSlowError:
        message = "With so many rows and columns, nearly every pair would have to be compared."
        raise Error(
            message, hint="Choose some rows with FOR name WHERE, or fewer columns."
        ) from None
    return Neighbours(found.rows, space.travelled(found.distances))


def _edits(substitutes: bool, search: Search) -> Neighbours:
    [column] = search.wholes
    runs = elements(column) if pa.types.is_list(column.type) else characters(column)
    codes = runs.symbols
    if (highest := int(codes.max(initial=0))) > _SMALL_ALPHABET:
        codes, alphabet = encode(pa.chunked_array([arrays.to_arrow(codes)]))
        highest = len(alphabet)
    strings = Strings(np.r_[0, np.cumsum(runs.lengths)], codes, highest + 1)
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
