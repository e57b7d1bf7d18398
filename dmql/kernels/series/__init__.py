"""Passes along series of numbers or states."""
