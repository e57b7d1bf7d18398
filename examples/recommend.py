"""Learns rules from 2024's orders, tries them on 2025's, and makes offers for two carts."""

import pyarrow as pa

import dmql
import dmql.demo

with dmql.connect() as con:
    dmql.demo.load(con)
    con.execute("""
        CREATE VIEW lines AS
        SELECT order_id, product, year
        FROM sales JOIN products USING (product_id) JOIN calendar USING (time_id);

        MINE ASSOCIATIONS AS offers RELATED TO product FROM lines WHERE year = 2024
        GROUP BY order_id WITH support THRESHOLD = 0.5% WITH confidence THRESHOLD = 10%
    """)

    for row in con.execute("EVALUATE offers ON lines WHERE year = ?", [2025]).to_pylist():
        print(f"{row['metric']}: {row['value']:g}")

    carts = pa.table({"order_id": [1, 1, 2], "product": ["tortillas", "salsa", "diapers"]})
    con.register("carts", carts)
    for row in con.execute("APPLY offers TO carts WITH top = 1").to_pylist():
        print(f"Cart {row['order_id']}: offer {row['item']} ({row['confidence']:.0%})")
