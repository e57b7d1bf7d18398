"""Sequential patterns. A pattern is a run of *steps*: items, each of which starts an element or,
marked with `JOINS`, joins the one before.

Without time limits only a pattern's earliest match in a sequence matters, which `untimed` makes
use of. `timed` follows every match, and also finds given patterns.
"""
