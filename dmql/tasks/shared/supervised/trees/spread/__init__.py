"""One tree over rows that stay on a cluster."""
