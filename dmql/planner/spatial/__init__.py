"""Points and shapes: where a source keeps them, and how they lie to one another."""
