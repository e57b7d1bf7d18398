"""Small random logs of (key, time, item), with their whole-numbered times in every type."""

from dataclasses import dataclass

import pyarrow as pa
from hypothesis import strategies as st

ITEMS = ("a", "b", "c", "d")


@dataclass(frozen=True)
class Scale:
    """How a whole number is written as a time, and as a duration."""

    time: str
    duration: str

    def length(self, steps):
        return self.duration.format(steps, tenths=steps / 10)


WHOLE = Scale("tick", "{}")
DAYS = Scale("DATE '2024-02-25' + tick::INT", "INTERVAL {} DAY")
SCALES = [
    WHOLE,
    Scale("tick * 0.1::DOUBLE", "{tenths}"),
    Scale("(tick * 0.1)::DECIMAL(6, 2)", "{tenths}"),
    DAYS,
    Scale("TIMESTAMP '1969-12-31 23:55' + to_minutes(tick)", "{} MINUTES"),
    # Across the end of summer time.
    Scale("TIMESTAMPTZ '2024-10-26 22:00:00+02' + to_hours(tick)", "INTERVAL {} HOUR"),
]
scales = st.sampled_from(SCALES)


def logs(*, nulls=True, keys=3, times=10, items=ITEMS, max_size=24):
    def rarely_null(values):
        return st.sampled_from([*values] * 4 + [None] * nulls)

    row = st.tuples(*map(rarely_null, (range(keys), range(-2, times), items)))
    return st.lists(row, max_size=max_size) | st.lists(
        row, min_size=max_size // 2, max_size=max_size
    )


def load(con, rows, scale=WHOLE):
    """As the view `log`, whose `tick` is the number that its `time` stands for."""
    kinds = {"key": pa.int64(), "tick": pa.int64(), "item": pa.string()}
    columns = {name: pa.array([r[n] for r in rows], kinds[name]) for n, name in enumerate(kinds)}
    con.register("raw", pa.table(columns))
    con.execute(f"CREATE OR REPLACE TEMP VIEW log AS SELECT *, {scale.time} AS time FROM raw")


def options(**values):
    return "".join(f" WITH {name} = {value}" for name, value in values.items() if value is not None)


def tuples(table, *names):
    return list(
        zip(*(table[name].to_pylist() for name in names or table.column_names), strict=True)
    )
