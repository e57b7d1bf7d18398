"""Binds hierarchies to a source's attributes, and turns their levels into SQL."""
