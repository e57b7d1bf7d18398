"""Other databases, whose tables SQL reads as if they were DuckDB's."""
