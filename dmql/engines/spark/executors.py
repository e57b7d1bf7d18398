"""Runs dmql's functions in the executors' Python, and brings their answers and errors back."""

import hashlib
import pickle
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql.types import StructType

from dmql.engines.chunks import Batches


@cache
def fingerprint() -> str:
    """Of dmql's code. Two builds may share a version number, and still code items differently."""
    digest = hashlib.sha256()
    for file in sorted(Path(__file__).parents[2].rglob("*.py"), key=Path.as_posix):
        digest.update(file.read_bytes().replace(b"\r", b""))
    return digest.hexdigest()


def mapped(
    frame: DataFrame,
    function: Callable[[Batches], Iterable[pa.RecordBatch]],
    schema: StructType | str,
) -> DataFrame:
    """As `mapInArrow`, on executors that have this very dmql."""
    pickled, expected = pickle.dumps(function, pickle.HIGHEST_PROTOCOL), fingerprint()

    # Spark sends a nested function's own code, so this runs even where dmql is missing.
    def checked(batches: Any) -> Any:
        advice = "Install the same dmql there as here."
        try:
            from dmql.engines.spark.executors import fingerprint
        except ImportError as error:
            raise RuntimeError(f"The executors cannot import dmql ({error}). {advice}") from None
        if fingerprint() != expected:
            raise RuntimeError(f"The executors have another version of dmql. {advice}")
        yield from pickle.loads(pickled)(batches)

    return frame.mapInArrow(checked, schema)
