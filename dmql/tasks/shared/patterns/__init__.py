"""What itemsets and rules share."""
