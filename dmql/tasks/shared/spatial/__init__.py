"""What the spatial kinds of MINE share."""
