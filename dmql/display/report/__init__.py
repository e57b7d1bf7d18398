"""Statements and their results as HTML: a whole page, or pieces for a notebook."""
