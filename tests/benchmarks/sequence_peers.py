"""The other sequence miners, in the form of those in peers.py."""

import effspm
import numpy as np
import pyarrow as pa
import rusket


class Rusket:
    name = "rusket"

    def miners(self, job):
        return ("prefixspan",) if job.kind == "sequences" else ()

    def feed(self, con):
        frame = con.sql("FROM baskets").pl()
        return rusket.sequences_from_event_log(frame, "basket", "time", "item")

    def mine(self, fed, miner, job):
        """Its items stay numbers, which spares it a loop in Python."""
        return rusket.PrefixSpan(fed[0], job.count).mine()

    def patterns(self, found, fed, job):
        lists = pa.array(found["sequence"])
        items = pa.array(fed[1].values()).take(lists.values)
        return _sequences(lists.offsets.to_numpy(), np.ones(len(items), bool), items)


class Effspm:
    """It takes numbers from 1, of which a negative one starts an element."""

    name = "effspm"

    def miners(self, job):
        return ("BTMiner", "HTMiner", "PrefixProjection")

    def feed(self, con):
        items = con.sql("SELECT DISTINCT item FROM baskets ORDER BY item").to_arrow_table()
        con.register("items", items.append_column("code", pa.array(range(1, len(items) + 1))))
        lists = con.sql("""
            SELECT flatten(list([-codes[1]] || codes[2:] ORDER BY time)) FROM (
                SELECT basket, time, list_sort(list(code)) AS codes
                FROM baskets JOIN items USING (item) GROUP BY ALL
            ) GROUP BY basket""").fetchall()
        return [sequence for (sequence,) in lists], items["item"].combine_chunks()

    def mine(self, fed, miner, job):
        return getattr(effspm, miner)(fed[0], minsup=job.count)["patterns"]

    def patterns(self, found, fed, job):
        lists = pa.array(found, pa.list_(pa.int64()))
        codes = lists.values.to_numpy()
        return _sequences(lists.offsets.to_numpy(), codes < 0, fed[1].take(np.abs(codes) - 1))


def _sequences(offsets, is_first, items):
    firsts = np.flatnonzero(np.append(is_first, True))
    elements = pa.ListArray.from_arrays(firsts, items)
    return pa.table(
        {"sequence": pa.ListArray.from_arrays(np.searchsorted(firsts, offsets), elements)}
    )
