-- Each store's daily use of electricity. docs/demo.md describes the patterns planted in it.

CREATE TABLE readings AS
WITH days AS (
  SELECT store.range::INTEGER AS store_id, nth.range::INTEGER AS day,
         DATE '2024-01-01' + nth.range::INTEGER AS date, store.range * 1000 + nth.range AS key
  FROM range(1, 9) AS store, range(731) AS nth
)
SELECT store_id, date, round(
  300 + 20 * store_id + 0.05 * day
  + 20 * (_demo_draw('more power', key) - _demo_draw('less power', key))
  + [0, 0, 5, 10, 30, 50, -60][isodow(date)]
  + if(store_id IN (5, 6), -60, 40) * cos(2 * pi() * (day - 15) / 365.25)
  + CASE WHEN store_id = 1 AND date = '2025-03-12' THEN 90
         WHEN store_id = 1 AND date = '2025-08-23' THEN -110 ELSE 0 END, 1) AS kwh
FROM days
ORDER BY store_id, date;
