"""What code reads, changes and does. Whatever is not shown to be harmless may read, change or do anything."""
