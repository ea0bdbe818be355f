"""Keeps pickle from asking a class's `__getattr__` for its hooks."""
