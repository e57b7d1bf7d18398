"""Carries out each kind of statement."""
