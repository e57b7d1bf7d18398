import pytest

import dmql.demo

CUBE = """
DEFINE DIMENSION time FROM calendar AS (time_id, date, month, quarter, year)
DEFINE DIMENSION product FROM products AS
  (product_id, product, categories(category_id, category, department))
DEFINE DIMENSION customer FROM customers AS (customer_id, segment, region)
DEFINE CUBE shop [time, product, customer] FROM sales: revenue = sum(revenue);
MINE SESSIONS AS visits FROM clicks GROUP BY visitor SEQUENCE BY time"""


@pytest.fixture(scope="package")
def demo():
    with dmql.connect() as con:
        dmql.demo.load(con)
        con.execute(CUBE)
        yield con
