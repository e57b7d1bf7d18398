"""Attribute-oriented induction (Han, Cai and Cercone, 1992), which four statements share."""
