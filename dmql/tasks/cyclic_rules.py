"""MINE CYCLIC RULES: rules that hold in every nth period (Özden et al., 1998)."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from dmql.errors import Error
from dmql.language import tree
from dmql.planner import arrays
from dmql.planner.arrays import Array
from dmql.planner.options import Option, positive_whole
from dmql.planner.source import Source
from dmql.planner.task import Request, Task
from dmql.tasks.shared.temporal import recurring
from dmql.tasks.shared.temporal.drill import recurring_rows
from dmql.tasks.shared.temporal.periods import Periods
from dmql.tasks.shared.temporal.recurring import Calendar, RecurringMiner
from dmql.tasks.shared.temporal.tallies import Schedule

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
        self._divisors = {n: [d for d in self._cycles if d < n and not n % d] for n in self._cycles}
        if not given:
            request.context.notices.append(
                f"Tried cycles of up to {most} {self.periods.unit or 'period'}s. "
                "For longer ones, add WITH max_cycle."
            )

    def calendars(self, schedule: Schedule) -> Iterator[Calendar]:
        places: dict[tuple[int, int], int] = {}
        for cycle, offset, periods in self._turns(schedule):
            places[cycle, offset] = len(places)
            wider = [places[d, offset % d] for d in self._divisors[cycle]]
            yield Calendar(schedule.during(periods), wider)

    def calendar_names(self, schedule: Schedule) -> pa.Table:
        firsts = [(cycle, periods[0]) for cycle, _, periods in self._turns(schedule)]
        cycles, places = np.array(firsts, np.int64).reshape(-1, 2).T.copy()
        starts = self.periods.spell(schedule.periods[places].astype(np.int64))
        return arrays.table_of({"cycle": arrays.to_arrow(cycles), "start": starts})

    def _turns(self, schedule: Schedule) -> Iterator[tuple[int, int, Array]]:
        """Each cycle and offset, and its periods' places. What has come only once is no cycle."""
        for cycle in self._cycles:
            offsets = (schedule.periods % cycle).astype(np.uint16)
            order, end = np.argsort(offsets, kind="stable"), 0
            for offset, turns in enumerate(np.bincount(offsets).tolist()):
                end += turns
                if turns > 1:
                    yield cycle, offset, order[end - turns : end]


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
