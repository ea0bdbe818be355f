"""Replaces a lambda that only forwards with the function that it calls."""
