"""Splits a query into what its warehouses can do just as DuckDB would, and the rest.

It works on DuckDB's own syntax tree, so what is left to DuckDB is never re-parsed by anything else.
"""
