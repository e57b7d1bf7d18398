"""Reads what a chart shows."""

from xml.etree import ElementTree

SVG = "{http://www.w3.org/2000/svg}"


def drawn(con, statement, name=None):
    con.execute(statement)
    return con.chart(name)


def units(spec):
    if "mark" in spec:
        yield spec
    for key in ("layer", "hconcat", "vconcat"):
        for part in spec.get(key, ()):
            yield from units(part)


def marks_of(chart, kind, layer=0):
    """The data of the nth layer that has this kind of mark, by channel."""
    found = [unit for unit in units(chart.spec) if unit["mark"]["type"] == kind]
    rows = found[layer]["data"]["values"]
    return {key: [row[key] for row in rows] for key in rows[0]}


def notes_of(chart):
    return " ".join(chart.spec["title"].get("subtitle", ()))


def texts_of(chart, tag="text"):
    root = ElementTree.fromstring(chart.svg())
    return ["".join(element.itertext()) for element in root.iter(SVG + tag)]
