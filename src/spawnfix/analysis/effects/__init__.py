"""What a statement reads, changes and does."""
