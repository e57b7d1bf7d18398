"""What correlated itemsets and negative rules share."""
