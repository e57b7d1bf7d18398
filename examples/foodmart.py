"""Walks FoodMart's cube from family to product and from year to day, and rolls rules up.

Usage: python examples/foodmart.py FOLDER

The folder holds the tables of Mondrian's fictitious FoodMart warehouse, by Julian Hyde and others
(github.com/julianhyde/foodmart-data-hsqldb), as CSV files.
"""

import sys
from pathlib import Path

import dmql
from dmql.display import render

FILES = {
    "sales_fact": "sales_fact_1997.csv.gz",
    "product": "product.csv",
    "product_class": "product_class.csv",
    "time_by_day": "time_by_day.csv",
}
DEFINITIONS = """
    DEFINE DIMENSION time FROM time_by_day AS (time_id, the_date, month_of_year, quarter, the_year);
    DEFINE DIMENSION product AS (product_id, product_name, brand_name,
        product_class(product_class_id, product_subcategory, product_category, product_department,
                      product_family));
    DEFINE HIERARCHY goods ON product AS
        [product_name, product_subcategory, product_category, product_department, product_family];
    DEFINE CUBE sales [time, product] FROM sales_fact:
        units = sum(unit_sales), revenue = sum(store_sales), buyers = count(DISTINCT customer_id);
"""
WALK = [
    "COMPUTE CUBE sales BY product_family WITH totals = true",
    "COMPUTE CUBE sales BY product_family SLICE product_family = 'Drink' DRILL DOWN ON product",
    "SLICE product_department = 'Dairy' DRILL DOWN ON product",
    "DRILL DOWN ON product TO product_name",
    "COMPUTE CUBE sales BY the_year",
    "DRILL DOWN ON time",
    "SLICE quarter = 'Q4' DRILL DOWN ON time",
    "SLICE month_of_year = 12 DRILL DOWN ON time",
    """MINE ASSOCIATIONS RELATED TO product_category FROM sales GROUP BY customer_id, time_id
       WITH support THRESHOLD = 2% WITH confidence THRESHOLD = 30% LIMIT 5 DISPLAY AS rules""",
    "ROLL UP ON product",
]

if len(sys.argv) != 2:
    sys.exit(__doc__)
folder = Path(sys.argv[1])
with dmql.connect() as con:
    for table, file in FILES.items():
        con.register(table, folder / file)
    con.execute(DEFINITIONS)
    for step in WALK:
        *_, result = con.results(step)
        print(f"\n{step}")
        print("".join(render(result.table[:6], "table", display=result.display)), end="")
