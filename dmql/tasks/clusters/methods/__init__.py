"""The methods of MINE CLUSTERS. Each module here has a `METHOD`, or a tuple of them."""
