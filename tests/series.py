"""Puts arrays in as series, and takes columns out as arrays."""

import numpy as np
import pyarrow as pa


def load(con, *series):
    """As the table s(id, t, x)."""
    lengths = list(map(len, series))
    columns = {
        "id": np.repeat(np.arange(len(series)), lengths),
        "t": np.concatenate([np.arange(length) for length in lengths]),
        "x": np.concatenate(series).astype(float),
    }
    con.register("s", pa.table(columns))


def mine(con, kind, rest=""):
    """Each column of the result, with NULL as NaN."""
    table = con.execute(f"MINE {kind} ANALYZE x FROM s SEQUENCE BY t {rest}")
    return {name: table[name].to_numpy() for name in table.column_names}
