"""Times the peers' miners, each in a child process that can be stopped or can crash."""

import math
import multiprocessing
import time
import warnings
from contextlib import contextmanager
from dataclasses import dataclass, field

import duckdb
import pyarrow as pa

from tests.benchmarks.jobs import fingerprint, load
from tests.benchmarks.measure import memory_bytes, timed

MEMORY_LIMIT = 8 << 30
HOUSEKEEPING_LIMIT = 120  # seconds to load, feed or check
# A miner within this factor of its library's best runs on, since noise may have ranked it.
CLOSE = 1.2

_processes = multiprocessing.get_context("forkserver")
_processes.set_forkserver_preload(["__main__"])


@dataclass
class Standing:
    """A library's best times among those of its miners that gave the expected answer."""

    miner: str | None = None
    whole: float = math.inf
    call: float = math.inf
    failures: dict[str, str] = field(default_factory=dict)


class DroppedOutError(Exception):
    pass


def race(peer, job, table_file, expected, repeat, limit):
    """Try each of the peer's miners on the Arrow file, stopping those that cannot be its best."""
    best = Standing()
    for miner in peer.miners(job):
        call_limit = min(limit, CLOSE * best.call + 0.1)
        try:
            with _child(peer, miner, job, table_file) as ask:
                runs = [(ask("feed"), ask("mine", call_limit))]
                if ask("check") != expected:
                    raise DroppedOutError("answer differs")
                runs += [(ask("feed"), ask("mine")) for _ in range(repeat - 1)]
        except DroppedOutError as reason:
            best.failures[miner] = str(reason)
            continue
        feed, call = map(min, zip(*runs, strict=True))
        best.whole = min(best.whole, feed + call)
        if call < best.call:
            best.miner, best.call = miner, call
    return best


@contextmanager
def _child(*arguments):
    ours, theirs = _processes.Pipe()
    process = _processes.Process(target=_serve, args=(theirs, *arguments))
    process.start()
    theirs.close()

    def ask(step, limit=HOUSEKEEPING_LIMIT):
        try:
            ours.send(step)
            deadline = time.monotonic() + limit
            while not ours.poll(0.1):
                if time.monotonic() > deadline:
                    raise DroppedOutError(f"over {limit:.1f} s")
                # Watched from here, because an rlimit would count what rusket only reserves.
                if memory_bytes("VmRSS", process.pid) > MEMORY_LIMIT:
                    raise DroppedOutError("out of memory")
            return ours.recv()
        except (EOFError, ConnectionError):
            raise DroppedOutError("crashed") from None

    try:
        yield ask
    finally:
        process.kill()
        process.join()
        ours.close()


def _serve(pipe, peer, miner, job, table_file):
    warnings.simplefilter("ignore", RuntimeWarning)  # mlxtend divides by zero in unused measures
    con = duckdb.connect()
    load(con, pa.ipc.open_file(pa.memory_map(str(table_file))).read_all())
    [(basket_count,)] = con.sql("SELECT count(DISTINCT basket) FROM baskets").fetchall()
    while step := pipe.recv():
        if step == "feed":
            fed = found = None  # freeing the last run's objects is not part of this run
            seconds, fed = timed(peer.feed, con)
            pipe.send(seconds)
        elif step == "mine":
            seconds, found = timed(peer.mine, fed, miner, job)
            pipe.send(seconds)
        else:
            pipe.send(fingerprint(peer.patterns(found, fed, job), job, basket_count))
