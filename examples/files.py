"""Imports a report as a European spreadsheet saves it, and baskets as a till writes them."""

import tempfile
from pathlib import Path

import dmql

REPORT = """\
Sales by day;;;
;;;
Day;Shop;Postcode;Revenue
29.04.2024;Köln;50667;1.204,50
30.04.2024;Dresden;01067;n/a
02.05.2024;Köln;50667;987,25
Total;;;2.191,75
"""
RECEIPTS = """\
tea,jam,"bread, rye"
tea,jam
"bread, rye",jam,tea
coffee
"""

with tempfile.TemporaryDirectory() as folder, dmql.connect() as con:
    report, receipts = Path(folder, "report.csv"), Path(folder, "receipts.csv")
    report.write_text(REPORT, encoding="cp1252", newline="\r\n")
    receipts.write_text(RECEIPTS, encoding="utf-8")

    con.execute("IMPORT ? AS sales", [report])
    print(*con.notices, sep="\n")
    print(*con.execute("FROM sales").to_pylist(), sep="\n")

    con.execute("IMPORT BASKETS ? AS baskets", [receipts])
    itemsets = con.execute("MINE CLOSED ITEMSETS FROM baskets RELATED TO item GROUP BY basket")
    print(*itemsets.to_pylist(), sep="\n")
