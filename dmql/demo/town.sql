-- A made-up town, about 6 km square. docs/demo.md describes its tables and what is planted in them.

-- The town is laid out in km east and north of its corner.
CREATE TEMP MACRO _town_longitude(east) AS round(-30 + east / 78.6, 5);
CREATE TEMP MACRO _town_latitude(north) AS round(45 + north / 111.2, 5);
CREATE TEMP MACRO _town_corners(corners) AS array_to_string(list_transform(
  corners, lambda corner: _town_longitude(corner[1]) || ' ' || _town_latitude(corner[2])), ', ');
CREATE TEMP MACRO _town_shape(corners) AS ('SRID=4326;' || CASE
  WHEN len(corners) = 1 THEN 'POINT (' || _town_corners(corners) || ')'
  WHEN corners[1] = corners[-1] THEN 'POLYGON ((' || _town_corners(corners) || '))'
  ELSE 'LINESTRING (' || _town_corners(corners) || ')' END);

CREATE TABLE places AS
SELECT name, kind, family, _town_shape(corners) AS shape
FROM (VALUES
  ('Long Lake', 'lake', 'water',
    [[0.6, 4.2], [1.8, 4.0], [2.4, 4.6], [2.0, 5.3], [0.8, 5.1], [0.6, 4.2]]),
  ('Mill River', 'river', 'water', [[2.4, 4.6], [3.4, 4.2], [4.4, 4.8], [6.0, 4.4]]),
  ('The Common', 'park', 'green', [[2.6, 2.4], [3.4, 2.4], [3.4, 3.1], [2.6, 3.1], [2.6, 2.4]]),
  ('East Park', 'park', 'green', [[4.8, 2.6], [5.5, 2.8], [5.3, 3.4], [4.7, 3.2], [4.8, 2.6]]),
  ('Oak Wood', 'wood', 'green', [[0.0, 2.0], [0.9, 2.2], [1.1, 3.1], [0.0, 3.3], [0.0, 2.0]]),
  ('Ring Road', 'highway', 'transport', [[0.0, 0.6], [2.5, 0.9], [4.5, 0.7], [6.0, 1.4]]),
  ('Central', 'station', 'transport', [[2.0, 1.9]]),
  ('Eastgate', 'station', 'transport', [[4.4, 1.8]]),
  ('Northfield', 'station', 'transport', [[4.0, 5.5]]),
  ('Central School', 'school', 'service', [[2.2, 2.0]]),
  ('Eastgate School', 'school', 'service', [[4.3, 2.0]]),
  ('Lakeside School', 'school', 'service', [[1.6, 3.6]]),
  ('The Market', 'shop', 'service', [[3.0, 3.6]]),
  ('Ring Road Stores', 'shop', 'service', [[1.0, 1.0]])
) AS listed(name, kind, family, corners);

CREATE TABLE districts AS
SELECT district, side, _town_shape([[w, s], [w + 2, s], [w + 2, s + 3], [w, s + 3], [w, s]]) AS shape
FROM (VALUES
  ('Woodside', 'South', 0, 0), ('Old Town', 'South', 2, 0), ('Eastgate', 'South', 4, 0),
  ('Lakeside', 'North', 0, 3), ('Millbank', 'North', 2, 3), ('Northfield', 'North', 4, 3)
) AS listed(district, side, w, s);

CREATE TABLE homes AS
WITH plots AS (
  SELECT range AS plot, 6 * _demo_draw('east', range) AS east, 6 * _demo_draw('north', range) AS north
  FROM range(1100)
), sited AS (
  SELECT *,
    sqrt((east - 1.5) ** 2 + (north - 4.65) ** 2) AS from_lake,
    least(sqrt((east - 2) ** 2 + (north - 1.9) ** 2), sqrt((east - 4.4) ** 2 + (north - 1.8) ** 2),
          sqrt((east - 4) ** 2 + (north - 5.5) ** 2)) AS from_station
  FROM plots
  WHERE NOT (east BETWEEN 0.6 AND 2.4 AND north BETWEEN 4 AND 5.3)
)
SELECT
  row_number() OVER (ORDER BY plot)::INTEGER AS home_id,
  CASE
    WHEN from_station < 0.6 AND _demo_draw('flat', plot) < 0.9 THEN 'flat'
    WHEN from_lake < 1.4 AND _demo_draw('villa', plot) < 0.85 THEN 'villa'
    WHEN _demo_draw('cottage', plot) < 0.1 THEN 'cottage'
    ELSE 'house'
  END AS style,
  (round(520 - 50 * from_lake + 80 * _demo_draw('price', plot)) * 1000)::INTEGER AS price,
  _town_longitude(east) AS longitude,
  _town_latitude(north) AS latitude
FROM sited
ORDER BY plot
LIMIT 1000;

DROP MACRO _town_shape;
DROP MACRO _town_corners;
DROP MACRO _town_latitude;
DROP MACRO _town_longitude;
