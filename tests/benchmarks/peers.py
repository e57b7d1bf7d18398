"""The other miners, each fed from the DuckDB table by the quickest route its docs show.

A peer's whole job is `feed` and then `mine`. `patterns` puts its answer into dmql's columns for
the comparison, and is not timed. No peer is made to sort its answer.
"""

import fim
import mlxtend.frequent_patterns
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import rusket
import scipy.sparse

from tests.benchmarks.jobs import fetch


class Pyfim:
    name = "pyfim"

    def miners(self, job):
        return () if job.kind == "splits" else ("fpgrowth", "eclat")

    def feed(self, con):
        lists = con.sql("SELECT list(item) FROM baskets GROUP BY basket").fetchall()
        return [basket for (basket,) in lists]

    def mine(self, baskets, miner, job):
        search = getattr(fim, miner)
        if job.finds_rules:
            # Mode "o" counts a rule's support on both sides; zmin=2 bars empty antecedents.
            confidence = 100 * _just_under_confidence(job)
            return search(
                baskets, "r", supp=-job.count, conf=confidence, zmin=2, report="acl", mode="o"
            )
        target = {"itemsets": "s", "closed": "c", "maximal": "m"}[job.kind]
        return search(baskets, target, supp=-job.count)

    def patterns(self, found, baskets, job):
        if job.finds_rules:
            columns = {
                "antecedent": [rule[1] for rule in found],
                "consequent": [rule[:1] for rule in found],
                "count": [rule[2] for rule in found],
            }
        else:
            columns = {"items": [row[0] for row in found], "count": [row[1] for row in found]}
        return pa.table(columns)


class Rusket:
    """Fed a sparse matrix, which its README calls the power-user path."""

    name = "rusket"

    def miners(self, job):
        # It has no maximal sets or one-consequent rules, and its closed sets are wrong.
        miners = ("fpgrowth", "eclat", "fin", "negfin")
        return miners if job.kind in ("itemsets", "splits") else ()

    def feed(self, con):
        return _incidence_matrix(con)

    def mine(self, fed, miner, job):
        matrix, _ = fed
        baskets = matrix.shape[0]
        support = _just_under_support(job, baskets)
        found = rusket.mine(matrix, min_support=support, use_colnames=False, method=miner)
        if job.finds_rules:
            return rusket.association_rules(
                found, baskets, metric="confidence", min_threshold=_just_under_confidence(job)
            )
        return found

    def patterns(self, found, fed, job):
        matrix, items = fed
        return _decode(found, items, matrix.shape[0], job)


class Mlxtend:
    """Fed a sparse one-hot data frame."""

    name = "mlxtend"

    def miners(self, job):
        return {"itemsets": ("fpgrowth",), "splits": ("fpgrowth",), "maximal": ("fpmax",)}.get(
            job.kind, ()
        )

    def feed(self, con):
        matrix, items = _incidence_matrix(con)
        frame = pd.DataFrame.sparse.from_spmatrix(matrix)
        return frame.astype(pd.SparseDtype(bool, False)), items

    def mine(self, fed, miner, job):
        frame, _ = fed
        search = getattr(mlxtend.frequent_patterns, miner)
        found = search(frame, min_support=_just_under_support(job, len(frame)))
        if job.finds_rules:
            return mlxtend.frequent_patterns.association_rules(
                found, len(frame), metric="confidence", min_threshold=_just_under_confidence(job)
            )
        return found

    def patterns(self, found, fed, job):
        frame, items = fed
        return _decode(found, items, len(frame), job)


# The peers compare floats, which can lose the patterns that lie exactly on a threshold.
def _just_under_support(job, baskets):
    return (job.count - 0.5) / baskets


def _just_under_confidence(job):
    return job.confidence / 100 - 1e-10


def _incidence_matrix(con):
    """The baskets as the rows of a sparse matrix, and the item that each column stands for."""
    keys, items = (pc.dictionary_encode(column).combine_chunks() for column in fetch(con).columns)
    cells = (keys.indices.to_numpy(), items.indices.to_numpy())
    return scipy.sparse.csr_matrix((np.ones(len(keys), bool), cells)), items.dictionary


def _decode(frame, items, baskets, job):
    """A frame in mlxtend's layout, which rusket shares, with column numbers for items."""

    def named(column):
        sets = frame[column]
        lists = pa.array(sets.map(list) if sets.dtype == object else sets)
        return pa.ListArray.from_arrays(lists.offsets, items.take(lists.values))

    counts = np.rint(frame["support"].to_numpy() * baskets).astype(np.int64)
    if job.finds_rules:
        sides = {"antecedent": named("antecedents"), "consequent": named("consequents")}
        return pa.table({**sides, "count": counts})
    return pa.table({"items": named("itemsets"), "count": counts})
