"""Sets of items that tell classes apart, over a line of bits for each item."""
