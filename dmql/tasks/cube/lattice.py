"""The cuboids of a cube, and the search for an iceberg's that leaves most of them untouched."""

import re
from collections.abc import Iterable

from dmql.errors import Error, Span
from dmql.language.quoting import mask
from dmql.planner.expression import outline
from dmql.planner.source import Source
from dmql.planner.summaries.calls import Calls

MOST_CUBOIDS = 4096

Cuboid = frozenset[int]

_BOUND = re.compile(
    r"[\s(]*(?:call_(?P<left>\d+)[\s)]*(?P<sign>[<>])=?(?![<>])(?P<high>.+)"
    r"|(?P<low>.+?)(?<![<>-])(?P<mirrored>[<>])=?[\s(]*call_(?P<right>\d+)[\s)]*)",
    re.DOTALL,
)


class Lattice:
    def __init__(self, parents: list[frozenset[int]], always: int, place: Span) -> None:
        """`parents` are the levels that each level needs. The first `always` are never left out."""
        self._parents, self._place = parents, place
        self.apex: Cuboid = frozenset(range(always))
        self._count = 1

    def finer(self, cuboids: Iterable[Cuboid]) -> list[Cuboid]:
        """The cuboids with one more level, of which every coarser neighbour is among these."""
        known, found = set(cuboids), set()
        for cuboid in known:
            for level, parents in enumerate(self._parents):
                finer = cuboid | {level}
                if (
                    level not in cuboid
                    and parents <= cuboid
                    and known.issuperset(self._coarser(finer))
                ):
                    found.add(finer)
            if self._count + len(found) > MOST_CUBOIDS:
                hint = "Name fewer levels after BY, or keep just the large cells with HAVING."
                raise Error(f"The cube has more than {MOST_CUBOIDS:,} cuboids.", self._place, hint)
        self._count += len(found)
        return sorted(found, key=sorted)

    def _coarser(self, cuboid: Cuboid) -> list[Cuboid]:
        needed = self.apex.union(*(self._parents[level] for level in cuboid))
        return [cuboid - {level} for level in cuboid - needed]

    def all(self) -> list[Cuboid]:
        found, layer = [], [self.apex]
        while layer:
            found += layer
            layer = self.finer(layer)
        return found


def pruning_tests(having: str, calls: Calls, source: Source) -> list[str]:
    """The parts of a condition that no cell can pass once a coarser one has failed."""
    shape = outline(having)
    if re.fullmatch(r"\s*\(\s*\)\s*", shape):
        return pruning_tests(having.strip()[1:-1], calls, source)
    if re.search(r"\b(OR|BETWEEN|CASE)\b", shape, re.IGNORECASE):
        return []
    if joint := re.search(r"\bAND\b", shape, re.IGNORECASE):
        sides = (having[: joint.start()], having[joint.end() :])
        return [test for side in sides for test in pruning_tests(side, calls, source)]
    bound = _BOUND.fullmatch(mask(having))
    if not bound or len(re.findall(r"\b(?:call|key)_\d", mask(having))) > 1:
        return []
    if len(re.findall(r"[<>]=?|=|\b(?:IS|IN|NOT)\b", shape, re.IGNORECASE)) != 1:
        return []
    call = calls.all[int(bound["left"] or bound["right"])]
    is_least = bound["sign"] == ">" or bound["mirrored"] == "<"
    if call.function == "sum" and is_least:
        lowest = source.context.read(source.select([f"min{call.arguments} >= 0"]))
        return [having] if lowest and lowest[0][0].as_py() else []
    return (
        [having]
        if call.function in (("count", "count_if", "max") if is_least else ("min",))
        else []
    )
