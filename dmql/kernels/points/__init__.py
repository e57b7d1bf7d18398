"""Distances between points and shapes: neighbours, centres and clusters."""
