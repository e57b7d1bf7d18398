"""Decision trees, the rules drawn from them, and ensembles of them."""
