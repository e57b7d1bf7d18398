"""Grows, prunes and follows decision trees."""
