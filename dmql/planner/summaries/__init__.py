"""Groups a source by levels and aggregates it: the shared part of cubes and generalization."""
