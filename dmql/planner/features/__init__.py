"""Turns the columns of a source, as they are, into what models learn from."""
