"""Compares with a literal by value."""
