"""Walks the clicks of a web log in order."""
