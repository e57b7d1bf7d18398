"""What the methods that learn rules share."""
