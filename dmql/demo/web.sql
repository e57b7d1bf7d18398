-- The web shop's links and its product reviews. docs/demo.md describes them.

CREATE TABLE links AS
SELECT source, unnest(targets) AS target
FROM (VALUES
  ('home', ['offers', 'search', 'product', 'help']),
  ('offers', ['home', 'product']),
  ('search', ['home', 'product']),
  ('product', ['home', 'reviews', 'cart']),
  ('reviews', ['product']),
  ('cart', ['product', 'help', 'pay']),
  ('help', ['home'])
) AS pages(source, targets)
ORDER BY source, target;

-- A review gives a verdict, and then two different remarks on one subject.
CREATE TABLE reviews AS
WITH subjects(subject, praise, blame) AS (VALUES
  (1,
    ['the delivery came early', 'the driver was friendly', 'delivery took only an hour',
     'the driver carried the delivery upstairs'],
    ['the delivery came late', 'the driver was rude', 'delivery was late by hours',
     'the driver left the delivery outside']),
  (2,
    ['the box was sturdy', 'the packaging is recyclable', 'the packaging keeps the box dry',
     'the box and its packaging were neat'],
    ['the box was crushed', 'the packaging was torn', 'the packaging leaked in the box',
     'the box had torn packaging']),
  (3,
    ['the price is fair', 'it is a bargain for the money', 'the price saves me money',
     'the low price is worth the money'],
    ['the price went up', 'it is a waste of money', 'the price is too much money',
     'the high price is not worth the money'])
),
bought AS (
  SELECT DISTINCT customer_id, product_id, customer_id * 100 + product_id AS key
  FROM sales
  WHERE customer_id <= 200
),
rated AS (
  SELECT
    customer_id, product, key,
    _demo_pick('subject', key, 3) AS subject,
    _demo_pick('remark', key, 4) AS remark,
    if((customer_id % 2 = 0) = (department IN ('Produce', 'Chilled')), [3, 4, 4, 5, 5], [1, 2, 2, 3, 4])
      [_demo_pick('rating', key, 5)] AS rating
  FROM bought JOIN products USING (product_id) JOIN categories USING (category_id)
  WHERE _demo_draw('reviewed', key) < 0.8
),
worded AS (
  SELECT *, if(rating + _demo_draw('mood', key) > 3.5, praise, blame) AS remarks
  FROM rated JOIN subjects USING (subject)
)
SELECT
  row_number() OVER (ORDER BY key)::INTEGER AS review_id,
  customer_id, product, rating,
  ['Awful', 'Poor', 'Decent', 'Good', 'Excellent'][rating] || ' ' || product || ': '
    || remarks[remark] || ', and ' || remarks[(remark + _demo_pick('other', key, 3) - 1) % 4 + 1]
    || '.' AS review
FROM worded
ORDER BY review_id;
