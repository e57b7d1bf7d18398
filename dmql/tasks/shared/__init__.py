"""What several kinds of mining have in common, a package for each family of them."""
