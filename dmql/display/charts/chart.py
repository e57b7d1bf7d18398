"""A finished chart, and the files that it can become."""

import hashlib
import json
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from dmql.atomic import replacing
from dmql.display.report import page
from dmql.errors import Error

_FORMATS = ("svg", "png", "html", "json")
_REFERENCES = ("clip-path", "fill", "stroke")


@dataclass(frozen=True, repr=False)
class Chart:
    """Made by `Connection.chart`. It holds its own data, and so outlives the connection."""

    spec: dict[str, Any]
    """Vega-Lite."""
    name: str
    alternatives: list[str]
    """The names of all the pictures that fit the same result, the best first."""

    @property
    def title(self) -> str:
        return self.spec["title"]["text"]

    def svg(self) -> str:
        """With a tooltip on each mark, which needs no script."""
        return _finished(self._rendered())

    def png(self, scale: float = 2) -> bytes:
        import vl_convert

        return vl_convert.svg_to_png(self._rendered(), scale=scale)

    def encoded(self, form: str) -> bytes:
        """The contents of a file in one of the formats that `save` writes."""
        match form:
            case "png":
                return self.png()
            case "html":
                return f"{page.head(self.title)}<figure>{self.svg()}</figure>{page.FOOT}".encode()
        return (self.svg() if form == "svg" else json.dumps(self.spec)).encode()

    def save(self, path: str | os.PathLike[str]) -> None:
        """In the format of the extension. An earlier file is replaced whole or not at all."""
        form = Path(path).suffix.lower()[1:]
        if form not in _FORMATS:
            hint = "End the name with .svg, .png, .html, or .json for Vega-Lite."
            raise Error(f"A chart cannot be saved as {Path(path).name or 'a folder'}.", hint=hint)
        contents = self.encoded(form)
        with replacing(path) as draft:
            draft.write_bytes(contents)

    def _rendered(self) -> str:
        import vl_convert

        return vl_convert.vegalite_to_svg(self.spec, allowed_base_urls=[])

    def _repr_svg_(self) -> str:
        return self.svg()

    def __repr__(self) -> str:
        return f"<dmql {self.name} chart: {self.title}>"


def _finished(svg: str) -> str:
    """Marks' descriptions become tooltips, and ids become unique, so charts can share a page."""
    prefix = f"c{hashlib.sha256(svg.encode()).hexdigest()[:8]}-"
    # Without its namespace the tree is written back with bare tags, as HTML needs them.
    root = ElementTree.fromstring(re.sub(r' xmlns="[^"]*"', "", svg, count=1))
    root.set("xmlns", "http://www.w3.org/2000/svg")
    for element in list(root.iter()):
        if name := element.get("id"):
            element.set("id", prefix + name)
        for attribute in _REFERENCES:
            if (value := element.get(attribute, "")).startswith("url(#"):
                element.set(attribute, value.replace("#", f"#{prefix}", 1))
        if element.tag != "g" and (description := element.attrib.pop("aria-label", None)):
            element.attrib.pop("aria-roledescription", None)
            ElementTree.SubElement(element, "title").text = description
    return ElementTree.tostring(root, encoding="unicode")
