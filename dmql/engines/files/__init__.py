"""Turns the path of a data file into a SELECT that reads it without losing or changing a value.

DuckDB's CSV sniffer skips rows that do not fit its guess and rounds or reinterprets values, so it
is turned off. A file becomes a grid of text, the table is found in the grid, and a column gets a
type only if one spelling of that type fits every one of its values. `reader` is the way in.
"""
