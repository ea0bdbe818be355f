"""Renames a class whose name goes to a value."""
