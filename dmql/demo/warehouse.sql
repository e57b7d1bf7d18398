-- The demo's retail warehouse. docs/demo.md describes its tables and the patterns planted in them.

-- A number in [0, 1) fixed by the seed, a purpose and a whole-number key: a polynomial modulo a
-- prime. Unlike random() and hash(), it is the same on any threads and in any version of DuckDB.
CREATE TEMP MACRO _demo_stir(x) AS (x * x + 12345) % 2147483647;
CREATE TEMP MACRO _demo_draw(purpose, key) AS _demo_stir(_demo_stir(
  (key * 1583458089::BIGINT + ('0x' || md5('seed 1 ' || purpose)[:8])::BIGINT) % 2147483647
)) / 2147483647;

-- A whole number from 1 to n.
CREATE TEMP MACRO _demo_pick(purpose, key, n) AS 1 + floor(_demo_draw(purpose, key) * n)::INTEGER;

-- Each product has its price, and its weight among the purchases that follow no pattern.
CREATE TEMP TABLE _demo_shelves AS
FROM (VALUES
  (1, 'Fruit', 'Produce',
    [('bananas', 1.49, 14), ('apples', 2.99, 10), ('oranges', 3.49, 6), ('avocados', 3.99, 2)]),
  (2, 'Vegetables', 'Produce',
    [('tomatoes', 2.79, 8), ('onions', 1.59, 7), ('carrots', 1.29, 6), ('lettuce', 1.99, 5)]),
  (3, 'Dairy', 'Chilled',
    [('milk', 2.49, 20), ('eggs', 3.79, 12), ('yogurt', 1.19, 9), ('butter', 4.29, 4)]),
  (4, 'Cheese', 'Chilled',
    [('cheddar', 4.99, 6), ('parmesan', 6.49, 1), ('brie', 7.99, 1)]),
  (5, 'Meat and fish', 'Chilled',
    [('chicken', 8.49, 7), ('ground beef', 6.99, 5), ('salmon', 11.99, 3)]),
  (6, 'Bakery', 'Pantry',
    [('bread', 2.89, 12), ('bagels', 3.59, 4), ('tortillas', 2.69, 1)]),
  (7, 'Grains', 'Pantry',
    [('pasta', 1.79, 3), ('rice', 2.39, 6), ('cereal', 4.19, 6)]),
  (8, 'Sauces and spreads', 'Pantry',
    [('tomato sauce', 2.59, 2), ('salsa', 3.29, 1), ('jam', 3.69, 1), ('olive oil', 8.99, 3)]),
  (9, 'Snacks', 'Pantry',
    [('chips', 3.19, 6), ('chocolate', 2.29, 7), ('cookies', 2.99, 3)]),
  (10, 'Hot drinks', 'Drinks',
    [('coffee', 9.49, 8), ('tea', 3.99, 3)]),
  (11, 'Cold drinks', 'Drinks',
    [('orange juice', 3.89, 7), ('soda', 1.99, 8), ('sparkling water', 1.39, 6)]),
  (12, 'Beer and wine', 'Drinks',
    [('beer', 9.99, 6), ('red wine', 13.99, 2)]),
  (13, 'Baby', 'Household',
    [('diapers', 12.99, 1), ('baby wipes', 3.49, 1)]),
  (14, 'Cleaning', 'Household',
    [('dish soap', 2.79, 4), ('paper towels', 5.49, 5), ('descaler', 5.99, 1)]),
  (15, 'Kitchen', 'Household',
    [('coffee maker', 29.99, 0), ('coffee grinder', 17.99, 0)])
) AS shelves(category_id, category, department, goods);

CREATE TEMP TABLE _demo_goods AS
SELECT
  row_number() OVER shelf_order::INTEGER AS product_id,
  good[1] AS product,
  category_id,
  good[2]::DECIMAL(9, 2) AS price,
  good[3] AS weight,
  (sum(good[3]) OVER shelf_order - good[3])::INTEGER AS weight_before
FROM _demo_shelves, unnest(goods) AS listed(good)
WINDOW shelf_order AS (ORDER BY category_id, good[1]);

CREATE TABLE categories AS
SELECT category_id, category, department FROM _demo_shelves ORDER BY category_id;

CREATE TABLE products AS
SELECT
  product_id, product, category_id, price,
  (price * (54 + _demo_pick('cost', product_id, 30)) * 0.01)::DECIMAL(9, 2) AS cost
FROM _demo_goods
ORDER BY product_id;

-- Stores 1 and 2 serve the West, 3 and 4 the East, 5 and 6 the South, 7 and 8 the North.
CREATE TABLE stores AS
FROM (VALUES
  (1, 'Riverside', 'Portland', 'Oregon', 'USA'),
  (2, 'Hilltop', 'Seattle', 'Washington', 'USA'),
  (3, 'Harbor', 'Portland', 'Maine', 'USA'),
  (4, 'Old Town', 'Boston', 'Massachusetts', 'USA'),
  (5, 'Campus', 'Austin', 'Texas', 'USA'),
  (6, 'Midtown', 'Houston', 'Texas', 'USA'),
  (7, 'Lakeshore', 'Toronto', 'Ontario', 'Canada'),
  (8, 'Station', 'Montreal', 'Quebec', 'Canada')
) AS stores(store_id, store, city, state, country);

CREATE TABLE calendar AS
SELECT
  time_id::INTEGER AS time_id,
  DATE '2023-12-31' + time_id::INTEGER AS date,
  dayname(date) AS weekday,
  strftime(date, '%Y-%m') AS month,
  concat(year(date), '-Q', quarter(date)) AS quarter,
  year(date)::INTEGER AS year
FROM generate_series(1, 731) AS days(time_id);

CREATE TABLE customers AS
WITH people AS (
  SELECT
    id::INTEGER AS customer_id,
    17 + _demo_pick('age', id, 60) AS age,
    1000 * (18 + _demo_pick('wage', id, 70) + _demo_pick('extra', id, 50)) AS income,
    ['West', 'East', 'South', 'North'][_demo_pick('region', id, 4)] AS region,
    ['budget', 'regular', 'regular', 'premium'][_demo_pick('segment', id, 4)] AS segment,
    ['monthly', 'yearly'][_demo_pick('plan', id, 2)] AS plan,
    least(_demo_pick('calls', id, 8), _demo_pick('more calls', id, 8)) - 1 AS support_calls
  FROM generate_series(1, 2000) AS ids(id)
)
SELECT *, if(
  _demo_draw('churn', customer_id) < CASE
    WHEN plan = 'monthly' AND support_calls >= 3 THEN 0.8
    WHEN segment = 'budget' AND age < 30 THEN 0.6
    ELSE 0.05
  END, 'yes', 'no') AS churned
FROM people
ORDER BY customer_id;

CREATE TABLE sales AS
WITH visits AS (
  SELECT id, _demo_pick('customer', id, 2000) AS customer_id, _demo_pick('day', id, 731) AS time_id
  FROM generate_series(1, 10000) AS ids(id)
),
orders AS (
  SELECT
    row_number() OVER (ORDER BY time_id, id)::INTEGER AS order_id,
    row_number() OVER (PARTITION BY customer_id ORDER BY time_id, id) AS visit,
    (2 * list_position(['West', 'East', 'South', 'North'], region)
      - 2 + _demo_pick('store', id, 2))::INTEGER AS store_id,
    customer_id, time_id, age, income, region
  FROM visits JOIN customers USING (customer_id)
),
tickets AS (
  SELECT order_id,
    _demo_pick('item', order_id * 10 + line, (SELECT sum(weight)::INTEGER FROM _demo_goods)) AS ticket
  FROM (SELECT order_id, unnest(range(_demo_pick('size', order_id, 6))) AS line FROM orders)
),
everyday AS (
  SELECT order_id, product
  FROM tickets JOIN _demo_goods ON ticket > weight_before AND ticket <= weight_before + weight
),
offers AS (
  SELECT order_id, unnest([
    {id: 1, goods: ['pasta', 'tomato sauce', 'parmesan'], chance: 0.08},
    {id: 2, goods: ['bread', 'butter', 'jam'], chance: 0.06},
    {id: 3, goods: ['tortillas', 'salsa', 'avocados'], chance: if(region = 'South', 0.15, 0)},
    {id: 4, goods: ['diapers', 'baby wipes'], chance: if(age BETWEEN 25 AND 39, 0.25, 0)},
    {id: 5, goods: ['tea', 'cookies'], chance: if(age >= 60, 0.25, 0)},
    {id: 6, goods: ['red wine', 'brie'], chance: if(income >= 100000, 0.3, 0)}
  ], max_depth := 2)
  FROM orders
),
bundled AS (
  SELECT order_id, product
  FROM (
    SELECT order_id, unnest(goods) AS product
    FROM offers
    WHERE _demo_draw('bundle', order_id * 10 + id) < chance
  ) JOIN products USING (product)
  WHERE _demo_draw('remembered', order_id * 100 + product_id) < 0.85
),
sequenced AS (
  SELECT order_id, ['coffee maker', 'coffee grinder', 'descaler'][visit] AS product
  FROM orders
  WHERE visit <= 3 AND _demo_draw('brewer', customer_id) < [0.12, 0.09, 0.07][visit]
),
lines AS (FROM everyday UNION FROM bundled UNION FROM sequenced)
SELECT
  order_id, customer_id, product_id, store_id, time_id,
  if(category = 'Kitchen', 1,
    [1, 1, 1, 2, 2, 3][_demo_pick('quantity', order_id * 100 + product_id, 6)]) AS quantity,
  (quantity * price)::DECIMAL(9, 2) AS revenue,
  (quantity * (price - cost))::DECIMAL(9, 2) AS profit
FROM lines
JOIN orders USING (order_id)
JOIN products USING (product)
JOIN categories USING (category_id)
JOIN calendar USING (time_id)
WHERE NOT (year = 2025 AND region = 'West' AND department = 'Drinks'
  AND _demo_draw('lost', order_id * 100 + product_id) < 0.7)
ORDER BY order_id, product_id;

CREATE TABLE baskets AS
SELECT order_id AS basket, product AS item
FROM sales JOIN products USING (product_id)
ORDER BY basket, item;

-- A visit follows the funnel for as long as its one draw stays under each step's reach.
CREATE TABLE clicks AS
WITH visits AS (
  SELECT visitor::INTEGER AS visitor, unnest(range(_demo_pick('visits', visitor, 3))) AS visit
  FROM generate_series(1, 2000) AS ids(visitor)
),
steps(step, page, reach, chance) AS (VALUES
  (0, 'home', 1.0, 1.0),
  (1, 'offers', 1.0, 0.2),
  (2, 'search', 0.7, 0.6),
  (3, 'product', 0.7, 1.0),
  (4, 'reviews', 0.7, 0.3),
  (5, 'cart', 0.35, 1.0),
  (6, 'help', 0.35, 0.1),
  (7, 'pay', 0.14, 1.0)
)
SELECT
  visitor,
  TIMESTAMP '2025-12-01' + to_seconds(
    visit * 10 * 86400 + _demo_pick('arrival', visitor * 10 + visit, 9 * 86400)
    + step * 90 + _demo_pick('pause', visitor * 100 + visit * 10 + step, 60)) AS time,
  page
FROM visits, steps
WHERE _demo_draw('patience', visitor * 10 + visit) < reach
  AND _demo_draw('detour', visitor * 100 + visit * 10 + step) < chance
ORDER BY time, visitor;

DROP TABLE _demo_goods;
DROP TABLE _demo_shelves;
