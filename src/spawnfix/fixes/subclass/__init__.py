"""Gives a library's class pickling hooks, in a subclass."""
