"""What the statements that search a cube's cells share. A segment is a cell, written as items."""
