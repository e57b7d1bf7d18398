"""Apache Spark: a warehouse, whose executors can also run DuckDB and the kernels."""
