"""What each system's SQL is trusted with, and how its types map to DuckDB's."""
