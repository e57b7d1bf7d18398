"""How far apart rows are, for clusters and outliers."""
