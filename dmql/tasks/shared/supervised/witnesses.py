"""Hashes of training rows, by which EVALUATE notices that it has been given those rows."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from dmql.kernels.hashing import hash_rows
from dmql.planner import arrays
from dmql.planner.arrays import Array
from dmql.tasks.shared.models.data import Part
from dmql.tasks.shared.models.spread import Piece, SpreadRows

MOST_WITNESSES = 10_000

_NEGLIGIBLE = 0.005
"""A share of the rows that moves accuracy by half a point at most, or a chance of missing all."""


class Witnesses(NamedTuple):
    hashes: Array
    share: float
    """Of the training rows, those that were drawn."""

    @staticmethod
    def of(part: Part, size: int) -> "Witnesses":
        """From `size` training rows, or a random sample of them."""
        if len(part) > MOST_WITNESSES:
            random = np.random.default_rng(0)
            part = part.take(arrays.sample(len(part), MOST_WITNESSES, random))
        return Witnesses(arrays.distinct(_hashes(part)), min(len(part) / size, 1.0))

    @staticmethod
    def of_spread(rows: SpreadRows) -> "Witnesses":
        hashes = rows.total(partial(_drawn_hashes, MOST_WITNESSES / len(rows)), np.append)
        return Witnesses(arrays.distinct(hashes), len(hashes) / len(rows))


@dataclass
class Overlap:
    """How far the rows that a model is tried on are those that it learned from."""

    rows: int = 0
    equals: float = 0.0
    chance_unnoticed: float = 1.0
    """That no witness is among the rows, although all of them are training rows."""

    def add(self, witnesses: Witnesses, part: Part) -> None:
        self.rows += len(part)
        self.chance_unnoticed *= (1 - witnesses.share) ** len(part)
        if len(witnesses.hashes):
            hashes = _hashes(part)
            nearest = witnesses.hashes.take(witnesses.hashes.searchsorted(hashes), mode="clip")
            self.equals += min(np.count_nonzero(nearest == hashes) / witnesses.share, len(part))

    def notices(self, model: str) -> list[str]:
        share = self.equals / self.rows
        if share > _NEGLIGIBLE:
            amount = "All" if share > 1 - 1e-9 else f"About {share:.0%}"
            found = f"{amount} of these rows equal rows that {model} was trained on."
        elif self.chance_unnoticed > _NEGLIGIBLE:
            found = f"These rows are too few to tell from those that {model} was trained on."
        else:
            return []
        return [
            f"{found} If they are the same rows, these are training figures, which flatter it. "
            f"EVALUATE {model} without ON cross-validates."
        ]


def _drawn_hashes(share: float, piece: Piece) -> Array:
    return _hashes(piece.take(piece.drawn(share, seed=0)))


def _hashes(part: Part) -> Array:
    return hash_rows([*part.rows.values, part.target])
