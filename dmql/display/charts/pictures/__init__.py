"""Each module here with a `PICTURE`, or a tuple of them, is a way to draw some results."""
