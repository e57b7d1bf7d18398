"""What the statements that describe, compare and clean a table's columns and rows share."""
