"""A finished chart, and the files that it can become."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import vl_convert


@dataclass(frozen=True, repr=False)
class Chart:
    """Made by `Connection.chart`."""

    spec: dict[str, Any]
    """Vega-Lite, with its data inside."""
    name: str
    alternatives: list[str]
    """The names of all the pictures that fit the same result, the best first."""

    def svg(self) -> str:
        return vl_convert.vegalite_to_svg(self.spec, allowed_base_urls=[])

    def png(self, scale: float = 2) -> bytes:
        return vl_convert.svg_to_png(self.svg(), scale=scale)

    def save(self, path: str | os.PathLike[str]) -> None:
        Path(path).write_bytes(self.png() if str(path).endswith(".png") else self.svg().encode())
