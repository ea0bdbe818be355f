"""What crosses a process boundary, and by which route. Reads `ast` only."""
