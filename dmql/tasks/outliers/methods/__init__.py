"""The methods of MINE OUTLIERS. Each module here has a `METHOD`, or a tuple of them."""
