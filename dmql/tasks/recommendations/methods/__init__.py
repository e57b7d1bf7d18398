"""The methods of MINE RECOMMENDATIONS. Each module has a `METHOD`."""
