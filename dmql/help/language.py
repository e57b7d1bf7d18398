"""The topics that no task declares: other statements, and the clauses that all kinds share."""

from dmql.help.topic import Topic
from dmql.statements.imports import OPTIONS

_RULES = "MINE ASSOCIATIONS AS bundles RELATED TO item FROM baskets GROUP BY basket;\n"
_MODEL = "MINE CLASSIFICATION AS churn ANALYZE churned FROM customers;\n"
_PLACES = "DEFINE HIERARCHY place ON stores AS [city, state, country];\n"
_BY_STATE = f"{_PLACES}COMPUTE CUBE stores BY state;\n"
_TIME = "DEFINE DIMENSION time FROM calendar AS (time_id, date, month, quarter, year);"
_ITEMSETS = "MINE ITEMSETS RELATED TO item FROM baskets GROUP BY basket"

CLAUSES = (
    Topic(
        ("MINE", "FIND", "clauses", "syntax"),
        "Mines a table, a join, a subquery, a file or a cube. Clauses come in any order, and the "
        "statement can stand wherever a query can.",
        f"SELECT * FROM ({_ITEMSETS})\nWHERE length = 3;",
        form="""\
MINE kind [AS name] [ANALYZE target] [FOR class WHERE ... VERSUS class WHERE ...]
[RELATED TO attributes] FROM source [WHERE condition] [GROUP BY key [HAVING condition]]
[SEQUENCE BY time] [PARTITION BY columns] [USING method] {WITH option = value}
[MATCHING metapattern] [ORDER BY columns] [LIMIT k] [DISPLAY AS form]""",
    ),
    Topic(
        ("RELATED TO", "IN RELEVANCE TO", "attributes"),
        "The attributes to mine. Without it, every column but the keys and partitions.",
        "MINE ASSOCIATIONS RELATED TO plan, segment, churned FROM customers;",
        form="RELATED TO column, expression AS name, x AT level, * EXCLUDE (...)",
    ),
    Topic(
        ("INSIDE", "WITHIN", "INTERSECTS", "spatial conditions"),
        "Tests a row's point or shape against a shape in quotes, a table, a query or a column.",
        "MINE CHARACTERISTICS RELATED TO style FROM homes\n"
        "WHERE (longitude, latitude) WITHIN '500 m' OF (FROM places WHERE kind = 'station');",
        form="""\
{shape | (x, y)} [NOT] {INSIDE | CONTAINS | INTERSECTS | EQUALS | TOUCHES | DISJOINT} shapes
{shape | (x, y)} [NOT] {WITHIN length | NORTH | SOUTH | EAST | WEST} OF shapes""",
    ),
    Topic(
        ("GROUP BY", "HAVING", "baskets"),
        "Gathers the rows of one basket, one sequence or one row for a model. `HAVING` keeps or "
        "drops whole groups.",
        f"{_ITEMSETS} HAVING count(*) >= 8;",
        form="GROUP BY key [HAVING condition]",
    ),
    Topic(
        ("SEQUENCE BY",),
        "The time that puts events or values in order.",
        "MINE SEQUENCES RELATED TO page FROM clicks GROUP BY visitor SEQUENCE BY time LIMIT 5;",
        form="SEQUENCE BY time [, tie-break]",
    ),
    Topic(
        ("PARTITION BY",),
        "Mines each partition by itself, with its own support and `LIMIT`.",
        "MINE ITEMSETS RELATED TO plan, churned FROM customers PARTITION BY region LIMIT 2;",
        form="PARTITION BY columns",
    ),
    Topic(
        ("WITH", "THRESHOLD", "options"),
        "Sets an option or an inclusive threshold. With no name, the kind's main threshold.",
        f"{_ITEMSETS}\nWITH support THRESHOLD = 3%, min_length = 3;",
        form="WITH name [THRESHOLD] [=] value [FOR attributes, levels or items]",
    ),
    Topic(
        ("DISPLAY AS", "charts"),
        "Chooses how the result is shown, and never changes its rows. SQL can end in it too. "
        "A chart is the picture that suits the result, or one that is named, such as `network`, "
        "`bar`, `pie` or `heat map`.",
        "MINE CLASSIFICATION ANALYZE churned FROM customers DISPLAY AS tree;",
        form="DISPLAY AS table | rules | tree | crosstab | [picture] chart",
    ),
)

STATEMENTS = (
    Topic(
        ("IMPORT", "files", "csv", "xlsx"),
        "Makes a table of a CSV, Excel, Parquet, JSON or ARFF file. An option without a default is "
        "found from the file.",
        "COPY stores TO 'shops.csv' (DELIMITER ';');\nIMPORT 'shops.csv' AS shops;\nFROM shops;",
        form="IMPORT 'file' [AS name] {WITH option = value}",
        options={"": OPTIONS["IMPORT"]},
    ),
    Topic(
        ("IMPORT BASKETS",),
        "Makes a table of a file that has a basket on each line, or a column of flags for each "
        "item.",
        "COPY (VALUES ('milk;tea'), ('jam')) TO 'carts.txt' (HEADER false);\n"
        "IMPORT BASKETS 'carts.txt' AS carts;\nFROM carts LIMIT 5;",
        form="IMPORT BASKETS 'file' [AS name] {WITH option = value}",
        facts={"Columns": ("basket", "item")},
        options={"": OPTIONS["IMPORT BASKETS"]},
    ),
    Topic(
        ("IMPORT SEQUENCES", "spmf"),
        "Makes a table of a file that has a sequence on each line, or is in the format of SPMF or "
        "SPADE.",
        "COPY (SELECT '1 2 -1 3 -1 -2') TO 'steps.txt' (HEADER false);\n"
        "IMPORT SEQUENCES 'steps.txt' AS steps;\nFROM steps;",
        form="IMPORT SEQUENCES 'file' [AS name] {WITH option = value}",
        facts={"Columns": ("sequence", "position", "item")},
        options={"": OPTIONS["IMPORT SEQUENCES"]},
    ),
    Topic(
        ("APPLY", "predict", "recommend"),
        "Uses a stored result on other rows: predicts, assigns clusters, scores or recommends.",
        f"{_MODEL}APPLY churn TO customers WHERE region = 'West' LIMIT 5;",
        form="APPLY name TO source [WHERE condition] [GROUP BY key] {WITH option = value}",
    ),
    Topic(
        ("EVALUATE", "accuracy"),
        "Measures how good a stored result is. Without `ON`, a model is cross-validated.",
        f"{_MODEL}EVALUATE churn;",
        form="EVALUATE name [ON source]",
    ),
    Topic(
        ("EXPORT MODEL", "EXPORT"),
        "Gives a stored model as one SQL expression over its input columns.",
        f"{_MODEL}EXPORT MODEL churn AS SQL FOR postgresql;",
        form="EXPORT MODEL name AS SQL [FOR dialect]",
    ),
    Topic(
        ("REFRESH MODEL", "REFRESH"),
        "Brings a stored result up to date with its source.",
        f"{_RULES}REFRESH MODEL bundles;",
        form="REFRESH MODEL name",
    ),
    Topic(
        ("DRILL THROUGH",),
        "Lists the source rows behind one row of the last result, or of a stored one.",
        f"{_ITEMSETS} WITH min_length = 3 LIMIT 1;\nDRILL THROUGH ROW 1;",
        form="DRILL THROUGH [name] ROW n",
    ),
    Topic(
        ("DEFINE HIERARCHY", "hierarchy", "levels"),
        "Declares levels, from fine to coarse, by columns, an edge table, sets or rules.",
        "DEFINE HIERARCHY ages FOR age ON customers AS {18 .. 39} < young {40 .. 99} < older;\n"
        "MINE CHARACTERISTICS RELATED TO age, plan FROM customers;",
        form="""\
DEFINE HIERARCHY name ON table AS [finest, ..., coarsest]
DEFINE HIERARCHY name ON table AS child < parent
DEFINE HIERARCHY name FOR column ON table AS {members} < concept ...""",
    ),
    Topic(
        ("USE HIERARCHY",),
        "Chooses an attribute's hierarchy for the next statement. Without `AT`, patterns then "
        "cross its levels.",
        "DEFINE HIERARCHY goods ON products JOIN categories USING (category_id)\n"
        "  AS [product, category, department];\n"
        "USE HIERARCHY goods FOR item\n"
        "MINE ITEMSETS RELATED TO item AT category FROM baskets GROUP BY basket LIMIT 5;",
        form="USE HIERARCHY name FOR attribute",
    ),
    Topic(
        ("DEFINE DIMENSION", "dimension"),
        "Declares a dimension: its key, and then its attributes from fine to coarse.",
        _TIME,
        form="DEFINE DIMENSION name [FROM table] AS (key, attribute, table(key, ...), ...)",
    ),
    Topic(
        ("DEFINE CUBE", "cube"),
        "Joins a fact table to its dimensions and names its measures. Any statement can read it.",
        f"{_TIME}\nDEFINE CUBE shop [time] FROM sales: revenue = sum(revenue);\n"
        "COMPUTE CUBE shop BY year;",
        form="DEFINE CUBE name [dimension, ...] [FROM facts]: measure = aggregate, ...",
    ),
    Topic(
        ("ROLL UP", "DRILL DOWN", "navigation"),
        "Runs the last DMQL query again, one level coarser or finer.",
        f"{_BY_STATE}ROLL UP ON place;",
        form="ROLL UP ON attribute [TO level]\nDRILL DOWN ON attribute [TO level]",
    ),
    Topic(
        ("SLICE", "DICE"),
        "Runs the last DMQL query again on the rows that meet a condition.",
        f"{_BY_STATE}SLICE country = 'USA';",
        form="SLICE condition",
    ),
    Topic(
        ("PIVOT ON", "PIVOT"),
        "Spreads an attribute of the last result across the columns.",
        "COMPUTE CUBE customers BY region, plan;\nPIVOT ON plan;",
        form="PIVOT ON attribute",
    ),
    Topic(
        ("ADD",),
        "Runs the last DMQL query again with an attribute more, or with `DROP` one fewer.",
        "COMPUTE CUBE customers BY region;\nADD plan;",
        form="ADD attribute\nDROP attribute",
    ),
    Topic(
        ("SHOW", "DESCRIBE", "DROP"),
        "Lists, describes or removes what is stored. They also work on tables, as in SQL.",
        f"{_PLACES}SHOW HIERARCHIES;",
        form="""\
SHOW TABLES | MODELS | HIERARCHIES | DIMENSIONS | CUBES | WAREHOUSES
DESCRIBE MODEL | HIERARCHY | DIMENSION | CUBE | WAREHOUSE name
DROP MODEL | HIERARCHY | DIMENSION | CUBE | WAREHOUSE [IF EXISTS] name""",
    ),
    Topic(
        ("DEFINE WAREHOUSE", "USE DATA WAREHOUSE", "USE DATABASE", "USE", "warehouse"),
        "Names another database, whose tables are then mined where they lie.",
        "SHOW WAREHOUSES;",
        form="DEFINE WAREHOUSE name AS 'postgresql://user@host/database'\n"
        "USE DATA WAREHOUSE name\nUSE DATABASE name",
    ),
    Topic(
        ("EXPLAIN",),
        "Lists a statement's SQL and Python steps, without mining.",
        f"EXPLAIN {_ITEMSETS};",
        form="EXPLAIN statement",
    ),
    Topic(
        ("HELP",),
        "Explains a statement, a kind of mining, a method or an option, or searches for words.",
        "HELP associations;",
        form="HELP [topic]",
    ),
)
