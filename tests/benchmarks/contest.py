"""Runs a benchmark's cases against its peers.

dmql is timed on the whole job, warm: from a DuckDB table to the sorted Arrow result. It is compared
with the faster of its rivals twice: with their whole job from the same table, and with their mining
call alone. The second comparison counts where that call takes at least 0.3 s and twice as long as
fetching the table. Times are the best of the repeats, in seconds. The exit status is 1 if a target
is missed or a case has no agreeing peer.
"""

import argparse
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean

import duckdb
import pyarrow as pa
import pyarrow.compute as pc

from tests.benchmarks.jobs import fetch, fingerprint, load
from tests.benchmarks.measure import best_time
from tests.benchmarks.public import MissingDataError
from tests.benchmarks.race import Standing, race
from tests.benchmarks.report import print_header, print_row, verdict

# Seconds for a mining call.
RIVAL_LIMIT = 30
ONLOOKER_LIMIT = 10
SHORTEST_CALL = 0.3


@dataclass(frozen=True)
class Outcome:
    name: str
    rows: int
    patterns: int
    fetch: float
    ours: float
    standings: dict[str, Standing]
    onlookers: dict[str, Standing]

    @property
    def rivals(self):
        return [standing for standing in self.standings.values() if standing.miner]

    @property
    def whole_ratio(self):
        return min(rival.whole for rival in self.rivals) / self.ours

    @property
    def call_ratio(self):
        return min(rival.call for rival in self.rivals) / self.ours

    @property
    def call_counts(self):
        return min(rival.call for rival in self.rivals) >= max(SHORTEST_CALL, 2 * self.fetch)


def run_case(case, repeat, rivals, onlookers):
    import dmql  # here, so that the peers' processes do not import it along with this module

    table, job = case.table(), case.job
    with duckdb.connect() as database, dmql.connect(database) as con:
        load(database, table)
        result = con.execute(job.statement)
        patterns = len(result)
        expected = fingerprint(result, job, pc.count_distinct(table["basket"]).as_py())
        del result
        ours = best_time(repeat, con.execute, job.statement)
        fetching = best_time(repeat, fetch, database)

    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "baskets.arrow")
        with pa.ipc.new_file(str(file), table.schema) as writer:
            writer.write_table(table, max_chunksize=1 << 20)
        standings, limit = {}, RIVAL_LIMIT
        for rival in rivals:
            standings[rival.name] = race(rival, job, file, expected, repeat, limit)
            # A call longer than another rival's whole job can win neither comparison.
            limit = min(limit, standings[rival.name].whole + 0.5)
        others = {own.name: race(own, job, file, expected, 1, ONLOOKER_LIMIT) for own in onlookers}
    return Outcome(case.name, len(table), patterns, fetching, ours, standings, others)


def describe(standing):
    if not standing.miner:
        return ", ".join(sorted(set(standing.failures.values()))) or "-"
    return f"{standing.whole:.2f} / {standing.call:.2f} ({standing.miner})"


def print_outcome(outcome):
    whole = call = "NO AGREEING PEER"
    if outcome.rivals:
        whole = f"{outcome.whole_ratio:.1f}x"
        call = f"{outcome.call_ratio:.1f}x"
        if not outcome.call_counts:
            call = f"({call})"
    print_row(
        outcome.name,
        f"{outcome.rows:,}",
        f"{outcome.patterns:,}",
        f"{outcome.fetch:.3f}",
        f"{outcome.ours:.3f}",
        *map(describe, (outcome.standings | outcome.onlookers).values()),
        whole,
        call,
    )


def judge(title, ratios, least_target, mean_target):
    """Print whether the ratios, by case name, meet their two targets."""
    if not ratios:
        print(f"- {title}: no case counts.")
        return True
    worst = min(ratios, key=ratios.get)
    mean = geometric_mean(ratios.values())
    least_holds, mean_holds = ratios[worst] >= least_target, mean >= mean_target
    print(
        f"- {title}, {len(ratios)} cases: "
        f"least {ratios[worst]:.2f}x on {worst} (target {least_target}x, {verdict(least_holds)}); "
        f"geometric mean {mean:.2f}x (target {mean_target}x, {verdict(mean_holds)})."
    )
    return least_holds and mean_holds


def summarize(outcomes):
    compared = [outcome for outcome in outcomes if outcome.rivals]
    whole = {outcome.name: outcome.whole_ratio for outcome in compared}
    call = {outcome.name: outcome.call_ratio for outcome in compared if outcome.call_counts}
    print("\nPeers show whole job / mining call. A ratio in brackets does not count.\n")
    holds = [judge("Whole job", whole, 2, 6), judge("Mining call", call, 2, 4)]
    print(f"- A peer confirmed the answer in {len(compared)} of {len(outcomes)} cases.")
    for outcome in outcomes:
        for library, standing in (outcome.standings | outcome.onlookers).items():
            for miner, failure in standing.failures.items():
                if not failure.startswith("over"):
                    print(f"- {outcome.name}, {library} {miner}: {failure}.")
    return all(holds) and len(compared) == len(outcomes)


def main(description, all_cases, rivals, onlookers=()):
    """`onlookers` are peers that are reported, and set no target."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("filters", nargs="*", help="run the cases whose names hold any of these")
    parser.add_argument("--repeat", type=int, default=2, help="timed runs of each job (default 2)")
    parser.add_argument("--rivals-only", action="store_true", help="leave out the slow peers")
    options = parser.parse_args()
    cases = [
        case for case in all_cases if any(word in case.name for word in options.filters or [""])
    ]
    if not cases:
        parser.error("no case matches; choose from " + ", ".join(case.name for case in all_cases))
    if options.repeat < 1:
        parser.error("--repeat must be at least 1")

    onlookers = () if options.rivals_only else onlookers
    print_header(
        *("Case", "Rows", "Patterns", "Fetch", "dmql"),
        *(peer.name for peer in (*rivals, *onlookers)),
        *("Against whole job", "Against call"),
    )
    outcomes = []
    for case in cases:
        try:
            outcomes.append(run_case(case, options.repeat, rivals, onlookers))
        except MissingDataError as reason:
            print(f"Skipped {case.name}: {reason}.", file=sys.stderr)
        else:
            print_outcome(outcomes[-1])
    return 0 if summarize(outcomes) else 1
