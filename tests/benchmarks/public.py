"""Public data sets, read from a folder beside the checkout because they are not ours to ship.

`baskets/` holds the FIMI repository's files: retail (Brijs et al. 1999), T10I4D100K (IBM Quest),
mushroom (Schlimmer) and chess (Shapiro). `groceries/` is from the arules package (Hahsler, Hornik
and Reutterer 2006). `sequences/` is from the SPMF collection: SIGN (Papapetrou et al.), LEVIATHAN
and MSNBC (Heckerman).
"""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

FOLDER = Path(__file__).resolve().parents[3] / "shared" / "data"
GROCERIES = "groceries/baskets.csv"


class MissingDataError(Exception):
    pass


def locate(name):
    if not (FOLDER / name).exists():
        raise MissingDataError(f"../shared/data/{name} is absent")
    return FOLDER / name


def _one_basket_a_line(name):
    with pa.input_stream(locate(name)) as stream:
        baskets = [line.split() for line in stream.read().decode().splitlines() if line.strip()]
    keys = np.repeat(np.arange(len(baskets), dtype=np.int32), list(map(len, baskets)))
    items = pa.array([int(item) for basket in baskets for item in basket], pa.int32())
    return pa.table({"basket": keys, "item": items})


def retail():
    return _one_basket_a_line("baskets/retail.dat.gz")


def t10():
    return _one_basket_a_line("baskets/T10I4D100K.dat.gz")


def mushroom():
    return _one_basket_a_line("baskets/mushroom.dat")


def chess():
    return _one_basket_a_line("baskets/chess.dat")


def groceries():
    return pyarrow.csv.read_csv(locate(GROCERIES))


def _one_sequence_a_line(name):
    table = _one_basket_a_line(name)
    keys = table["basket"].to_numpy()
    times = np.arange(len(keys)) - np.searchsorted(keys, keys)
    return table.append_column("time", pa.array(times, pa.int32()))


def sign():
    return _one_sequence_a_line("sequences/SIGN.txt")


def leviathan():
    return _one_sequence_a_line("sequences/LEVIATHAN.txt")


def msnbc():
    return _one_sequence_a_line("sequences/MSNBC.txt")
