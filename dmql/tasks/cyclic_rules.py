"""MINE CYCLIC RULES: rules that hold in every nth period (Özden et al., 1998)."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from dmql.errors import Error
from dmql.language import tree
from dmql.planner import arrays
from dmql.planner.encoding import group_rows
from dmql.planner.options import Option, positive_whole
from dmql.planner.source import Source
from dmql.planner.task import Request, Task
from dmql.tasks.temporal import recurring
from dmql.tasks.temporal.drill import recurring_rows
from dmql.tasks.temporal.periods import Periods
from dmql.tasks.temporal.recurring import Calendar, RecurringMiner
from dmql.tasks.temporal.tallies import Schedule

LONGEST_CYCLE = 1_000
_USUAL_CYCLES = {"hour": 24, "day": 7, "week": 5, "month": 12, "quarter": 4}


class CyclicMiner(RecurringMiner):
    labels = ("cycle", "start", "antecedent", "consequent")

    def __init__(self, request: Request) -> None:
        exact, longest = map(request.settings.given, ("cycle", "max_cycle"))
        if exact and longest:
            raise Error("Give cycle or max_cycle, not both.", longest.span)
        if (given := exact or longest) and given.value > LONGEST_CYCLE:
            raise Error(f"A cycle has at most {LONGEST_CYCLE:,} periods.", given.span)
        super().__init__(request)
        most = given.value if given else _USUAL_CYCLES.get(self.periods.unit or "", 12)
        self._cycles = range(most if exact else 1, most + 1)
        if not given:
            request.context.notices.append(
                f"Tried cycles of up to {most} {self.periods.unit or 'period'}s. "
                "For longer ones, add WITH max_cycle."
            )

    def calendars(self, schedule: Schedule) -> tuple[pa.Table, Iterator[Calendar]]:
        """What has come only once is no cycle."""
        distinct = np.unique(schedule.periods)
        starts: dict[tuple[int, int], int] = {}
        for cycle in self._cycles:
            offsets, firsts, turns = np.unique(
                distinct % cycle, return_index=True, return_counts=True
            )
            for offset, first in zip(offsets[turns > 1], firsts[turns > 1], strict=True):
                starts[cycle, int(offset)] = int(distinct[first])
        places = {key: place for place, key in enumerate(starts)}

        def each() -> Iterator[Calendar]:
            for cycle in self._cycles:
                divisors = [d for d in self._cycles if d < cycle and cycle % d == 0]
                for offset, rows in enumerate(group_rows(schedule.periods % cycle, cycle)):
                    if (cycle, offset) in places:
                        wider = [places[d, offset % d] for d in divisors]
                        yield Calendar(schedule.baskets[rows], wider)

        names = {
            "cycle": arrays.to_arrow(np.array([cycle for cycle, _ in starts], np.int64)),
            "start": self.periods.spell(np.array(list(starts.values()), np.int64)),
        }
        return arrays.table_of(names), each()


def _in_cycle(source: Source, periods: Periods, _: tree.Mine, row: pa.Table) -> str:
    cycle, start = row["cycle"][0].as_py(), periods.number_of(row["start"])
    return f"({periods.sql} - ({start})) % {cycle} = 0"


TASK = Task(
    names=("CYCLIC RULES", "CYCLIC ASSOCIATION RULES"),
    summary="Rules that hold in the period `start` and again after each `cycle` periods.",
    example="MINE CYCLIC RULES RELATED TO product\n"
    "FROM sales JOIN products USING (product_id) JOIN calendar USING (time_id)\n"
    "GROUP BY order_id SEQUENCE BY date AT month WITH support = 5% LIMIT 5;",
    columns=("cycle", "start", *recurring.COLUMNS),
    options=(
        Option("cycle", positive_whole, "The one length of cycle to try, in periods."),
        Option("max_cycle", positive_whole, "The longest cycle to try."),
        *recurring.OPTIONS,
    ),
    main_threshold="support",
    clauses=frozenset({"analyze", "sequence_by"}),
    miner=CyclicMiner,
    rows_behind=recurring_rows(_in_cycle),
)
